"""The rules of gangs that annotations ask for, without a cluster."""

from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from grouper.model.groups import Minimums
from grouper.model.members import Counts, Member, MemberSet
from grouper.preview import identified
from grouper.sizing.demand import Demand, demand_of
from grouper.sizing.requested import ALL, Requested
from tests.support.deciding import decide, decider_with, target_of
from tests.support.grouping import usual_name
from tests.support.objects import (
    GANG_SIZE,
    MIN_MEMBER,
    WHOLE,
    job_labels,
    parallel_set,
    part,
    pod,
    pytorch,
    replicated_job,
    sized_job,
    workload,
)

KAIS = "kai.scheduler/batch-min-member"
INDEXED = {"completionMode": "Indexed"}
RECREATE = {"strategy": {"type": "Recreate"}}
HUB = decider_with().hub


def deployment(replicas, spec=RECREATE, kind="Deployment", **metadata):
    return [
        workload("ReplicaSet", "web-1", {"replicas": replicas}),
        workload(kind, "web", {"replicas": replicas} | spec, **metadata),
    ]


def numbered(index):
    labels = {"apps.kubernetes.io/pod-index": str(index)}
    return pod(name="member", labels=labels, annotations={"batch.kubernetes.io/job-completion-index": str(index)})


def outcome(*chain, **options):
    """The group's owner, its first minimum, and the warnings."""
    decision = decide(*chain, **options)
    return (
        str(decision.desired.owner),
        decision.log_fields().get("min_member"),
        {each.reason: each.message for each in decision.problems},
    )


@pytest.mark.parametrize(
    ("chain", "owner", "minimum"),
    [
        (deployment(4, annotations=WHOLE), "ReplicaSet/web-1", 4),
        (deployment(4, annotations={MIN_MEMBER: " All "}), "ReplicaSet/web-1", 4),
        (deployment(4, annotations={KAIS: "2"}), "ReplicaSet/web-1", 2),
        (deployment(4, annotations={"kai.scheduler/min-member": "3"}), "ReplicaSet/web-1", 3),
        (deployment(0, annotations=WHOLE), "ReplicaSet/web-1", ALL),
        (deployment(4, {}, "Rollout", annotations=WHOLE), "ReplicaSet/web-1", 4),
        (deployment(4, {}, "Rollout"), "Pod/member", 1),
        ([workload("CloneSet", "web", {"replicas": 3}, annotations=WHOLE)], "CloneSet/web", 3),
        ([workload("CloneSet", "web", {"replicas": 3})], "Pod/member", 1),
        ([workload("ReplicaSet", "web-1", annotations=WHOLE), workload("Deployment", "web")], "Pod/member", 1),
        ([*deployment(4), workload("WorkloadRunner", "top", annotations=WHOLE)], "ReplicaSet/web-1", 4),
        ([parallel_set("db", 3, annotations=WHOLE)], "StatefulSet/db", 3),
        ([parallel_set("db", 3, annotations=WHOLE), workload("Simulation", "top")], "StatefulSet/db", 3),
        ([sized_job("fit", 5, {"completions": 3}, annotations=WHOLE)], "Job/fit", 3),
        ([sized_job("fit", 2, annotations={KAIS: "5"})], "Job/fit", 5),
        ([sized_job("fit", 3), workload("CronJob", "nightly", annotations=WHOLE)], "Job/fit", 3),
        ([sized_job("fit", 3), workload("CronJob", "nightly", annotations={KAIS: "2"})], "Job/fit", 2),
        ([workload("Simulation", "sim", {"replicas": 6}, annotations=WHOLE)], "Simulation/sim", 6),
        ([workload("Simulation", "sim", annotations={MIN_MEMBER: "7"})], "Simulation/sim", 7),
    ],
)
def test_the_gang_that_a_workload_gets(chain, owner, minimum):
    assert outcome(*chain) == (owner, minimum, {})


@pytest.mark.parametrize("key", [MIN_MEMBER, KAIS])
def test_the_pod_template_counts_after_the_workload(key):
    member = pod(name="member", annotations={key: "2"})
    assert outcome(sized_job("fit", 4), member=member) == ("Job/fit", 2, {})
    _, minimum, warnings = outcome(sized_job("fit", 4, annotations=WHOLE), member=member)
    assert (minimum, "on Job/fit comes first" in warnings["GangSettingIgnored"]) == (4, True)


@pytest.mark.parametrize(
    ("chain", "minimum", "reason", "words"),
    [
        ([workload("StatefulSet", "db", {"replicas": 3}, annotations=WHOLE)], 1, "NoSafeGang", "Policy: Parallel"),
        (deployment(4, annotations={GANG_SIZE: "2"}), 1, "NoSafeGang", "a StatefulSet or an Indexed Job"),
        ([sized_job("fit", 4, annotations={GANG_SIZE: "2"})], 1, "NoSafeGang", "an Indexed Job"),
        ([sized_job("fit", 2, INDEXED, annotations={GANG_SIZE: "3"})], 1, "NoSafeGang", "raise its parallelism to 3"),
        ([workload("Simulation", "sim", annotations=WHOLE)], 1, "NoSafeGang", "set it to a number"),
        ([workload("Workflow", "steps", annotations={MIN_MEMBER: "2"})], 1, "NoSafeGang", "podmuster.io/gang"),
        *(
            ([sized_job("fit", 4, annotations={MIN_MEMBER: bad})], 1, "GangSettingIgnored", f"is {bad!r}, and is")
            for bad in ("four", "", "0", "-1", "2.5", "50%", "1000001")
        ),
        ([parallel_set("db", 4, annotations={GANG_SIZE: "all"})], 1, "GangSettingIgnored", "set it to a number"),
        ([parallel_set("db", 4, annotations=WHOLE | {GANG_SIZE: "2"})], 1, "GangSettingIgnored", "remove one of them"),
        ([workload("PyTorchJob", "fit", pytorch(2), annotations=WHOLE)], 3, "GangSettingIgnored", "from its spec"),
        ([workload("SparkApplication", "etl", annotations={KAIS: "3"})], 1, "GangSettingIgnored", "from its spec"),
        (deployment(3, annotations={MIN_MEMBER: "5"}), 3, "GangCapped", "asks for 5 pods, but Deployment/web has 3"),
        ([sized_job("fit", 2, annotations={MIN_MEMBER: "5"})], 2, "GangCapped", "raise the parallelism"),
        ([parallel_set("db", 5, annotations={GANG_SIZE: "2"})], 1, "GangCapped", "its last gang has 1"),
        (deployment(4, {}, annotations=WHOLE), 4, "GangRollsInSteps", "replaces 2 at a time"),
        ([sized_job("fit", 2, labels={"podmuster.io/gang": "run"})], 1, "GangSettingIgnored", "gives the gang's size"),
        ([sized_job("fit", 2, annotations=part("a")["annotations"])], 1, "GangSettingIgnored", "needs the label"),
        *(
            ([sized_job("fit", 2, **part("a", bad))], 1, "GangSettingIgnored", f"is {bad!r}, and is ignored: name each")
            for bad in ("", "a", "a:2", "a=2;b=2", "a=2,a=3", "a=0", "=2", "a=all")
        ),
    ],
)
def test_what_the_author_is_told(chain, minimum, reason, words):
    _, got, warnings = outcome(*chain, member=numbered(4))
    assert (got, list(warnings), words in warnings[reason]) == (minimum, [reason], True)


@pytest.mark.parametrize(("surge", "unavailable", "warns"), [("100%", 0, False), (3, 1, False), (1, "49%", True)])
def test_a_rollout_that_replaces_the_whole_gang_at_once_gets_no_warning(surge, unavailable, warns):
    strategy = {"strategy": {"rollingUpdate": {"maxSurge": surge, "maxUnavailable": unavailable}}}
    assert bool(outcome(*deployment(4, strategy, annotations=WHOLE))[2]) is warns


def test_a_job_set_keeps_kais_meaning_without_a_warning():
    top = workload("JobSet", "run", {"replicatedJobs": [replicated_job("a")]}, annotations={KAIS: "1"})
    member = pod(name="member", labels=job_labels("a"))
    assert decide(sized_job("a", 4, annotations={KAIS: "4"}), top, member=member).problems == []


@pytest.mark.parametrize(
    ("owner", "index", "block"),
    [
        (parallel_set("db", 6, annotations={GANG_SIZE: "2"}), 3, "1"),
        (parallel_set("db", 6, {"ordinals": {"start": 3}}, annotations={GANG_SIZE: "2"}), 4, "0"),
        (sized_job("fit", 3, INDEXED | {"completions": 9}, annotations={GANG_SIZE: "3"}), 8, "2"),
    ],
)
def test_a_block_is_named_after_its_number(owner, index, block):
    desired = decide(owner, member=numbered(index)).desired
    assert desired.name == f"pg-{desired.owner.name}-{desired.owner.uid}-{block}"


@pytest.mark.parametrize(
    ("spec", "status", "ordinals", "demand"),
    [
        ({"completions": 9}, {}, None, Demand(4)),
        ({"completions": 9}, {"succeeded": 4, "failedIndexes": "0,5-6"}, None, Demand(2)),
        ({"completions": None}, {}, None, Demand(4)),
        ({"completions": None}, {"succeeded": 1}, None, Demand(is_final=True)),
        ({"suspend": True}, {}, None, Demand(0)),
        ({}, {"conditions": [{"type": "Failed", "status": "True"}]}, range(2), Demand(is_final=True)),
        ({"completions": 7}, {}, range(4, 8), Demand(3)),
        ({"completions": 9}, {"succeeded": 5, "completedIndexes": "0-4", "failedIndexes": "7"}, range(4, 8), Demand(2)),
        ({"completions": 9}, {"succeeded": 4, "completedIndexes": "0-3"}, range(4), Demand(is_final=True)),
    ],
)
def test_what_a_job_wants(spec, status, ordinals, demand):
    job = HUB.project(identified(sized_job("fit", 4, spec) | {"status": status}, "default"))
    assert demand_of(job, ordinals) == demand


ANY_GROUP = decide().desired


def minimum(asked, demand, live, bound, stored, is_rolling=False):
    members = +Counter({Member(None): live - bound, Member(None, "bound"): bound})
    before = stored and Minimums(stored, {}, False)
    sizing = Requested(asked, "", demand=demand._replace(runs_elsewhere=is_rolling))
    return sizing.progress(
        ANY_GROUP._replace(sizing=sizing), Counts([MemberSet(None, members)]), before
    ).gang.min_member


@pytest.mark.parametrize(
    ("asked", "demand", "live", "bound", "stored", "expected"),
    [
        (ALL, Demand(0), 1, 0, 2, ALL),
        (ALL, Demand(2), 4, 4, 4, 2),
        (ALL, Demand(6), 6, 4, 3, 4),
        (ALL, Demand(4), 4, 2, 4, 4),
        (ALL, Demand(4), 1, 0, 1, 4),
        (5, Demand(None, is_exact=False), 2, 0, None, 5),
        (5, Demand(5, is_exact=False), 3, 3, 5, 3),
        (ALL, Demand(is_final=True), 2, 0, 4, 2),
    ],
)
def test_the_first_rule_that_fits_gives_the_minimum(asked, demand, live, bound, stored, expected):
    assert minimum(asked, demand, live, bound, stored) == expected


def test_pods_start_one_by_one_during_a_rollout_unless_the_workload_wants_none():
    assert minimum(ALL, Demand(4), 2, 0, 4, is_rolling=True) == 1
    assert minimum(3, Demand(0), 1, 0, 1, is_rolling=True) == 3


@given(st.sampled_from([2, 5, ALL]), st.integers(1, 8), st.integers(0, 8), st.integers(1, 8))
def test_a_minimum_is_within_reach_and_never_rises_past_the_running_pods(asked, wanted, bound, stored):
    got = minimum(asked, Demand(wanted), max(wanted, bound), bound, stored)
    assert got <= min(asked, wanted)
    assert got <= max(stored, bound) if bound else got == min(asked, wanted)


@pytest.mark.parametrize("roles", ["trainer=4,store=2", " store = 2 , trainer = 4 ,\n"])
def test_roles_are_read_as_people_type_them(roles):
    decision = decide(sized_job("fit", 4, **part("trainer", roles)))
    assert (decision.desired.sizing.part.roles, decision.leaf) == ((("store", 2), ("trainer", 4)), "trainer")


def test_a_gangs_name_differs_between_namespaces_and_fits_each_scheduler():
    def name(namespace, target="kai"):
        job = sized_job(
            "fit", 2, namespace=namespace, **part("Trainer_A", "Trainer_A=2", **{"podmuster.io/gang": "R" * 63})
        )
        return decide(job, member=pod(name="member", namespace=namespace), target=target).desired.name

    assert name("one") != name("two")
    assert len(name("one", "coscheduling")) <= 63 and name("one").islower()


def test_other_targets_say_what_they_cannot_hold_of_a_gang_across_workloads():
    job = workload("TFJob", "fit", {"tfReplicaSpecs": {"Worker": {"replicas": 2}}}, **part("trainer"))
    losses = target_of(decider_with(), "coscheduling").loss_problems(decide(job, target="coscheduling").desired)
    assert any("the minimum of each subgroup is dropped" in each.message for each in losses)
    job["metadata"]["labels"]["kueue.x-k8s.io/queue-name"] = "quota"
    (problem,) = decide(job, target="kueue").problems
    assert (problem.reason, "is part of the gang run" in problem.message) == ("NoKueuePodGroup", True)


def beside_kais_group(*chain, phase="Running", **options):
    """The outcome for a new pod, where KAI has made one group for the top owner, with one pod in it."""
    name = usual_name(identified(chain[-1], "default"))
    sibling = pod(name="sibling", annotations={"pod-group-name": name}) | {"status": {"phase": phase}}
    return outcome(*chain, cluster=[workload("PodGroup", name), sibling], **options)


@pytest.mark.parametrize(
    ("chain", "options", "expected"),
    [
        (deployment(4), {}, ("Deployment/web", 1, [])),
        (deployment(4, annotations={KAIS: "3"}), {}, ("Deployment/web", 3, [])),
        (deployment(4, annotations=WHOLE), {}, ("Deployment/web", 4, [])),
        (deployment(4), {"member": pod(name="member", annotations={KAIS: "2"})}, ("Deployment/web", 2, [])),
        (deployment(2, annotations={KAIS: "3"}), {}, ("Deployment/web", 2, ["GangCapped"])),
        (deployment(4, annotations={KAIS: "some"}), {}, ("Deployment/web", 1, ["GangSettingIgnored"])),
        (deployment(4, **part("store")), {}, ("Deployment/web", 1, ["GangSettingIgnored"])),
        (deployment(4), {"phase": "Failed"}, ("Pod/member", 1, [])),
        (deployment(4, annotations={KAIS: "3"}), {"phase": "Failed"}, ("ReplicaSet/web-1", 3, [])),
        (deployment(4, {}, "Rollout"), {}, ("Pod/member", 1, [])),
        (deployment(4), {"target": "volcano"}, ("Pod/member", 1, [])),
        (deployment(4), {"target": "coscheduling"}, ("Pod/member", 1, [])),
    ],
)
def test_a_deployment_keeps_the_shared_group_that_kai_made(chain, options, expected):
    owner, minimum, problems = beside_kais_group(*chain, **options)
    assert (owner, minimum, list(problems)) == expected
