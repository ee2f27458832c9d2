"""Knative Service: a gang for each Revision, or a group for each pod."""

from collections.abc import Iterator

from grouper.api import (
    POD,
    Gang,
    Group,
    Kind,
    NotYet,
    Object,
    Remaining,
    Sample,
    Topology,
    Workload,
    current_group,
    has_own_group,
    parse_integer,
    plugin,
)

REVISION_LABEL = "serving.knative.dev/revision"
ROUTING_LABEL = "serving.knative.dev/routingState"
MIN_SCALE = ("autoscaling.knative.dev/min-scale", "autoscaling.knative.dev/minScale")
REVISION = Kind("serving.knative.dev", "v1", "Revision", plural="revisions", fields=())


@plugin(
    Kind("serving.knative.dev", "v1", "Service", plural="services", fields=()),
    through=[
        Kind("apps", "v1", "ReplicaSet", plural="replicasets", fields=()),
        Kind("apps", "v1", "Deployment", plural="deployments", fields=()),
        REVISION,
        Kind("serving.knative.dev", "v1", "Configuration", plural="configurations", fields=()),
    ],
    reads=[POD],
)
def knative_service(workload: Workload) -> Gang:
    revision, per_pod = workload.group.source or workload.owner, workload.group.per_pod
    key = next((each for each in MIN_SCALE if each in revision.annotations), "")
    minimum = None if per_pod else parse_integer(revision.annotations.get(key))
    if minimum is not None and minimum < 0:
        raise revision.invalid(f"the annotation {key}", f"is {minimum}; set it to 0 or more")
    return Gang(
        minimum,
        default_priority="inference",
        priority="inference" if per_pod else None,
        preemptibility="",
        preemption_delay="",
        staleness_grace_period="",
        topology=Topology(),
        serves=True,
    )


@knative_service.remaining
def _without_traffic(workload: Workload, _gang: Gang) -> Remaining:
    """Knative ignores the minimum scale of a Revision that no route leads to, and scales it down pod by pod."""
    revision = workload.group.source or workload.owner
    return {None: 0 if revision.labels.get(ROUTING_LABEL) == "reserve" else None}


@knative_service.group
def _revision(workload: Workload, pod: Object) -> Group:
    if not (name := pod.labels.get(REVISION_LABEL)):
        raise pod.invalid(f"the label {REVISION_LABEL}", "is missing; let Knative create the pod")
    if (revision := workload.cluster.get(REVISION, name)) is None:
        raise NotYet(f"Revision/{name}, which the label {REVISION_LABEL} names, does not exist")
    gang = workload.settings.knative_gang_schedule and not _has_group_for_each_pod(workload, revision, pod)
    return Group(source=revision, per_pod=not gang)


def _has_group_for_each_pod(workload: Workload, revision: Object, pod: Object) -> bool:
    """Whether the revision's pods got a group each while gangs were turned off. It then stays that way."""
    shared = workload.stored_name(Group.usual_name(revision))
    # A pod that reads its siblings is decided again whenever one of them changes, which takes time with the square
    # of their number. So a pod that has a group answers from that.
    if pod.uid and current_group(pod):
        return has_own_group(pod)
    siblings = workload.cluster.labelled(POD, {REVISION_LABEL: revision.name})
    return all(current_group(each) != shared for each in siblings) and any(map(has_own_group, siblings))


@knative_service.samples
def _revisions(workload: Workload) -> Iterator[Sample]:
    service, template = workload.owner, workload.owner.part("spec.template")
    given = workload.cluster.labelled(REVISION, {"serving.knative.dev/service": service.name})
    yield from (Sample(template, {REVISION_LABEL: revision.name}) for revision in given)
    if not given:
        name = template.text("metadata.name") or f"{service.name}-00001"
        metadata = template.part("metadata").data | {"name": name}
        revision = {"apiVersion": REVISION.gvk.api_version, "kind": REVISION.kind, "metadata": metadata}
        yield Sample(template, {REVISION_LABEL: name}, via=[revision], caveat="each Revision gets a group like this")
