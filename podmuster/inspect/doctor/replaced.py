"""Whether the scheduler's own components, which podmuster replaces, still run beside it."""

from __future__ import annotations

from grouper.model.traits import Adoption
from kubeio.resources import DEPLOYMENTS, MUTATING_WEBHOOKS, key_of
from podmuster.inspect.doctor.findings import Expected, Finding, Findings


async def check_replaced_components(name: str, adoption: Adoption, expected: Expected) -> Findings:
    found = False
    for deployment in await expected.client.list(DEPLOYMENTS):
        component = adoption.component_of(deployment)
        if component in expected.components and deployment["spec"].get("replicas", 1):
            found, where = True, "/".join(key_of(deployment))
            yield Finding("fail", name, f"{name}'s {component} still runs, as {where}", adoption.how_to_turn_off)
    configuration = "", adoption.webhook_configuration
    if "grouper" in expected.components and await expected.client.get(MUTATING_WEBHOOKS, configuration):
        found = True
        yield Finding("warn", name, f"{name}'s pod admission is still registered", adoption.how_to_turn_off)
    if not found:
        yield Finding("ok", name, "none of the components that podmuster replaces is running")
