"""Whether the scheduler's own components, which podmuster replaces, still run beside it."""

from __future__ import annotations

from grouper.model.target import Predecessor
from kubeio.resources import DEPLOYMENTS, MUTATING_WEBHOOKS, key_of
from podmuster.inspect.doctor.findings import Expected, Finding, Findings


async def check_predecessor(name: str, predecessor: Predecessor, expected: Expected) -> Findings:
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
