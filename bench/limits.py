"""How long each limit takes to refuse input that is far past it."""

import json
import tempfile
import time

from binder.keys import parse_count, parse_fraction
from grouper.admission import review
from grouper.api import canonical_duration
from kubeio.decoding import MAX_EVENT_BYTES, EventStream
from kubeio.errors import ConfigurationError, Expired
from podmuster.inspect.explain.manifests import MAX_FILE_BYTES, read_manifests
from tests.support.deciding import decide
from tests.support.objects import job_labels, pod, pytorch, replicated_job, role, workload

MAX_ANNOTATION_LENGTH = 256 << 10
MAX_COUNT = 2**31 - 1


def raises(error, attempt):
    def is_refused():
        try:
            attempt()
        except error:
            return True
        return False

    return is_refused


def nested_review(depth):
    request = {"uid": "u", "namespace": "default", "object": pod()}
    body = json.dumps({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request})
    body = body.replace('"none"', "[" * depth + "]" * depth).encode()
    return raises(review.MalformedReview, lambda: review.parse(body).pod())


def endless_event():
    stream, chunk = EventStream(), b"x" * (1 << 16)
    return raises(Expired, lambda: [list(stream.feed(chunk)) for _ in range(MAX_EVENT_BYTES // len(chunk) + 1)])


def manifest(folder, text):
    with tempfile.NamedTemporaryFile("w", dir=folder, delete=False) as file:
        file.write(text)
    return raises(ConfigurationError, lambda: read_manifests([file.name]))


def ungrouped(*chain, **options):
    return lambda: decide(*chain, **options).outcome == "invalid"


def attempts(folder):
    digits = "1" * MAX_ANNOTATION_LENGTH
    aliases = "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 10)}]\n" for n in range(30))
    wide = workload("JobSet", "wide", {"replicatedJobs": [replicated_job("w", MAX_COUNT, 1)]})
    segments = pod(name="member", labels=role("worker"), annotations={"kai.scheduler/segment-size": "1"})
    return {
        "a review nested 101 deep": nested_review(review.MAX_POD_DEPTH + 1),
        "a review of 7 MiB of nesting": nested_review(review.MAX_REVIEW_BYTES // 2),
        "a watch event with no end": endless_event(),
        "a duration of 256 KiB": lambda: canonical_duration(f"{digits}s") is None,
        "a fraction of 256 KiB": lambda: parse_fraction(f"{digits}x") is None,
        "a count of 256 KiB": lambda: parse_count(digits.replace("1", "0") + "x") is None,
        "a chain of 17 owners": ungrouped(*(workload("Job", f"owner-{n}") for n in range(17))),
        "a JobSet of 2^31 replicas": ungrouped(wide, member=pod(name="member", labels=job_labels("w", 0))),
        "a PyTorchJob of 2^31 segments": ungrouped(
            workload("PyTorchJob", "wide", pytorch(MAX_COUNT - 1)), member=segments
        ),
        "a manifest over 8 MiB": manifest(folder, "#" * (MAX_FILE_BYTES + 1)),
        "8 MiB of nested JSON": manifest(folder, '{"a":' * (MAX_FILE_BYTES // 5)),
        "8 MiB of nested YAML": manifest(folder, "[" * MAX_FILE_BYTES),
        "8 MiB of YAML values": manifest(folder, "- 1\n" * (MAX_FILE_BYTES // 4)),
        "aliases that come to 10^30 values": manifest(folder, aliases),
    }


if __name__ == "__main__":
    decide()  # loads the plugins
    with tempfile.TemporaryDirectory() as scratch:
        for name, is_refused in attempts(scratch).items():
            began = time.perf_counter()
            assert is_refused(), f"{name} was not refused"
            print(json.dumps({"input": name, "ms": round((time.perf_counter() - began) * 1000, 1)}), flush=True)
