"""Finds the pods below an object, without a request for each of the namespace's other workloads."""

from __future__ import annotations

from collections.abc import Collection, Iterable

from kubeio.client import Client
from kubeio.decoding import shape
from kubeio.discovery import Discovery
from kubeio.errors import ApiError, Forbidden
from kubeio.resources import PODS, Gvk, Json

_METADATA = shape()


class OwnerGraph:
    """Who owns whom in one namespace. Each kind of owner is listed at most once, and only when it is needed."""

    def __init__(self, client: Client, namespace: str, pods: Collection[Json]) -> None:
        self._client, self._namespace, self._pods = client, namespace, pods
        self._discovery = Discovery(client)
        self._owned: dict[str, set[str]] = {}
        self._references: dict[Gvk, set[str]] = {}
        self._listed = {PODS.gvk}
        self._add(pods)

    async def pods_below(self, uid: str, kind: str, through: Collection[str] | None = None) -> list[Json]:
        """The object itself too, if it is a pod. `through` is the kinds that may stand between, if they are known."""
        while unread := [
            gvk
            for gvk in self._references.keys() - self._listed
            if (gvk.kind != kind if through is None else gvk.kind in through)
        ]:
            for gvk in unread:
                self._listed.add(gvk)
                self._add(await self._read(gvk))
        below, level = {uid}, {uid}
        while level := {owned for owner in level for owned in self._owned.get(owner, ())} - below:
            below |= level
        return [pod for pod in self._pods if pod["metadata"]["uid"] in below]

    def _add(self, objects: Iterable[Json]) -> None:
        for each in objects:
            for reference in each["metadata"].get("ownerReferences", ()):
                self._owned.setdefault(reference["uid"], set()).add(each["metadata"]["uid"])
                gvk = Gvk.of(reference["apiVersion"], reference["kind"])
                self._references.setdefault(gvk, set()).add(reference["name"])

    async def _read(self, gvk: Gvk) -> list[Json]:
        """Nothing, for a kind that cannot be read. The walk from each pod says so, where that matters."""
        try:
            resource = await self._discovery.resolve(gvk)
            try:
                pages = self._client.pages(resource, self._namespace, shape=_METADATA)
                return [item async for _, items in pages for item in items]
            except Forbidden:  # a role may grant get without list
                found = [await self._client.get(resource, (self._namespace, name)) for name in self._references[gvk]]
                return list(filter(None, found))
        except ApiError:
            return []
