"""Runs every check that applies, and holds those of what podmuster expects to find around it."""

from __future__ import annotations

from collections.abc import Callable

from grouper.api import Object
from grouper.cluster.reader import CachedReader
from grouper.cluster.store import Store
from grouper.decision.queues import QueueUse
from grouper.targets.kai import DEFAULT_QUEUE
from kubeio.errors import ApiError
from kubeio.resources import MUTATING_WEBHOOKS, NAMESPACES, Gvk, Resource
from podmuster.inspect.deployed import DEPLOYMENTS
from podmuster.inspect.doctor.crds import check_crds
from podmuster.inspect.doctor.findings import Expected, Finding, Findings
from podmuster.inspect.doctor.rbac import check_rbac
from podmuster.inspect.doctor.webhook import check_certificates, check_webhook

RUNTIME_CLASSES = Resource(Gvk("node.k8s.io", "v1", "RuntimeClass"), "runtimeclasses", namespaced=False)
SERVICE_ACCOUNTS = Resource(Gvk("", "v1", "ServiceAccount"), "serviceaccounts")
KAI_ADMISSION = "mutating-kai-admission"
KAI_COMPONENTS = {"pod-grouper": "grouper", "podgrouper": "grouper", "binder": "binder"}


async def examine(expected: Expected) -> list[Finding]:
    checks: dict[str, Callable[[Expected], Findings]] = {"CRDs": check_crds, "RBAC": check_rbac, "KAI": _rivals}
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
    for writer in expected.decider.writers.values():
        if writer.queues:
            use = QueueUse(writer.queues, "default", DEFAULT_QUEUE if writer.succeeds_kai else "default")
            if problem := await reader.check_queue(use):
                yield Finding("warn", "queue", problem.message, "or give every workload a queue label")
            else:
                yield Finding("ok", "queue", f"{writer.name}'s default queue, {use.name}, takes work")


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


async def _rivals(expected: Expected) -> Findings:
    found = False
    for deployment in await expected.client.list(DEPLOYMENTS):
        metadata = deployment["metadata"]
        images = [each["image"] for each in deployment["spec"]["template"]["spec"]["containers"]]
        names = {image.rpartition("/")[2].partition("@")[0].partition(":")[0] for image in images}
        is_kai = "kai" in " ".join([metadata["namespace"], *images]).lower()
        doubled = {KAI_COMPONENTS.get(name) for name in (metadata["name"], *names)} & expected.components
        if is_kai and doubled and deployment["spec"].get("replicas", 1):
            found, name = True, f"{metadata['namespace']}/{metadata['name']}"
            yield Finding(
                "fail",
                "KAI",
                f"KAI's {doubled.pop()} still runs, as {name}",
                "turn it off in KAI's chart (docs/moving-from-kai.md)",
            )
    if "grouper" in expected.components and await expected.client.get(MUTATING_WEBHOOKS, ("", KAI_ADMISSION)):
        found = True
        yield Finding(
            "warn", "KAI", "KAI's pod admission is still registered", "turn it off too (docs/moving-from-kai.md)"
        )
    if not found:
        yield Finding("ok", "KAI", "none of the components that podmuster replaces is running")
