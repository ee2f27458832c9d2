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


def has_named_gpu(reservation: Pod) -> bool:
    """`-1` stands for none, as it does in KAI."""
    return device_of(reservation) not in ("", "-1")


def health(reservation: Pod) -> Health:
    """The kubelet keeps a pod's GPU through restarts of its container, so those matter only until it has named it."""
    if reservation.terminating:
        return Health.TERMINATING
    if not reservation.is_active:
        return Health.FAILED
    if device_of(reservation):
        return Health.WORKING if has_named_gpu(reservation) else Health.FAILED
    return Health.FAILED if reservation.is_crash_looping else Health.STARTING
