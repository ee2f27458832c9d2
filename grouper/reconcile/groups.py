"""Writes one group: creates it, brings it up to date, or deletes it if it never got a member."""

from __future__ import annotations

import structlog

from grouper import marks, metrics, report
from grouper.api import POD, Object
from grouper.cluster.store import Store
from grouper.decision.reads import Get
from grouper.decision.result import Problem
from grouper.reconcile import merge
from grouper.reconcile.roster import Circle, Wish
from grouper.targets.base import Writer
from kubeio.client import Client
from kubeio.errors import AlreadyExists, ApiError, Conflict, NotFound
from kubeio.events import Recorder
from kubeio.resources import Json, Key, age

PROVISIONAL_SECONDS = 300.0

log = structlog.get_logger()


class GroupKeeper:
    def __init__(self, client: Client, store: Store, writer: Writer, events: Recorder) -> None:
        self._client = client
        self._store = store
        self._writer = writer
        self._events = events
        self._groups = store.groups(writer)

    async def settle(self, key: Key, circle: Circle) -> bool:
        """Make the stored group what its members ask for, and say whether it now is."""
        wishes = list(circle.wishes)
        try:
            if stored := self._groups.get(key):
                circle.existed = True
                await self._update(key, stored, circle, wishes)
                return True
            return await self._create(circle, wishes[0])
        except (AlreadyExists, Conflict, NotFound) as race:
            await self._groups.refresh(key)
            raise Conflict(409, str(race)) from race
        except ApiError as error:
            if "NamespaceTerminating" in error.causes:
                return False
            if not error.transient:
                problem = Problem(report.CANNOT_GROUP, f"the cluster refuses the PodGroup {key[1]}: {error}")
                report.warn(self._events, wishes[0].workload, [problem])
            raise

    async def tidy(self, key: Key) -> float | None:
        """For a group that no live pod asks for. Returns the seconds after which to look again, if there is need."""
        stored = self._groups.get(key)
        if stored is None or marks.PROVISIONAL not in stored.annotations:
            return None
        if self._store.members(self._writer, *key):  # they finished before we saw them
            await self._patch(key, {"metadata": {"annotations": {marks.PROVISIONAL: None}}})
            return None
        left = PROVISIONAL_SECONDS - age(stored.text("metadata.creationTimestamp"))
        if left > 0 or self._store.pods(self._writer).problem:
            return max(left, 1.0)
        if await self._client.delete(self._groups.resource, key, stored.uid, version=self._groups.version(key)):
            self._groups.forget(key, stored.uid)
            self._written("delete", key, cause="no pod that it was made for was ever stored")
        return None

    async def _create(self, circle: Circle, wish: Wish) -> bool:
        blueprint = wish.blueprint
        if wish.ending or (circle.existed and await self._is_going(blueprint.owner, blueprint.namespace)):
            return False
        self._groups.absorb(await self._client.create(self._groups.resource, self._writer.render(blueprint)))
        self._written("create", (blueprint.namespace, blueprint.name), owner=str(blueprint.owner))
        circle.winner, circle.existed = wish, True
        return len(circle.wishes) == 1  # a disagreement is settled, and reported, by the update that follows

    async def _is_going(self, owner: Object, namespace: str) -> bool:
        """The garbage collector may have taken the group for an owner whose end no cache shows yet."""
        answer = await self._store.read_live(Get(owner.gvk, namespace, owner.name), urgent=False)
        if isinstance(answer, ApiError):
            if answer.transient:
                raise answer
            return False
        return not any(found.uid == owner.uid and not found.terminating for found in answer)

    async def _update(self, key: Key, stored: Object, circle: Circle, wishes: list[Wish]) -> None:
        plan = planned_update(self._store, self._writer, stored, circle)
        circle.winner = wishes[plan.winner]
        if plan.conflicts:
            message = (
                f"the pods of the group {key[1]} disagree on its {' and '.join(plan.conflicts)}; it keeps what it has "
                "while any of them asks for that. Give all its pods the same labels and annotations"
            )
            report.warn(self._events, wishes[0].workload, [Problem("MembersDisagree", message)])
        if plan.patch:
            await self._patch(key, plan.patch)
            self._explain(key, stored, plan)

    async def _patch(self, key: Key, patch: Json) -> None:
        metadata = patch.get("metadata", {}) | {"resourceVersion": self._groups.version(key)}
        self._groups.absorb(await self._client.patch(self._groups.resource, key, patch | {"metadata": metadata}))

    def _explain(self, key: Key, before: Object, plan: merge.Plan) -> None:
        spec = plan.patch.get("spec", {})
        changed = [*spec, *(f"metadata.{part}" for part in plan.patch.get("metadata", ()))]
        self._written("update", key, changed=changed, **({"held": sorted(plan.held)} if plan.held else {}))
        for field in ("minMember", "minSubGroup"):
            old, new = before.integer(f"spec.{field}", 0), spec.get(field) or 0
            if new > old and any(map(_is_running, self._store.members(self._writer, *key))):
                risk = "a scheduler may evict a running gang that stays below its minimum"
                log.warning(
                    "group.minimum_raised", namespace=key[0], group=key[1], field=field, old=old, new=new, risk=risk
                )

    def _written(self, action: str, key: Key, **fields: object) -> None:
        metrics.GROUP_WRITES.labels(self._writer.name, action).inc()
        log.info(f"group.{action}d", target=self._writer.name, namespace=key[0], group=key[1], **fields)


def planned_update(store: Store, writer: Writer, stored: Object, circle: Circle) -> merge.Plan:
    """What an update would do. This writes nothing."""
    if stored.terminating or not _may_update(writer, stored, circle.wishes):
        return merge.Plan()
    asked = [writer.render(wish.blueprint) for wish in circle.wishes]
    hold = None
    if marks.MANAGED not in stored.labels and any(
        _is_running(pod) and not writer.is_marked(pod) for pod in store.members(writer, stored.namespace, stored.name)
    ):
        hold = circle.baseline = circle.baseline or merge.baseline(asked[0], writer)
    return merge.plan(stored, asked, writer, hold)


def _may_update(writer: Writer, stored: Object, wishes: list[Wish]) -> bool:
    if not writer.succeeds_kai and marks.MANAGED not in stored.labels:
        return False  # somebody else made it
    # A bare pod's labels change as it runs, and its group would be rewritten each time.
    owner = wishes[0].blueprint.owner
    is_bare = owner.gvk == POD.gvk and not owner.owner_references and len(wishes) == wishes[0].members == 1
    is_its_own = any(reference["uid"] == owner.uid for reference in stored.owner_references)
    return not (is_bare and is_its_own and marks.PROVISIONAL not in stored.annotations)


def _is_running(pod: Object) -> bool:
    return bool(pod.text("spec.nodeName")) and not (pod.finished or pod.terminating)
