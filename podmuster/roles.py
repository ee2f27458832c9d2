"""Least-privilege RBAC. The grouper's reads are derived from what the installed plugins declare."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

from binder.settings import ReservationSettings
from grouper.admission.hooks import CONFIGURATION
from grouper.api import POD, POD_GROUP, Kind
from grouper.decision.decide import Decider
from grouper.hub import KARTA, NAMESPACE, PRIORITY_CLASS, Hub
from grouper.targets.base import Writer
from grouper.targets.coscheduling import Coscheduling
from grouper.targets.kai import TOPOLOGY, Kai
from grouper.targets.kueue import LOCAL_QUEUE
from grouper.targets.volcano import Volcano
from kubeio.discovery import Discovery
from kubeio.errors import ConfigurationError, NotServed
from kubeio.resources import Json

READ = ("get", "list", "watch")
RBAC = "rbac.authorization.k8s.io"
GROUPER, BINDER = "podmuster-grouper", "podmuster-binder"

Plurals = Mapping[Kind, str]


def rule(group: str, resources: Iterable[str], verbs: Sequence[str], name: str | None = None) -> Json:
    return {"apiGroups": [group], "resources": list(resources), "verbs": list(verbs)} | (
        {"resourceNames": [name]} if name else {}
    )


def needed(kinds: Iterable[Kind]) -> list[Kind]:
    """Pods and KAI's groups are left out: the grouper has rules of its own for those."""
    return [kind for kind in dict.fromkeys(kinds) if kind.gvk not in (POD.gvk, POD_GROUP.gvk)]


def declared_kinds(hub: Hub) -> list[Kind]:
    return needed(kind for each in hub.registrations for kind in each.plugin.declared)


async def discovered_plurals(hub: Hub, discovery: Discovery) -> dict[Kind, str]:
    plurals = {}
    for kind in (kind for kind in declared_kinds(hub) if not kind.plural):
        try:
            plurals[kind] = (await discovery.resolve(kind.gvk)).plural
        except NotServed as error:
            raise ConfigurationError(
                f"{error}, so its plural is unknown; install its CRD, or give the Kind a plural="
            ) from error
    return plurals


def read_rules(kinds: Iterable[Kind], plurals: Plurals | None = None) -> list[Json]:
    by_group: dict[str, set[str]] = {}
    for kind in kinds:
        if not (plural := kind.plural or (plurals or {}).get(kind)):
            raise ConfigurationError(f"the plural of {kind} is unknown; give the Kind a plural=, or pass --kubeconfig")
        by_group.setdefault(kind.group, set()).add(plural)
    return [rule(group, sorted(resources), READ) for group, resources in sorted(by_group.items())]


def _group_rules(writer: type[Writer]) -> list[Json]:
    return [rule(writer.kind.group, ["podgroups"], (*READ, "create", "patch", "delete"))]


_CONFIGURATIONS = ["mutatingwebhookconfigurations", "validatingwebhookconfigurations"]
FEATURE_RULES = {
    "grouper": [rule("", ["pods"], (*READ, "patch")), rule("", ["events"], ["create"]), *read_rules([PRIORITY_CLASS])],
    "kai": [*_group_rules(Kai), *read_rules([TOPOLOGY])],
    "kaiQueues": read_rules([Kai.queues.kind]),
    "volcano": _group_rules(Volcano),
    "volcanoQueues": read_rules([Volcano.queues.kind]),
    "coscheduling": _group_rules(Coscheduling),
    "localQueues": read_rules([LOCAL_QUEUE]),
    "karta": read_rules([KARTA]),
    "namespaces": read_rules([NAMESPACE]),
    "certificates": [rule("admissionregistration.k8s.io", _CONFIGURATIONS, (*READ, "update"), CONFIGURATION)],
}
"""The grouper's own rules, by the feature that needs them. The chart picks from the same table."""


def own_rules(decider: Decider, *, keeps_certificates: bool) -> list[Json]:
    """What the grouper needs whichever plugins are installed."""
    settings, checks_queues = decider.settings, decider.settings.queue_check != "off"
    is_on = {
        "grouper": True,
        "localQueues": checks_queues,
        "karta": settings.karta,
        "namespaces": bool(settings.namespace_selector),
        "certificates": keeps_certificates,
    }
    for name in (writer.name.lower() for writer in decider.writers.values()):
        is_on |= {name: True, f"{name}Queues": checks_queues}
    return [each for feature, rules in FEATURE_RULES.items() if is_on.get(feature) for each in rules]


RESERVATION_RULES = [rule("", ["pods"], ["create"])]
AGENT_RULES = [rule("", ["pods"], ["get", "patch"])]
BINDER_RULES = [
    rule("", ["pods"], (*READ, "patch", "delete")),
    rule("", ["pods/binding", "events"], ["create"]),
    rule("", ["pods/status"], ["patch"]),
    rule("", ["pods/finalizers"], ["update"]),
    rule("", ["configmaps"], ["get", "create", "update", "delete"]),
    rule("", ["nodes"], READ),
    rule("", ["persistentvolumeclaims", "persistentvolumes"], (*READ, "patch")),
    rule("scheduling.run.ai", ["bindrequests"], (*READ, "delete")),
    rule("scheduling.run.ai", ["bindrequests/status"], ["patch"]),
    rule("storage.k8s.io", ["storageclasses"], READ),
    rule("storage.k8s.io", ["csidrivers"], ["get"]),
    rule("storage.k8s.io", ["csistoragecapacities"], ["list"]),
    rule("resource.k8s.io", ["resourceclaims"], ["get", "list", "create", "update", "delete"]),
    rule("resource.k8s.io", ["resourceclaims/status", "resourceclaims/binding"], ["update"]),
]


def grouper_objects(decider: Decider, secret: str | None, plurals: Plurals | None = None) -> list[Json]:
    """`secret` is None where something else keeps the certificates."""
    namespace, defaults = decider.settings.namespace, decider.settings.defaults_config_map
    account = namespace, GROUPER
    local = lease_rules(GROUPER)
    if secret:
        local += [rule("", ["secrets"], ["create"]), rule("", ["secrets"], (*READ, "update"), secret)]
    objects = [_account(*account)]
    rules = own_rules(decider, keeps_certificates=bool(secret)) + read_rules(declared_kinds(decider.hub), plurals)
    objects += granted(GROUPER, None, rules, account)
    objects += granted(GROUPER, namespace, local, account)
    if defaults:
        objects += granted(f"{GROUPER}-defaults", defaults[0], [rule("", ["configmaps"], READ, defaults[1])], account)
    return objects


def binder_objects(namespace: str, reservations: ReservationSettings) -> list[Json]:
    account, agent = (namespace, BINDER), (reservations.namespace, reservations.service_account)
    return [
        _account(*account),
        *granted(BINDER, None, BINDER_RULES, account),
        *granted(BINDER, namespace, lease_rules(BINDER), account),
        *granted(f"{BINDER}-reservations", reservations.namespace, RESERVATION_RULES, account),
        _account(*agent),
        *granted("podmuster-agent", reservations.namespace, AGENT_RULES, agent),
    ]


def lease_rules(name: str) -> list[Json]:
    # A create has no name yet that a rule could be limited to.
    return [
        rule("coordination.k8s.io", ["leases"], ["create"]),
        rule("coordination.k8s.io", ["leases"], ["get", "update"], name),
    ]


def _account(namespace: str, name: str) -> Json:
    return {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": name, "namespace": namespace}}


def granted(name: str, namespace: str | None, rules: list[Json], account: tuple[str, str]) -> list[Json]:
    kind = "Role" if namespace else "ClusterRole"
    metadata = {"name": name} | ({"namespace": namespace} if namespace else {})
    return [
        {"apiVersion": f"{RBAC}/v1", "kind": kind, "metadata": metadata, "rules": rules},
        {
            "apiVersion": f"{RBAC}/v1",
            "kind": f"{kind}Binding",
            "metadata": dict(metadata),
            "roleRef": {"apiGroup": RBAC, "kind": kind, "name": name},
            "subjects": [{"kind": "ServiceAccount", "namespace": account[0], "name": account[1]}],
        },
    ]
