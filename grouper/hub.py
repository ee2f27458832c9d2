"""The plugins by kind, and what their declarations add up to."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from importlib.metadata import EntryPoint, entry_points
from types import ModuleType
from typing import NamedTuple

from grouper.api import POD, Gang, Group, Kind, Object, Plugin, Workload
from grouper.api.objects import in_phase_of
from grouper.api.projection import Kept, project, project_object, tree
from kubeio.decoding import WHOLE, Shape, shape
from kubeio.errors import ConfigurationError
from kubeio.resources import ANY_VERSION, Gvk, Json

ENTRY_POINT_GROUP = "podmuster.groupers"
BUILT_IN = "podmuster"

PRIORITY_CLASS = Kind(
    "scheduling.k8s.io", "v1", "PriorityClass", plural="priorityclasses", fields=("value", "globalDefault")
)
NAMESPACE = Kind("", "v1", "Namespace", plural="namespaces", fields=())
DEFAULTS = Kind("", "defaults", "ConfigMap", plural="configmaps", fields=("data.types",))
"""The one ConfigMap of per-kind defaults. Its made-up version gives it a watch of its own, under a narrow role."""
GROUP_CRD = Kind(
    "apiextensions.k8s.io",
    "groups",
    "CustomResourceDefinition",
    plural="customresourcedefinitions",
    fields=(
        "spec.versions.name",
        "spec.versions.schema.openAPIV3Schema.properties.spec.properties.*.enum",
        "spec.versions.schema.openAPIV3Schema.properties.spec.properties.*.minimum",
    ),
)
"""The CRD of a target's groups. Its version is made up for the same reason."""
KARTA = Kind("run.ai", "v1alpha1", "Karta", plural="kartas")
_REPLICAS = ("spec.replicas",)
"""What tells the size of a gang that an annotation asks for, in a kind whose rules are not known."""


class Registration(NamedTuple):
    plugin: Plugin
    package: str

    def __str__(self) -> str:
        return f"{self.plugin.name} (package {self.package})"


class Match(NamedTuple):
    plugin: Plugin
    how: str
    """exact, any version, karta or default."""
    is_built_in: bool = False


def _default(_: Workload) -> Gang:
    return Gang()


DEFAULT = Match(
    Plugin("default", (), _default, whole_chain=True, default_group=True, gang_by_annotation=True), "default"
)

ALONE = Match(Plugin("default", (), _default, group_of=lambda *_: Group(per_pod=True), default_group=True), "default")
"""A group of one for each pod."""

FLAT = Match(replace(DEFAULT.plugin), "default")
"""The default group, for an owner that is not looked through because its pods already run in one flat group."""


class Hub:
    def __init__(
        self, registrations: Iterable[Registration], core_kinds: Iterable[Kind] = (), pod_fields: Iterable[str] = ()
    ) -> None:
        """`core_kinds` and `pod_fields` are what the grouper and its targets read for themselves."""
        self.claims = _claims(list(registrations))
        self.registrations = list(dict.fromkeys(self.claims.values()))
        self._matches = {
            gvk: Match(
                claim.plugin, "any version" if gvk.version == ANY_VERSION else "exact", claim.package == BUILT_IN
            )
            for gvk, claim in self.claims.items()
        }
        declared = [POD, *core_kinds, *(kind for each in self.registrations for kind in each.plugin.declared)]
        self._declared = {(kind.group, kind.kind) for kind in declared}
        declared += [
            replace(kind, progress_fields=_REPLICAS)
            for plugin, _ in self.registrations
            for kind in (plugin.kinds if plugin.gang_by_annotation else ())
        ]
        paths: dict[tuple[str, str], list[str]] = {}
        for kind in (*declared, DEFAULTS, GROUP_CRD):
            paths.setdefault((kind.group, kind.kind), []).extend(kind.fields)
        paths["", "Pod"].extend(pod_fields)
        for each in self.registrations:
            paths["", "Pod"].extend(each.plugin.pod_fields)
        self._without_progress = {
            name: tree(paths[name]) for name in {(kind.group, kind.kind) for kind in declared if kind.progress_fields}
        }
        for kind in declared:
            paths[kind.group, kind.kind].extend(kind.progress_fields)
        self._kept: Mapping[tuple[str, str], Kept] = {kind: tree(fields) for kind, fields in paths.items()}
        self._of_other_kinds = tree(_REPLICAS)

    def match(self, gvk: Gvk) -> Match | None:
        return self._matches.get(gvk) or self._matches.get(Gvk(gvk.group, ANY_VERSION, gvk.kind))

    def misspelt(self, gvk: Gvk) -> str | None:
        """The claimed kind that differs from this one only in case."""
        alike = (each.kind for each in self.claims if (each.group, each.kind.lower()) == (gvk.group, gvk.kind.lower()))
        return next((kind for kind in alike if kind != gvk.kind), None)

    def declares(self, gvk: Gvk) -> bool:
        return (gvk.group, gvk.kind) in self._declared

    def shape(self, gvk: Gvk) -> Shape:
        """The fields that a decoder must keep for `project`. Only a pod's spec and status are trimmed further."""
        kept = self._kept.get((gvk.group, gvk.kind), self._of_other_kinds)
        if kept is None or "*" in kept or not (metadata := kept["metadata"]) or "*" in metadata:
            return WHOLE
        parts: dict[str, Iterable[str] | None] = dict.fromkeys(kept.keys() - {"apiVersion", "kind"})
        if gvk == POD.gvk:
            for part, usual in (("spec", ()), ("status", ("phase",))):
                fields = kept.get(part, {})
                parts[part] = None if fields is None or "*" in fields else {*fields, *usual}
        return shape(**parts | {"metadata": metadata})

    def project(self, raw: Json) -> Object:
        """The one projection that the webhook, the caches, `explain` and the test kit all use."""
        kind = raw["apiVersion"].rpartition("/")[0], raw["kind"]
        kept = self._kept.get(kind, self._of_other_kinds)
        data = project_object(raw, kept)
        return in_phase_of(raw, data, kept) if kind == ("", "Pod") else Object(data, kept)

    def only_progressed(self, old: Object, new: Object) -> bool:
        """Whether two versions of an object differ in nothing but `Kind.progress_fields`."""
        kept = self._without_progress.get((new.gvk.group, new.kind))
        return kept is not None and _without_empty(project(old.data, kept)) == _without_empty(project(new.data, kept))


def _without_empty(data: Json) -> Json:
    """The data without empty parts, so that an object's first status is no change if nothing of it is kept."""
    return {field: value for field, value in data.items() if value != {}}


def whole(raw: Json) -> Object:
    """An object with all its fields, for a Karta, whose expressions may read any."""
    bookkeeping = ("managedFields", "resourceVersion")
    return Object(raw | {"metadata": {k: v for k, v in raw["metadata"].items() if k not in bookkeeping}})


def _claims(registrations: list[Registration]) -> dict[Gvk, Registration]:
    overridden = {
        kind.gvk
        for plugin, package in registrations
        if plugin.overrides and package != BUILT_IN
        for kind in plugin.kinds
    }
    claims: dict[Gvk, Registration] = {}
    for registration in registrations:
        for gvk in (kind.gvk for kind in registration.plugin.kinds):
            if registration.package == BUILT_IN and overridden & {gvk, gvk._replace(version=ANY_VERSION)}:
                continue
            if (rival := claims.setdefault(gvk, registration)).plugin is not registration.plugin:
                built_in = BUILT_IN in (rival.package, registration.package)
                remedy = "declare overrides=True to replace the built-in one" if built_in else "uninstall one of them"
                raise ConfigurationError(f"the plugins {rival} and {registration} both claim {gvk}; {remedy}")
    return claims


def installed() -> list[Registration]:
    """Every plugin that an installed package advertises. An entry point names a plugin, or a module of them."""
    points = sorted(entry_points(group=ENTRY_POINT_GROUP), key=lambda point: (_package(point), point.name))
    return [Registration(plugin, _package(point)) for point in points for plugin in _load(point)]


def _package(point: EntryPoint) -> str:
    return point.dist.name if point.dist else "unknown"


def _load(point: EntryPoint) -> list[Plugin]:
    about = f"the entry point {point.name} = {point.value} of the package {_package(point)}"
    try:
        loaded = point.load()
    except Exception as error:
        raise ConfigurationError(f"{about} cannot be loaded ({error!r}); repair or uninstall it") from error
    return plugins_in(loaded, about)


def plugins_in(loaded: object, about: str) -> list[Plugin]:
    """The plugin itself, or those of a module. `about` names it in the error if there is none."""
    candidates = vars(loaded).values() if isinstance(loaded, ModuleType) else [loaded]
    if plugins := [candidate for candidate in candidates if isinstance(candidate, Plugin)]:
        return plugins
    raise ConfigurationError(f"{about} holds no plugin; decorate the function with @plugin(Kind(...))")
