"""Kueue, which rations quota beside any scheduler. It has no group resource: a pod group is keys on its pods."""

from grouper.targets.kueue.target import Kueue

__all__ = ["Kueue"]
