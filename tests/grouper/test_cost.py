"""What keeps one more pod or status update as cheap in a large gang as in a small one. bench/ has the timings."""

from hypothesis import given
from hypothesis import strategies as st

from grouper.api import Object
from grouper.reconcile.pacing import MANY_PODS, Pacing
from grouper.sizing import blocks_concerned
from grouper.sizing.ordinals import open_ordinals
from grouper.timings import GrouperTimings
from tests.support.cluster import eventually
from tests.support.objects import sized_job

INDEXES = st.sets(st.integers(0, 19))


def indexed(done, size=20):
    status = {"completedIndexes": ",".join(map(str, sorted(done))), "succeeded": len(done)}
    return Object(sized_job("run", size, {"completionMode": "Indexed"}) | {"status": status})


@given(INDEXES, st.integers(0, 25), st.integers(1, 9))
def test_a_block_counts_its_open_indexes(done, start, length):
    block = range(start, start + length)
    assert open_ordinals(indexed(done)).count_in(block) == len({*block} & {*range(20)} - done)


def test_a_jobs_progress_concerns_only_the_blocks_that_it_could_leave_stuck_or_too_small():
    concerns = blocks_concerned(indexed({0}, 5), indexed({0, 2}, 6))
    assert [concerns(range(first, first + 2), 1) for first in (0, 2, 4)] == [False, True, True]
    assert not concerns(range(2, 4), 2)


async def test_changes_to_an_owner_of_many_pods_are_taken_together_and_none_is_lost():
    calls = []
    pacing = Pacing(GrouperTimings(longest_rest=0.01), lambda read: calls.append(read) or MANY_PODS)
    for _ in range(50):
        pacing.changed("owner", is_urgent=False)
    assert calls == ["owner"]
    await eventually(lambda: not pacing.put_off)
    assert calls == ["owner"] * 2
