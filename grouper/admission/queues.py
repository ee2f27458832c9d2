"""Admission's second step: the new pod's queues are checked, so that its creator hears of a fault at once."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from grouper.cluster.reader import Admission, CachedReader
from grouper.cluster.store import Store
from grouper.model.decision import Decision, DesiredGroup
from grouper.model.problems import Problem, Reason
from grouper.model.target import Target, is_bound
from grouper.queues.checker import GROUNDS_FOR_DENIAL
from grouper.queues.checks import QueueChoice
from grouper.queues.choice import Running, desired_queue, queue_of_group, stored_queue
from grouper.queues.grants import grant_needed
from grouper.queues.reviews import unanswered
from kubeio.client import Client
from kubeio.errors import ApiError


class QueueStep:
    def __init__(self, client: Client, store: Store) -> None:
        settings = store.decider.settings
        self._client = client
        self._store = store
        self._denies = settings.queue_check == "deny"
        self._access = settings.queue_access

    async def check(self, decision: Decision, target: Target, admission: Admission) -> list[Problem]:
        """What is wrong with the pod's queues, and with its namespace's right to its group's."""
        reader = CachedReader(self._store, decision.pod, self._limited(admission))
        queue = decision.desired and await self._queue_of(decision.desired, target, reader)
        confirmer = CachedReader(self._store, decision.pod, reader.admission, live=True) if self._denies else None
        problems = await self._store.queues.problems(decision, target, queue, reader, confirmer)
        if decision.desired and queue and self._access != "off":
            problems += filter(
                None, [await self._check_grant(decision.desired, queue, target, self._limited(admission))]
            )
        return problems

    def grounds(self, problems: Sequence[Problem]) -> list[Problem]:
        """Those for which the pod is refused."""
        if not self._denies:
            return []
        return [each for each in problems if each.reason in GROUNDS_FOR_DENIAL or self.lacks_grant([each])]

    def lacks_grant(self, problems: Sequence[Problem]) -> bool:
        """Whether one of them says that the policy refuses the pod's group."""
        return self._access == "enforce" and any(each.reason is Reason.QUEUE_FORBIDDEN for each in problems)

    def _limited(self, admission: Admission) -> Admission:
        """The time for one check. One that hangs must leave time to create the group."""
        timings = self._store.timings
        seconds = timings.admission_deadline / 3 if self._denies else timings.queue_warning
        return replace(admission, deadline=min(admission.deadline, asyncio.get_running_loop().time() + seconds))

    async def _queue_of(self, desired: DesiredGroup, target: Target, reader: CachedReader) -> QueueChoice:
        """The queue that the group will be in. A pod with a corrected label is not refused for the one it leaves."""
        stored = self._store.groups(target).get(desired.key) if target.groups else None

        def running() -> Running:
            is_running = any(map(is_bound, self._store.pods_naming(target, *desired.key)))
            return Running(is_running, is_running)  # only the reconciler knows what each pod names

        if stored is None:
            return desired_queue(target, desired)
        try:
            return await reader.answer(partial(queue_of_group, target, stored, [desired], running, reader))
        except TimeoutError:
            return stored_queue(target, stored)

    async def _check_grant(
        self, desired: DesiredGroup, queue: QueueChoice, target: Target, admission: Admission
    ) -> Problem | None:
        use, is_enforced = grant_needed(target, desired.namespace, queue.name), self._access == "enforce"
        # The policy checks a group as it is written, and not the pods that join it.
        if use is None or (is_enforced and self._store.groups(target).get(desired.key)):
            return None
        try:
            async with asyncio.timeout_at(admission.deadline):
                problem = await self._store.grants.check(use)
                if problem and self._denies and self.lacks_grant([problem]):
                    problem = await self._store.grants.check(use, afresh=True)
                # The cache may lack a group from before a revocation. One that the pod will own cannot exist yet.
                may_exist = problem and self.lacks_grant([problem]) and desired.owner.uid
                if may_exist and await self._store.groups(target).refresh(desired.key, self._client):
                    return None
        except (TimeoutError, ApiError) as error:
            problem = unanswered(use, str(error) or "no answer in time")
        # Under enforce the reconciler never asks for a grant, so it would not learn that reviews fail.
        return problem and problem._replace(only_at_admission=problem.reason is Reason.QUEUE_CHECK_FAILED)
