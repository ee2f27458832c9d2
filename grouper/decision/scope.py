"""Which pods podmuster leaves alone, and which may not move to another group. Each check raises `Skip`."""

from __future__ import annotations

from collections.abc import Iterable

from grouper import marks
from grouper.api import Object, keys
from grouper.decision.walk import skip_if_opted_out
from grouper.hub import NAMESPACE
from grouper.model.decision import Decision, Outcome, Skip
from grouper.model.problems import Problem, Reason
from grouper.model.reads import Get, Reader
from grouper.model.target import Joining, Target
from grouper.model.traits import Adopts, Declines, QuotaSystem
from kubeio.names import is_dns_subdomain
from kubeio.resources import Json

DEFAULT_SCHEDULER = "default-scheduler"
"""What the API server fills in, before any webhook sees a pod."""


def takes_namespaces_scheduler(pod: Json) -> bool:
    """Whether a new pod gets the scheduler that its namespace's label names."""
    metadata, spec = pod["metadata"], pod["spec"]
    return (
        (spec.get("schedulerName") or DEFAULT_SCHEDULER) == DEFAULT_SCHEDULER
        and (metadata.get("labels") or {}).get(marks.SCHEDULER) != DEFAULT_SCHEDULER
        and not spec.get("nodeName")
        and all(owner["kind"] != "DaemonSet" for owner in metadata.get("ownerReferences") or ())
    )


def unserved_choice(namespace: str, served: Iterable[str]) -> str:
    """Why the pods of a namespace whose label names an unknown scheduler are refused."""
    return (
        f"the label {marks.SCHEDULER} of the namespace {namespace} names a scheduler that podmuster does not serve; "
        f"set it to {' or '.join(served) or DEFAULT_SCHEDULER}, or turn that scheduler on in podmuster's chart"
    )


def skip_if_out_of_scope(pod: Object, target: Target, reader: Reader) -> None:
    """Apply the checks that need no owner."""
    # A failed read gates the pod, which is wrong for one to skip. So the checks that need no read come first.
    settings = target.settings
    if not settings.pod_selector.items() <= pod.labels.items():
        raise Skip("the pod does not match --pod-label-selector")
    if reason := target.adoption.leaves_alone(pod) if isinstance(target, Adopts) else _why_left_alone(pod, target):
        raise Skip(reason)
    skip_if_opted_out(pod)
    if settings.namespace_selector:
        namespace = reader.get(Get(NAMESPACE.gvk, "", pod.namespace))
        if not (namespace and settings.namespace_selector.items() <= namespace.labels.items()):
            raise Skip("its namespace does not match --namespace-label-selector")


def _why_left_alone(pod: Object, target: Target) -> str | None:
    if (current := target.group_of(pod)) is not None and not target.is_marked(pod):
        return f"it already names the group {current}"
    if pod.namespace in target.settings.webhook_exemptions:
        return "its namespace is exempt"
    if pod.text("spec.nodeName") and current is None:
        return "it has a node already"
    return None


def skip_if_declined(decision: Decision, target: Target, reader: Reader) -> None:
    """Give the target the last word. What the decision had found then becomes a note, as it no longer applies."""
    if decision.outcome is Outcome.SKIPPED or not isinstance(target, Declines):
        return
    if declined := target.declines(decision, reader):
        decision.notes += [problem.message for problem in decision.problems]
        decision.declined, decision.problems = decision.desired, list(declined.problems)
        raise Skip(declined.reason)


def check_move(decision: Decision, name: str, target: Target, reader: Reader) -> None:
    """For a pod that names another group than `name`: skip it if it must stay, and warn if its author chose that."""
    pod, current = decision.pod, target.group_of(decision.pod)
    if current is None or current == name or (isinstance(target, QuotaSystem) and target.is_marked(pod)):
        return
    if pod.uid and pod.text("spec.nodeName"):
        raise Skip(f"it is bound, so it stays in the group {current}")
    if pod.uid and target.joining is Joining.AT_CREATION:
        raise Skip(f"{target.name} lets a pod join a group only as it is created")
    if target.is_marked(pod) or not current:
        return
    stored = target.stored_group(reader, pod.namespace, current) if is_dns_subdomain(current) else None
    if isinstance(target, Adopts) and target.adoption.is_hand_written(current, stored):
        raise Skip(f"it names the hand-written group {current[:253]!r}")
    if stored and pod.uid and isinstance(target, Adopts) and target.adoption.keeps_pod(decision, stored):
        raise Skip(f"{target.name} put it in the group {current}, where it stays")
    if not (pod.uid and stored):  # else an earlier grouper put it there
        remedy = (
            f'to keep it, add the annotation {keys.SKIP}: "true"; to gang several workloads, use {marks.GANG_LABEL}'
        )
        message = f"the pod names the group {current[:253]!r}, and podmuster replaces that with its own; {remedy}"
        decision.problems.append(Problem(Reason.SETTING_IGNORED, message, only_at_admission=True))
