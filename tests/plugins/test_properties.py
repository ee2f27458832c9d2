"""What holds for every plugin. Inputs are the recorded cases, with any part of an owner replaced by any JSON."""

import contextlib
import copy
import re

from hypothesis import given, settings
from hypothesis import strategies as st

from grouper.cluster.snapshot import Snapshot
from grouper.model.decision import Outcome
from grouper.model.members import Counts
from grouper.model.problems import PluginFault
from grouper.preview import identified, reference_to
from kubeio.names import is_dns_subdomain
from tests.support.cases import CASES, substituted
from tests.support.deciding import decide, decider_with, installed, target_of
from tests.support.objects import pod, workload

DECIDER = decider_with(karta=False)
KAI = target_of(DECIDER, "kai")
PLUGINS = [each.plugin for each in installed() if each.plugin.gang_of]
ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers(-2, 12) | st.integers() | st.floats(allow_nan=False) | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=4), inner, max_size=3),
    max_leaves=6,
)


def objects_of(case):
    found = {}
    for each in substituted(case.documents, {"NAMESPACE": "default"}):
        found.setdefault((each["kind"], each["metadata"]["name"]), identified(each, "default"))
    return list(found.values())


def decisions(objects, **options):
    with contextlib.closing(Snapshot(DECIDER.hub, objects)) as reader:
        return [
            DECIDER.decide(DECIDER.hub.project(each), KAI, reader, **options)
            for each in objects
            if each["kind"] == "Pod"
        ]


def with_a_pod(kind, spec, **labels):
    owner = identified(workload(kind, "a", spec), "default")
    return [owner, identified(pod(owner, "a-0", labels=labels), "default")]


NOT_RECORDED = [
    with_a_pod("PodSet", {"podGroupSize": 4}),
    with_a_pod(
        "RoleInstance",
        {"components": [{"name": "leader", "size": 1}, {"name": "worker", "size": 3}]},
        **{"rbg.workloads.x-k8s.io/component-name": "worker"},
    ),
]
SCENES = {plugin: [] for plugin in PLUGINS}
for _objects in (*map(objects_of, CASES), *NOT_RECORDED):
    for _plugin in {each.match.plugin for each in decisions(_objects) if each.match} & SCENES.keys():
        SCENES[_plugin].append(_objects)
scenes = st.sampled_from(PLUGINS).flatmap(lambda plugin: st.sampled_from(SCENES[plugin]))


def places(value):
    for key, item in value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ():
        yield value, key
        yield from places(item)


def assert_acceptable(group):
    """The rules of KAI's CRD and validating webhook, written apart from the grouper's own check."""
    spec = group["spec"]
    subgroups = {each["name"]: each for each in spec.get("subGroups", ())}
    parents = {each.get("parent") for each in subgroups.values()}
    assert is_dns_subdomain(group["metadata"]["name"])
    assert len(subgroups) == len(spec.get("subGroups", ())) and parents <= {None, *subgroups}
    assert spec.get("preemptibility") in (None, "preemptible", "non-preemptible")
    for node in (spec, *subgroups.values()):
        (minimum,) = (node[field] for field in ("minMember", "minSubGroup") if field in node)
        assert type(minimum) is int and 0 <= minimum < 2**31
    for name, node in subgroups.items():
        assert re.fullmatch("[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?", name)
        assert ("minMember" in node) == (name not in parents)
        ancestors = [name]
        while parent := subgroups[ancestors[-1]].get("parent"):
            assert parent not in ancestors
            ancestors.append(parent)


def test_every_plugin_has_a_scene():
    assert [plugin.name for plugin, found in SCENES.items() if not found] == []


@settings(max_examples=2000)
@given(scenes, st.data())
def test_any_json_gives_an_acceptable_gang_or_a_clear_error(scene, data):
    scene = copy.deepcopy(scene)
    owners = [each for each in scene if each["kind"] != "Pod"] or [{}]
    kept = [DECIDER.hub.project(each).data if each else each for each in owners]
    # Mostly where a plugin looks, since the rest is cut away before it could.
    for owner, projected in zip(owners, kept, strict=True):
        owner["spec"] = copy.deepcopy(projected.get("spec", {}))  # equal objects share their parts
    spots = [
        spot for owner in owners for spot in [(owner, "spec"), *places(owner["spec"]), *places(owner.get("status"))]
    ]
    for holder, key in data.draw(st.lists(st.sampled_from(spots), min_size=1, max_size=3)):
        holder[key] = data.draw(ANY_JSON)
    for decision in decisions(scene):
        assert not isinstance(decision.error, PluginFault) or "would refuse" in decision.reason, decision.reason
        if decision.desired:
            assert_acceptable(KAI.groups.render(decision.desired, Counts().facts, None))
        else:
            assert decision.reason


@settings(max_examples=200)
@given(
    scenes, st.lists(st.sampled_from(["WorkloadRunner", "Workflow", "DynamoGraphDeployment"]), min_size=1, max_size=16)
)
def test_bare_wrappers_change_no_gang(scene, kinds):
    before, wrapped = decisions(scene), copy.deepcopy(scene)
    tops = {each.workload.uid for each in before if each.desired}
    room = 16 - max(len(each.chain) for each in before)
    for number, inner in enumerate([each for each in wrapped if each["metadata"]["uid"] in tops]):
        for depth, kind in enumerate(kinds[:room]):
            wrapped.append(outer := identified(workload(kind, f"wrapper-{number}-{depth}"), "default"))
            inner["metadata"]["ownerReferences"], inner = [reference_to(outer)], outer  # noqa: PLW2901
    for old, new in zip(before, decisions(wrapped), strict=True):
        if old.desired:
            assert (KAI.groups.render(new.desired, Counts().facts, None), new.leaf) == (
                KAI.groups.render(old.desired, Counts().facts, None),
                old.leaf,
            )


@settings(max_examples=200)
@given(scenes, st.data())
def test_a_second_admission_changes_nothing_but_a_generated_name(scene, data):
    member = copy.deepcopy(data.draw(st.sampled_from([each for each in scene if each["kind"] == "Pod"])))
    rest = [each for each in scene if each["metadata"]["uid"] != member["metadata"]["uid"]]
    del member["metadata"]["uid"]
    passes = []
    for suffix in ("first", "second"):
        with contextlib.closing(Snapshot(DECIDER.hub, rest)) as reader:
            decision = DECIDER.decide(DECIDER.hub.project(member), KAI, reader, new_suffix=suffix.lower)
        if decision.desired:
            for field, entries in KAI.pod_patch(decision, decision.leaf).metadata.items():
                member["metadata"][field] = member["metadata"].get(field, {}) | entries
        passes.append(substituted(member, {f"-{suffix}": "-SUFFIX"}))
    assert passes[0] == passes[1]


@given(
    st.lists(
        st.tuples(st.text(min_size=1, max_size=20), st.sampled_from([1, 12, 30])), min_size=2, max_size=4, unique=True
    ),
    st.sampled_from(PLUGINS),
)
def test_names_are_valid_stable_and_distinct(names, plugin):
    scene = SCENES[plugin][0]
    source = next(each.desired.owner for each in decisions(scene) if each.desired)
    named = []
    for number, (text, times) in enumerate(names):
        renamed = copy.deepcopy(scene)
        for each in renamed:
            for holder in (each["metadata"], *each["metadata"].get("ownerReferences", ())):
                if holder["uid"] == source.uid:
                    holder.update(
                        {"uid": f"uid-{number}"}
                        | ({"name": text * times} if plugin.name in ("job", "plain", "ray", "job_set") else {})
                    )
        first, again = (
            {
                each.desired.name
                for each in decisions(renamed)
                if each.desired and each.desired.owner.uid == f"uid-{number}"
            }
            for _ in range(2)
        )
        assert first and first == again and all(map(is_dns_subdomain, first))
        named += first
    assert len(set(named)) == len(named)


def test_a_generated_name_differs_for_each_pod_and_is_valid_for_any_generate_name():
    long = pod(generateName="a." * 126)
    names = {decide(member=long, admitting=True, suffix=suffix).desired.name for suffix in ("a" * 36, "b" * 36)}
    assert len(names) == 2 and all(map(is_dns_subdomain, names))
    assert decide(member=long).outcome is Outcome.GROUPED
