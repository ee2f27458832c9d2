"""Tests a plugin with no cluster, event loop or mock. It runs the functions that the webhook and the reconciler run."""

from grouper.testing.life import Life
from grouper.testing.moment import Grouped, group, obj, pod, preview, rbac

__all__ = ["Grouped", "Life", "group", "obj", "pod", "preview", "rbac"]
