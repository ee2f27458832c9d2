"""Whether a workload of any kind has finished. Operators say so in a condition or a phase, with the same few words."""

from __future__ import annotations

import contextlib
from typing import NamedTuple

from grouper.api import InvalidWorkload, Object

_FINAL_STATES = ("Complete", "Completed", "Succeeded", "Failed")


class Ending(NamedTuple):
    state: str
    message: str


def final_state(workload: Object) -> Ending | None:
    """`workload` must be whole."""
    with contextlib.suppress(InvalidWorkload):  # the kind may use these fields for something else
        status = workload.part("status")
        states = [(each.text("type"), each) for each in status.parts("conditions") if each.text("status") == "True"]
        states += [(status.text(field), status) for field in ("phase", "jobDeploymentStatus")]
        for state, holder in states:
            if state in _FINAL_STATES:
                return Ending(state, " ".join(holder.text("message").split()))
    return None
