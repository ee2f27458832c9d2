"""`MembershipIndex`: which pods are in which group, and when a group must be planned again."""

from collections import Counter

from hypothesis import given, settings
from hypothesis import strategies as st

from grouper.plan.membership import MembershipIndex
from tests.support.deciding import decide, decider_with, plan_of, target_of
from tests.support.objects import pod, workload

KAI = target_of(decider_with(), "kai")
JOB = workload("Job", "fit")
GROUP = decide(JOB).desired.key
NAMED = {"pod-group-name": GROUP[1], "podmuster.io/group": GROUP[1]}
SKIP = {"kai.scheduler/skip-podgrouper": "true"}
BOUND = {"nodeName": "node-1"}


def member(name, owner=JOB, annotations=NAMED, **options):
    return decide(owner, member=pod(name=name, annotations=annotations, **options))


def record(index, decision):
    return index.record(("default", decision.pod.name), decision.pod, decision)


def planned(*decisions):
    index = MembershipIndex(KAI)
    for each in decisions:
        record(index, each)
    state = index.groups[GROUP]
    state.record_applied(plan_of(KAI, *state.snapshot()), state.revision, None)
    return index, state


def test_one_more_like_pod_needs_no_new_plan_but_one_that_asks_for_something_else_does():
    index, state = planned(member("a"))
    record(index, member("b"))
    assert state.is_applied(None) and index.pods["default", "b"].since <= state.applied
    record(index, member("c", labels={"priorityClassName": "build"}))
    assert not state.is_applied(None) and index.pods["default", "c"].since > state.applied


def test_a_group_is_incomplete_while_a_pod_that_names_it_waits_for_a_decision():
    index, new = MembershipIndex(KAI), [member("a"), member("b")]
    for each in (*new, new[0]):
        index.invalidate(("default", each.pod.name), each.pod)
    record(index, new[0])
    assert not index.is_complete(GROUP)
    assert index.record(("default", "b"), None, None) == {GROUP}
    assert index.is_complete(GROUP)


def test_a_pod_that_moves_concerns_both_groups():
    index, _ = planned(member("a"))
    moved = member("a", workload("Job", "other"))
    assert record(index, moved) == {GROUP, moved.desired.key}
    assert list(index.groups) == [moved.desired.key]


def test_a_pod_that_opted_out_counts_only_if_it_is_bound():
    index = MembershipIndex(KAI)
    record(index, member("a", annotations=NAMED | SKIP))
    assert (index.groups[GROUP].is_wanted, index.groups[GROUP].live) == (False, 0)
    record(index, member("a", annotations=NAMED | SKIP, spec=BOUND))
    assert (index.groups[GROUP].is_wanted, index.groups[GROUP].live) == (False, 1)


STATES = [{}, {"spec": BOUND}, {"labels": {"priorityClassName": "build"}}, {"owner": workload("Job", "other")}]
DECISIONS = {name: [None, *(member(name, **state) for state in STATES)] for name in "abc"}


def contents(index):
    return Counter(
        (key, each.variant.desired.policy, one, count)
        for key, state in index.groups.items()
        for each in state.sets
        for one, count in each.members.items()
    )


@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.sampled_from("abc"), st.integers(0, len(STATES)))))
def test_any_history_leaves_what_its_last_state_alone_would(history):
    index, fresh = MembershipIndex(KAI), MembershipIndex(KAI)
    for each, steps in ((index, history), (fresh, dict(history).items())):
        for name, state in steps:
            decision = DECISIONS[name][state]
            each.invalidate(("default", name), decision and decision.pod)
            each.record(("default", name), decision and decision.pod, decision)
    assert (contents(index), index.groups.keys()) == (contents(fresh), fresh.groups.keys())
    assert all(map(index.is_complete, index.groups))
