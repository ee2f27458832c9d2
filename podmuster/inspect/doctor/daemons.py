"""Whether each daemon runs. Its published settings outlive it, and no webhook call shows a binder."""

from __future__ import annotations

import asyncio
from collections.abc import Iterator

from kubeio.client import Client, Query
from kubeio.clock import age
from kubeio.resources import DEPLOYMENTS, LEASES, PODS, Json, Key, has_condition
from podmuster.inspect.doctor.findings import Expected, Finding, Findings

_CONSEQUENCES = {"grouper": "groups are not kept up to date", "binder": "no pod is bound"}


async def check_daemons(expected: Expected) -> Findings:
    for findings in await asyncio.gather(*(_daemon(expected, name) for name in sorted(expected.components))):
        for finding in findings:
            yield finding


async def deployment_of(client: Client, name: str) -> Json | None:
    return next(iter(await client.list(DEPLOYMENTS, query=_labelled(name))), None)


def arguments_of(deployment: Json | None) -> list[str]:
    return deployment["spec"]["template"]["spec"]["containers"][0].get("args", []) if deployment else []


def _labelled(name: str) -> Query:
    return {"labelSelector": f"app.kubernetes.io/name=podmuster,app.kubernetes.io/component={name}"}


async def _daemon(expected: Expected, name: str) -> list[Finding]:
    client, namespace = expected.client, expected.decider.settings.namespace
    deployment = await deployment_of(client, name)
    namespace = deployment["metadata"]["namespace"] if deployment else namespace
    leads = await _is_renewed(expected, (namespace, f"podmuster-{name}"))
    if deployment is None and leads is None:
        return []  # it runs outside the cluster and without --leader-elect, if at all, and leaves no sign
    pods = await client.list(PODS, namespace, _labelled(name))
    ready, waiting = sum(map(_is_ready, pods)), sorted({reason for pod in pods for reason in _waiting_reasons(pod)})
    wanted = deployment["spec"].get("replicas", 1) if deployment else 0
    state = f"{ready} of {wanted} replicas are ready" + (f" ({', '.join(waiting)})" if waiting else "")
    stuck = next((pod for pod in pods if _is_stuck(pod)), None)
    source = stuck["metadata"]["name"] if stuck else f"deploy/podmuster-{name}"
    remedy = f"see `kubectl -n {namespace} logs {source}`, and the events of its pods"
    runs = leads or (ready and "--leader-elect=false" in arguments_of(deployment))
    if not runs or (waiting and not ready):
        cause = state if deployment and not ready else "nothing renews its Lease"
        return [Finding("fail", name, f"the {name} is down, so {_CONSEQUENCES[name]}: {cause}", remedy)]
    if ready < wanted:
        return [Finding("warn", name, f"the {name} runs, but only {state}", remedy)]
    if stuck:
        return [Finding("fail", name, f"the {name}'s rollout is stuck, and its old replicas serve on: {state}", remedy)]
    return [Finding("ok", name, f"the {name} runs" + (f", and {state}" if deployment else ""))]


async def _is_renewed(expected: Expected, key: Key) -> bool | None:
    """None if there is no such Lease. One that looks old is read again, as its holder's clock may be off."""
    if (lease := await expected.client.get(LEASES, key)) is None:
        return None
    spec = lease.get("spec", {})
    if spec.get("holderIdentity") and "renewTime" in spec and abs(age(spec["renewTime"])) < expected.lease_patience:
        return True
    duration = spec.get("leaseDurationSeconds", 0) if spec.get("holderIdentity") else 0
    await asyncio.sleep(max(expected.lease_patience, duration / 5))
    later = (await expected.client.get(LEASES, key) or {}).get("spec", {})
    return bool(later.get("holderIdentity")) and later.get("renewTime") != spec.get("renewTime")


def _is_stuck(pod: Json) -> bool:
    is_meant_to_run = "deletionTimestamp" not in pod["metadata"] and pod.get("status", {}).get("phase") != "Failed"
    return is_meant_to_run and any(reason != "ContainerCreating" for reason in _waiting_reasons(pod))


def _is_ready(pod: Json) -> bool:
    return "deletionTimestamp" not in pod["metadata"] and has_condition(pod, "Ready")


def _waiting_reasons(pod: Json) -> Iterator[str]:
    for container in pod.get("status", {}).get("containerStatuses", ()):
        state = container.get("state", {})
        if reason := (state.get("waiting") or state.get("terminated") or {}).get("reason"):
            yield reason
