"""LeaderWorkerSet: a group for each leader and its workers, optionally cut into segments."""

from collections.abc import Iterator
from typing import NamedTuple

from grouper.api import (
    MOST_SUBGROUPS,
    POD,
    Gang,
    Group,
    Kind,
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
TEMPLATE = "spec.leaderWorkerTemplate"
WORKER_TEMPLATE = f"{TEMPLATE}.workerTemplate"
POLICY = f"{TEMPLATE}.subGroupPolicy"
PREVIEWED_GROUPS = 20
LEADER_WORKER_SET = Kind(
    "leaderworkerset.x-k8s.io",
    "v1",
    "LeaderWorkerSet",
    plural="leaderworkersets",
    fields=["spec.startupPolicy", f"{TEMPLATE}.size", POLICY, f"{WORKER_TEMPLATE}.metadata.annotations"],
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
        return int(bool(self.segment) and (self.pods - 1) % (self.segment or 1) == 0)


@plugin(LEADER_WORKER_SET, through=[Kind("apps", "v1", "StatefulSet", plural="statefulsets", fields=()), POD])
def leader_worker_set(workload: Workload) -> Gang:
    layout: Layout = workload.group.params["layout"]
    staged = workload.owner.text("spec.startupPolicy") == "LeaderReady"
    return Gang(layout.pods, subgroups=list(_subgroups(layout)), total=None if staged else layout.pods)


def _subgroups(layout: Layout) -> Iterator[Subgroup]:
    if not layout.segment:
        yield Subgroup("leader", 1)
        if layout.pods > 1:
            yield Subgroup("workers", layout.pods - 1)
        return
    segments = [
        Subgroup(f"segment-{index}", min(layout.segment, layout.pods - start), topology=layout.topology)
        for index, start in enumerate(range(layout.offset, layout.pods, layout.segment))
    ]
    if layout.leader_excluded:
        yield from (Subgroup("leader", 1), *segments)
        return
    yield Subgroup("segment-0", min_subgroups=2, topology=layout.topology)
    yield from segments[1:]
    yield Subgroup("leader", 1, parent="segment-0")
    yield Subgroup("workers", layout.segment - 1 + layout.offset, parent="segment-0")


@leader_worker_set.group
def _group(workload: Workload, pod: Object) -> Group:
    owner, is_leader = workload.owner, pod.labels.get(WORKER_INDEX) == "0"
    index = parse_integer(pod.labels.get(GROUP_INDEX, _ordinal(pod) if is_leader else None))
    name = Group.usual_name(owner) + ("" if index is None else f"-group-{index}")
    return Group(name=name, params={"layout": _layout(owner, pod, is_leader=is_leader)})


def _ordinal(pod: Object) -> str | None:
    """Stands in for a label that LWS's own webhook adds, perhaps after ours."""
    ordinal = pod.name.rpartition("-")[2]
    return ordinal if ordinal.isdecimal() else None


def _layout(owner: Object, pod: Object, *, is_leader: bool) -> Layout:
    pods, policy = owner.integer(f"{TEMPLATE}.size", minimum=1), owner.text("spec.startupPolicy")
    if policy == "LeaderReady":
        if is_leader and not pod.text("spec.nodeName"):
            return Layout(1)
        stated = parse_integer(pod.annotations.get(SIZE_ANNOTATION))
        if stated is not None and stated < 1:
            raise pod.invalid(f"the annotation {SIZE_ANNOTATION}", f"is {stated}; set it to at least 1")
        pods = stated or pods
    elif policy not in ("", "LeaderCreated"):
        raise owner.invalid("spec.startupPolicy", f"is {policy!r}; set it to LeaderCreated or LeaderReady")
    workers = owner.part(WORKER_TEMPLATE)
    segment = (
        owner.integer(f"{POLICY}.subGroupSize", None, minimum=2)
        or owner.integer_annotation(keys.SEGMENT_SIZE, minimum=2)
        or workers.integer_annotation(keys.SEGMENT_SIZE, minimum=2)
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
    if segment > pods or len(range(layout.offset, pods, segment)) > MOST_SUBGROUPS:
        raise owner.invalid(
            about, f"is {segment}; it must be at most {pods} and give at most {MOST_SUBGROUPS} segments"
        )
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
def _leaders(workload: Workload) -> Iterator[Sample]:
    owner = workload.owner
    replicas = owner.integer("spec.replicas", 1)
    caveats = [f"only {PREVIEWED_GROUPS} of its {replicas} groups are shown"] if replicas > PREVIEWED_GROUPS else []
    if owner.text("spec.startupPolicy") == "LeaderReady":
        caveats.append("the group grows to its full size once the leader has a node")
    template = owner.part(f"{TEMPLATE}.leaderTemplate" if owner.has(f"{TEMPLATE}.leaderTemplate") else WORKER_TEMPLATE)
    for index in range(min(replicas or 1, PREVIEWED_GROUPS)):
        labels = {GROUP_INDEX: str(index), WORKER_INDEX: "0"}
        yield Sample(template, labels, name=f"{owner.name}-{index}", caveat="; ".join(caveats))
