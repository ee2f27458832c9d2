"""Whether the service accounts have the rights that the daemons and each plugin need."""

from __future__ import annotations

from kubeio.discovery import Discovery
from kubeio.resources import ACCESS_REVIEWS, Json
from podmuster import roles
from podmuster.inspect.doctor.findings import Expected, Finding, Findings


async def check_rbac(expected: Expected) -> Findings:
    decider = expected.decider
    namespace, hub = decider.settings.namespace, decider.hub
    needs: dict[tuple[str, str], list[Json]] = {}
    if "grouper" in expected.components:
        plurals = await roles.discovered_plurals(hub, Discovery(expected.client))
        needs[roles.GROUPER, "the grouper"] = roles.own_rules(decider)
        for each in hub.registrations:
            needs[roles.GROUPER, f"the plugin {each}"] = roles.read_rules(roles.needed(each.plugin.declared), plurals)
    if "binder" in expected.components:
        needs[roles.BINDER, "the binder"] = roles.BINDER_RULES
    lacks = False
    for (account, who), rules in needs.items():
        if denied := await _denied(expected, f"system:serviceaccount:{namespace}:{account}", rules):
            lacks, listed = True, ", ".join(denied[:4]) + (", ..." if denied[4:] else "")
            yield Finding(
                "fail", "RBAC", f"{who} may not {listed}", "upgrade the chart, or apply what `podmuster rbac` prints"
            )
    if not lacks:
        yield Finding("ok", "RBAC", "the service accounts have every right that they and the plugins need")


async def _denied(expected: Expected, user: str, rules: list[Json]) -> list[str]:
    denied = []
    groups = ["system:authenticated", "system:serviceaccounts", f"system:serviceaccounts:{user.split(':')[2]}"]
    for rule in rules:
        for resource, verb in ((resource, verb) for resource in rule["resources"] for verb in rule["verbs"]):
            plural, _, subresource = resource.partition("/")
            asked = {"group": rule["apiGroups"][0], "resource": plural, "subresource": subresource, "verb": verb}
            spec = {
                "user": user,
                "groups": groups,
                "resourceAttributes": asked | {"name": rule.get("resourceNames", [""])[0]},
            }
            if not (await expected.client.create(ACCESS_REVIEWS, {"metadata": {}, "spec": spec}))["status"]["allowed"]:
                denied.append(f"{verb} {resource}")
    return denied
