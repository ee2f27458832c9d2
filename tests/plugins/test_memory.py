"""What is kept for a workload must not outlive it, or be multiplied by its pods."""

import gc
import weakref

import pytest

from grouper.api import Gang, Subgroup, memoized
from grouper.decision import gang_cache
from grouper.decision.gang_cache import Computed, GangCache
from grouper.hub import whole
from grouper.karta.definition import Definition
from kubeio.interning import Interner
from tests.support.deciding import decide
from tests.support.objects import karta, workload


def wide(leaves):
    return Gang(min_subgroups=leaves, subgroups=[Subgroup(f"leaf-{n}", 1) for n in range(leaves)])


def test_a_memo_keeps_one_result_and_ends_with_its_object():
    sized = memoized(lambda _owner, size: Gang(size))
    owner = whole(workload("Job", "fit"))
    first = weakref.ref(sized(owner, 1))
    assert sized(owner, 1) is first()
    second = weakref.ref(sized(owner, 2))
    assert (first(), second()) == (None, Gang(2))
    del owner
    assert second() is None


def test_the_gang_cache_is_bounded_by_size_and_lets_go_of_what_is_not_asked_for():
    cache = GangCache()
    gangs = [weakref.ref(cache.keep(number, Computed(wide(10_000), (), {}))) for number in range(8)]
    assert [each() is not None for each in gangs] == [False] * 4 + [True] * 4
    cache._recent.expire(cache._recent.timer() + gang_cache.SECONDS + 1)
    gc.collect()
    assert not any(each() for each in gangs)


def test_a_gang_that_is_computed_again_is_the_one_that_its_pods_hold():
    cache = GangCache()
    held = cache.keep("group", Computed(wide(3), (), {}))
    assert cache.keep("group", Computed(wide(3), (), {})) is held
    assert cache.keep("group", Computed(wide(4), (), {})) == wide(4)


def test_equal_values_share_a_copy_unless_they_are_large():
    shared = Interner().shared
    small, large = (lambda: tuple("x" * 10)), (lambda: tuple("x" * 1000))
    assert shared(small()) is shared(small())
    assert shared(large()) is not shared(large())


def test_a_group_gets_only_the_annotations_that_schedulers_read():
    read = {"user": "ada", "kai.scheduler/preemption-delay": "90s", "volcano.sh/preemptable": "true"}
    others = {"kapp.k14s.io/original": '{"token": "s3cret"}', "team": "vision", "kai.scheduler/note": "x" * 5000}
    assert decide(workload("Job", "fit", annotations=read | others)).desired.annotations == read


@pytest.mark.parametrize(
    ("expression", "may_read_status"),
    [
        (".spec.size", False),
        (".spec.workers[].replicas // 1", False),
        ('.metadata.labels["size"] | tonumber', False),
        (".spec.roles | to_entries[] | .value.size, 1", False),
        (".status.size", True),
        (".spec.size // .status.size", True),
        (".spec.size + .status.extra", True),
        (".spec.a, .status.b | floor", True),
        (".spec.sizes[.status.step]", True),
        (".spec as $spec | .status.size", True),
        (".specials", True),
        (".metadata.generation", True),
        ("[.[]] | length", True),
    ],
)
def test_only_a_karta_that_plainly_cannot_read_the_status_ignores_its_updates(expression, may_read_status):
    assert Definition(whole(karta("k", replicas=expression))).may_size_by_status is may_read_status
