"""Finds the pods below an object, without a request for each of the namespace's other workloads."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Collection, Iterable

from kubeio.client import Client
from kubeio.decoding import shape
from kubeio.discovery import Discovery
from kubeio.errors import ApiError, Forbidden
from kubeio.resources import PODS, Gvk, Json
from kubeio.tasks import gathered

MAX_READS = 32
"""How many objects of one kind are read one by one."""
_METADATA = shape()


class OwnerGraph:
    """Who owns whom in one namespace. Each owner is read at most once, and only when it is needed."""

    def __init__(self, client: Client, namespace: str, pods: Collection[Json]) -> None:
        self._client, self._namespace, self._pods = client, namespace, pods
        self._discovery = Discovery(client)
        self._owned: dict[str, set[str]] = {}
        self._references: dict[Gvk, set[str]] = {}
        self._asked: dict[Gvk, set[str]] = {}
        self._listed = {PODS.gvk}
        self._known: dict[str, tuple[Gvk, str]] = {}
        """The kind and the name of each object that was listed or named, by uid."""
        self._add(pods)

    async def pods_below(self, uid: str, kind: str, through: Collection[str] | None = None) -> list[Json]:
        """The object itself too, if it is a pod. `through` is the kinds that may stand between, if they are known."""
        below = await self.uids_below({uid}, lambda gvk: gvk.kind != kind if through is None else gvk.kind in through)
        return [pod for pod in self._pods if pod["metadata"]["uid"] in below]

    async def uids_below(self, uids: set[str], may_be_between: Callable[[Gvk], bool] = lambda _: True) -> set[str]:
        """These objects, and all that they own."""
        while unread := [gvk for gvk in self._references if may_be_between(gvk) and self._unread(gvk)]:
            for gvk in unread:
                self._add(await self._read(gvk))
        below, level = set(uids), uids
        while level := {owned for owner in level for owned in self._owned.get(owner, ())} - below:
            below |= level
        return below

    def expect(self, references: Iterable[Json]) -> None:
        """Take in objects that may own no pod, so that nothing else leads to them."""
        for each in references:
            if each.get("apiVersion") and each.get("kind"):
                self._references.setdefault(Gvk.of(each["apiVersion"], each["kind"]), set()).add(each.get("name", ""))

    async def whole(self, uid: str) -> Json | None:
        """An object that has been listed or named as an owner. None if it cannot be read."""
        with contextlib.suppress(ApiError, KeyError):
            gvk, name = self._known[uid]
            found = await self._client.get(await self._discovery.resolve(gvk), (self._namespace, name))
            return found if found and found["metadata"]["uid"] == uid else None
        return None

    def _add(self, objects: Iterable[Json]) -> None:
        for each in objects:
            self._known[each["metadata"]["uid"]] = Gvk.of(each["apiVersion"], each["kind"]), each["metadata"]["name"]
            for reference in each["metadata"].get("ownerReferences", ()):
                self._owned.setdefault(reference["uid"], set()).add(each["metadata"]["uid"])
                gvk = Gvk.of(reference["apiVersion"], reference["kind"])
                self._references.setdefault(gvk, set()).add(reference["name"])
                self._known.setdefault(reference["uid"], (gvk, reference["name"]))

    def _unread(self, gvk: Gvk) -> set[str]:
        return set() if gvk in self._listed else self._references[gvk] - self._asked.get(gvk, set())

    async def _read(self, gvk: Gvk) -> list[Json]:
        """Nothing, for a kind that cannot be read. The walk from each pod says so, where that matters."""
        names, self._asked[gvk] = self._unread(gvk), set(self._references[gvk])
        try:
            resource = await self._discovery.resolve(gvk)
            if len(names) > MAX_READS:
                with contextlib.suppress(Forbidden):  # a role may grant get without list
                    pages = self._client.pages(resource, self._namespace, shape=_METADATA)
                    found = [item async for _, items in pages for item in items]
                    self._listed.add(gvk)
                    return found
            return list(
                filter(None, await gathered(self._client.get(resource, (self._namespace, each)) for each in names))
            )
        except ApiError:
            return []
