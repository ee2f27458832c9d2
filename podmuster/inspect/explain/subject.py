"""Finds the object that a user names."""

from __future__ import annotations

import asyncio

from grouper.decision.decide import Decider
from kubeio.client import Client
from kubeio.errors import ConfigurationError
from kubeio.resources import PODS, Gvk, Json, Resource, group_path


async def find_object(client: Client, decider: Decider, reference: str, namespace: str) -> Json:
    """`reference` is KIND/NAME, with the kind spelled in any way that kubectl takes."""
    word, _, name = reference.rpartition("/")
    word, _, group = (word or "pod").lower().partition(".")
    candidates = [PODS] if word in ("pod", "pods", "po") and not group else await _resources_called(client, word, group)
    if not candidates:
        raise ConfigurationError(f"the cluster has no kind called {word!r}; see kubectl api-resources")
    for resource in sorted(candidates, key=lambda each: not decider.hub.declares(each.gvk)):
        if found := await client.get(resource, (namespace, name)):
            return found
    raise ConfigurationError(
        f"there is no {candidates[0].gvk.kind} {name!r} in the namespace {namespace}; choose another with -n"
    )


async def _resources_called(client: Client, word: str, group: str) -> list[Resource]:
    groups = (await client.request("GET", "/apis"))["groups"]
    versions = ["v1", *(version["groupVersion"] for each in groups for version in each["versions"])]
    documents = await asyncio.gather(
        *(client.request("GET", group_path(each)) for each in versions), return_exceptions=True
    )
    return [
        Resource(gvk, entry["name"], entry["namespaced"])
        for version, document in zip(versions, documents, strict=True)
        if isinstance(document, dict)  # one broken group must not hide the others
        for entry in document.get("resources") or ()
        if "/" not in entry["name"]
        and word in (entry["name"], entry["kind"].lower(), *entry.get("shortNames", ()))
        and (gvk := Gvk.of(version, entry["kind"])).group.startswith(group)
    ]
