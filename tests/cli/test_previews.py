"""`podmuster explain -f`, and the reader of manifests behind it."""

import json

import pytest
import yaml

from kubeio.errors import ConfigurationError
from podmuster.inspect.explain import manifests
from podmuster.inspect.explain.previews import from_manifests
from podmuster.sandbox.session import EXAMPLES
from tests.support.cases import CASES, recorded_form, substituted
from tests.support.commands import cli
from tests.support.deciding import decider_with, target_of
from tests.support.objects import QUEUE, pod, pytorch, workload

DECIDER = decider_with()
UNPATCHED = [case for case in CASES if not case.has_patch]
SHOWN = ("minMember", "minSubGroup", "subGroups", "topologyConstraint", "queue")
FIT = workload("PyTorchJob", "fit", pytorch(2))
TEXT = yaml.safe_dump(FIT)


def specs(groups):
    return sorted(json.dumps({field: each["spec"].get(field) for field in SHOWN}, sort_keys=True) for each in groups)


def previewed(case, documents, target=None):
    explanation = from_manifests(DECIDER, substituted(documents, {"NAMESPACE": "default"}), "default", target)
    return explanation, [recorded_form(each) for each in explanation.as_json()["podGroups"]]


def made_by_us(case):
    given = {each["metadata"]["name"] for each in case.documents if each["kind"] == "PodGroup"}
    return [group for name, group in case.expected["podGroups"].items() if name not in given or "topOwner" in group]


@pytest.mark.parametrize("case", UNPATCHED, ids=repr)
def test_a_recorded_case_previews_as_the_cluster_groups_it(case):
    assert specs(previewed(case, case.documents)[1]) == specs(made_by_us(case))


# Their pods, or groups that exist already, decide something.
NEED_PODS = (
    "pod-",
    "spark-",
    "common-",
    "argo-steps",
    "runner-pod",
    "job-legacy",
    "ray-legacy",
    "mpi-wait-launcher",
    "lws-leader-ready-workers",
)


@pytest.mark.parametrize("case", [case for case in UNPATCHED if not case.name.startswith(NEED_PODS)], ids=repr)
def test_it_does_so_with_no_pods_and_no_uids(case):
    documents = substituted([each for each in case.documents if each["kind"] != "Pod"], {"NAMESPACE": "default"})
    for metadata in (each["metadata"] for each in documents):
        for holder in (metadata, *metadata.get("ownerReferences", ())):
            holder.pop("uid", None)
    assert set(specs(previewed(case, documents)[1])) >= set(specs(made_by_us(case)))


def fewest(spec, parent=None, needed=None):
    children = [each for each in spec.get("subGroups", ()) if each.get("parent") == parent]
    sizes = sorted(
        each["minMember"] if "minMember" in each else fewest(spec, each["name"], each["minSubGroup"])
        for each in children
    )
    return sum(sizes[:needed])


@pytest.mark.parametrize("target", ["volcano", "coscheduling"])
@pytest.mark.parametrize(
    "case",
    [case for case in UNPATCHED if "legacy" not in case.name and "external" not in case.name and made_by_us(case)],
    ids=repr,
)
def test_other_schedulers_get_the_same_total_or_a_warning(case, target):
    unbound = [
        each | {"spec": each["spec"] | {"nodeName": ""}} if "nodeName" in each.get("spec", {}) else each
        for each in case.documents
    ]
    for_kai = previewed(case, unbound)[1]
    explanation, groups = previewed(case, unbound, target_of(DECIDER, target))
    for kai, other, told in zip(for_kai, groups, explanation.groups, strict=True):
        total = max(kai["spec"].get("minMember", 0), fewest(kai["spec"], None, kai["spec"].get("minSubGroup")))
        assert other["spec"]["minMember"] == total or any(
            "minimum of 0" in each or "later" in each for each in told.dropped
        )
        assert sum(other["spec"].get("minTaskMember", {}).values()) <= other["spec"]["minMember"]


@pytest.mark.parametrize(
    "content",
    [
        TEXT.replace("\n", "\r\n").encode("utf-8-sig"),
        TEXT.encode("utf-16"),
        json.dumps(FIT).encode("utf-16"),
        json.dumps(FIT).encode("utf-8-sig"),
        f"{TEXT}---\n".encode("utf-8-sig") + TEXT.encode("utf-8-sig"),
        f"---\n# only a comment\n---\n{TEXT}...\n".encode(),
        TEXT.replace("replicas: 2", "replicas: 2.0").encode(),
        json.dumps(FIT, indent="\t").encode(),
        (json.dumps(FIT) + "\n" + json.dumps(FIT)).encode(),
        yaml.safe_dump(FIT, default_flow_style=True).encode(),
        json.dumps({"kind": "List", "apiVersion": "v1", "items": [{"kind": "List", "items": [FIT]}]}).encode(),
        json.dumps(
            {
                "kind": "PyTorchJobList",
                "apiVersion": "kubeflow.org/v1",
                "items": [{k: FIT[k] for k in ("metadata", "spec")}],
            }
        ).encode(),
        TEXT.replace("  name: fit", "  <<: {name: fit}\n  labels: null").encode(),
    ],
    ids=range(13),
)
def test_it_reads_what_kubectl_reads(tmp_path, content):
    (tmp_path / "fit.yaml").write_bytes(content)
    (tmp_path / "README").write_text("not a manifest")
    assert manifests.read_manifests([str(tmp_path)]) == [FIT]


def test_json_keeps_what_yaml_would_misread():
    (found,) = manifests.parse(json.dumps(FIT | {"status": ["🚀", "N"]}).replace('"N"', "1e3").encode("utf-16"))
    assert repr(found["status"]) == "['🚀', 1000]"


def test_dates_and_times_stay_strings():
    (found,) = manifests.parse(
        TEXT.replace("  name: fit", "  name: fit\n  labels: {day: 2030-01-02, at: 1:30, 7: a}").encode()
    )
    assert found["metadata"]["labels"] == {"day": "2030-01-02", "at": "1:30", "7": "a"}


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 9)}]\n" for n in range(30))


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (TEXT + "---\nkind: [\n  Job\nb: c", "line 14: .*correct the syntax"),
        (TEXT + "---\nkind: Job\n", "line 12: this is not a Kubernetes object"),
        (
            TEXT.replace("  name: fit", "  name: fit\n  labels:\n    size: 3"),
            r"line 6: metadata.labels\[size\] .*put it in quotes",
        ),
        ('{"kind": "Job",\n "metadata": }\n]', "line 3"),
        (BOMB, "aliases written out"),
        (BOMB.replace("[x, x]", "{x: x}").replace(" [", " {<<: [").replace("]", "]}"), "aliases written out"),
        ("&a [*a]", "refers to itself"),
        ("[" * 100_000, "nest"),
        ('{"a":' * 100_000, "deeper than 100"),
        ("a: !!python/object:os.system x", "line 1"),
        ("a: \x00", "line 1"),
        ("#" * (manifests.MAX_FILE_BYTES + 1), "larger than 8 MiB"),
        (TEXT.replace("kind: PyTorchJob", "kind: PyTorchJob."), "line 2: 'PyTorchJob.' is not a valid kind"),
        (TEXT.replace("name: fit", "name: my fit"), "line 4: 'my fit' is not a valid name"),
        ("", "no object"),
    ],
    ids=range(15),
)
def test_a_broken_file_gives_its_line_and_the_cause(tmp_path, content, words):
    (tmp_path / "bad.yaml").write_text(content)
    with pytest.raises(ConfigurationError, match=words):
        manifests.read_manifests([str(tmp_path / "bad.yaml")])


def test_a_file_in_another_encoding_is_named_as_such(tmp_path):
    (tmp_path / "fit.yaml").write_bytes(f"{TEXT}# für uns\n".encode("latin-1"))
    with pytest.raises(ConfigurationError, match=r"line 11: .*save the file as UTF-8"):
        manifests.read_manifests([str(tmp_path / "fit.yaml")])


def test_a_kind_in_the_wrong_case_is_not_passed_over():
    explanation = from_manifests(DECIDER, [FIT | {"kind": "PytorchJob"}], "default", None)
    assert (explanation.failed, explanation.ungrouped[0].reason) == (
        True,
        "PytorchJob/fit: kind is 'PytorchJob'; write PyTorchJob",
    )


def cron_job(metadata):
    return workload("CronJob", "a", {"jobTemplate": {"metadata": metadata, "spec": {"template": {"spec": {}}}}})


@pytest.mark.parametrize(
    ("manifest", "words"),
    [
        (pod(name="a", scheduler=[{}]), "spec.schedulerName is [{}]; set it to a string"),
        (workload("Job", "a", {"template": {"spec": {"schedulerName": 1}}}), "spec.schedulerName is 1"),
        (cron_job({"labels": "x"}), "the template of its Job: metadata.labels is 'x'; set it to a map of strings"),
        (cron_job({"labels": {QUEUE: ["a"]}}), "metadata.labels is {'kai.scheduler/queue': ['a']}"),
        (cron_job({"annotations": True}), "metadata.annotations is True"),
        (cron_job({"uid": [1]}), "metadata.uid is [1]"),
    ],
)
def test_a_field_of_the_wrong_type_is_named_and_stops_no_other_workload(manifest, words):
    explanation = from_manifests(DECIDER, [manifest, FIT], "default", None)
    assert (explanation.failed, len(explanation.groups)) == (True, 1)
    assert words in explanation.ungrouped[0].reason


async def test_the_command_draws_the_gang_and_says_what_it_assumed():
    result = await cli(
        "explain", "-f", "-", stdin=TEXT.replace("  name: fit", "  name: fit\n  labels: {priorityClassName: gold}")
    )
    assert result.returncode == 0
    for words in (
        "needs 3 pods",
        "worker  needs 2 pods",
        "gold  from label priorityClassName on PyTorchJob/fit",
        "assumed to exist: gold",
    ):
        assert words in result.stdout


async def test_it_exits_1_for_a_workload_that_cannot_be_grouped_and_still_shows_the_others():
    both = yaml.safe_dump_all([FIT, workload("PyTorchJob", "bad", pytorch(-1)), workload("WorkloadRunner", "alone")])
    result = await cli("explain", "-f", "-", "-o", "json", stdin=both)
    answer = json.loads(result.stdout)
    assert (result.returncode, [each["spec"]["minMember"] for each in answer["podGroups"]]) == (1, [3])
    assert {each["outcome"] for each in answer["pods"]} == {"grouped", "invalid", "waiting"}
    assert "only its operator will know" in result.stdout


@pytest.mark.parametrize(
    ("target", "words"),
    [("volcano", "drops the required level"), ("coscheduling", "counts all pods alike"), ("kueue", "queue-name")],
)
async def test_another_target_shows_what_it_drops(target, words):
    assert (
        words in (await cli("explain", "-f", EXAMPLES / "inference-graph.yaml", "--target", target, check=True)).stdout
    )


async def test_a_preview_shows_every_stage_and_gives_the_first_write():
    example = EXAMPLES / "staged-job-set.yaml"
    drawn, told = await cli("explain", "-f", example), await cli("explain", "-f", example, "-o", "json")
    assert "after download is Complete  needs 3 pods" in drawn.stdout
    (first_write,) = json.loads(told.stdout)["podGroups"]
    assert [each["name"] for each in first_write["spec"]["subGroups"]] == ["download", "download-replica-0"]
