"""The group of a workload that wants no pods has a minimum that nothing reaches. Users must not be told to reach it."""

import pytest

from grouper import report
from grouper.api import Object
from grouper.plan.group_plan import GroupPlan
from grouper.plan.members import MemberSet
from grouper.plan.status import status_of
from tests.support.deciding import decide, decider_with, target_of
from tests.support.objects import WHOLE, parallel_set, pod, sized_job

KAI = target_of(decider_with(), "kai")
ASLEEP = [parallel_set("db", 0, annotations=WHOLE), sized_job("fit", 3, {"suspend": True}, annotations=WHOLE)]


def plan_for_a_pod_of(owner):
    decision = decide(owner)
    return GroupPlan(KAI, [MemberSet.of_new_pod(decision, KAI)], None, demand=decision.demand)


@pytest.mark.parametrize("owner", ASLEEP, ids=lambda owner: owner["kind"])
def test_the_log_says_that_the_workload_wants_no_pods(owner, logged):
    report.log_progress(plan_for_a_pod_of(owner), "an earlier state")
    assert logged[-1]["stages"] == ["at the start: waiting, needs all, 0 bound"]
    assert logged[-1]["waiting_for"] == ["its workload, to want pods again: it is suspended or scaled to 0"]


def test_pods_that_meet_such_a_group_wait_for_the_grouper():
    stored = Object(plan_for_a_pod_of(ASLEEP[0]).manifest)
    assert status_of(KAI, stored, [Object(pod())]).wait() == (
        "GroupOutOfDate",
        "its PodGroup, which lets no pod start until the grouper sees that its workload wants some",
    )


def test_a_pod_that_runs_in_such_a_group_has_lost_no_others():
    stored = Object(plan_for_a_pod_of(ASLEEP[0]).manifest)
    status = status_of(KAI, stored, [Object(pod(spec={"nodeName": "node-1"}))])
    assert (status.is_short, status.wait()) == (False, None)
