"""Finds the object that a user names."""

from __future__ import annotations

import asyncio
from collections.abc import Collection

from grouper import sizing
from grouper.api import Object
from grouper.decision.decide import Decider
from kubeio.client import Client
from kubeio.errors import ConfigurationError
from kubeio.resources import PODS, Gvk, Json, Resource, group_path


async def find_object(
    client: Client, decider: Decider, reference: str, namespace: str, more_kinds: Collection[str] = ()
) -> Json:
    """`reference` is KIND/NAME, with the kind spelled in any way that kubectl takes, or a bare name.

    `more_kinds` are workloads too, as `Kind.group`, though the decider has no plugin for them.
    """
    word, _, name = reference.rpartition("/")
    if not word:
        return await _find_by_name(client, decider, name, namespace, more_kinds)
    word, _, group = word.lower().partition(".")
    candidates = [PODS] if word in ("pod", "pods", "po") and not group else await _resources_called(client, word, group)
    if not candidates:
        raise ConfigurationError(f"the cluster has no kind called {word!r}; see kubectl api-resources")
    for resource in sorted(candidates, key=lambda each: not decider.hub.declares(each.gvk)):
        if found := await client.get(resource, (namespace, name)):
            return found
    raise ConfigurationError(
        f"there is no {candidates[0].gvk.kind} {name!r} in the namespace {namespace}; choose another with -n"
    )


async def _find_by_name(
    client: Client, decider: Decider, name: str, namespace: str, more_kinds: Collection[str]
) -> Json:
    """A pod, a group, a gang across workloads, or a workload, in that order."""
    if found := await client.get(PODS, (namespace, name)):
        return found
    groups = [each.groups.resource for each in decider.targets if each.groups]
    names = name, sizing.group_of_gang(namespace, name)
    workloads = [
        each
        for each, _ in await _resources(client)
        if each.namespaced and (decider.hub.match(each.gvk) or each.gvk.group_kind in more_kinds)
    ]
    wanted = [*((each, called) for called in names for each in groups), *((each, name) for each in workloads)]
    reads = (client.get(resource, (namespace, called)) for resource, called in wanted)
    for each in await asyncio.gather(*reads, return_exceptions=True):  # many kinds are forbidden, or not installed
        if isinstance(each, dict):
            return each
    for raw in await client.list(PODS, namespace):  # the group may not exist, or be only keys on its pods
        if any(target.group_of(Object(raw)) in names for target in decider.targets):
            return raw
    raise ConfigurationError(
        f"there is no pod, gang or workload {name!r} in the namespace {namespace}; see `podmuster gangs -A`"
    )


async def _resources_called(client: Client, word: str, group: str) -> list[Resource]:
    return [each for each, words in await _resources(client) if word in words and each.gvk.group.startswith(group)]


async def _resources(client: Client) -> list[tuple[Resource, tuple[str, ...]]]:
    """Each resource, with the words for it."""
    groups = (await client.request("GET", "/apis"))["groups"]
    versions = ["v1", *(version["groupVersion"] for each in groups for version in each["versions"])]
    documents = await asyncio.gather(
        *(client.request("GET", group_path(each)) for each in versions), return_exceptions=True
    )
    return [
        (
            Resource(Gvk.of(version, entry["kind"]), entry["name"], entry["namespaced"]),
            (entry["name"], entry["kind"].lower(), *entry.get("shortNames", ())),
        )
        for version, document in zip(versions, documents, strict=True)
        if isinstance(document, dict)  # one broken group must not hide the others
        for entry in document.get("resources") or ()
        if "/" not in entry["name"]
    ]
