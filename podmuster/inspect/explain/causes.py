"""Finds why a workload is not running, in what Kubernetes, its operator and its scheduler have written down.

It reads the conditions and the events of the workload, of all that it owns at any depth, of its groups, and of its
pods, their volume claims and their nodes. Whatever those report as trouble is a cause, also if podmuster has never
heard of it. Only the next step depends on what is said.
"""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from binder.model import volume_claims
from grouper import report
from grouper.api import InvalidWorkload, Object
from grouper.api.objects import in_phase_of
from grouper.model.problems import Reason
from grouper.model.target import is_live
from grouper.sizing import is_counted, pods_at_once
from kubeio.clock import age_text, unix_time
from kubeio.resources import Json, has_condition
from podmuster.inspect.explain.explanation import Cause
from podmuster.inspect.explain.next_steps import OF_A_QUEUE, next_step
from podmuster.inspect.pod_status import container_trouble, failed_condition, one_line, rejection, scheduler_message

MAX_CAUSES = 8
REPEAT_SECONDS = 330
"""A scheduler repeats an event that still holds at least this often."""
BATCH_SECONDS = 2
"""A controller creates pods in batches, so one that was admitted can be a little newer than one that was refused."""

_BAD_WHEN_TRUE = re.compile("fail|error|invalid|degraded|evict|preempt|unschedulable|disruption", re.IGNORECASE)
_GOOD_WHEN_TRUE = ("Progressing",)
_EVICTION = re.compile("evict|preempt|reclaim|ReservationLost|DriverUpgrade", re.IGNORECASE)
_CONSEQUENCE = re.compile("reports (ProgressDeadlineExceeded|FailedJobs)")
"""These only say that something below has gone wrong."""
OF_THE_SCHEDULER = ("Unschedulable", "FailedScheduling")
_NEVER_STARTED = ("ContainerCreating", "PodInitializing")
_HARMLESS = ("MissingClusterDNS", "DNSConfigForming", "FailedToRetrieveImagePullSecret")
"""The kubelet warns of these, and goes on."""
_SKIPPED_RUN = "JobAlreadyActive"
"""A CronJob's event, which is Normal though it says why no new Job starts."""
_AWAITS_ITS_POD = ("WaitForFirstConsumer", "WaitForPodScheduled")


@dataclass
class Evidence:
    """What could be read about one workload."""

    owners: list[Json] = field(default_factory=list)
    """The workload, and the objects between it and its pods."""
    groups: list[Json] = field(default_factory=list)
    pods: list[Json] = field(default_factory=list)
    nodes: dict[str, Json] = field(default_factory=dict)
    claims: dict[str, Json | None] = field(default_factory=dict)
    """The volume claims of pods that have no node, by name. None for one that does not exist."""
    events: list[Json] = field(default_factory=list)
    """Those of the namespace that are not routine, and all those of the workload and its groups."""
    refused_quota: dict[str, str] = field(default_factory=dict)
    """By the name of a quota system: why it has not admitted the workload."""
    waits_for_room: bool = False
    """Nothing but the scheduler stands in a gang's way."""
    lacks_pods: bool = False
    """A gang has too few pods."""


def causes(evidence: Evidence) -> list[Cause]:
    """The most telling cause comes first. Those that differ only in the pod that they name are given once."""
    found = [
        Cause(name, f"{name} has not admitted it: {why}", next_step(f"no room in its quota: {why}"))
        for name, why in evidence.refused_quota.items()
    ]
    found += [*_suspensions(() if found else evidence.owners), *_on_pods(evidence)]  # a quota system suspends it too
    if found or is_amiss(evidence):
        found += [*_on_claims(evidence), *_refusals(evidence), *_evictions(evidence), *_from_the_scheduler(evidence)]
    alike: dict[str, list[Cause]] = {}
    for cause in [each for each in found if not _CONSEQUENCE.search(each.text)] or found:
        alike.setdefault(cause.likeness or cause.text, []).append(cause)
    return [_first_of(each) for each in alike.values()][:MAX_CAUSES]


def _first_of(alike: Sequence[Cause]) -> Cause:
    others = len({each.about for each in alike if each.about.startswith("Pod/")}) - 1
    return alike[0]._replace(text=f"{alike[0].text} (and {others} more like it)") if others > 0 else alike[0]


def is_amiss(evidence: Evidence) -> bool:
    """Events outlast their cause, so they are no news of a workload whose pods all exist and run."""
    live = _live(evidence.pods)
    return (
        evidence.lacks_pods
        or not live
        or any(not _runs(pod) for pod in live)
        or any(_lacks_pods(owner, live) for owner in evidence.owners)
    )


def _suspensions(owners: Iterable[Json]) -> Iterator[Cause]:
    """Only the outermost, as an operator hands a suspension down."""
    for raw in owners:
        owner, spec = Object(raw), _part(raw, "spec")
        stops = {"suspend": spec.get("suspend"), "runPolicy.suspend": _part(spec, "runPolicy").get("suspend")}
        if path := next((path for path, value in stops.items() if value is True), None):
            yield Cause(str(owner), f"{owner} is suspended", f"resume it by setting spec.{path} to false")
            return
        if spec.get("replicas") == 0 and not owner.owner_references:
            yield Cause(str(owner), f"{owner} is scaled to 0 replicas", "scale it up")
            return


def _refusals(evidence: Evidence) -> Iterator[Cause]:
    """What the owners' controllers report, such as pods that they could not create."""
    live = _live(evidence.pods)
    for raw in evidence.owners:
        owner = Object(raw)
        own = [pod for pod in live if _is_owned_by(pod, owner.uid)]
        if is_counted(owner) and own and not _lacks_pods(raw, own):
            continue
        newest = max((unix_time(pod["metadata"]["creationTimestamp"]) for pod in own), default=0)
        warnings = [
            each
            for each in _about(evidence.events, {owner.uid})
            if (each.get("type") == "Warning" or each.get("reason") == _SKIPPED_RUN)
            and not is_the_groupers(each)
            and _time(each) + BATCH_SECONDS >= newest
        ]
        said = [(each.get("reason"), each.get("message"), _when(each)) for each in _latest_by_reason(warnings)]
        said += [(each.get("reason") or each["type"], each.get("message"), "") for each in _bad_conditions(raw)]
        for reason, message, when in said:
            text = f"{owner} reports {reason}{when}: {one_line(message)}"
            yield Cause(str(owner), text, next_step(text, owner), _without_names(one_line(message)) or text)


def _evictions(evidence: Evidence) -> Iterator[Cause]:
    """Evicted pods are gone, and so is a group of their own. Those are known by the names that their owner gives."""
    present = {each["metadata"]["uid"] for each in (*evidence.owners, *evidence.groups, *evidence.pods)}
    names = "|".join(re.escape(each["metadata"]["name"]) for each in evidence.owners)
    given = re.compile(rf"({names})-([0-9]+-)?[a-z0-9]+|pg-({names})-[-0-9a-f]{{36}}")
    began = min((unix_time(each["metadata"]["creationTimestamp"]) for each in evidence.owners), default=0)
    found = [
        each
        for each in evidence.events
        if (each.get("reason") == Reason.GANG_YIELDED or _EVICTION.search(each.get("reason") or ""))
        and _time(each) >= began
        and (each["involvedObject"].get("uid") in present or given.fullmatch(each["involvedObject"].get("name", "")))
    ]
    for event in _latest_by_reason(found):
        about = f"{event['involvedObject'].get('kind')}/{event['involvedObject'].get('name')}"
        how = "gave way" if is_the_groupers(event) else f"lost pods to {_source(event)} ({event['reason']})"
        text = f"it {how}{_when(event)}: {one_line(event.get('message'))}"
        yield Cause(about, text, next_step(text))


def _from_the_scheduler(evidence: Evidence) -> Iterator[Cause]:
    """Its latest word on the group, where it tells of queues, and on the pods, where it tells of nodes."""
    if not evidence.waits_for_room:
        return
    of_groups = _about(evidence.events, {each["metadata"]["uid"] for each in evidence.groups})
    latest = {each.get("type"): each for each in sorted(of_groups, key=_time) if each.get("reason") in OF_THE_SCHEDULER}
    newest = max(map(_time, latest.values()), default=0)
    said = [one_line(each.get("message")) for each in latest.values() if _time(each) + REPEAT_SECONDS > newest]
    said += filter(None, (scheduler_message(pod) for pod in _live(evidence.pods) if not pod["spec"].get("nodeName")))
    if said:  # it words one thing in several ways, and a queue's limit is the one that no node can make up for
        message = max(said, key=lambda each: (bool(re.search(OF_A_QUEUE, each, re.IGNORECASE)), len(each)))
        yield Cause("the scheduler", f"the scheduler says: {message}", next_step(f"no room: {message}"))


def _on_pods(evidence: Evidence) -> Iterator[Cause]:
    warnings = _by_uid(each for each in evidence.events if each.get("type") == "Warning")
    has_live = bool(_live(evidence.pods))
    for raw in evidence.pods:
        pod, node = in_phase_of(raw), raw["spec"].get("nodeName", "")
        trouble = rejection(raw) or container_trouble(raw, besides=_NEVER_STARTED)
        if not pod.finished and (lost := _why_node_is_lost(evidence.nodes.get(node))):
            state = "is stuck Terminating" if pod.terminating else "cannot run"
            force = f"`kubectl -n {pod.namespace} delete pod {pod.name} --force`"
            step = f"bring the node back. If the machine is off for good, delete the Node, or run {force}"
            yield Cause(str(pod), f"{pod} {state}: its node {node} is not Ready ({lost})", step, node)
        elif pod.terminating and (late := _overdue(raw)):
            holders = ", ".join(raw["metadata"].get("finalizers") or ())
            step = f"see the controller of its finalizer {holders}" if holders else f"see whether {node} is up"
            yield Cause(str(pod), f"{pod} has been stuck Terminating for {late}", step, f"terminating {holders}")
        elif trouble and not pod.terminating and not (pod.finished and has_live and not is_amiss(evidence)):
            yield Cause(str(pod), f"{pod}: {trouble}", next_step(trouble, pod), _without_names(trouble))
        elif node and is_live(pod) and not _runs(raw):
            yield from _not_ready(raw, warnings.get(pod.uid, ()))


def _not_ready(raw: Json, warnings: Iterable[Json]) -> Iterator[Cause]:
    """For a pod on a node, none of whose containers has failed."""
    pod, beside_the_point = Object(raw), (*OF_THE_SCHEDULER, *_HARMLESS)
    sidecars = {each["name"] for each in raw["spec"].get("initContainers", ()) if each.get("restartPolicy")}
    telling = [each for each in warnings if each.get("reason") not in beside_the_point and not is_the_groupers(each)]
    for event in _latest_by_reason(telling):
        text = f"{pod} reports {event.get('reason')}{_when(event)}: {one_line(event.get('message'))}"
        yield Cause(str(pod), text, next_step(text, pod), event.get("reason", ""))
    for each in raw["status"].get("initContainerStatuses") or ():
        if (name := each["name"]) not in sidecars and (since := each["state"].get("running", {}).get("startedAt")):
            step = f"see what it waits for: `kubectl -n {pod.namespace} logs {pod.name} -c {name}`"
            yield Cause(str(pod), f"{pod}: its init container {name} has run for {age_text(since)}", step, name)
    if not telling and raw["status"].get("phase") == "Running" and (why := failed_condition(raw, "Ready")):
        yield Cause(str(pod), f"{pod} runs, and is not Ready: {why}", next_step(why, pod), why)


def _on_claims(evidence: Evidence) -> Iterator[Cause]:
    """A scheduler may only say that a pod is unschedulable, when it is the pod's volume that cannot be had."""
    events = _by_uid(evidence.events)
    for raw in (each for each in _live(evidence.pods) if not each["spec"].get("nodeName")):
        pod = Object(raw)
        for name in (name for name, _ in volume_claims(pod.name, raw["spec"]) if name in evidence.claims):
            needs = f"{pod} needs the PersistentVolumeClaim {name}"
            if (claim := evidence.claims[name]) is None:
                step = "create it, or correct its name in the pod template"
                yield Cause(str(pod), f"{needs}, which does not exist", step, "no claim")
            elif claim["status"].get("phase") != "Bound":
                told = (
                    each
                    for each in events.get(claim["metadata"]["uid"], ())
                    if each.get("reason") not in _AWAITS_ITS_POD
                )
                for event in _latest_by_reason(told)[:1]:
                    text = f"{needs}, which has no volume ({event.get('reason')}: {one_line(event.get('message'))})"
                    step = f"add a volume, or mend its provisioner: `kubectl -n {pod.namespace} describe pvc {name}`"
                    yield Cause(str(pod), text, step, event.get("reason", ""))


def _why_node_is_lost(node: Json | None) -> str:
    ready = next((each for each in _conditions(node or {}) if each["type"] == "Ready"), None)
    return (ready.get("reason") or f"Ready is {ready['status']}") if ready and ready["status"] != "True" else ""


def _overdue(pod: Json) -> str:
    """How long ago its grace period ended, if it has."""
    end = pod["metadata"]["deletionTimestamp"]
    return age_text(end) if age_text(end) != "0s" else ""


def _bad_conditions(raw: Json) -> Iterator[Json]:
    for each in _conditions(raw):
        is_bad = _BAD_WHEN_TRUE.search(each["type"]) if each["status"] == "True" else each["type"] in _GOOD_WHEN_TRUE
        if is_bad and each["status"] != "Unknown":
            yield each


def _conditions(raw: Json) -> list[Json]:
    """A custom kind may use the field for something else."""
    listed = _part(raw, "status").get("conditions")
    found = [each for each in listed if isinstance(each, dict)] if isinstance(listed, list) else []
    return [each for each in found if isinstance(each.get("type"), str) and "status" in each]


def _part(raw: Json, name: str) -> Json:
    return found if isinstance(found := raw.get(name), dict) else {}


# Pods


def _live(pods: Iterable[Json]) -> list[Json]:
    return [raw for raw in pods if is_live(in_phase_of(raw))]


def _runs(pod: Json) -> bool:
    return has_condition(pod, "Ready")


def _is_owned_by(pod: Json, uid: str) -> bool:
    return any(each["uid"] == uid for each in pod["metadata"].get("ownerReferences") or ())


def _lacks_pods(owner: Json, live: Sequence[Json]) -> bool:
    """Whether an object that creates pods itself wants more than it has."""
    counted = Object(owner)
    with contextlib.suppress(InvalidWorkload):
        if is_counted(counted) and counted.kind != "Deployment":
            return sum(_is_owned_by(pod, counted.uid) for pod in live) < (pods_at_once(counted) or 0)
    return False


# Events


def _about(events: Iterable[Json], uids: set[str]) -> list[Json]:
    return [each for each in events if each["involvedObject"].get("uid") in uids]


def _by_uid(events: Iterable[Json]) -> Mapping[str, list[Json]]:
    found: dict[str, list[Json]] = {}
    for each in events:
        found.setdefault(each["involvedObject"].get("uid", ""), []).append(each)
    return found


def _latest_by_reason(events: Iterable[Json]) -> list[Json]:
    return list({each.get("reason"): each for each in sorted(events, key=_time)}.values())[::-1]


def stamp_of(event: Json) -> str:
    """When it last happened. The two APIs for events keep that in different fields."""
    stamps = _part(event, "series").get("lastObservedTime"), event.get("lastTimestamp"), event.get("eventTime")
    return str(next(filter(None, stamps), event["metadata"]["creationTimestamp"]))


def _time(event: Json) -> float:
    return unix_time(stamp_of(event))


def _when(event: Json) -> str:
    return f", {age_text(stamp_of(event))} ago"


def _source(event: Json) -> str:
    return _part(event, "source").get("component") or event.get("reportingComponent") or "the scheduler"


def is_the_groupers(event: Json) -> bool:
    return _source(event) == report.COMPONENT


def _without_names(message: str) -> str:
    """A controller's event and its condition say the same, but for a prefix and the name of a pod."""
    return re.sub(r'^(\(combined from similar events\): )?(Error creating: )?|"[^"]*"', "", message)
