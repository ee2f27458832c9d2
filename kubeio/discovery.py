"""Finds the plural and scope of a kind, asking only about the groups that are needed."""

from __future__ import annotations

from cachetools import LRUCache, TTLCache

from kubeio.client import Client
from kubeio.errors import NotFound, NotServed
from kubeio.names import is_dns_label, is_dns_subdomain
from kubeio.resources import Gvk, Json, Resource, group_path
from kubeio.tasks import SingleFlight


class Discovery:
    """Resolves kinds to resources. What it finds is remembered until `forget`, and a miss only briefly."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._found: LRUCache[Gvk, Resource] = LRUCache(1024)
        self._documents: TTLCache[str, Json] = TTLCache(64, client.timings.discovery_ttl)
        self._flights: SingleFlight[str, Json] = SingleFlight()

    async def resolve(self, gvk: Gvk) -> Resource:
        """Finds the kind in the given version or, if that is not served, in the best one that is.

        It raises NotServed only when the server says so. If a group fails to answer, that error is raised instead.
        """
        if resource := self._found.get(gvk):
            return resource
        if not gvk.group or is_dns_subdomain(gvk.group):
            resource = await self._in_version(gvk) if is_dns_label(gvk.version) else None
            resource = resource or await self._in_any_version(gvk)
        if not resource:
            raise NotServed(404, f"the API server serves no {gvk.kind} in the group {gvk.group or 'core'}")
        if len(gvk.version) < 64:  # an owner reference may hold a huge version, which must not be kept
            self._found[gvk] = resource
        return resource

    async def kind_of(self, group: str, plural: str) -> str | None:
        """The kind of a named group's resource, if that is served."""
        for version in (await self._document(f"/apis/{group}")).get("versions") or ():
            for entry in (await self._document(group_path(version["groupVersion"]))).get("resources") or ():
                if entry["name"] == plural:
                    return str(entry["kind"])
        return None

    def forget(self) -> None:
        """Drops all that is remembered. Call it when a resource that was found turns out to be gone."""
        self._found.clear()
        self._documents.clear()

    async def _in_version(self, gvk: Gvk) -> Resource | None:
        for entry in (await self._document(group_path(gvk.api_version))).get("resources") or ():
            if entry["kind"] == gvk.kind and "/" not in entry["name"]:
                return Resource(gvk, entry["name"], entry["namespaced"])
        return None

    async def _in_any_version(self, gvk: Gvk) -> Resource | None:
        versions = ["v1"]
        if gvk.group:
            group = await self._document(f"/apis/{gvk.group}")
            listed = [group.get("preferredVersion"), *(group.get("versions") or ())]
            versions = list(dict.fromkeys(entry["version"] for entry in listed if entry))
        for version in versions:
            if resource := await self._in_version(gvk._replace(version=version)):
                return resource
        return None

    async def _document(self, path: str) -> Json:
        if (cached := self._documents.get(path)) is not None:
            return cached
        return await self._flights.share(path, lambda: self._fetch(path))

    async def _fetch(self, path: str) -> Json:
        try:
            document = await self._client.request("GET", path)
        except (NotServed, NotFound):
            document = {}
        self._documents[path] = document
        return document
