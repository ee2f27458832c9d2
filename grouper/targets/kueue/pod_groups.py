"""A Kueue pod group's life: which group a new pod joins, and what its pods are told as others end.

Left to itself, Kueue ends a group only when all its pods succeed. It keeps the quota of any other, and its finalizer on
a pod until that is replaced. So podmuster marks its groups as serving, which Kueue never ends, and ends them itself.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from grouper import marks
from grouper.api import Object, parse_integer
from grouper.model.target import PodPatch, gates_of, is_live
from grouper.model.traits import WorkloadNews
from kubeio.names import fit_subdomain
from kubeio.resources import Json

GROUP_NAME = "kueue.x-k8s.io/pod-group-name"
TOTAL = "kueue.x-k8s.io/pod-group-total-count"
SERVING = "kueue.x-k8s.io/pod-group-serving"
RETRIABLE = "kueue.x-k8s.io/retriable-in-group"
ROLE_HASH = "kueue.x-k8s.io/role-hash"
FINALIZER = "kueue.x-k8s.io/managed"
GATE = "kueue.x-k8s.io/admission"

CHOSEN = f"{marks.PREFIX}kueue-group"
"""Pod annotation: the pod group that podmuster chose."""
GANG = f"{CHOSEN}-of"
"""Pod annotation: the gang's name, which is that of its group without the size."""
SIZE = f"{CHOSEN}-size"
"""Pod annotation: how many pods the group has quota for. The total that Kueue reads may be lower."""

OVERLOOKED = "done-"
"""With this before its role's hash, a pod is in none of the Workload's pod sets, and Kueue passes it over."""
CLOSED = {SERVING: "false", RETRIABLE: "false"}
"""Kueue frees the quota of such a group as soon as none of its pods runs."""
MAX_NAME_LENGTH = 63
_WITHOUT_FINALIZER: Json = {"$deleteFromPrimitiveList/finalizers": [FINALIZER]}


def name_for(gang: str, size: int) -> str:
    """A gang that starts again at another size gets another name, so that it cannot meet its old Workload."""
    return fit_subdomain(f"{gang}-{size}", MAX_NAME_LENGTH)


def gang_of(pod: Object) -> str:
    return pod.annotations.get(GANG) or pod.annotations.get(CHOSEN, "")


def is_closed(pod: Object) -> bool:
    return CLOSED.items() <= pod.annotations.items()


def size_of(pod: Object) -> int:
    return parse_integer(pod.annotations.get(SIZE) or pod.annotations.get(TOTAL)) or 1


def joining(gang: str, size: int, siblings: Sequence[Object]) -> PodPatch | None:
    """What puts a new pod in its gang's group. None if that is full, as Kueue would then delete the pod."""
    present = [pod for pod in siblings if not (pod.terminating or is_closed(pod))]
    if not present:
        name = name_for(gang, size)
        return PodPatch(
            {GROUP_NAME: name}, {CHOSEN: name, GANG: gang, SIZE: str(size), TOTAL: str(size), SERVING: "true"}
        )
    first = present[0]
    if sum(map(is_live, present)) >= min(size, size_of(first)):
        return None
    alike = {key: first.annotations[key] for key in (CHOSEN, GANG, SIZE, TOTAL, SERVING) if key in first.annotations}
    if SIZE in alike and not any(map(_is_admitted, present)):
        alike[TOTAL] = alike[SIZE]  # Kueue may build the Workload anew, and must wait for all the pods
    return PodPatch({GROUP_NAME: alike[CHOSEN]}, alike)


def upkeep(pods: Sequence[Object], news: WorkloadNews) -> Iterator[tuple[Object, Json]]:
    """The strategic merge patch for each pod that needs one."""
    present, runs = [pod for pod in pods if not pod.terminating], any(map(_is_admitted, pods))
    for pod in (pod for pod in pods if pod.terminating):
        # In a group that is not serving, as those of 0.1.0 are, replacements stay gated once a succeeded pod is gone.
        is_needed = pod.succeeded and runs and SERVING not in pod.annotations
        if not is_needed and (metadata := _letting_go(pod, runs=runs)):
            yield pod, {"metadata": metadata}
    for pod, wanted in zip(present, _annotations(present, news, runs=runs), strict=False):
        if not wanted.items() <= pod.annotations.items():
            yield pod, {"metadata": {"annotations": wanted}}


def _letting_go(pod: Object, *, runs: bool) -> Json:
    """The change to a deleted pod's metadata that makes room for its replacement."""
    finalizers = pod.texts("metadata.finalizers")
    change = dict(_WITHOUT_FINALIZER) if FINALIZER in finalizers else {}
    # Kueue counts a deleted pod until it has failed or gone, and takes it for surplus when its replacement comes. If it
    # goes at just that moment, as a Job's does, Kueue waits for ever to see it go, and ungates no pod of the group.
    is_counted = not (is_closed(pod) or GATE in gates_of(pod) or (pod.finished and not pod.succeeded))
    # A group whose pods are all overlooked loses its quota, so the last ones count until they have stopped.
    lingers = pod.integer("metadata.deletionGracePeriodSeconds", 1) == 0 and bool({*finalizers} - {FINALIZER})
    role = _role(pod, is_overlooked=True)
    if is_counted and (runs or lingers) and not role.items() <= pod.annotations.items():
        change["annotations"] = role
    return change


def _annotations(pods: Sequence[Object], news: WorkloadNews, *, runs: bool) -> list[dict[str, str]]:
    """What each pod should state. Empty if nothing has to change."""
    if news.has_ended:
        return [CLOSED] * len(pods)
    if not any(map(is_live, pods)) or any(SIZE not in pod.annotations or is_closed(pod) for pod in pods):
        return []
    size = min(map(size_of, pods))
    has_shrunk = news.wanted is not None and news.wanted < size
    if not runs:  # the group waits, so Kueue must see all of it, as it is wanted now
        size = news.wanted if news.wanted and has_shrunk else size
        return [{TOTAL: str(size), SIZE: str(size), **_role(pod, is_overlooked=False)} for pod in pods]
    # Kueue evicts a group in which fewer pods than the total are ready, and a succeeded one is not. A total that
    # followed each success would cost the square of the group's size. Kueue reserves quota by its Workload and not by
    # the total, so that can go to 1 at once.
    is_lowered = any(pod.annotations.get(TOTAL) != pod.annotations[SIZE] for pod in pods)
    if is_lowered or (news.is_settled and (has_shrunk or any(pod.succeeded for pod in pods))):
        return [{TOTAL: "1", **_role(pod, is_overlooked=pod.succeeded)} for pod in pods]
    return []


def release(pods: Sequence[Object]) -> Iterator[tuple[Object, Json]]:
    """The patches after which Kueue ends the group without podmuster, and lets its pods be deleted."""
    for pod in pods:
        if not is_closed(pod) or FINALIZER in pod.texts("metadata.finalizers"):
            yield pod, {"metadata": _WITHOUT_FINALIZER | {"annotations": CLOSED}}


def _role(pod: Object, *, is_overlooked: bool) -> dict[str, str]:
    own = pod.annotations.get(ROLE_HASH, "").removeprefix(OVERLOOKED)
    return {ROLE_HASH: OVERLOOKED + own if is_overlooked else own} if own else {}


def _is_admitted(pod: Object) -> bool:
    return is_live(pod) and GATE not in gates_of(pod)
