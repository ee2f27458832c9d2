"""A Reader of fixed objects, for previews and for plugin tests."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from grouper.api import Object
from grouper.hub import PRIORITY_CLASS, Hub, whole
from grouper.karta.worker import Worker
from grouper.model.reads import Evaluate, Get, Prefix, Search
from grouper.timings import GrouperTimings
from kubeio.resources import Gvk, Json, Key, key_of


class Snapshot:
    """Versions are ignored, and an object without a namespace is found from any."""

    def __init__(self, hub: Hub, objects: Iterable[Json] = (), *, keep_whole: bool = False) -> None:
        self.assumed_classes: set[str] = set()
        """PriorityClasses that were asked for and not given. They are taken to exist."""
        self._project = whole if keep_whole else hub.project
        self._objects: dict[tuple[str, str], dict[Key, tuple[Object, Json]]] = {}
        self._jq = Worker()
        for raw in objects:
            self.add(raw)

    def add(self, raw: Json) -> Object:
        projected = self._project(raw)
        self._of_kind(projected.gvk)[key_of(raw)] = projected, raw
        return projected

    def close(self) -> None:
        self._jq.close()

    def get(self, read: Get, *, uid: str | None = None, confirm: bool = True) -> Object | None:  # noqa: ARG002
        objects = self._of_kind(read.gvk)
        if found := objects.get((read.namespace, read.name)) or objects.get(("", read.name)):
            return whole(found[1]) if read.detail else found[0]
        if read.gvk == PRIORITY_CLASS.gvk:
            self.assumed_classes.add(read.name)
            return Object({"apiVersion": read.gvk.api_version, "kind": read.gvk.kind, "metadata": {"name": read.name}})
        return None

    def find(self, read: Search | Prefix) -> tuple[Object, ...]:
        candidates = (found for found, _ in self._of_kind(read.gvk).values())
        return tuple(
            each for each in candidates if read.namespace in ("", each.namespace or read.namespace) and read.finds(each)
        )

    def evaluate(self, read: Evaluate) -> list[Any]:
        return self._jq.evaluate(read.expression, read.subject.data if read.subject else None, GrouperTimings.jq_slow)

    def _of_kind(self, gvk: Gvk) -> dict[Key, tuple[Object, Json]]:
        return self._objects.setdefault((gvk.group, gvk.kind), {})
