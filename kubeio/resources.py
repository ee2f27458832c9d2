"""Addresses of API objects, and the built-in resources whose plural and scope never change."""

from __future__ import annotations

from functools import lru_cache
from typing import Any, NamedTuple
from urllib.parse import quote

Json = dict[str, Any]
Key = tuple[str, str]
"""An object's namespace (empty if it is cluster-scoped) and name."""

ANY_VERSION = "*"
_LONGEST_GVK = 253 + 1 + 63 + 63  # a group, a slash, a version and a kind


class Gvk(NamedTuple):
    """A group, version and kind."""

    group: str
    version: str
    kind: str

    @staticmethod
    def of(api_version: str, kind: str) -> Gvk:
        """Parses an apiVersion and a kind. All objects of one kind share the result, to save memory.

        An owner reference may hold text of any length, so an overlong result is not kept.
        """
        is_short = len(api_version) + len(kind) <= _LONGEST_GVK
        return (_shared_gvk if is_short else _parsed_gvk)(api_version, kind)

    @property
    def api_version(self) -> str:
        return f"{self.group}/{self.version}" if self.group else self.version

    @property
    def group_kind(self) -> str:
        """As `Kind.group`, which is how settings name a kind in any version."""
        return f"{self.kind}.{self.group}"

    def __str__(self) -> str:
        return f"{self.api_version} {self.kind}"


def _parsed_gvk(api_version: str, kind: str) -> Gvk:
    group, _, version = api_version.rpartition("/")
    return Gvk(group, version, kind)


_shared_gvk = lru_cache(maxsize=64)(_parsed_gvk)


class Resource(NamedTuple):
    """A served kind, with what it takes to address it."""

    gvk: Gvk
    plural: str
    namespaced: bool = True

    def path(self, namespace: str = "", name: str | None = None, subresource: str = "") -> str:
        path = group_path(self.gvk.api_version)
        if namespace and self.namespaced:
            path += f"/namespaces/{_segment(namespace)}"
        path += f"/{self.plural}"
        if name is not None:
            path += f"/{_segment(name)}"
        return f"{path}/{subresource}" if subresource else path

    def __str__(self) -> str:
        return f"{self.plural}.{self.gvk.group}" if self.gvk.group else self.plural


def group_path(api_version: str) -> str:
    return f"/apis/{api_version}" if "/" in api_version else f"/api/{api_version}"


def is_addressable(name: str) -> bool:
    """Whether a name stays one path segment. An empty one would reach the list endpoint."""
    return name not in ("", ".", "..") and "/" not in name and "%" not in name


def _segment(name: str) -> str:
    if not is_addressable(name):
        raise ValueError(f"{name!r} cannot be the name of an object")
    return quote(name, safe=":")


def key_of(raw: Json) -> Key:
    metadata = raw["metadata"]
    return metadata.get("namespace", ""), metadata["name"]


def has_condition(raw: Json, name: str, status: str = "True") -> bool:
    """Whether the object's status has this condition, with this value."""
    return any((each["type"], each["status"]) == (name, status) for each in raw.get("status", {}).get("conditions", ()))


PODS = Resource(Gvk("", "v1", "Pod"), "pods")
NODES = Resource(Gvk("", "v1", "Node"), "nodes", namespaced=False)
NAMESPACES = Resource(Gvk("", "v1", "Namespace"), "namespaces", namespaced=False)
CONFIG_MAPS = Resource(Gvk("", "v1", "ConfigMap"), "configmaps")
SECRETS = Resource(Gvk("", "v1", "Secret"), "secrets")
EVENTS = Resource(Gvk("", "v1", "Event"), "events")
DEPLOYMENTS = Resource(Gvk("apps", "v1", "Deployment"), "deployments")
DISRUPTION_BUDGETS = Resource(Gvk("policy", "v1", "PodDisruptionBudget"), "poddisruptionbudgets")
RESOURCE_CLAIMS = Resource(Gvk("resource.k8s.io", "v1", "ResourceClaim"), "resourceclaims")
RESOURCE_SLICES = Resource(Gvk("resource.k8s.io", "v1", "ResourceSlice"), "resourceslices", namespaced=False)
LEASES = Resource(Gvk("coordination.k8s.io", "v1", "Lease"), "leases")
ACCESS_REVIEWS = Resource(
    Gvk("authorization.k8s.io", "v1", "SubjectAccessReview"), "subjectaccessreviews", namespaced=False
)
CRDS = Resource(
    Gvk("apiextensions.k8s.io", "v1", "CustomResourceDefinition"), "customresourcedefinitions", namespaced=False
)
MUTATING_WEBHOOKS = Resource(
    Gvk("admissionregistration.k8s.io", "v1", "MutatingWebhookConfiguration"),
    "mutatingwebhookconfigurations",
    namespaced=False,
)
ADMISSION_POLICIES = Resource(
    Gvk("admissionregistration.k8s.io", "v1", "ValidatingAdmissionPolicy"), "validatingadmissionpolicies", False
)
ADMISSION_POLICY_BINDINGS = Resource(
    Gvk("admissionregistration.k8s.io", "v1", "ValidatingAdmissionPolicyBinding"),
    "validatingadmissionpolicybindings",
    False,
)
VALIDATING_WEBHOOKS = Resource(
    Gvk("admissionregistration.k8s.io", "v1", "ValidatingWebhookConfiguration"),
    "validatingwebhookconfigurations",
    namespaced=False,
)


def patched(old: Any, new: Any) -> Any:
    """Applies the JSON merge patch `new` to `old`, and returns the result. Neither is changed."""
    if not isinstance(new, dict):
        return new
    result = dict(old) if isinstance(old, dict) else {}
    for key, value in new.items():
        if value is None:
            result.pop(key, None)
        else:
            result[key] = patched(result.get(key), value)
    return result


def changes(old: Json, new: Json) -> Json:
    """The JSON merge patch that turns `old` into `new`."""
    patch: Json = dict.fromkeys(old.keys() - new.keys())
    for key, value in new.items():
        if value != old.get(key):
            is_nested = isinstance(value, dict) and isinstance(old.get(key), dict)
            patch[key] = changes(old[key], value) if is_nested else value
    return patch
