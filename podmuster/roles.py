"""Least-privilege RBAC. The grouper's reads are derived from what the installed plugins declare."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

from binder.settings import ReservationSettings
from grouper.admission.gang_policy import needs_policy, policy_name
from grouper.admission.hooks import CONFIGURATIONS
from grouper.api import POD, POD_GROUP, Kind
from grouper.decision.decide import Decider
from grouper.hub import BUILT_IN, GROUP_CRD, KARTA, NAMESPACE, PRIORITY_CLASS, Hub, installed
from grouper.model.groups import KeepsNominations, NeedsStageAffinity, VariesByRelease
from grouper.model.target import Target
from grouper.model.traits import HasQueues, QuotaSystem, UsesBinder
from kubeio.discovery import Discovery
from kubeio.errors import ConfigurationError, NotServed
from kubeio.resources import ACCESS_REVIEWS, ADMISSION_POLICIES, ADMISSION_POLICY_BINDINGS, Json
from podmuster import published
from podmuster.grouper_config import WebhookSettings

READ = ("get", "list", "watch")
RBAC = "rbac.authorization.k8s.io"
GROUPER, BINDER, AGENT = "podmuster-grouper", "podmuster-binder", "podmuster-agent"

Plurals = Mapping[Kind, str]


def rule(group: str, resources: Iterable[str], verbs: Sequence[str], name: str | None = None) -> Json:
    return {"apiGroups": [group], "resources": list(resources), "verbs": list(verbs)} | (
        {"resourceNames": [name]} if name else {}
    )


def needed(kinds: Iterable[Kind]) -> list[Kind]:
    """The kinds that need a read rule. The grouper and its targets have rules of their own for pods and groups."""
    return [kind for kind in dict.fromkeys(kinds) if kind.gvk not in (POD.gvk, POD_GROUP.gvk)]


def declared_kinds(hub: Hub) -> list[Kind]:
    return needed(kind for each in hub.registrations for kind in each.plugin.declared)


def added_kinds(hub: Hub) -> list[Kind]:
    """Those that only third parties' plugins declare, so that the chart has no rule for them."""
    built_in = Hub(each for each in installed() if each.package == BUILT_IN)
    granted = {(kind.group, kind.kind) for kind in declared_kinds(built_in)}
    return [kind for kind in declared_kinds(hub) if (kind.group, kind.kind) not in granted]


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


def target_rules(target: Target) -> list[Json]:
    """What an enabled target needs, besides its queues."""
    groups = target.groups.resource if target.groups else None
    writes = [rule(groups.gvk.group, [groups.plural], (*READ, "create", "patch", "delete"))] if groups else []
    writes += [rule("", ["pods/status"], ["patch"])] if isinstance(target.groups, KeepsNominations) else []
    crds = [target.groups.crd_name] if isinstance(target.groups, VariesByRelease) else []
    topologies = [target.groups.topology_kind] if isinstance(target.groups, NeedsStageAffinity) else []
    by_name = [rule(GROUP_CRD.group, ["customresourcedefinitions"], READ, name) for name in crds]
    return [*writes, *read_rules(topologies), *by_name]


def queue_rules(target: Target) -> list[Json]:
    return read_rules([target.queues.kind] if isinstance(target, HasQueues) else [])


FEATURE_RULES = {
    "grouper": [
        rule("", ["pods"], (*READ, "patch")),
        rule("", ["events"], ["create"]),
        *read_rules([PRIORITY_CLASS, NAMESPACE]),
    ],
    "contention": [
        rule("", ["pods/eviction"], ["create"]),
        rule("", ["nodes"], ["list"]),
        rule("policy", ["poddisruptionbudgets"], ["list"]),
        rule("resource.k8s.io", ["resourceclaims", "resourceslices"], ["list"]),
    ],
    "gpuOperator": [
        rule("nvidia.com", ["clusterpolicies"], ["list", "watch"]),
        rule("apiextensions.k8s.io", ["customresourcedefinitions"], ["list", "watch"], "clusterpolicies.nvidia.com"),
    ],
    "karta": read_rules([KARTA]),
    "queueAccess": [rule(ACCESS_REVIEWS.gvk.group, [ACCESS_REVIEWS.plural], ["create"])],
    "certificates": [rule(each.gvk.group, [each.plural], (*READ, "update"), name) for each, name in CONFIGURATIONS],
}
"""The grouper's own rules, by the feature that needs them. The chart picks from the same table."""


def own_rules(decider: Decider) -> list[Json]:
    """What the grouper needs whichever plugins are installed."""
    settings = decider.settings
    is_on = {
        "grouper": True,
        "contention": settings.stall_timeout > 0,
        "karta": settings.karta,
        "queueAccess": settings.queue_access != "off",
        "certificates": True,
        "gpuOperator": any(isinstance(target, UsesBinder) for target in decider.enabled),
    }
    rules = [each for feature, rules in FEATURE_RULES.items() if is_on[feature] for each in rules]
    for target in decider.targets:
        rules += target_rules(target) if target.enabled else []
        is_checked = settings.queue_check != "off" and (target.enabled or isinstance(target, QuotaSystem))
        if is_checked or (settings.stall_timeout and target.enabled and target.groups):
            rules += queue_rules(target)
    return rules


def policy_rules(decider: Decider) -> list[Json]:
    """What a grouper with `--webhook-url` needs to write its admission policies, which are otherwise the chart's."""
    group, plurals = ADMISSION_POLICIES.gvk.group, [ADMISSION_POLICIES.plural, ADMISSION_POLICY_BINDINGS.plural]
    names = [policy_name(target) for target in decider.enabled if needs_policy(target)]
    by_name = [rule(group, plurals, ["get", "update", "delete"], name) for name in names]
    return [rule(group, plurals, ["create"]), *by_name] if names else []


RELEASE_RULES = [
    rule("", ["pods"], ["get", "list", "patch"]),
    rule("", ["pods/eviction"], ["create"]),
    *(each | {"verbs": ["get"]} for each in read_rules([PRIORITY_CLASS, NAMESPACE])),
]
"""What `podmuster release` needs, besides reading workloads and writing the targets' groups."""

RESERVATION_RULES = [rule("", ["pods"], ["create"]), rule("", ["namespaces"], ["get"])]
"""In a Role, so the only namespace that it may read is that one."""
AGENT_RULES = [rule("", ["pods"], ["get", "patch"])]
BINDER_RULES = [
    rule("", ["pods"], (*READ, "patch", "delete")),
    rule("", ["pods/binding", "pods/eviction", "events"], ["create"]),
    rule("", ["pods/status"], ["patch"]),
    rule("", ["pods/finalizers"], ["update"]),
    rule("", ["configmaps"], ["get", "create", "update", "delete"]),
    rule("", ["nodes"], READ),
    *FEATURE_RULES["gpuOperator"],
    rule("", ["persistentvolumeclaims", "persistentvolumes"], (*READ, "patch")),
    rule("scheduling.run.ai", ["bindrequests"], READ),
    rule("scheduling.run.ai", ["podgroups"], ["list", "watch"]),
    rule("scheduling.run.ai", ["bindrequests/status"], ["patch"]),
    rule("storage.k8s.io", ["storageclasses"], READ),
    rule("storage.k8s.io", ["csidrivers", "csistoragecapacities"], ["list", "watch"]),
    rule("resource.k8s.io", ["resourceclaims"], (*READ, "create", "update", "delete")),
    rule("resource.k8s.io", ["resourceclaims/status", "resourceclaims/binding"], ["update"]),
]


def grouper_objects(decider: Decider, webhook: WebhookSettings, plurals: Plurals | None = None) -> list[Json]:
    namespace, defaults = decider.settings.namespace, decider.settings.defaults_config_map
    account = namespace, GROUPER
    local = lease_rules(GROUPER)
    if secret := webhook.own_secret:
        local += [rule("", ["secrets"], ["create"]), rule("", ["secrets"], (*READ, "update"), secret)]
    objects = [_account(*account)]
    rules = own_rules(decider) + read_rules(declared_kinds(decider.hub), plurals)
    objects += granted(GROUPER, None, rules + (policy_rules(decider) if webhook.url else []), account)
    objects += granted(GROUPER, namespace, local, account)
    objects += _published_settings("grouper", account)
    if defaults:
        objects += granted(f"{GROUPER}-defaults", defaults[0], [rule("", ["configmaps"], READ, defaults[1])], account)
    return objects


def binder_objects(namespace: str, reservations: ReservationSettings) -> list[Json]:
    account = namespace, BINDER
    # Reservations that KAI or an older release made run as KAI's account, and their agents call the API on a restart.
    agents = dict.fromkeys((reservations.service_account, ReservationSettings.service_account))
    return [
        _account(*account),
        *granted(BINDER, None, BINDER_RULES, account),
        *granted(BINDER, namespace, lease_rules(BINDER), account),
        *granted(f"{BINDER}-reservations", reservations.namespace, RESERVATION_RULES, account),
        *_published_settings("binder", account),
        _account(reservations.namespace, reservations.service_account),
        *granted(AGENT, reservations.namespace, AGENT_RULES, *((reservations.namespace, name) for name in agents)),
    ]


def lease_rules(name: str) -> list[Json]:
    # A create has no name yet that a rule could be limited to.
    return [
        rule("coordination.k8s.io", ["leases"], ["create"]),
        rule("coordination.k8s.io", ["leases"], ["get", "update"], name),
    ]


def _published_settings(daemon: str, account: tuple[str, str]) -> list[Json]:
    """A daemon's ConfigMap of settings, and its roles. It is shipped, as a right to create cannot name one object."""
    namespace, name = published.config_map_of(daemon)
    return [
        {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, "namespace": namespace}},
        *granted(name, namespace, [rule("", ["configmaps"], ["get", "patch"], name)], account),
        granted(f"{name}-readers", namespace, [rule("", ["configmaps"], ["get"], name)])[0],  # for its users to bind
    ]


def _account(namespace: str, name: str) -> Json:
    return {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": name, "namespace": namespace}}


def granted(name: str, namespace: str | None, rules: list[Json], *subjects: str | tuple[str, str]) -> list[Json]:
    """A role and its binding. A subject is a group's name, or a service account's namespace and name."""
    kind = "Role" if namespace else "ClusterRole"
    metadata = {"name": name} | ({"namespace": namespace} if namespace else {})
    return [
        {"apiVersion": f"{RBAC}/v1", "kind": kind, "metadata": metadata, "rules": rules},
        {
            "apiVersion": f"{RBAC}/v1",
            "kind": f"{kind}Binding",
            "metadata": dict(metadata),
            "roleRef": {"apiGroup": RBAC, "kind": kind, "name": name},
            "subjects": list(map(_subject, subjects)),
        },
    ]


def _subject(subject: str | tuple[str, str]) -> Json:
    if isinstance(subject, str):
        return {"apiGroup": RBAC, "kind": "Group", "name": subject}
    return {"kind": "ServiceAccount", "namespace": subject[0], "name": subject[1]}
