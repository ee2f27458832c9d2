"""Webhook entries, and the configurations that register them with the API server."""

from __future__ import annotations

import json
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from grouper.admission.review import Review, Verdict
from grouper.decision.decide import Decider
from grouper.model.target import Target
from grouper.model.traits import QuotaSystem
from grouper.settings import GrouperSettings
from kubeio.resources import MUTATING_WEBHOOKS, VALIDATING_WEBHOOKS, Json, Resource

CONFIGURATION = "admission.podmuster.io"
"""Configurations run in name order, and this must come before Kueue's."""
LAST_CONFIGURATION = "zz-admission.podmuster.io"
"""This must come after those of policy engines such as Kyverno and Gatekeeper, which may give a pod its scheduler."""

Configuration = tuple[Resource, str]
CONFIGURATIONS: Sequence[Configuration] = (
    (MUTATING_WEBHOOKS, CONFIGURATION),
    (MUTATING_WEBHOOKS, LAST_CONFIGURATION),
    (VALIDATING_WEBHOOKS, CONFIGURATION),
)

TIMEOUT_SECONDS = 5

Handler = Callable[[Review], Awaitable[Verdict]]


@dataclass(frozen=True)
class Hook:
    name: str
    conditions: Mapping[str, str]
    """CEL expressions by name, which must all hold."""
    mutating: bool = True
    operations: Sequence[str] = ("CREATE",)
    resource: str = "pods"
    ephemeral_containers: bool = False
    """It is also called when one is added to a pod."""
    runs_last: bool = False
    fail_closed: bool = False
    reinvoked: bool = False
    writes: bool = False
    is_secret: bool = False
    """It reads and writes for its caller, so it is served only at a path that nobody but the API server is told."""
    registered: bool = True
    """If not, it is still served, for a configuration that lists it anyway."""
    pod_labels: Mapping[str, str] = field(default_factory=dict)
    namespace_labels: Mapping[str, str] = field(default_factory=dict)
    pod_terms: Sequence[Json] = ()
    namespace_terms: Sequence[Json] = ()
    """These two are the `matchExpressions` of its selectors."""

    def __post_init__(self) -> None:
        assert not (self.is_secret and self.fail_closed), "a failed call would show its path to the pod's creator"

    @property
    def entry_name(self) -> str:
        return f"{self.name}.podmuster.io"

    @property
    def configuration(self) -> Configuration:
        resource = MUTATING_WEBHOOKS if self.mutating else VALIDATING_WEBHOOKS
        return resource, LAST_CONFIGURATION if self.runs_last else CONFIGURATION

    def selectors(self, settings: GrouperSettings) -> Json:
        exempt = {"key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": settings.webhook_exemptions}
        return {
            "namespaceSelector": _selector(self.namespace_labels, [exempt, *self.namespace_terms]),
            "objectSelector": _selector(self.pod_labels, self.pod_terms),
        }

    def entry(self, settings: GrouperSettings, client_config: Json) -> Json:
        rules = {self.resource: self.operations} | (
            {"pods/ephemeralcontainers": ["UPDATE"]} if self.ephemeral_containers else {}
        )
        return {
            "name": self.entry_name,
            "admissionReviewVersions": ["v1"],
            "clientConfig": client_config,
            "rules": [
                {"apiGroups": [""], "apiVersions": ["v1"], "resources": [resource], "operations": [*operations]}
                for resource, operations in rules.items()
            ],
            **self.selectors(settings),
            "matchConditions": [{"name": name, "expression": cel} for name, cel in self.conditions.items()],
            "failurePolicy": "Fail" if self.fail_closed else "Ignore",
            "sideEffects": "NoneOnDryRun" if self.writes else "None",
            "timeoutSeconds": TIMEOUT_SECONDS,
            **({"reinvocationPolicy": "IfNeeded" if self.reinvoked else "Never"} if self.mutating else {}),
        }


def _selector(labels: Mapping[str, str], terms: Sequence[Json]) -> Json:
    return {name: part for name, part in (("matchLabels", dict(labels)), ("matchExpressions", [*terms])) if part}


def scheduled_by(scheduler: str) -> dict[str, str]:
    return {"scheduler": f"object.spec.schedulerName == {json.dumps(scheduler)}"}


def configurations(
    hooks: Sequence[Hook], settings: GrouperSettings, address: Callable[[Hook], Json]
) -> dict[Configuration, Json]:
    """The three webhook configurations. `address` gives a hook's clientConfig, without the caBundle."""
    hooks = [hook for hook in hooks if hook.registered]
    return {
        (resource, name): {
            "apiVersion": resource.gvk.api_version,
            "kind": resource.gvk.kind,
            "metadata": {"name": name},
            "webhooks": [
                hook.entry(settings, address(hook)) for hook in hooks if hook.configuration == (resource, name)
            ],
        }
        for resource, name in CONFIGURATIONS
    }


def grouping_hooks(decider: Decider) -> Iterator[tuple[Hook, Target]]:
    """An entry for each enabled target. They fail open, as `gang_policy` refuses the pods that must not miss them.

    A scheduler's entry runs last, as another webhook may give a pod its scheduler. A quota system's must run before
    that system's own webhook. No entry is reinvoked: a second call looks just like a copy of the pod, and would give
    it a second group name.
    """
    settings = decider.settings
    for target in decider.enabled:
        opt_in = target.namespace_labels if isinstance(target, QuotaSystem) else {}
        hook = Hook(
            f"group-{target.key()}",
            scheduled_by(target.scheduler_name) if target.scheduler_name else {},
            runs_last=not isinstance(target, QuotaSystem),
            writes=True,
            is_secret=True,
            pod_labels=settings.pod_selector,
            namespace_labels={**settings.namespace_selector, **opt_in},
        )
        yield hook, target
