"""Asks the API server whether a namespace may use a queue. RBAC cannot be watched, so answers are kept for a while."""

from __future__ import annotations

from functools import partial

from cachetools import TLRUCache

from grouper.model.problems import Problem, Reason
from grouper.queues import grants
from grouper.queues.checks import QueueUse, check_failed
from grouper.timings import GrouperTimings
from kubeio.client import Client
from kubeio.errors import ApiError, Forbidden
from kubeio.resources import ACCESS_REVIEWS
from kubeio.tasks import SingleFlight

Answer = bool | ApiError


async def is_granted(client: Client, use: QueueUse) -> bool:
    """Send one SubjectAccessReview."""
    status = (await client.create(ACCESS_REVIEWS, {"metadata": {}, "spec": grants.review_spec(use)}))["status"]
    if (cause := status.get("evaluationError")) and not (status["allowed"] or status.get("denied")):
        raise ApiError(500, f"an authorizer failed: {cause}")
    return bool(status["allowed"])


class GrantReviews:
    """The recent answers, with one review in flight at a time for each question."""

    def __init__(self, client: Client, timings: GrouperTimings, *, is_enforced: bool) -> None:
        """The client should be urgent, as admission shares its requests."""
        self._client = client
        self._is_enforced = is_enforced
        # The keys are hashes, as a queue's name may be any text.
        self._answers: TLRUCache[int, Answer] = TLRUCache(
            10_000, lambda _, answer, now: now + (timings.grant_given if answer is True else timings.grant_lacking)
        )
        self._reviews: SingleFlight[QueueUse, Answer] = SingleFlight()

    async def check(self, use: QueueUse, *, afresh: bool = False) -> Problem | None:
        """The warning for a no, or for a review that failed. None for a yes."""
        answer = None if afresh else self._answers.get(hash(use))
        if answer is None:
            answer = await self._reviews.share(use, partial(self._review, use))
        if isinstance(answer, Forbidden):
            cause = "podmuster is forbidden to create SubjectAccessReviews; grant what `podmuster rbac` prints"
            return Problem(Reason.QUEUE_CHECK_FAILED, f"{_about(use)} was not checked: {cause}", use.name)
        if isinstance(answer, ApiError):
            return unanswered(use, str(answer))
        return None if answer else grants.forbidden(use, is_enforced=self._is_enforced)

    def said_yes(self, use: QueueUse) -> bool:
        """Whether the latest answer is a yes. It sends no request."""
        return self._answers.get(hash(use)) is True

    def note_refusal(self, use: QueueUse) -> None:
        """Take in that the policy has said no, which is newer than any answer that is kept."""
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
    """The warning for a review that got no answer."""
    return check_failed(use, _about(use), cause)


def _about(use: QueueUse) -> str:
    return f"the grant of queue {use.name}"
