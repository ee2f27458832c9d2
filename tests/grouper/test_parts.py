"""`join_parts`: which workloads are in a gang across workloads, and what each role asks for."""

import json
from collections import Counter

import pytest

from grouper.api import Object
from grouper.model.members import Member, MemberSet
from grouper.sizing.demand import Demand
from grouper.sizing.parts import MAX_PARTS, Applying, PartDemand, conflict_with, join_parts
from tests.support.deciding import decide, decider_with, target_of
from tests.support.objects import QUEUE, part, sized_job, workload

KAI = target_of(decider_with(), "kai")


def applying(name, role, second=0, **stated):
    variant = decide(
        sized_job(name, 2, creationTimestamp=f"2030-01-01T00:00:0{second}Z", **part(role, **stated))
    ).variant
    return Applying(
        MemberSet(variant, Counter({Member(role, is_let_in=False): 2})), variant, variant.desired.sizing.part
    )


TRAINER, STORE = applying("trainer", "trainer"), applying("store", "store", 1)


def join(*parts, after=None, ended=(), paused=(), run=False, **options):
    """`after` is an earlier result, which is taken to be stored. The parts in `ended` want no pods."""

    def demand_of(reference, _known, _members):
        name = reference["name"]
        return PartDemand(Demand(is_final=True) if name in ended else Demand(0 if name in paused else 2))

    if run:
        parts = [each._replace(members=MemberSet(each.variant, bound_in(each.part.role))) for each in parts]
    return join_parts(parts, after and stored_after(after), KAI, demand_of, **options)


def bound_in(role):
    return Counter({Member(role, "bound", role): 2})


def stored_after(parts):
    marks = {"labels": {"podmuster.io/managed": "true"}, "annotations": {"podmuster.io/parts": parts.record}}
    return Object(workload("PodGroup", "gang", {"queue": "team-a"}, ownerReferences=parts.owners, **marks))


def listed(parts):
    return [each["name"] for each in parts.owners]


def refusals(parts):
    return [problem.message for problem in parts.refused.values()]


def test_until_the_gang_starts_each_role_asks_for_all_its_pods():
    parts = join(TRAINER)
    assert (listed(parts), parts.remaining, parts.unfilled) == (["trainer"], {}, ["the role store has 0 of 2 pods"])


@pytest.mark.parametrize(
    ("stray", "words"),
    [
        (applying("stray", "store", 2, roles="trainer=2,store=3"), "it states store=3,trainer=2"),
        (applying("stray", "store", 2, **{QUEUE: "team-b"}), "it is in the queue team-b"),
        (applying("stray", "nobody", 2), "set it to one of store, trainer"),
    ],
)
def test_the_oldest_part_sets_the_terms_and_one_that_differs_is_refused(stray, words):
    for parts in (join(stray, TRAINER), join(stray, after=join(TRAINER))):
        assert listed(parts) == ["trainer"]
        assert stray.members not in parts.sets
        assert words in refusals(parts)[0]


def test_a_listed_part_that_comes_to_differ_stays_in_with_a_warning():
    changed = applying("store", "store", 1, roles="trainer=2,store=3")
    parts = join(TRAINER, changed, after=join(TRAINER, STORE))
    assert (parts.roles, len(parts.sets), parts.refused) == ((("store", 2), ("trainer", 2)), 2, {})
    assert [problem.reason for _, problem in parts.warnings] == ["GangConflict"]


def test_once_it_has_started_a_role_whose_part_has_ended_asks_for_nothing():
    parts = join(STORE, after=join(TRAINER, STORE, run=True), ended=["trainer"])
    assert (parts.remaining, json.loads(parts.record)["started"]) == ({"trainer": 0}, True)


def test_a_new_part_after_the_run_has_ended_gets_a_new_group():
    over = join(after=join(TRAINER, STORE, run=True), ended=["trainer", "store"])
    assert not json.loads(over.record)["started"]
    parts = join(applying("again", "trainer", roles="trainer=2"), after=over, ended=["trainer", "store"])
    assert (parts.obsolete.name, listed(parts), parts.roles) == ("gang", ["again"], (("trainer", 2),))


def test_a_part_for_a_role_that_is_filled_joins_with_a_warning():
    parts = join(TRAINER, applying("second", "trainer", 2))
    assert (listed(parts), [each.reason for _, each in parts.warnings]) == (["trainer", "second"], ["GangRoleShared"])


def test_a_gang_that_another_scheduler_had_first_is_refused_unless_it_has_started_here():
    assert "the gang's is volcano" in refusals(join(TRAINER, rival="volcano"))[0]
    assert not join(TRAINER, STORE, after=join(TRAINER, run=True), rival="volcano").refused


def test_a_paused_gang_asks_for_all_of_each_part_that_has_not_ended():
    paused = join(after=join(TRAINER, STORE, run=True), ended=["trainer"], paused=["store"])
    for seen_as in (["store"], []):  # its pods may be seen before its new size is
        assert join(STORE, after=paused, ended=["trainer"], paused=seen_as).remaining == {"trainer": 0}


def test_a_role_whose_pods_run_in_another_group_is_not_waited_for():
    assert join(TRAINER, absent={"store"}).remaining == {"store": 0}


def test_past_the_limit_a_workload_is_refused_at_admission():
    full = join(TRAINER)
    full.record = json.dumps(json.loads(full.record) | {"parts": {str(uid): ["trainer"] for uid in range(MAX_PARTS)}})
    refusal = conflict_with(STORE.variant, STORE.part, stored_after(full), KAI)
    assert f"has {MAX_PARTS} workloads, which is the limit" in refusal.message
