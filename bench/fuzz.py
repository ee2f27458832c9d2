"""Coverage-guided fuzzing of the parsers that we wrote. A finding belongs in the tests."""

import argparse
import contextlib
import copy
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["binder", "grouper", "kubeio", "podmuster_plugins", "podmuster"]):
    from binder.keys import parse_count, parse_fraction
    from grouper.admission import review
    from grouper.api import POD, canonical_duration
    from kubeio.decoding import EventStream
    from kubeio.errors import ApiError
    from kubeio.quantities import parse_quantity
    from podmuster import logs
    from podmuster.inspect.explain import documents, manifests
    from podmuster.inspect.explain.previews import from_manifests
    from tests.support.deciding import decider_with

DECIDER = decider_with(karta=False)
POD_JSON = {"metadata": {"name": "a", "annotations": {"gpu-fraction": "0.5"}}, "spec": {"containers": [{"name": "c"}]}}
CASES = [each.read_text().rpartition("---")[0] for each in sorted(Path(__file__).parents[1].glob("tests/cases/*.yaml"))]
WORKLOADS = [
    json.dumps(objects)
    for case in (list(manifests.parse(text.encode())) for text in CASES)
    for objects in (case, [each for each in case if each["kind"] != "Pod"])
    if objects
]
ODD_VALUES = [None, 0, -1, 2**40, 1.5, True, "", "x", "-3", "é/..", [], [None], [1], ["a"], [{}], [[]], {}, {"a": 1}]


def admission_review(data):
    with contextlib.suppress(review.MalformedReview):
        parsed = review.parse(data)
        pod = parsed.pod(DECIDER.hub.shape(POD.gvk)) | {"apiVersion": "v1", "kind": "Pod", "status": {}}
        DECIDER.hub.project(pod)
        review.answer(parsed, review.Verdict(review.patch_between(parsed.pod(), POD_JSON)))


def watch_stream(data):
    stream = EventStream(DECIDER.hub.shape(POD.gvk))
    with contextlib.suppress(ApiError):
        for chunk in (data[: len(data) // 2], data[len(data) // 2 :]):
            assert all(raw["metadata"]["resourceVersion"] is not None for _, raw in stream.feed(chunk))


def duration(data):
    if (canonical := canonical_duration(data.decode(errors="replace"))) is not None:
        assert canonical_duration(canonical) == canonical


def fraction(data):
    text = data.decode(errors="replace")
    assert 0 < (parse_fraction(text) or 0.5) < 1 and 0 < (parse_count(text) or 1) < 2**63
    parse_quantity(text)


def manifest(data):
    with contextlib.suppress(documents.BadManifest):
        account = from_manifests(DECIDER, manifests.merged(manifests.parse(data)), "default", None)
        json.dumps(account.as_json())


def manifest_fields(data):
    """Mutated bytes seldom stay YAML, so this puts odd values into sound manifests instead."""
    choices = atheris.FuzzedDataProvider(data)
    objects = json.loads(choices.PickValueInList(WORKLOADS))
    for _ in range(choices.ConsumeIntInRange(1, 3)):
        holder, key = choices.PickValueInList(list(places(objects)))
        holder[key] = copy.deepcopy(choices.PickValueInList(ODD_VALUES))
    manifest("\n".join(map(json.dumps, objects)).encode())


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places(value[key])


def seeds():
    request = {"uid": "u", "namespace": "a", "object": POD_JSON, "oldObject": POD_JSON}
    events = [
        {"type": "ADDED", "object": {"metadata": {"name": "a", "resourceVersion": "1"}}},
        {"type": "ERROR", "object": {"code": 410}},
    ]
    return {
        admission_review: [
            json.dumps({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request})
        ],
        watch_stream: ["".join(json.dumps(each) + "\n" for each in events)],
        duration: ["1h2m3.5s", "-40µs"],
        fraction: ["+0.5", "5e-1", "007", "1.5Gi"],
        manifest: CASES,
        manifest_fields: [],
    }


if __name__ == "__main__":
    targets = {target.__name__: target for target in seeds()}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--target", choices=targets, help="each in turn by default")
    parser.add_argument("--seconds", type=int, default=60)
    options = parser.parse_args()
    if options.target is None:  # libFuzzer ends the process
        for name in targets:
            subprocess.run(
                [sys.executable, "-m", "bench.fuzz", f"--target={name}", f"--seconds={options.seconds}"], check=True
            )
        sys.exit()
    logs.configure(level="error")
    corpus = Path(tempfile.mkdtemp(prefix=f"fuzz-{options.target}-"))
    for number, text in enumerate(seeds()[targets[options.target]]):
        (corpus / str(number)).write_text(text)
    limits = [f"-max_total_time={options.seconds}", "-timeout=10", "-max_len=8192", f"-artifact_prefix={corpus}/"]
    atheris.Setup([sys.argv[0], str(corpus), *limits, "-verbosity=0", "-print_final_stats=1"], targets[options.target])
    atheris.Fuzz()
