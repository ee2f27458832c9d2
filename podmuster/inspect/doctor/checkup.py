"""Runs every check that applies. One that the API server refuses becomes a warning, and the others go on."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from grouper.model.traits import Adopts
from kubeio.errors import ApiError
from podmuster.inspect.doctor import queues, sharing
from podmuster.inspect.doctor.certificates import check_certificates
from podmuster.inspect.doctor.crds import check_crds
from podmuster.inspect.doctor.daemons import check_daemons
from podmuster.inspect.doctor.findings import Expected, Finding, Findings
from podmuster.inspect.doctor.rbac import check_rbac
from podmuster.inspect.doctor.replaced import check_replaced_components
from podmuster.inspect.doctor.webhook import check_namespaces, check_webhook


async def examine(expected: Expected) -> list[Finding]:
    checks: list[tuple[str, Callable[[Expected], Findings]]] = [
        ("daemons", check_daemons),
        ("CRDs", check_crds),
        ("RBAC", check_rbac),
    ]
    checks += [
        (target.name, partial(check_replaced_components, target.name, target.adoption))
        for target in expected.decider.targets
        if isinstance(target, Adopts)
    ]
    if "grouper" in expected.components:
        checks += [("webhook", check_webhook), ("namespaces", check_namespaces)]
        checks += [("certificate", check_certificates), ("queue", queues.check_defaults)]
        access_checks = queues.check_policies, queues.check_schedulers, queues.check_grants
        checks += [(queues.TOPIC, check) for check in access_checks]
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
