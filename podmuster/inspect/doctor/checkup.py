"""Runs every check that applies, and holds those of what podmuster expects to find around it."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from grouper.api import Object
from grouper.cluster.reader import CachedReader
from grouper.cluster.store import Store
from grouper.model.queues import QueueUse
from grouper.model.target import Predecessor
from kubeio.errors import ApiError
from kubeio.resources import DEPLOYMENTS, MUTATING_WEBHOOKS, NAMESPACES, Gvk, Resource, key_of
from podmuster.inspect.doctor.crds import check_crds
from podmuster.inspect.doctor.findings import Expected, Finding, Findings
from podmuster.inspect.doctor.rbac import check_rbac
from podmuster.inspect.doctor.webhook import check_certificates, check_webhook

RUNTIME_CLASSES = Resource(Gvk("node.k8s.io", "v1", "RuntimeClass"), "runtimeclasses", namespaced=False)
SERVICE_ACCOUNTS = Resource(Gvk("", "v1", "ServiceAccount"), "serviceaccounts")


async def examine(expected: Expected) -> list[Finding]:
    checks: dict[str, Callable[[Expected], Findings]] = {"CRDs": check_crds, "RBAC": check_rbac}
    for target in expected.decider.targets:
        if target.predecessor:
            checks[target.name] = partial(_replaced_components, target.name, target.predecessor)
    if "grouper" in expected.components:
        checks |= {"webhook": check_webhook, "certificate": check_certificates, "queue": _default_queues}
    checks["GPU sharing"] = _sharing
    findings = []
    for topic, check in checks.items():
        try:
            findings += [finding async for finding in check(expected)]
        except ApiError as error:
            remedy = "run this with more rights, or later"
            findings.append(Finding("warn", topic, f"could not be checked: {error}", remedy))
    return findings


async def _default_queues(expected: Expected) -> Findings:
    store = Store(expected.client, expected.decider, watch=False)
    reader = CachedReader(store, Object({"apiVersion": "v1", "kind": "Pod", "metadata": {}}))
    for target in expected.decider.enabled:
        if target.queues and target.default_queue:
            use = QueueUse(target.queues, "default", target.default_queue)
            if problem := await reader.check_queue(use):
                yield Finding("warn", "queue", problem.message, "or give every workload a queue label")
            else:
                yield Finding("ok", "queue", f"{target.name}'s default queue, {use.name}, exists and is open")


async def _sharing(expected: Expected) -> Findings:
    needed: list[tuple[Resource, str, str, str]] = []
    if expected.sharing.enabled and expected.sharing.runtime_class:
        remedy = "install the NVIDIA GPU Operator, or set --gpu-fraction-runtime-class-name"
        needed.append((RUNTIME_CLASSES, "", expected.sharing.runtime_class, remedy))
    if "binder" in expected.components:
        where, remedy = expected.reservations, "create it, or set the --resource-reservation flags"
        needed += [
            (NAMESPACES, "", where.namespace, remedy),
            (SERVICE_ACCOUNTS, where.namespace, where.service_account, remedy),
        ]
    for resource, namespace, name, remedy in needed:
        if await expected.client.get(resource, (namespace, name)):
            yield Finding("ok", "GPU sharing", f"the {resource.gvk.kind} {name} exists")
        else:
            yield Finding("fail", "GPU sharing", f"the {resource.gvk.kind} {name} does not exist", remedy)


async def _replaced_components(name: str, predecessor: Predecessor, expected: Expected) -> Findings:
    found = False
    for deployment in await expected.client.list(DEPLOYMENTS):
        component = predecessor.component_of(deployment)
        if component in expected.components and deployment["spec"].get("replicas", 1):
            found, where = True, "/".join(key_of(deployment))
            yield Finding("fail", name, f"{name}'s {component} still runs, as {where}", predecessor.how_to_turn_off)
    configuration = "", predecessor.webhook_configuration
    if "grouper" in expected.components and await expected.client.get(MUTATING_WEBHOOKS, configuration):
        found = True
        yield Finding("warn", name, f"{name}'s pod admission is still registered", predecessor.how_to_turn_off)
    if not found:
        yield Finding("ok", name, "none of the components that podmuster replaces is running")
