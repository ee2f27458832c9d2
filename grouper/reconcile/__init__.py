"""Keeps stored groups and their pods in the desired state. Start with `reconciler`."""
