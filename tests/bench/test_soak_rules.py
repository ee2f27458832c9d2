"""A soak that passes shows nothing unless its checks can fail. So each meets a sound case, and small faults in it."""

import itertools
import random
from types import SimpleNamespace

import pytest

from bench.soak import racks, rest
from bench.soak.history import History
from bench.soak.life import LIFE, STEP_SECONDS, Life, Stuck
from bench.soak.rules import AT_EVERY_MOMENT, GRACE_SECONDS, IN_TIME, Replay
from grouper.preview import identified
from kubeio.resources import PODS, patched
from podmuster.sandbox.job_sets import JOBS
from podmuster.sandbox.simulation import POD_GROUPS
from tests.support.objects import job_labels, pod, sized_job, workload

NAMESPACE = "vision"
RESOURCES = {"Pod": PODS, "PodGroup": POD_GROUPS, "Job": JOBS}


def job(size, name="fit"):
    return identified(sized_job(name, size, labels={LIFE: "fit"}), NAMESPACE) | {"status": {}}


def group(minimum, name="ours", owner=None, annotations=None, **spec):
    spec = {"minMember": minimum, "queue": "team-a"} | spec
    return identified(workload("PodGroup", name, spec, owner or job(2), annotations=annotations), NAMESPACE)


def pending(name, in_group="ours", labels=None, **spec):
    metadata = {"labels": {LIFE: "fit"} | (labels or {}), "annotations": {"pod-group-name": in_group}}
    return identified(pod(job(2), name, spec=spec, **metadata), NAMESPACE) | {"status": {"phase": "Pending"}}


def running(name, **options):
    return pending(name, nodeName="node-0", **options) | {"status": {"phase": "Running"}}


def ended(name):
    return running(name) | {"status": {"phase": "Succeeded"}}


def lived(*objects, stages=({None: 2},), **expected):
    """The life `fit` and its history, in which these are stored one by one and each state outlasts the grace."""
    history = History(None, itertools.count(step=GRACE_SECONDS + 1).__next__)
    for version, each in enumerate(objects):
        history._note(version, RESOURCES[each["kind"]], each, is_deletion=False)
    impatient = itertools.count(step=STEP_SECONDS + 1).__next__
    life = Life("fit", None, "team-a", random.Random(0), history, impatient)
    vars(life).update(stages=stages, created=[job(2)], **expected)
    return life, history


# The history

SPARED = {"stalenessGracePeriod": "-1s"}
START = job(2), group(2, **SPARED), pending("a"), pending("b"), running("a"), running("b"), group(2)
BAD_HISTORIES = {
    "all or nothing": [job(2), group(1), pending("a")],
    "in its queue": [job(2), group(2, queue="team-b"), pending("a"), pending("b")],
    "grouped": [job(2), pending("a", in_group="missing")],
    "only pods that can exist": [*START, job(1), ended("b")],
    "no eviction": [*START, group(3), job(3)],
    "growth adds what fits": [*START, job(3), pending("c"), group(3, **SPARED)],
    "empty groups go": [*START, ended("a"), ended("b")],
}


def broken_rules(*objects):
    life, history = lived(*objects, group(1, "one-that-lets-time-pass"), sheds_groups=True)
    return {problem.partition(":")[0] for problem in Replay(history, {"fit": life}).problems}


def test_a_sound_history_breaks_no_rule():
    assert broken_rules(*START, job(3), pending("c"), running("c"), group(3)) == set()


@pytest.mark.parametrize("rule", [*AT_EVERY_MOMENT, *IN_TIME])
def test_each_rule_has_a_history_that_breaks_it(rule):
    assert rule in broken_rules(*BAD_HISTORIES[rule])


# Racks


def trainer(selector=None, level=racks.RACK, name="trainer"):
    term = {"topologyKey": level, "labelSelector": {"matchLabels": selector}}
    affinity = {"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}
    return running(name, labels=job_labels("trainer"), affinity={} if selector is None else affinity)


def warning(reason, about):
    return {"reason": reason, "involvedObject": {"name": about}}


DOMAIN = {"domain": "ours"}
UNTIED = ["in one rack: trainer has no affinity to its servers, and nobody was told"]


def rack_problems(*trainers, warnings=()):
    life, history = lived(running("server", labels=job_labels("server") | DOMAIN), *trainers, requires_a_rack=True)
    return racks.judge(history, {"fit": life}, warnings)[1]


@pytest.mark.parametrize(
    ("second", "warnings", "problems"),
    [
        (trainer(DOMAIN), [], []),
        (trainer(), [], UNTIED),
        (trainer({}), [], UNTIED),
        (trainer({"domain": "theirs"}), [], UNTIED),
        (trainer(DOMAIN, "example.com/zone"), [], UNTIED),
        (trainer(), [warning("TopologyNotEnforced", "fit")], []),
        (trainer(), [warning("TopologyNotEnforced", "another"), warning("GangCapped", "fit")], UNTIED),
    ],
)
def test_a_trainer_must_be_tied_to_its_servers_unless_its_author_is_told(second, warnings, problems):
    assert rack_problems(trainer(DOMAIN, name="first"), second, warnings=warnings) == problems


def test_a_run_without_a_tied_trainer_proves_nothing():
    assert rack_problems() == ["never tried: in one rack"]


# Ray's submitter and clean-up pods

ALONE = running("alone")


async def test_a_pod_that_owns_its_group_is_in_one_of_its_own():
    life, _ = lived(ALONE, group(1, owner=ALONE), running("head", in_group="theirs"))
    await life.in_a_group_of_its_own(ALONE)


@pytest.mark.parametrize(
    "beside",
    [
        pytest.param([], id="without a group"),
        pytest.param([group(1), running("head")], id="a submitter in its cluster's group"),
        pytest.param([group(1), ended("head")], id="a clean-up pod in what is left of that group"),
        pytest.param([group(1, owner=ALONE), running("head")], id="the head in the submitter's group"),
    ],
)
async def test_a_pod_that_lacks_a_group_of_its_own_is_stuck(beside):
    life, _ = lived(ALONE, *beside)
    with pytest.raises(Stuck, match="alone to have a group of its own"):
        await life.in_a_group_of_its_own(ALONE)


# At rest

PAIR = running("a"), running("b")
ON_A_GPU = {"labels": {"runai-gpu-group": "gpu-0"}, "annotations": {"gpu-fraction": "0.5"}}


def cluster_of(*objects):
    async def listed(resource, namespace=NAMESPACE):
        return [each for each in objects if RESOURCES[each["kind"]] == resource and namespace == NAMESPACE]

    return SimpleNamespace(list=listed)


async def check_running(*objects):
    life, _ = lived(*objects, stages=[{"servers": 2}, {"trainers": 2}])
    await rest.check_running(cluster_of(*objects), [life])


async def test_a_sound_cluster_is_at_rest():
    await check_running(group(2), *PAIR)
    await rest.check_empty(cluster_of())


@pytest.mark.parametrize(
    ("problem", "objects"),
    [
        ("c is not bound", [group(2), *PAIR, pending("c")]),
        ("a has no group", PAIR),
        ("stray groups", [group(2), *PAIR, group(1, "forgotten")]),
        ("fit has no pods to check", []),
        ("still provisional", [group(2, annotations={"podmuster.io/provisional": "{}"}), *PAIR]),
        ("the scheduler ignores", [group(2), *PAIR, running("c", labels={"kai.scheduler/subgroup-name": "unlisted"})]),
        ("asks for .*: 1}", [group(1), *PAIR]),
        ("asks for .*: 3}", [group(3), *PAIR]),
        ("still spared from eviction", [group(2, **SPARED), *PAIR]),
        ("belongs to another workload", [group(2, owner=job(2, "another")), *PAIR]),
        ("runs on an unreserved GPU", [group(3), *PAIR, patched(running("c"), {"metadata": ON_A_GPU})]),
    ],
)
async def test_what_is_not_at_rest(problem, objects):
    with pytest.raises(AssertionError, match=problem):
        await check_running(*objects)


@pytest.mark.parametrize("left", [group(2), ended("a")], ids=["a group", "a pod"])
async def test_deleted_workloads_must_leave_nothing(left):
    with pytest.raises(AssertionError, match="deleted workloads left"):
        await rest.check_empty(cluster_of(left))
