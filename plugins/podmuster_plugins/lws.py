"""LeaderWorkerSet: a group for each leader and its workers, optionally cut into segments."""

from collections.abc import Iterator
from typing import NamedTuple

from grouper.api import (
    MAX_SUBGROUPS,
    POD,
    Gang,
    Group,
    Kind,
    NotYet,
    Object,
    Sample,
    Subgroup,
    Topology,
    Workload,
    keys,
    parse_integer,
    plugin,
)

GROUP_INDEX = "leaderworkerset.sigs.k8s.io/group-index"
WORKER_INDEX = "leaderworkerset.sigs.k8s.io/worker-index"
SIZE_ANNOTATION = "leaderworkerset.sigs.k8s.io/size"
EXCLUSIVE = "leaderworkerset.sigs.k8s.io/exclusive-topology"
TEMPLATE = "spec.leaderWorkerTemplate"
WORKER_TEMPLATE = f"{TEMPLATE}.workerTemplate"
POLICY = f"{TEMPLATE}.subGroupPolicy"
MAKERS = ("StatefulSet", "Deployment", "ReplicaSet")
"""What makes its pods. Under `groupIdentity: Hash`, the leaders come from a Deployment."""
PREVIEWED_GROUPS = 20
LEADER_WORKER_SET = Kind(
    "leaderworkerset.x-k8s.io",
    "v1",
    "LeaderWorkerSet",
    plural="leaderworkersets",
    pod_label="leaderworkerset.sigs.k8s.io/name",
    fields=[
        "spec.startupPolicy",
        "spec.groupIdentity",
        f"{TEMPLATE}.size",
        POLICY,
        f"{WORKER_TEMPLATE}.metadata.annotations",
    ],
)


class Layout(NamedTuple):
    """How the pod indexes of one group fall into segments. The leader's is 0."""

    pods: int
    segment: int | None = None
    leader_excluded: bool = False
    topology: Topology | None = None

    @property
    def offset(self) -> int:
        """1 where the workers fill whole segments by themselves, so that the leader is an extra."""
        if self.segment == 1:
            return int(self.leader_excluded)  # otherwise the leader fills the first segment by itself
        return int(bool(self.segment) and (self.pods - 1) % (self.segment or 1) == 0)


@plugin(
    LEADER_WORKER_SET,
    through=[*(Kind("apps", "v1", kind, plural=f"{kind.lower()}s", fields=()) for kind in MAKERS), POD],
)
def leader_worker_set(workload: Workload) -> Gang:
    layout: Layout = workload.group.params["layout"]
    stage = _stage_of_workers(workload.owner)
    total = None if stage and layout.pods > 1 else layout.pods
    return Gang(layout.pods, subgroups=list(_subgroups(layout, stage)), total=total, survives_eviction=True)


def _stage_of_workers(owner: Object) -> str | None:
    policy = owner.text("spec.startupPolicy")
    if policy not in ("", "LeaderCreated", "LeaderReady"):
        raise owner.invalid("spec.startupPolicy", f"is {policy!r}; set it to LeaderCreated or LeaderReady")
    if policy == "LeaderReady":
        return "after the leader is Ready"
    if EXCLUSIVE in owner.annotations:
        return "after the leader has a node"
    # Once the size is 1, LWS creates no workers even for a leader of an older and larger revision.
    return "from the revision before" if owner.integer(f"{TEMPLATE}.size", 1) == 1 else None


def _subgroups(layout: Layout, stage: str | None) -> Iterator[Subgroup]:
    if not layout.segment:
        yield Subgroup("leader", 1)
        if layout.pods > 1:
            yield Subgroup("workers", layout.pods - 1, stage=stage)
        return
    segments = [
        Subgroup(f"segment-{index}", min(layout.segment, layout.pods - start), topology=layout.topology, stage=stage)
        for index, start in enumerate(range(layout.offset, layout.pods, layout.segment))
    ]
    if layout.leader_excluded:
        yield from (Subgroup("leader", 1), *segments)
        return
    first = [Subgroup("leader", 1, parent="segment-0")]
    if beside_leader := layout.segment - 1 + layout.offset:
        first.append(Subgroup("workers", beside_leader, parent="segment-0", stage=stage))
    yield Subgroup("segment-0", min_subgroups=len(first), topology=layout.topology)
    yield from (*segments[1:], *first)


@leader_worker_set.group
def _group(workload: Workload, pod: Object) -> Group:
    owner, is_leader = workload.owner, pod.labels.get(WORKER_INDEX) == "0"
    index: int | str | None = parse_integer(pod.labels.get(GROUP_INDEX, _ordinal(pod) if is_leader else None))
    if owner.text("spec.groupIdentity") == "Hash" and not (index := pod.labels.get(GROUP_INDEX)):
        raise NotYet(f"the pod lacks the label {GROUP_INDEX}; if that lasts, see whether LWS's webhook runs")
    name = Group.usual_name(owner) + ("" if index is None else f"-group-{index}")
    return Group(name=name, params={"layout": _layout(owner, pod)}, delete_when_empty=True)


def _ordinal(pod: Object) -> str | None:
    """Stands in for a label that LWS's own webhook adds, perhaps after ours."""
    ordinal = pod.name.rpartition("-")[2]
    return ordinal if ordinal.isdecimal() else None


def _layout(owner: Object, pod: Object) -> Layout:
    # A group keeps its old size until the rollout reaches it, even if it is recreated. Its pods state that size.
    newest, stated = (
        owner.integer(f"{TEMPLATE}.size", 1, minimum=1),
        parse_integer(pod.annotations.get(SIZE_ANNOTATION)),
    )
    if stated is not None and stated < 1:
        raise pod.invalid(f"the annotation {SIZE_ANNOTATION}", f"is {stated}; set it to at least 1")
    pods, workers = stated or newest, owner.part(WORKER_TEMPLATE)
    segment = (
        owner.integer(f"{POLICY}.subGroupSize", None, minimum=1)
        or owner.integer_annotation(keys.SEGMENT_SIZE, minimum=1)
        or workers.integer_annotation(keys.SEGMENT_SIZE, minimum=1)
    )
    if not segment:
        return Layout(pods)
    topology = (
        Topology.segments(pod.annotations)
        .filled_from(Topology.segments(workers.strings("metadata.annotations")))
        .filled_from(Topology(owner.annotations.get(keys.TOPOLOGY, "")))
    )
    excluded = owner.text(f"{POLICY}.subGroupPolicyType") == "LeaderExcluded"
    layout = Layout(pods, segment, excluded, topology.if_complete())
    about = f"the segment size ({POLICY}.subGroupSize or {keys.SEGMENT_SIZE})"
    if pods != newest and (segment > pods or (excluded and not layout.offset)):
        return Layout(pods)  # the segments were chosen for the new size
    if segment > pods or len(range(layout.offset, pods, segment)) > MAX_SUBGROUPS:
        raise owner.invalid(about, f"is {segment}; it must be at most {pods} and give at most {MAX_SUBGROUPS} segments")
    if excluded and not layout.offset:
        raise owner.invalid(about, f"is {segment}; under LeaderExcluded it must divide the {pods - 1} workers")
    return layout


@leader_worker_set.leaf
def _leaf(workload: Workload, pod: Object, gang: Gang) -> str | None:
    layout: Layout = workload.group.params["layout"]
    label = pod.labels.get(WORKER_INDEX, _ordinal(pod) if GROUP_INDEX in pod.labels else None)
    if label is None and not layout.segment:
        return gang.leaf("workers")
    index = parse_integer(label)
    if index is None or index < 0:
        raise pod.invalid(f"the label {WORKER_INDEX}", f"is {label!r}; it must be an index from 0 up")
    if index == 0:
        return "leader"
    if not layout.segment:
        return gang.leaf("workers")
    segment = (index - layout.offset) // layout.segment
    if leaf := gang.leaf("workers" if segment == 0 and not layout.leader_excluded else f"segment-{segment}"):
        return leaf
    raise pod.invalid(f"the label {WORKER_INDEX}", f"is {index}, past the last segment; wait for the resize to end")


@leader_worker_set.samples
def _leaders_and_a_worker(workload: Workload) -> Iterator[Sample]:
    owner = workload.owner
    replicas = owner.integer("spec.replicas", 1)
    caveat = f"only {PREVIEWED_GROUPS} of its {replicas} groups are shown" if replicas > PREVIEWED_GROUPS else ""
    template = owner.part(f"{TEMPLATE}.leaderTemplate" if owner.has(f"{TEMPLATE}.leaderTemplate") else WORKER_TEMPLATE)
    for index in range(min(replicas or 1, PREVIEWED_GROUPS)):
        labels = {GROUP_INDEX: str(index), WORKER_INDEX: "0"}
        yield Sample(template, labels, name=f"{owner.name}-{index}", caveat=caveat)
    if owner.has(f"{TEMPLATE}.leaderTemplate") and owner.integer(f"{TEMPLATE}.size", 1) > 1:
        yield Sample(owner.part(WORKER_TEMPLATE), {GROUP_INDEX: "0", WORKER_INDEX: "1"}, name=f"{owner.name}-0-1")
