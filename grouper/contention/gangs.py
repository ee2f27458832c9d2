"""A gang as the leader's caches show it, and the one write that changes its standing."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import msgspec

from grouper import marks
from grouper.api import Object
from grouper.cluster.store import Store
from grouper.model.decision import Variant
from grouper.model.groups import GroupResource
from grouper.model.standing import UNREMARKABLE, Backoff, Standing, standing_of
from grouper.model.target import Target, is_bound
from grouper.plan.membership import GroupState, MembershipIndex
from grouper.plan.status import GangStatus, Waiting, status_of
from kubeio.client import Client
from kubeio.clock import unix_now
from kubeio.errors import Conflict, NotFound
from kubeio.resources import Json, Key, changes

Role = Literal["winner", "held"]

MAX_WRITES = 8
"""A scheduler keeps writing the status of a group that waits."""


@dataclass(frozen=True, eq=False)
class Field:
    """The gangs of one target, as its reconciler knows them."""

    store: Store
    target: Target
    index: MembershipIndex
    waiting: Waiting
    refused: dict[tuple[Key, Role], Backoff] = field(default_factory=dict)
    """The gangs for which the cluster refused a step of a round. They do not get that role again until this ends."""
    lost_moves: dict[str, Backoff] = field(default_factory=dict)
    """By uid, the workloads whose gang moved and came back under another name, so that its steering was lost."""


class LiveGang(NamedTuple):
    """Each property is read afresh."""

    field: Field
    key: Key

    def __str__(self) -> str:
        workload = f" of {variant.workload}" if (variant := self.variant) else ""
        return f"the group {self.key[0]}/{self.key[1]}{workload}"

    @property
    def stored(self) -> Object | None:
        return self.field.store.groups(self.field.target).get(self.key)

    @property
    def standing(self) -> Standing:
        return standing_of(self.stored)

    @property
    def pods(self) -> list[Object]:
        """All that name its group, finished and terminating ones too."""
        return self.field.store.pods_naming(self.field.target, *self.key)

    @property
    def bound(self) -> list[Object]:
        return list(filter(is_bound, self.pods))

    @property
    def status(self) -> GangStatus:
        return status_of(self.field.target, self.stored, self.pods)

    @property
    def state(self) -> GroupState:
        return self.field.index.groups.get(self.key) or GroupState()

    @property
    def variant(self) -> Variant | None:
        """None until its group has been planned."""
        return self.state.winner

    @property
    def is_planned(self) -> bool:
        """Whether the stored group is up to date with all its pods."""
        return self.field.index.is_complete(self.key) and self.state.is_applied(self.stored)

    @property
    def may_be_held(self) -> bool:
        """Whether its group is ours to change, and no author has asked that it be left alone."""
        stored, variants = self.stored, [each.variant for each in self.state.sets if each.variant]
        is_ours = stored is not None and marks.MANAGED in stored.labels
        return is_ours and not any(each.desired.serves for each in variants)

    @property
    def why_it_stays(self) -> str:
        """Why it never gives way. It continues "the gang". Empty if it may."""
        variants = [each.variant for each in self.state.sets]
        if any(each and each.desired.serves for each in variants):
            return "still serves"
        if not variants or not all(each and each.desired.survives_eviction for each in variants):
            return "would not start again if its pods were evicted"
        if any(each and each.desired.policy.staleness_grace_period.startswith("-") for each in variants):
            return "has a negative staleness grace period"
        return "" if self.may_be_held else "has a group that podmuster does not manage"

    def is_refused_as(self, role: Role) -> bool:
        return self.field.refused.get((self.key, role), Backoff()).until > unix_now()

    def observed_by(self, changed: Callable[[], None]) -> AbstractContextManager[None]:
        """Call a function whenever one of its pods changes, until the block ends."""

        def on_pod(key: Key, _old: Object | None, new: Object | None) -> None:
            if new and (key[0], self.field.target.group_of(new)) == self.key:
                changed()

        return self.field.store.pods(self.field.target).observed_by(on_pod)

    def stage_of(self, leaf: str | None) -> int:
        """The position of a leaf's stage."""
        gang = variant.desired.gang if (variant := self.variant) else None
        return list(gang.stages).index(gang.stage_of(leaf)) if gang and gang.subgroups else 0

    async def amend(self, client: Client, **changes: object) -> None:
        """Change these parts of its standing."""
        await self.restate(client, lambda standing: msgspec.structs.replace(standing, **changes))

    async def restate(self, client: Client, change: Callable[[Standing], Standing]) -> None:
        """Replace its standing with what `change` makes of it. A group that has gone is left so."""
        groups, resource = self.field.store.groups(self.field.target), self.field.target.groups
        assert resource
        for _ in range(MAX_WRITES):
            stored = self.stored
            if stored is None or not (patch := standing_patch(resource, stored, change(standing_of(stored)))):
                return
            is_last_step = bool(patch["metadata"])
            patch["metadata"]["resourceVersion"] = groups.version(self.key)
            try:
                groups.absorb(await client.patch(groups.resource, self.key, patch))
            except (Conflict, NotFound):
                await groups.refresh(self.key)
            else:
                if is_last_step:
                    return
        raise Conflict(409, f"{self} keeps changing")


def standing_patch(resource: GroupResource, stored: Object, standing: Standing) -> Json:
    """The merge patch that gives a group this standing. A hold and its minimums change in the same write.

    If the scheduler needs another write before that one, this is the other, and changes no metadata.
    """
    text = None if standing == UNREMARKABLE else msgspec.json.encode(standing).decode()
    if text == stored.annotations.get(marks.CONTENTION) and marks.RAISED_BY not in stored.annotations:
        return {}
    before, wanted = stored.part("spec").data, resource.without_hold(stored).part("spec").data
    wanted = resource.held(wanted) if standing.hold else wanted
    step = resource.next_step(before, wanted)
    metadata = {"annotations": {marks.CONTENTION: text, marks.RAISED_BY: None}} if step == wanted else {}
    return {"metadata": metadata} | ({"spec": changes(before, step)} if step != before else {})
