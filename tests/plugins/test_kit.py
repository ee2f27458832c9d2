import re
from pathlib import Path

import pytest

from grouper.api import Gang, Group, Kind, Subgroup, plugin
from grouper.hub import BUILT_IN, Hub, Registration
from grouper.testing import Life, group, obj, pod
from kubeio.errors import ConfigurationError
from kubeio.resources import Gvk
from tests.support.deciding import installed

ROOT = Path(__file__).parent.parent.parent
THING = Kind("a.example", "*", "Thing", fields=["spec.size"])
OWNER = obj("a.example/v1", "Thing", "one", spec={"size": 2, "other": 1})


def answering(answer, *kinds, **options):
    @plugin(*(kinds or [THING]), **options)
    def culprit(workload):
        return answer(workload)

    return culprit


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        (lambda _: 1 / 0, "failed with ZeroDivisionError"),
        (lambda _: exit(1), "failed with SystemExit"),
        (lambda _: None, "where a Gang is needed"),
        (lambda workload: workload.owner.integer("spec.other", 0), "spec.other is not among the fields"),
        (lambda workload: workload.cluster.get(Kind("", "v1", "Secret"), "a"), "reads v1 Secret without declaring it"),
        (lambda _: Gang(-1), "minimum -1"),
        (lambda _: Gang("2"), "minimum '2'"),
        (lambda _: Gang(1, 1), "both min_member and min_subgroups"),
        (lambda _: Gang(subgroups=[Subgroup("Big", 1)]), "not a DNS label"),
        (lambda _: Gang(subgroups=[Subgroup("a", 1), Subgroup("a", 1)]), "two subgroups"),
        (lambda _: Gang(subgroups=[Subgroup("a")]), "is a leaf"),
        (lambda _: Gang(subgroups=[Subgroup("a", 1), Subgroup("b", 1, parent="a")]), "has children"),
        (lambda _: Gang(subgroups=[Subgroup("a", 1, parent="b")]), "unknown parent"),
        (lambda _: Gang(subgroups=[Subgroup("a", None, 1, "b"), Subgroup("b", None, 1, "a")]), "cycle"),
        (lambda _: Gang(subgroups=[Subgroup("a", 1, stage=2)]), "stage 2, which is not a string"),
        (lambda _: Gang(subgroups=[Subgroup("a", None, 1, stage="x"), Subgroup("b", 1, parent="a")]), "on its leaves"),
        (lambda _: Gang(subgroups=[Subgroup("a", 1)], upfront=1), "give upfront on its leaves"),
        (lambda _: Gang(2, upfront=0), "upfront=0"),
        (lambda _: Gang(preemptibility="maybe"), "preemptibility"),
    ],
)
def test_a_plugins_fault_names_it(answer, words):
    with pytest.raises(AssertionError, match=f"the plugin culprit .*{words}"):
        group(answering(answer), OWNER)


def test_a_pod_cannot_be_put_in_a_leaf_that_is_not_there():
    culprit = answering(lambda _: Gang())
    culprit.leaf(lambda *_: "absent")
    with pytest.raises(AssertionError, match="not a leaf"):
        group(culprit, OWNER)


def test_a_plugin_sees_the_pod_fields_that_it_declares():
    by_host = answering(lambda _: Gang(), pod_fields=["spec.hostname"])
    by_host.group(lambda _, member: Group(name=member.text("spec.hostname")))
    assert group(by_host, OWNER, obj("run.ai/v1", "WorkloadRunner", "run"), pod=pod(hostname="east")).name == "east"


def test_the_exact_version_beats_any_version():
    exact, wild = answering(None, Kind("a.example", "v2", "Thing")), answering(None)
    hub = Hub([Registration(wild, "one"), Registration(exact, "two")])
    assert [hub.match(Gvk("a.example", version, "Thing"))[:2] for version in ("v2", "v3")] == [
        (exact, "exact"),
        (wild, "any version"),
    ]


def test_two_claims_of_one_kind_stop_the_start_with_both_names():
    with pytest.raises(ConfigurationError, match=r"culprit \(package one\) and culprit \(package two\)"):
        Hub([Registration(answering(None, overrides=True), package) for package in ("one", "two")])
    with pytest.raises(ConfigurationError, match=r"job \(package podmuster\) and culprit .*overrides=True"):
        Hub([*installed(), Registration(answering(None, Kind("batch", "v1", "Job")), "one")])


@pytest.mark.parametrize("version", ["v1", "*"])
def test_a_built_in_can_be_overridden(version):
    mine = answering(None, Kind("batch", version, "Job"), overrides=True)
    hub = Hub([*installed(), Registration(mine, "one")])
    assert hub.match(Gvk("batch", "v1", "Job")).plugin is mine
    assert hub.claims[Gvk("batch", "v1", "CronJob")].package == BUILT_IN


def test_the_guides_examples_run_and_its_files_are_the_example_package(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples/acme-sweep")
    guide = (ROOT / "docs/plugins.md").read_text()
    for name in ("acme_sweep.py", "sweep.yaml"):
        assert (ROOT / "examples/acme-sweep" / name).read_text() in guide
    blocks, scope = re.findall(r"```python\n(.*?)```", guide, re.DOTALL), {}
    for block in blocks:
        exec(block, scope)
    tests = [each for name, each in scope.items() if name.startswith("test_")]
    assert len(tests) >= 2
    for test in tests:
        test()


def test_every_question_sees_what_the_wrappers_handed_down():
    seen = []

    def note(workload):
        owner, source = workload.owner, workload.group.source or workload.owner
        seen.append((owner.labels.get("team"), source.labels.get("team"), owner.annotations.get("note")))

    thing = answering(lambda workload: note(workload) or Gang(2))
    thing.group(lambda workload, _: Group(source=workload.owner))
    thing.remaining(lambda workload, _: note(workload) or {})
    workflow = obj("argoproj.io/v1alpha1", "Workflow", "flow", labels={"team": "a"}, annotations={"note": "x"})
    life = Life(thing, OWNER, workflow)
    life.create(pod())
    assert set(seen) == {("a", "a", "x")}
    life.update(workflow, metadata={"labels": {"team": "b"}})
    assert seen[-1] == ("b", "b", "x")


def test_life_raises_the_minimum_of_a_workload_that_is_scaled_to_0():
    owner = obj("a.example/v1", "Thing", "one", annotations={"podmuster.io/min-member": "all"}, spec={"replicas": 2})
    life = Life(answering(lambda _: Gang(), gang_by_annotation=True), owner)
    life.create(pod("a"), pod("b"))
    assert life.minimums() == {None: 2}
    life.delete("a", "b")
    life.update(owner, spec={"replicas": 0})
    assert life.minimums() == {None: 1_000_000}


@pytest.mark.parametrize(
    ("answer", "left"),
    [(Group(), 1), (Group(delete_when_empty=True), 0), (Group(per_pod=True), 0)],
    ids=["kept", "when empty", "own"],
)
def test_life_deletes_the_groups_that_go_with_their_last_pod(answer, left):
    thing = answering(lambda _: Gang())
    thing.group(lambda *_: answer)
    life = Life(thing, OWNER)
    life.create(pod("a"))
    life.finish("a")
    assert len(life.pod_groups) == 1
    life.delete("a")
    assert len(life.pod_groups) == left
