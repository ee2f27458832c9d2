"""The GPU-sharing admission rules, as pure functions of a pod. `podmuster grouper` serves them."""
