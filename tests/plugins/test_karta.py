import pytest

from grouper.model.decision import Outcome
from tests.support.deciding import decide, shape
from tests.support.objects import karta, pod, workload

RUN = workload("Simulation", "run", {"size": 3, "note": "a=b..c"})


@pytest.mark.parametrize(
    ("expression", "size"),
    [
        (".spec.size", 3),
        (".spec.size * 2 | floor", 6),
        ('if .spec.note == "a=b..c" and .spec.size >= 1 then 7 else 0 end', 7),
        (".spec.range // 4", 4),
        (
            "$ENV | length | if . > 1 then 0 else 9 end",
            9,
        ),  # the interpreter may set LC_CTYPE, and nothing else is there
    ],
)
def test_it_is_real_jq(expression, size):
    assert shape(decide(RUN, cluster=[karta("k", replicas=expression)])) == {"": size}


@pytest.mark.parametrize(
    "expression",
    [".a = 1", ".a |= 1", "[..] | length", "[range(3)] | length", '"\\(del(.a))"', ".spec.[", 'import "a" as a; 1'],
)
def test_a_karta_that_is_not_valid_gives_the_default_group_and_a_warning(expression):
    decision = decide(RUN, cluster=[karta("k", replicas=expression)])
    assert (decision.match.how, [each.reason for each in decision.problems]) == ("default", ["KartaIgnored"])


@pytest.mark.parametrize(
    ("expression", "words"),
    [
        (".spec.note + 1", "cannot be added"),
        (".spec.note", "must give integers"),
        ("1, 2", "2 sizes for 1 instances"),
        ("1 | while(true; .)", "more than 999 results"),
        ('"x" | until(false; . + .)', "replicasPath"),
    ],
)
def test_an_expression_that_fails_is_an_error_that_names_it(expression, words):
    decision = decide(RUN, cluster=[karta("k", replicas=expression)])
    assert decision.outcome is Outcome.INVALID
    assert words in decision.reason


@pytest.mark.parametrize(("components", "match"), [(256, "karta"), (257, "default")])
def test_a_karta_may_have_256_components(components, match):
    wide = karta("k")
    children = [{"name": f"part-{n}", "ownerRef": "root"} for n in range(components - 1)]
    wide["spec"]["structureDefinition"]["childComponents"] = children
    assert decide(RUN, cluster=[wide]).match.how == match


def test_two_kartas_or_the_flag_give_the_default_group():
    assert decide(RUN, cluster=[karta("a"), karta("b")]).match.how == "default"
    assert decide(RUN, cluster=[karta("a")], karta=False).match.how == "default"


def test_a_karta_sees_the_whole_pod():
    member = pod(name="member", spec={"hostname": "east"})
    by_host = karta(
        "k", podGroups=[{"name": "all", "members": [{"componentName": "root", "groupByKeyPaths": [".spec.hostname"]}]}]
    )
    assert decide(RUN, member=member, cluster=[by_host, member]).desired.name.endswith("-east")


@pytest.mark.parametrize("labels", [{}, {"karta.run.ai/group": "example.com", "karta.run.ai/kind": "Simulation"}])
def test_a_karta_is_found_by_its_root_whatever_its_labels(labels):
    described = karta("k")
    described["metadata"]["labels"] = labels
    assert shape(decide(RUN, cluster=[described, karta("other", "WeatherRun")])) == {"": 3}


def test_a_karta_for_the_same_kind_of_another_group_is_not_used():
    other = karta("k")
    other["spec"]["structureDefinition"]["rootComponent"]["kind"]["group"] = "b.example"
    assert decide(RUN, cluster=[other]).match.how == "default"


def test_a_component_without_pods_is_a_leaf_of_zero():
    idle = karta("k", replicas="0", podGroup={"name": "all", "subGroups": [{"componentName": "root"}]})
    assert shape(decide(RUN, cluster=[idle])) == {"": -1, "root": 0}


def test_an_unknown_owner_above_a_kind_with_a_karta_is_looked_through():
    top = workload("Simulation", "top") | {"kind": "Campaign"}
    assert shape(decide(RUN, top, cluster=[karta("k")])) == {"": 3}
