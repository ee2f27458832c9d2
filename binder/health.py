"""What state a reservation pod is in."""

from __future__ import annotations

from enum import StrEnum

from binder import keys
from binder.model import Pod


class Health(StrEnum):
    WORKING = "working"
    STARTING = "starting"
    FAILED = "failed"
    TERMINATING = "terminating"


def device_of(reservation: Pod) -> str:
    return reservation.annotations.get(keys.DEVICE_ID, "")


def health(reservation: Pod) -> Health:
    """The kubelet keeps a pod's GPU through restarts of its container, so those matter only until it has named it."""
    if reservation.terminating:
        return Health.TERMINATING
    if not reservation.is_active or device_of(reservation) == "-1":
        return Health.FAILED
    if device_of(reservation):
        return Health.WORKING
    return Health.FAILED if reservation.is_crash_looping else Health.STARTING
