"""The admission policies that refuse a pod which missed the webhook, where it would start without its gang.

A webhook that fails closed cannot do this. It misses a pod whose scheduler a later webhook sets, and refuses pods that
name a group of their own. A policy sees the pod as it will be stored, and needs no grouper. The pod's controller tries
again, so the gang starts whole once the webhook is back.
"""

from __future__ import annotations

import contextlib
import json

from grouper import marks
from grouper.admission.hooks import Hook, grouping_hooks
from grouper.api import keys
from grouper.decision.decide import Decider
from grouper.model.target import Target, UngroupedPod
from grouper.model.traits import QuotaSystem
from grouper.settings import GrouperSettings
from kubeio.client import Client
from kubeio.errors import Forbidden
from kubeio.resources import ADMISSION_POLICIES, ADMISSION_POLICY_BINDINGS, Json


def needs_policy(target: Target) -> bool:
    return target.ungrouped_pod is UngroupedPod.STARTS_ALONE


def policy_name(target: Target) -> str:
    return f"podmuster-gangs-{target.key()}"


def validation(target: Target) -> Json:
    """Passes a pod that the webhook has finished with, or that is not podmuster's to group."""
    is_quota = isinstance(target, QuotaSystem)
    theirs = target.queue_label if isinstance(target, QuotaSystem) else target.group_key
    named = json.dumps([marks.GROUPED, marks.OWN_GROUP, marks.LEFT_ALONE, *filter(None, [theirs])])
    cases = [
        f"{named}.exists(k, object.metadata.?annotations[?k].orValue(object.metadata.?labels[?k].orValue('')) != '')",
        f"object.spec.?schedulingGates.orValue([]).exists(gate, gate.name == '{marks.GATE}')",
        "has(object.spec.nodeName)",
        f"object.metadata.?annotations[?'{keys.SKIP}'].orValue('') == 'true'",
        *(["!has(object.metadata.ownerReferences)"] if is_quota else []),  # it has no owner whose queue it could escape
    ]
    harm = (
        f"it could run outside {target.name}'s quota" if is_quota else f"{target.name} could start it without its gang"
    )
    message = f"podmuster's webhook did not finish with this pod, and {harm}"
    remedy = "try again, and if this lasts, run `podmuster doctor`"
    return {"expression": " || ".join(cases), "message": f"{message}; {remedy}", "reason": "Forbidden"}


def policy_objects(target: Target, hook: Hook, settings: GrouperSettings) -> tuple[Json, Json]:
    """The policy for the pods that this entry of the webhook is called for, and its binding."""
    pods = {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"], "operations": ["CREATE"]}
    spec = {
        "failurePolicy": "Fail",
        "matchConstraints": {"resourceRules": [pods], **hook.selectors(settings)},
        "matchConditions": [{"name": name, "expression": cel} for name, cel in hook.conditions.items()],
        "validations": [validation(target)],
    }
    common = {"apiVersion": ADMISSION_POLICIES.gvk.api_version, "metadata": {"name": policy_name(target)}}
    binding = {"policyName": policy_name(target), "validationActions": ["Deny"]}
    return (
        common | {"kind": ADMISSION_POLICIES.gvk.kind, "spec": spec},
        common | {"kind": ADMISSION_POLICY_BINDINGS.gvk.kind, "spec": binding},
    )


async def register(client: Client, decider: Decider) -> None:
    """Write the policies of a grouper that the chart did not install, and delete those that an earlier run left."""
    settings = decider.settings
    hooks = {target: hook for hook, target in grouping_hooks(decider) if settings.gang_failure_policy == "Fail"}
    resources = ADMISSION_POLICIES, ADMISSION_POLICY_BINDINGS
    for target in filter(needs_policy, decider.targets):
        key = "", policy_name(target)
        if target in hooks:
            for resource, wanted in zip(resources, policy_objects(target, hooks[target], settings), strict=True):
                if stored := await client.get(resource, key):
                    await client.replace(resource, stored | {"spec": wanted["spec"]})
                else:
                    await client.create(resource, wanted)
        else:
            with contextlib.suppress(Forbidden):  # an account that may not read them has written none
                for resource in resources:
                    if stored := await client.get(resource, key):
                        await client.delete(resource, key, stored["metadata"]["uid"])
