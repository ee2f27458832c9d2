"""Reads manifests as kubectl does: YAML or JSON, several documents, Lists, folders and standard input."""

from __future__ import annotations

import json
import re
import shlex
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, BinaryIO

import msgspec

from kubeio.errors import ConfigurationError
from kubeio.resources import Json, patched
from podmuster.inspect.explain.documents import BadManifest, documents_in

MAX_FILE_BYTES = 8 << 20
SUFFIXES = (".yaml", ".yml", ".json")
KUSTOMIZATIONS = ("kustomization.yaml", "kustomization.yml", "Kustomization")

_SPELLINGS = {
    "apiVersion": re.compile(r"([a-z0-9][-a-z0-9.]*/)?[a-z][-a-z0-9]*"),
    "kind": re.compile(r"[A-Za-z][-A-Za-z0-9]*"),
    "name": re.compile(r"[-\w.:@+]+", re.ASCII),  # wider than most kinds allow, as RBAC objects have such names
}


class _Reference(msgspec.Struct, rename="camel"):
    api_version: str
    kind: str
    name: str
    uid: str | None = None


class _Metadata(msgspec.Struct, rename="camel"):
    name: str | None = None
    generate_name: str | None = None
    namespace: str | None = None
    uid: str | None = None
    labels: dict[str, Any] | None = None
    annotations: dict[str, Any] | None = None
    owner_references: list[_Reference] | None = None


class _Manifest(msgspec.Struct, rename="camel"):
    api_version: str
    kind: str
    metadata: _Metadata


def read_manifests(sources: Sequence[str], *, recursive: bool = False, notes: list[str] | None = None) -> list[Json]:
    """`notes` is told of the files that are passed over."""
    found: list[Json] = []
    for name, content in (each for source in sources for each in _contents(source, recursive=recursive)):
        if Path(name).name in KUSTOMIZATIONS:
            build = f"kubectl kustomize {shlex.quote(str(Path(name).parent))} | podmuster explain -f -"
            if Path(name) in map(Path, sources):
                raise ConfigurationError(f"{name} is no manifest; build it first, as in: {build}")
            if notes is not None:
                notes.append(f"{name} was passed over, so its changes are not applied. To apply them, run: {build}")
            continue
        try:
            found += parse(content)
        except BadManifest as error:
            raise ConfigurationError(f"{name}, line {error.line}: {error}") from error
    if not found:
        raise ConfigurationError(
            " ".join(["there is no object in the input; give a workload's manifest.", *(notes or ())]).removesuffix(".")
        )
    return merged(found)


def merged(objects: Iterable[Json]) -> list[Json]:
    """An object that is given twice becomes one, the later fields winning."""
    found: dict[object, Json] = {}
    for raw in objects:
        metadata, group = raw["metadata"], raw["apiVersion"].rpartition("/")[0]
        key = group, raw["kind"], metadata.get("namespace"), metadata.get("name") or len(found)
        found[key] = patched(found.get(key), raw)
    return list(found.values())


def parse(content: bytes) -> Iterator[Json]:
    for line, document in documents_in(content):
        yield from _objects(document, line, content)


def _contents(source: str, *, recursive: bool) -> Iterator[tuple[str, bytes]]:
    if source == "-":
        yield "standard input", _bounded(sys.stdin.buffer, "standard input")
        return
    if re.match(r"https?://", source):
        raise ConfigurationError(f"{source} is not fetched; pipe it in, as in: curl -sL URL | podmuster explain -f -")
    path = Path(source)
    try:
        listed = (
            sorted(each for each in path.glob("**/*" if recursive else "*") if each.suffix in SUFFIXES)
            if path.is_dir()
            else [path]
        )
        for file in listed:
            with file.open("rb") as stream:
                yield str(file), _bounded(stream, str(file))
    except OSError as error:
        raise ConfigurationError(f"cannot read {error.filename}: {error.strerror}") from error


def _bounded(stream: BinaryIO, name: str) -> bytes:
    if len(content := stream.read(MAX_FILE_BYTES + 1)) > MAX_FILE_BYTES:
        raise ConfigurationError(
            f"{name} is larger than {MAX_FILE_BYTES >> 20} MiB; give only the workload's manifests"
        )
    return content


def _objects(document: Any, line: int, content: bytes) -> Iterator[Json]:
    if document is None:
        return
    if isinstance(document, dict) and str(document.get("kind")).endswith("List") and "items" in document:
        implied = {"apiVersion": document.get("apiVersion"), "kind": str(document["kind"]).removesuffix("List") or None}
        items = document["items"] or []
        for item in items if isinstance(items, list) else [items]:
            yield from _objects(implied | item if isinstance(item, dict) else item, line, content)
        return
    try:
        shape = msgspec.convert(document, _Manifest)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise BadManifest(
            line, f"this is not a Kubernetes object with apiVersion, kind and metadata: {error}"
        ) from error
    if not (shape.kind and shape.api_version and (shape.metadata.name or shape.metadata.generate_name)):
        raise BadManifest(line, f"the {shape.kind or 'object'} needs an apiVersion, a kind and a metadata.name")
    name = shape.metadata.name or shape.metadata.generate_name or ""
    for field, value in (("apiVersion", shape.api_version), ("kind", shape.kind), ("name", name)):
        if not _SPELLINGS[field].fullmatch(value):
            raise BadManifest(_line_of(value, content, line), f"{value[:80]!r} is not a valid {field}; correct it")
    for field in ("labels", "annotations"):
        for key, value in (document["metadata"].get(field) or {}).items():
            if not isinstance(value, str | None):
                problem = f"metadata.{field}[{key}] of {shape.kind} {shape.metadata.name} is {json.dumps(value)[:60]}"
                raise BadManifest(_line_of(key, content, line), f"{problem}, which is not a string; put it in quotes")
    if (shape.api_version, shape.kind) == ("v1", "Pod") and not isinstance(document.get("spec", {}), dict):
        raise BadManifest(line, f"the spec of the Pod {shape.metadata.name} is not an object")
    yield document


def _line_of(key: str, content: bytes, start: int) -> int:
    lines = enumerate(content.split(b"\n")[start - 1 :], start)
    return next((number for number, line in lines if key.encode(errors="replace") in line), start)
