"""Whether the API server can call the webhook."""

from __future__ import annotations

from grouper import marks
from grouper.admission.gang_policy import policy_name
from grouper.admission.hooks import LAST_CONFIGURATION
from grouper.api import Object
from grouper.decision.scope import DEFAULT_SCHEDULER
from grouper.model.target import Target
from kubeio.errors import ApiError
from kubeio.resources import MUTATING_WEBHOOKS, NAMESPACES, PODS
from podmuster.inspect.doctor.findings import Expected, Finding, Findings, some_of
from podmuster.schedulers import how_to_serve


async def check_webhook(expected: Expected) -> Findings:
    if expected.decider.by_scheduler and not await expected.client.get(MUTATING_WEBHOOKS, ("", LAST_CONFIGURATION)):
        remedy = "install the chart, or run the grouper with --webhook-url"
        yield Finding("fail", "webhook", f"the configuration {LAST_CONFIGURATION} does not exist", remedy)
        return
    settings = expected.decider.settings
    labels = ",".join(f"{key}={value}" for key, value in settings.namespace_selector.items())
    names = [
        each["metadata"]["name"] for each in await expected.client.list(NAMESPACES, query={"labelSelector": labels})
    ]
    in_scope = sorted(set(names) - set(settings.webhook_exemptions), key=lambda name: (name != "default", name))
    if not in_scope:
        yield Finding(
            "warn", "webhook", "no namespace is in scope, so it was not tried", "see --namespace-label-selector"
        )
    for scheduler, target in expected.decider.by_scheduler.items() if in_scope else ():
        yield await _dry_run(expected, in_scope[0], scheduler, target)


async def check_namespaces(expected: Expected) -> Findings:
    served = expected.decider.by_scheduler
    taken_on: dict[str, list[str]] = {}
    for each in await expected.client.list(NAMESPACES, query={"labelSelector": marks.SCHEDULER}):
        name, chosen = each["metadata"]["name"], each["metadata"]["labels"][marks.SCHEDULER]
        if chosen in ("", DEFAULT_SCHEDULER):
            continue
        if name in expected.decider.settings.webhook_exemptions:
            text = f"the namespace {name} is exempt, so its label {marks.SCHEDULER} does nothing"
            yield Finding("warn", "namespaces", text, "remove the label, or the exemption")
        elif chosen in served:
            taken_on.setdefault(chosen, []).append(name)
        else:
            text = f"the pods of {name} are refused, as its label {marks.SCHEDULER} names {chosen}, which is not served"
            remedy = how_to_serve(expected.decider, chosen) or f"set it to {' or '.join(served)}"
            yield Finding("fail", "namespaces", text, remedy)
    for scheduler, names in taken_on.items():
        yield Finding("ok", "namespaces", f"the pods of {some_of(names)} get the scheduler {scheduler}")


async def _dry_run(expected: Expected, namespace: str, scheduler: str, target: Target) -> Finding:
    restricted = {
        "allowPrivilegeEscalation": False,
        "runAsNonRoot": True,
        "capabilities": {"drop": ["ALL"]},
        "seccompProfile": {"type": "RuntimeDefault"},
    }
    metadata = {
        "generateName": "podmuster-doctor-",
        "namespace": namespace,
        "labels": dict(expected.decider.settings.pod_selector),
    }
    spec = {
        "schedulerName": scheduler,
        "containers": [{"name": "probe", "image": "none", "securityContext": restricted}],
    }
    remedy = "see whether the grouper's pods are ready, and whether the API server can reach its Service"
    try:
        made = await expected.client.create(PODS, {"metadata": metadata, "spec": spec}, {"dryRun": "All"})
    except ApiError as error:
        if "failed calling webhook" not in str(error) and policy_name(target) not in str(error):
            raise
        return Finding("fail", "webhook", f"a dry run for {scheduler} failed: {error}", remedy)
    if target.is_marked(Object(made)):
        return Finding("ok", "webhook", f"a dry run in {namespace} gave a pod of {scheduler} its group")
    return Finding("fail", "webhook", f"a dry run in {namespace} left a pod of {scheduler} without a group", remedy)
