"""What a gang waits for. Every report takes that from `waits`, and a plan may only add to it."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from grouper import report
from grouper.api import Object
from grouper.model.members import MemberSet
from grouper.model.problems import Problem, Reason
from grouper.plan.membership import members_by_group
from grouper.plan.status import Basis, planned_status, status_of, waits
from tests.support.deciding import decide, decider_with, plan_of, target_of
from tests.support.objects import WHOLE, parallel_set, pod, sized_job

KAI = target_of(decider_with(), "kai")
ASLEEP = [parallel_set("db", 0, annotations=WHOLE), sized_job("fit", 3, {"suspend": True}, annotations=WHOLE)]
TWO = parallel_set("db", 2, annotations=WHOLE)
SPECS = {
    "pending": {},
    "bound": {"nodeName": "node-1"},
    "gated": {"schedulingGates": [{"name": "example.com/hold"}]},
}
MISSING, UNCHECKED = (Problem(each, "why") for each in (Reason.QUEUE_MISSING, Reason.QUEUE_CHECK_FORBIDDEN))


def plan_for_a_pod_of(owner):
    return plan_of(KAI, MemberSet.of_new_pod(decide(owner), KAI))


GROUP = Object(plan_for_a_pod_of(TWO).manifest)


def members(*states):
    marks = {"pod-group-name": GROUP.name, "podmuster.io/group": GROUP.name}
    pods = (pod(name=f"db-{index}", spec=SPECS[state], annotations=marks) for index, state in enumerate(states))
    return [decide(TWO, member=each) for each in pods]


def reasons(status, **more):
    return [wait.reason for wait in waits(status, **more)]


@pytest.mark.parametrize(
    ("states", "stored", "queue_problems", "expected"),
    [
        ("bound bound", GROUP, [MISSING], []),
        ("bound", GROUP, [], ["BelowMinimum"]),
        ("pending pending", GROUP, [], ["Placement"]),
        ("pending pending", GROUP, [UNCHECKED], ["Placement"]),
        ("pending pending", GROUP, [MISSING], ["Queue"]),
        ("bound bound pending", GROUP, [], ["Surplus"]),
        ("pending gated", GROUP, [], ["Gated"]),
        ("gated", GROUP, [MISSING], ["Queue", "Members", "Gated"]),
        ("pending", None, [], ["NoGroup"]),
        ("pending", None, [Problem(Reason.QUEUE_FORBIDDEN, "why")], ["Queue"]),
    ],
)
def test_the_reasons_of_a_gang_of_two(states, stored, queue_problems, expected):
    status = status_of(KAI, stored, [each.pod for each in members(*states.split())])
    assert reasons(status, queue_problems=queue_problems) == expected


def test_a_group_that_may_not_be_read_is_not_called_missing():
    assert reasons(status_of(KAI, None, [members("pending")[0].pod], Basis.UNREADABLE)) == ["Placement"]


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.sampled_from([*SPECS]), min_size=1, max_size=3), st.sampled_from([GROUP, None]), st.booleans())
def test_a_plan_only_adds_reasons_and_the_log_starts_with_the_same(states, stored, lacks_queue):
    decisions, problems = members(*states), [MISSING] * lacks_queue
    plan = plan_of(KAI, *members_by_group(KAI, decisions)["default", GROUP.name].sets, stored=stored)
    status = status_of(KAI, stored, [each.pod for each in decisions])
    alone = reasons(status, queue_problems=problems)
    assert reasons(status, queue_problems=problems, plan=plan)[: len(alone)] == alone
    if stored and not plan.update.patch.get("spec"):
        assert reasons(planned_status(plan), queue_problems=problems, plan=plan) == alone


# The group of a workload that wants no pods has a minimum that nothing reaches. Users must not be told to reach it.


@pytest.mark.parametrize("owner", ASLEEP, ids=lambda owner: owner["kind"])
def test_the_log_says_that_the_workload_wants_no_pods(owner, logged):
    report.log_progress(plan_for_a_pod_of(owner), "an earlier state")
    assert logged[-1]["stages"] == ["at the start: waiting, needs all, 0 bound"]
    assert logged[-1]["waiting_for"][-1].startswith("its workload, to want these pods: it is suspended, scaled to 0")
    assert "1000000" not in str(logged[-1])


def test_pods_that_meet_such_a_group_wait_for_the_grouper():
    stored = Object(plan_for_a_pod_of(ASLEEP[0]).manifest)
    assert waits(status_of(KAI, stored, [Object(pod())])) == [
        (
            "GroupOutOfDate",
            "its PodGroup, which lets no pod start until the grouper sees that its workload wants them, "
            "or they are replaced by a newer revision",
        )
    ]


def test_a_pod_that_runs_in_such_a_group_has_lost_no_others():
    stored = Object(plan_for_a_pod_of(ASLEEP[0]).manifest)
    status = status_of(KAI, stored, [Object(pod(spec={"nodeName": "node-1"}))])
    assert (status.is_short, waits(status)) == (False, [])
