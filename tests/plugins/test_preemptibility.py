"""Each source of `semi-preemptible`, under a PodGroup CRD with that value and under one without."""

import json

import pytest

from grouper import testing
from grouper.api import Gang, Kind, keys, plugin
from podmuster.sandbox.crds import crd
from tests.support.deciding import decide, decider_with, target_of
from tests.support.objects import MIN_MEMBER, config_map, parallel_set, part, pod, workload

SEMI = keys.SEMI_PREEMPTIBLE
LABELS = {keys.PREEMPTIBILITY: SEMI}
DEFAULTS = {"defaults_namespace": "default", "defaults_name": "defaults"}
DB, REVISION = parallel_set("db", 3), workload("ReplicaSet", "web-1")


def group_crd(*values):
    spec = {"type": "object", "properties": {"preemptibility": {"type": "string", "enum": ["preemptible", *values]}}}
    return crd("scheduling.run.ai", "PodGroup", "podgroups", ["v2alpha2"], spec=spec)


def defaults(kind, value):
    return config_map("defaults", types=json.dumps([{"typeName": kind, "preemptibility": value}]))


def outcome(chain, cluster, member=None):
    decision = decide(*chain, member=member, cluster=cluster, **DEFAULTS)
    return decision.desired.policy.preemptibility, [problem.reason for problem in decision.problems]


@pytest.mark.parametrize(
    ("chain", "cluster", "member", "otherwise"),
    [
        ([parallel_set("db", 3, labels=LABELS)], [], None, ""),
        ([DB], [], pod(labels=LABELS), ""),
        ([DB, workload("WorkloadRunner", "top", labels=LABELS)], [], None, ""),
        ([DB], [defaults("StatefulSet", "Semi-Preemptible")], None, ""),
        ([DB, workload("WorkloadRunner", "top")], [defaults("WorkloadRunner", SEMI)], None, ""),
        ([DB], [defaults("StatefulSet", "preemptible")], pod(labels=LABELS), "preemptible"),
        (
            [workload("PodCliqueSet", "set", labels=LABELS)],
            [workload("PodGang", "gang", {"podgroups": [{"name": "work", "minReplicas": 1, "podReferences": []}]})],
            pod(labels={"grove.io/podgang": "gang"} | LABELS),
            "",
        ),
    ],
)
def test_it_counts_only_where_the_crd_has_it(chain, cluster, member, otherwise):
    assert outcome(chain, [*cluster, group_crd(SEMI)], member) == (SEMI, [])
    assert outcome(chain, [*cluster, group_crd()], member) == (otherwise, ["GangSettingIgnored"])


def test_a_plugin_may_give_it_under_any_crd():
    elastic = plugin(Kind("acme.example", "*", "Sweep"))(lambda _: Gang(2, preemptibility=SEMI))
    owner = testing.obj("acme.example/v1", "Sweep", "lr")
    written = [testing.group(elastic, owner, cluster=each).pod_group for each in ([], [group_crd(SEMI)], [group_crd()])]
    assert [each["spec"].get("preemptibility") for each in written] == [SEMI, SEMI, None]


@pytest.mark.parametrize(
    ("chain", "member", "reasons"),
    [
        ([REVISION, workload("Deployment", "web")], pod(labels=LABELS), ["NoSharedGroup"]),
        ([REVISION, workload("Deployment", "web", annotations={MIN_MEMBER: "1"})], pod(labels=LABELS), []),
        ([], pod(labels=LABELS), ["NoSharedGroup"]),
        ([], pod(**part("store", **LABELS)), []),
    ],
)
def test_a_pod_with_a_group_of_its_own_is_told_that_it_gains_nothing(chain, member, reasons):
    assert outcome(chain, [group_crd(SEMI)], member) == (SEMI, reasons)


def test_another_scheduler_drops_it_like_any_preemptibility():
    decision = decide(member=pod(labels=LABELS), cluster=[group_crd()], target="volcano")
    (loss,) = [*decision.problems, *target_of(decider_with(), "volcano").loss_problems(decision.desired)]
    assert "has no field for the preemptibility" in loss.message
