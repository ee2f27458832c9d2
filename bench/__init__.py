"""Timings, the soak and the fuzzers. None of this runs in CI."""
