"""Writes one group: creates it, brings it up to date, or deletes it when no pod needs it."""

from __future__ import annotations

import time

import structlog

from grouper import metrics, report
from grouper.api import Object
from grouper.cluster.store import Store
from grouper.model.problems import Problem, Reason
from grouper.model.standing import standing_of
from grouper.model.target import Target
from grouper.plan.group_plan import GroupPlan
from grouper.plan.settle import Deletion, IdlePlan
from grouper.queues.grants import is_policy_refusal
from kubeio.client import Client
from kubeio.clock import age
from kubeio.errors import AlreadyExists, ApiError, Conflict, NotFound, TooLarge
from kubeio.events import Recorder
from kubeio.metrics import series
from kubeio.resources import Json, Key

LOOK_AGAIN_SECONDS = 1.0

log = structlog.get_logger()


class GroupWriter:
    def __init__(self, client: Client, store: Store, target: Target, events: Recorder) -> None:
        self._client = client
        self._store = store
        self._target = target
        self._events = events
        self._groups = store.groups(target)
        self._empty_since: dict[Key, float] = {}

    async def apply(self, key: Key, plan: GroupPlan) -> bool:
        """Write the plan. Returns False if nothing was created, or an update must follow, before pods are marked."""
        self.forget(key)
        try:
            if plan.stored:
                await self._update(key, plan.stored, plan)
                return not plan.is_interim
            if plan.survey.is_vacant:
                return True
            if plan.survey.obsolete:
                await self._delete_obsolete(key, plan.survey.obsolete)
            return plan.creates and await self._create(key, plan)
        except (AlreadyExists, Conflict, NotFound) as race:
            await self._groups.refresh(key)
            raise Conflict(409, str(race)) from race
        except ApiError as error:
            if "NamespaceTerminating" in error.causes:
                return False
            if is_policy_refusal(error):
                # Admission comes before storage, so without a grant a group that exists gives this, and no 409.
                if plan.stored is None and await self._groups.refresh(key):
                    raise Conflict(409, "the group exists already") from error
            elif not (error.transient or isinstance(error, TooLarge)):
                problem = Problem(Reason.CANNOT_GROUP, f"the cluster refuses the PodGroup {key[1]}: {error}")
                report.warn(self._events, plan.winner.workload, [problem])
            raise

    async def apply_idle(self, key: Key, stored: Object, plan: IdlePlan) -> float | None:
        """Patch or delete a group that no pod asks for. Returns the seconds after which to look again, if at all."""
        empty_since, timings = self._empty_since.pop(key, time.monotonic()), self._store.timings
        if plan.deletion is Deletion.EMPTY:
            self._empty_since[key] = empty_since
        if (plan.patch or plan.deletion) and self._store.pods(self._target).problem:
            return LOOK_AGAIN_SECONDS  # it may have pods that the cache does not show
        if plan.patch:
            stored = await self._patch_idle(key, stored, plan.patch)
        if plan.deletion is None:
            # Finished and terminating pods are not members, so no event queues the group when they are deleted.
            return timings.empty_group if plan.goes_with_its_pods else None
        if plan.deletion is Deletion.EMPTY:
            left = empty_since + timings.empty_group - time.monotonic()
        else:
            left = timings.provisional_group - age(stored.text("metadata.creationTimestamp"))
        return left if left > 0 else await self._delete_idle(key, stored, plan.deletion)

    def forget(self, key: Key) -> None:
        """Stop the clock of a group that was empty."""
        self._empty_since.pop(key, None)

    async def _patch_idle(self, key: Key, stored: Object, patch: Json) -> Object:
        if self._groups.get(key) is not stored:
            raise Conflict(409, "the group has changed")
        try:
            await self._patch(key, patch)
        except (Conflict, NotFound) as race:
            await self._groups.refresh(key)
            raise Conflict(409, str(race)) from race
        if not (self._target.groups and self._target.groups.is_being_woken(stored)):
            self._written("update", key, changed=_changed_fields(patch), cause="no pod asks for it")
        return self._groups.get(key) or stored

    async def _delete_idle(self, key: Key, stored: Object, cause: Deletion) -> float | None:
        if self._groups.get(key) is not stored or self._store.pods_naming(self._target, *key):
            return LOOK_AGAIN_SECONDS
        if not await self._client.delete(self._groups.resource, key, stored.uid, version=self._groups.version(key)):
            await self._groups.refresh(key)
            return LOOK_AGAIN_SECONDS  # it has changed since we saw it, perhaps only in its status
        self._groups.forget(key, stored.uid)
        self.forget(key)
        self._written("delete", key, cause=str(cause))
        return None

    async def _create(self, key: Key, plan: GroupPlan) -> bool:
        self._groups.absorb(await self._client.create(self._groups.resource, plan.manifest))
        self._written("create", key, owner=str(plan.winner.desired.owner))
        return len(plan.variants) == 1  # a disagreement is settled, and reported, by the update that follows

    async def _delete_obsolete(self, key: Key, stored: Object) -> None:
        version = self._groups.version(key) if self._groups.get(key) is stored else None
        if not (version and await self._client.delete(self._groups.resource, key, stored.uid, version=version)):
            raise Conflict(409, "the group has changed")
        self._groups.forget(key, stored.uid)
        self._written("delete", key, cause="its parts have ended, and a new one has come")

    async def _update(self, key: Key, stored: Object, plan: GroupPlan) -> None:
        update = plan.update
        if self._groups.get(key) is not stored:
            raise Conflict(409, "the group has changed")
        if update.patch:
            await self._patch(key, update.patch)
            if not plan.resource.is_being_woken(stored):  # that is no news
                self._log_update(key, stored, plan)

    async def _patch(self, key: Key, patch: Json) -> None:
        metadata = patch.get("metadata", {}) | {"resourceVersion": self._groups.version(key)}
        self._groups.absorb(await self._client.patch(self._groups.resource, key, patch | {"metadata": metadata}))

    def _log_update(self, key: Key, before: Object, plan: GroupPlan) -> None:
        patch, pinned = plan.update.patch, plan.update.pinned
        spec = patch.get("spec", {})
        self._written("update", key, changed=_changed_fields(patch), **({"held": sorted(pinned)} if pinned else {}))
        for field in plan.resource.minimum_fields:
            old, new = before.integer(f"spec.{field}", 0), spec.get(field) or 0
            if new > old and plan.counts.bound and not standing_of(before).hold:
                log.info("group.minimum_raised", namespace=key[0], group=key[1], field=field, old=old, new=new)

    def _written(self, action: str, key: Key, **fields: object) -> None:
        series(metrics.GROUP_WRITES, self._target.name, action).inc()
        log.info(f"group.{action}d", target=self._target.name, namespace=key[0], group=key[1], **fields)


def _changed_fields(patch: Json) -> list[str]:
    return [*patch.get("spec", ()), *(f"metadata.{part}" for part in patch.get("metadata", ()))]
