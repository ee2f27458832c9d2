"""`podmuster doctor`: the checks of an installation, and the rehearsal of a takeover."""
