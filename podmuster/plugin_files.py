"""Plugins that come as Python files, and not in a package. They are registered just as a package's are."""

from __future__ import annotations

import sys
import traceback
from collections.abc import Iterable
from pathlib import Path
from types import ModuleType

from grouper.hub import Hub, Registration, plugins_in
from kubeio.client import Client
from kubeio.discovery import Discovery
from kubeio.errors import ConfigurationError, NotServed
from kubeio.resources import Gvk, Resource

FLAG = "--plugin-file"
_FROM_A_FILE = "file "
_OWN_RIGHTS = Resource(Gvk("authorization.k8s.io", "v1", "SelfSubjectAccessReview"), "selfsubjectaccessreviews", False)


def loaded(paths: Iterable[str]) -> list[Registration]:
    return [
        Registration(plugin, _FROM_A_FILE + path.name)
        for path in dict.fromkeys(map(Path, paths))
        for plugin in plugins_in(_module(path), f"the plugin file {path}")
    ]


def is_from_a_file(package: str) -> bool:
    return package.startswith(_FROM_A_FILE)


def _module(path: Path) -> ModuleType:
    module = ModuleType(f"podmuster_plugin_file_{path.stem}")
    sys.modules[module.__name__] = module  # dataclasses look their module up there
    try:
        exec(compile(path.read_bytes(), path, "exec", dont_inherit=True), vars(module))
    except (Exception, SystemExit) as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)]
        where = f" at line {lines[-1]}" if lines else ""
        cause = f"{type(error).__name__}{where}: {error}"
        raise ConfigurationError(f"the plugin file {path} cannot be loaded ({cause}); correct it") from error
    return module


async def check_kinds_of_files(client: Client, hub: Hub, discovery: Discovery) -> None:
    """Raises ConfigurationError if a plugin's file misspells a kind, or this account may not watch one."""
    for each in (each for each in hub.registrations if is_from_a_file(each.package)):
        for kind in each.plugin.declared:
            served = await discovery.kind_of(kind.group, kind.plural) if kind.group and kind.plural else None
            if served not in (None, kind.kind):
                cause = f"declares the kind {kind.kind}, but {kind.plural}.{kind.group} are of the kind {served}"
                raise ConfigurationError(f"the plugin {each} {cause}; correct it")
            try:
                plural = kind.plural or (await discovery.resolve(kind.gvk)).plural
            except NotServed:
                continue  # its CRD may come later, and `doctor` checks the rights then
            asked = {"group": kind.group, "resource": plural, "verb": "watch"}
            review = await client.create(_OWN_RIGHTS, {"metadata": {}, "spec": {"resourceAttributes": asked}})
            if not review["status"]["allowed"]:
                remedy = f"put what `podmuster rbac --plugin-rules {FLAG} FILE` prints in grouper.extraRules"
                raise ConfigurationError(f"the plugin {each} may not read {plural}.{kind.group}; {remedy}")
