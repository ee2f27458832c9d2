"""Whether the default queues are open, queue access is in force as set, and each group's namespace has its grant."""

from __future__ import annotations

import asyncio
import contextlib

from grouper.api import Object
from grouper.cluster.reader import CachedReader
from grouper.cluster.store import Store
from grouper.model.target import Target
from grouper.model.traits import HasQueues
from grouper.queues import grants
from grouper.queues.checker import problem_of
from grouper.queues.checks import QueueUse
from grouper.queues.reviews import is_granted
from kubeio.decoding import shape
from kubeio.errors import NotServed
from kubeio.resources import ADMISSION_POLICIES, ADMISSION_POLICY_BINDINGS, CRDS
from podmuster.inspect.doctor.findings import Expected, Finding, Findings, some_of

TOPIC = "queue access"


async def check_defaults(expected: Expected) -> Findings:
    """Check the queue that a workload gets if it names none."""
    store = Store(expected.client, expected.decider)
    reader = CachedReader(store, Object({"apiVersion": "v1", "kind": "Pod", "metadata": {}}))
    for target in expected.decider.enabled:
        if isinstance(target, HasQueues) and target.queues.default:
            use = QueueUse(target.queues, "default", target.queues.default)
            if problem := await problem_of(use, reader):
                yield Finding("warn", "queue", problem.message, "mend that queue, or give every workload a queue label")
            else:
                yield Finding("ok", "queue", f"{target.name}'s default queue, {use.name}, exists and is open")


async def check_policies(expected: Expected) -> Findings:
    """Check that the admission policies are installed in the mode that the grouper has."""
    mode, client = expected.decider.settings.queue_access, expected.client
    differing = {}
    for name in (grants.GROUP_POLICY, grants.POD_POLICY):
        binding = await client.get(ADMISSION_POLICIES, ("", name)) and await client.get(
            ADMISSION_POLICY_BINDINGS, ("", name)
        )
        found = ("enforce" if "Deny" in binding["spec"]["validationActions"] else "warn") if binding else "off"
        if found != mode:
            differing[name] = found
    for name, found in differing.items():
        state = "is not installed" if found == "off" else f"is set to {found}"
        remedy = "set the chart's queueAccess.mode, which gives both the policies and the grouper's --queue-access"
        yield Finding(
            "fail" if mode == "enforce" else "warn", TOPIC, f"the mode is {mode}, but the policy {name} {state}", remedy
        )
    if not differing:
        meaning = "any pod may use any queue" if mode == "off" else "both policies are installed"
        yield Finding("ok", TOPIC, f"the mode is {mode}, and {meaning}")


async def check_schedulers(expected: Expected) -> Findings:
    """Check that each scheduler is recent enough for no pod to get around the policies."""
    is_off = expected.decider.settings.queue_access == "off"
    for target in expected.decider.enabled:
        if target.groups and (rules := grants.grant_rules(target)) and rules.needs:
            crd = await expected.client.get(CRDS, ("", target.groups.crd_name))
            if crd is None:  # another check tells of that
                continue
            is_met = rules.is_met(crd)
            text = f"enforcement under {target.name} needs {rules.needs}; by its CRD, this one is "
            if is_met or is_off:
                yield Finding("ok", TOPIC, text + ("recent enough" if is_met else "older"))
            else:
                yield Finding("warn", TOPIC, f"{text}older", f"upgrade {target.name}, or grants stop only mistakes")


async def check_grants(expected: Expected) -> Findings:
    """Find the groups that `enforce` would refuse if they were new. It covers targets that are not enabled too."""
    groups: dict[QueueUse, list[str]] = {}
    for target in expected.decider.targets:
        with contextlib.suppress(NotServed):
            groups |= await _groups_by_grant(expected, target)
    answers = await asyncio.gather(*(is_granted(expected.client, use) for use in groups))
    lacking = [use for use, is_allowed in zip(groups, answers, strict=True) if not is_allowed]
    if not lacking:
        yield Finding("ok", TOPIC, "every group's namespace may use its queue")
    elif expected.decider.settings.queue_access == "off":  # then it is no fault, and may be true of every namespace
        pairs = some_of([f"{use.name} in {use.namespace}" for use in lacking])
        yield Finding("ok", TOPIC, f"before you set it to enforce, grant the queues {pairs}")
    else:
        for use in lacking:
            text = (
                f"namespace {use.namespace} may not use queue {use.name} of {use.rules.kind.group}, so enforce refuses "
                f"new groups like {some_of(groups[use])}"
            )
            yield Finding("warn", TOPIC, text, grants.remedy(use))


async def _groups_by_grant(expected: Expected, target: Target) -> dict[QueueUse, list[str]]:
    found: dict[QueueUse, list[str]] = {}
    if (groups := target.groups) and grants.grant_rules(target):
        async for _, page in expected.client.pages(groups.resource, shape=shape(spec=(groups.queue_field,))):
            for group in map(Object, page):
                if use := grants.grant_needed(target, group.namespace, groups.queue_of(group)):
                    found.setdefault(use, []).append(group.name)
    return found
