"""How far a batch Job has come, for every kind whose pods are made by Jobs."""

from __future__ import annotations

from collections.abc import Iterator

from grouper.api.objects import Object, parse_integer

_FINAL_CONDITIONS = ("Complete", "Failed", "SuccessCriteriaMet", "FailureTarget")


def pods_remaining(job: Object) -> int | None:
    """The most pods that a Job can still have at once, or None while none has ended for good.

    Finished pods may be deleted at any time, so this counts from the Job's status. Declare `JOB` to call it.
    """
    conditions = job.parts("status.conditions")
    if any(each.text("type") in _FINAL_CONDITIONS and each.text("status") == "True" for each in conditions):
        return 0
    ended = job.integer("status.succeeded", 0) + sum(map(len, index_ranges(job, "failedIndexes")))
    if not ended:
        return None
    if not job.has("spec.completions"):
        return 0  # such a Job creates no more pods after its first success
    return max(min(job.integer("spec.parallelism", 1), job.integer("spec.completions") - ended), 0)


def index_ranges(job: Object, field: str) -> Iterator[range]:
    """The indexes in a field of the Job's status, such as `1,3-5`."""
    for interval in filter(None, job.text(f"status.{field}").split(",")):
        first, _, last = interval.partition("-")
        yield range(parse_integer(first) or 0, (parse_integer(last or first) or 0) + 1)
