"""The binder's waits and periods that no flag sets."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class BinderTimings:
    """All in seconds."""

    lock_patience: float = 1.0
    """How long a lock may have been held before other binds stop waiting for it, and give up their workers."""
    first_list_poll: float = 0.25
    """How often a bind checks whether a cache that it needs has been listed."""
    vacate_resync: float = 2.0
    """How often a bind looks again at a node that has no free GPU yet.

    A change on the node wakes it at once. This is for other causes, such as a late cache. A driver
    upgrade's refused evictions are repeated as often.
    """
    volume_resync: float = 2.0
    """How often a bind looks again at a volume claim that is not bound yet.

    A change of the claim or its volume wakes it at once. This is for other causes, such as a node that has gone.
    """
    mass_loss_window: float = 30.0
    """How long a GPU group still counts toward a mass loss after its pods were evicted."""
    report_lull: float = 0.1
    """In a burst, the reports of successful binds wait until no pod has been bound for this long..."""
    report_delay: float = 20.0
    """...or until their own pod has been bound for this long."""
    device_poll: float = 1.0
    """How often a bind reads a resource claim whose device has yet to meet its binding conditions."""
