"""Which group a pod is in already, for a plugin whose answer must not move pods that are settled."""

from __future__ import annotations

from grouper import marks
from grouper.api import keys
from grouper.api.objects import Object


def current_group(pod: Object) -> str | None:
    """The group that podmuster put the pod in, under any scheduler, or else the one that KAI's grouper did."""
    return pod.annotations.get(keys.GROUP_NAME) or marks.chosen_group(pod.annotations)


def has_own_group(pod: Object) -> bool:
    """Whether podmuster gave the pod a group of its own, as `Group(per_pod=True)` asks."""
    return marks.OWN_GROUP in pod.annotations
