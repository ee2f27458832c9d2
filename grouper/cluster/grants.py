"""Asks the API server whether a namespace may use a queue. RBAC cannot be watched, so answers are kept for a while."""

from __future__ import annotations

from functools import partial

from cachetools import TLRUCache

from grouper.decision import access
from grouper.decision.queues import CHECK_FAILED, check_failed
from grouper.model.decision import Problem
from grouper.model.queues import QueueUse
from kubeio.client import Client
from kubeio.errors import ApiError, Forbidden
from kubeio.resources import ACCESS_REVIEWS
from kubeio.tasks import SingleFlight

YES_SECONDS = 60.0
NO_SECONDS = 10.0
"""Somebody is waiting for that answer to change. A failure is kept as long, so that a burst does not repeat it."""

Answer = bool | ApiError


async def is_granted(client: Client, use: QueueUse) -> bool:
    status = (await client.create(ACCESS_REVIEWS, {"metadata": {}, "spec": access.review_spec(use)}))["status"]
    if (cause := status.get("evaluationError")) and not (status["allowed"] or status.get("denied")):
        raise ApiError(500, f"an authorizer failed: {cause}")
    return bool(status["allowed"])


class Grants:
    def __init__(self, client: Client, *, is_enforced: bool) -> None:
        """The client should be urgent, as admission shares its requests. There is one at a time for each question."""
        self._client = client
        self._is_enforced = is_enforced
        self._answers: TLRUCache[int, Answer] = TLRUCache(10_000, _expiry)  # by hash, as a name may be any text
        self._reviews: SingleFlight[QueueUse, Answer] = SingleFlight()

    async def check(self, use: QueueUse, *, afresh: bool = False) -> Problem | None:
        """None for a yes. A review that fails never reads as a no."""
        answer = None if afresh else self._answers.get(hash(use))
        if answer is None:
            answer = await self._reviews.share(use, partial(self._review, use))
        if isinstance(answer, Forbidden):
            cause = "podmuster is forbidden to create SubjectAccessReviews; grant what `podmuster rbac` prints"
            return Problem(CHECK_FAILED, f"{_about(use)} was not checked: {cause}")
        if isinstance(answer, ApiError):
            return unanswered(use, str(answer))
        return None if answer else access.forbidden(use, is_enforced=self._is_enforced)

    def note_refusal(self, use: QueueUse) -> None:
        """The policy has said no, which is newer than any answer that is kept."""
        self._answers[hash(use)] = False

    def close(self) -> None:
        self._reviews.cancel()

    async def _review(self, use: QueueUse) -> Answer:
        answer: Answer
        try:
            answer = await is_granted(self._client, use)
        except ApiError as error:
            answer = error.with_traceback(None)
        self._answers[hash(use)] = answer
        return answer


def unanswered(use: QueueUse, cause: str) -> Problem:
    return check_failed(_about(use), cause)


def _about(use: QueueUse) -> str:
    return f"the grant of queue {use.name}"


def _expiry(_: int, answer: Answer, now: float) -> float:
    return now + (YES_SECONDS if answer is True else NO_SECONDS)
