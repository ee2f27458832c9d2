"""AdmissionReview v1: reading the request, and writing the answer."""

from __future__ import annotations

import base64
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import msgspec

from kubeio.decoding import WHOLE, Shape
from kubeio.names import is_dns_label
from kubeio.resources import Json

MAX_REVIEW_BYTES = 7 << 20  # a review can hold two objects of 3 MiB
MAX_POD_DEPTH = 100
MAX_WARNING_LENGTH = 256  # what the API server leaves of each when there are many


class MalformedReview(Exception):
    pass


class Review(NamedTuple):
    uid: str
    namespace: str
    dry_run: bool
    encoded_pod: msgspec.Raw
    encoded_old_pod: msgspec.Raw
    user: str = ""

    def pod(self, shape: Shape = WHOLE) -> Json:
        pod: Json = _shallow(_decoded(self.encoded_pod, shape))
        return pod

    def old_pod(self) -> Json | None:
        pod: Json | None = _shallow(_decoded(self.encoded_old_pod, WHOLE | None))
        return pod


def _decoded(encoded: bytes | msgspec.Raw, shape: Shape) -> Any:
    """Decode JSON, or raise MalformedReview. A shape checks only the parts that it reads, so any call may fail."""
    try:
        return msgspec.json.decode(encoded, type=shape)
    except (ValueError, RecursionError) as error:
        raise MalformedReview(f"the body is not an admission.k8s.io/v1 AdmissionReview of a pod: {error}") from error


def _shallow(pod: Any) -> Any:
    """Refuse a pod that is nested too deeply. From Python 3.12 the decoder reads more levels than other code can."""
    level = [pod or {}]
    for _ in range(MAX_POD_DEPTH):
        level = [
            value
            for part in level
            for value in (part.values() if type(part) is dict else part)
            if type(value) is dict or type(value) is list
        ]
        if not level:
            return pod
    raise MalformedReview(f"the pod is nested more than {MAX_POD_DEPTH} levels deep")


@dataclass(frozen=True, slots=True)
class Verdict:
    patch: Sequence[Json] = ()
    refusal: str | None = None
    warnings: Sequence[str] = ()
    unfinished: bool = False


class _Container(msgspec.Struct):
    name: str = ""


class _Reference(msgspec.Struct, rename="camel"):
    api_version: str
    kind: str
    name: str
    uid: str


class _Metadata(msgspec.Struct, rename="camel"):
    name: str = ""
    generate_name: str = ""
    namespace: str = ""
    labels: dict[str, str] | None = None
    annotations: dict[str, str] | None = None
    owner_references: list[_Reference] | None = None


class _Spec(msgspec.Struct, rename="camel"):
    scheduler_name: str = ""
    node_name: str = ""
    priority_class_name: str = ""
    scheduling_gates: list[dict[str, str]] | None = None
    containers: list[_Container] | None = None
    init_containers: list[_Container] | None = None
    ephemeral_containers: list[_Container] | None = None


class _Pod(msgspec.Struct):
    """The shape that the webhooks rely on. They work on the raw JSON, so that no unknown field is lost."""

    metadata: _Metadata
    spec: _Spec
    kind: Literal["Pod"] = "Pod"


class _User(msgspec.Struct):
    username: str = ""


class _Request(msgspec.Struct, rename="camel"):
    uid: str
    object: msgspec.Raw
    namespace: str = ""
    old_object: msgspec.Raw = msgspec.Raw(b"null")
    dry_run: bool | None = False
    user_info: _User | None = None


class _Review(msgspec.Struct, rename="camel"):
    api_version: Literal["admission.k8s.io/v1"]
    kind: Literal["AdmissionReview"]
    request: _Request


def parse(body: bytes) -> Review:
    request: _Request = _decoded(body, _Review).request
    shape: _Pod = _decoded(request.object, _Pod)
    if bytes(request.old_object) != b"null":
        _decoded(request.old_object, _Pod)
    if not is_dns_label(namespace := request.namespace or shape.metadata.namespace):
        raise MalformedReview(f"request.namespace is {namespace[:80]!r}, which is not the name of a namespace")
    user = request.user_info.username if request.user_info else ""
    return Review(request.uid, namespace, bool(request.dry_run), request.object, request.old_object, user)


def answer(review: Review, verdict: Verdict) -> bytes:
    response: Json = {"uid": review.uid, "allowed": verdict.refusal is None}
    if verdict.refusal is not None:
        response["status"] = {"code": 403, "reason": "Forbidden", "message": verdict.refusal}
    elif verdict.patch:
        response |= {"patchType": "JSONPatch", "patch": base64.b64encode(msgspec.json.encode(verdict.patch)).decode()}
    if verdict.warnings:
        # A warning with a newline in it would vanish.
        response["warnings"] = [" ".join(warning.split())[:MAX_WARNING_LENGTH] for warning in verdict.warnings]
    reply = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response}
    return msgspec.json.encode(reply)


def patch_between(before: Json, after: Json) -> list[Json]:
    """The JSON patch from one value to another. Parts that are the same object in both are not looked into."""
    return list(_differences(before, after, ""))


def _differences(before: Any, after: Any, pointer: str) -> Iterator[Json]:
    if before is after:
        return
    if isinstance(before, dict) and isinstance(after, dict):
        for key in before.keys() - after.keys():
            yield {"op": "remove", "path": _below(pointer, key)}
        for key, value in after.items():
            if key not in before:
                yield {"op": "add", "path": _below(pointer, key), "value": value}
            elif value is not before[key]:
                yield from _differences(before[key], value, _below(pointer, key))
    elif isinstance(before, list) and isinstance(after, list) and len(before) <= len(after):
        for index, pair in enumerate(zip(before, after, strict=False)):
            yield from _differences(*pair, f"{pointer}/{index}")
        yield from ({"op": "add", "path": f"{pointer}/-", "value": value} for value in after[len(before) :])
    elif before != after:
        yield {"op": "replace", "path": pointer, "value": after}


def _below(pointer: str, key: str) -> str:
    return f"{pointer}/{key.replace('~', '~0').replace('/', '~1')}"
