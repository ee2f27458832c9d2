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
from kubeio.resources import DEPLOYMENTS, MUTATING_WEBHOOKS, key_of
from podmuster.inspect.doctor import queue_access, sharing
from podmuster.inspect.doctor.certificates import check_certificates
from podmuster.inspect.doctor.crds import check_crds
from podmuster.inspect.doctor.daemons import check_daemons
from podmuster.inspect.doctor.findings import Expected, Finding, Findings
from podmuster.inspect.doctor.rbac import check_rbac
from podmuster.inspect.doctor.webhook import check_webhook


async def examine(expected: Expected) -> list[Finding]:
    checks: list[tuple[str, Callable[[Expected], Findings]]] = [
        ("daemons", check_daemons),
        ("CRDs", check_crds),
        ("RBAC", check_rbac),
    ]
    checks += [
        (target.name, partial(_replaced_components, target.name, target.predecessor))
        for target in expected.decider.targets
        if target.predecessor
    ]
    if "grouper" in expected.components:
        checks += [("webhook", check_webhook), ("certificate", check_certificates), ("queue", _default_queues)]
        access_checks = queue_access.check_policies, queue_access.check_schedulers, queue_access.check_grants
        checks += [(queue_access.TOPIC, check) for check in access_checks]
    checks += [(sharing.TOPIC, sharing.check_mode), (sharing.TOPIC, sharing.check_runtime)]
    if "binder" in expected.components:
        checks += [(sharing.TOPIC, sharing.check_reservation_settings), (sharing.TOPIC, sharing.check_shared_gpus)]
    findings = []
    for topic, check in checks:
        try:
            async for finding in check(expected):
                findings.append(finding)  # noqa: PERF401 - what a check found before it failed is kept
        except ApiError as error:
            remedy = "run this with more rights, or later"
            findings.append(Finding("warn", topic, f"could not be checked: {error}", remedy))
    return findings


async def _default_queues(expected: Expected) -> Findings:
    store = Store(expected.client, expected.decider)
    reader = CachedReader(store, Object({"apiVersion": "v1", "kind": "Pod", "metadata": {}}))
    for target in expected.decider.enabled:
        if target.queues and target.default_queue:
            use = QueueUse(target.queues, "default", target.default_queue)
            if problem := await reader.check_queue(use):
                yield Finding("warn", "queue", problem.message, "or give every workload a queue label")
            else:
                yield Finding("ok", "queue", f"{target.name}'s default queue, {use.name}, exists and is open")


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
