"""Reads manifests as kubectl does: YAML or JSON, several documents, Lists, folders and standard input."""

from __future__ import annotations

import codecs
import json
import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

import msgspec
import yaml

from kubeio.errors import ConfigurationError
from kubeio.resources import Json

LARGEST_FILE = 8 << 20
MOST_VALUES = 1_000_000  # with every alias written out
DEEPEST = 100
SUFFIXES = (".yaml", ".yml", ".json")

_SPELLINGS = {
    "apiVersion": re.compile(r"([a-z0-9][-a-z0-9.]*/)?[a-z][-a-z0-9]*"),
    "kind": re.compile(r"[A-Za-z][-A-Za-z0-9]*"),
    "name": re.compile(r"[-\w.:@+]+", re.ASCII),  # wider than most kinds allow, as RBAC objects have such names
}
_MARKS = ((codecs.BOM_UTF8, "utf-8-sig"), (codecs.BOM_UTF16_LE, "utf-16"), (codecs.BOM_UTF16_BE, "utf-16"))


class BadManifest(Exception):
    def __init__(self, line: int, problem: str) -> None:
        super().__init__(problem)
        self.line = line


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


class _Loader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
    """Builds what kubectl would send: JSON, with no dates, no base 60, and only strings as keys."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Json:  # noqa: FBT001, FBT002
        built = super().construct_mapping(node, deep)
        return {key if isinstance(key, str) else json.dumps(key): value for key, value in built.items()}

    def number(self, node: yaml.ScalarNode) -> object:
        if ":" in node.value:
            return node.value
        return _whole(self.construct_yaml_float(node)) if node.tag.endswith("float") else self.construct_yaml_int(node)


for _tag in ("timestamp", "value", "binary"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", _Loader.construct_scalar)
for _tag in ("int", "float"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", _Loader.number)
for _tag in ("set", "omap", "pairs"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", _Loader.construct_undefined)


def _whole(number: float) -> float:
    return int(number) if number.is_integer() else number


def read_manifests(sources: Iterable[str], *, recursive: bool = False) -> list[Json]:
    found: list[Json] = []
    for name, content in (each for source in sources for each in _contents(source, recursive=recursive)):
        try:
            found += parse(content)
        except BadManifest as error:
            raise ConfigurationError(f"{name}, line {error.line}: {error}") from error
    if not found:
        raise ConfigurationError("there is no object in the input; give a workload's manifest")
    return merged(found)


def merged(objects: Iterable[Json]) -> list[Json]:
    """An object that is given twice becomes one, the later fields winning."""
    found: dict[object, Json] = {}
    for raw in objects:
        metadata, group = raw["metadata"], raw["apiVersion"].rpartition("/")[0]
        key = group, raw["kind"], metadata.get("namespace"), metadata.get("name") or len(found)
        found[key] = _patched(found.get(key), raw)
    return list(found.values())


def parse(content: bytes) -> Iterator[Json]:
    text = _decoded(content)
    documents = _json_documents(text) if text.lstrip().startswith("{") else None
    for line, document in _yaml_documents(text) if documents is None else documents:
        yield from _objects(document, line, text)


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
    if len(content := stream.read(LARGEST_FILE + 1)) > LARGEST_FILE:
        raise ConfigurationError(f"{name} is larger than {LARGEST_FILE >> 20} MiB; give only the workload's manifests")
    return content


def _decoded(content: bytes) -> str:
    encoding = next((name for mark, name in _MARKS if content.startswith(mark)), "utf-8")
    try:
        # Files that were joined with `cat` have a byte order mark each.
        return content.decode(encoding).replace("\n\ufeff", "\n")
    except UnicodeDecodeError as error:
        raise BadManifest(
            content.count(b"\n", 0, error.start) + 1, "the text is not UTF-8; save it as UTF-8"
        ) from error


def _json_documents(text: str) -> list[tuple[int, Any]] | None:
    """None if the text may be YAML in flow style."""
    decoder, blank = json.JSONDecoder(parse_float=lambda digits: _whole(float(digits))), re.compile(r"\s*")
    documents, position, line = [], 0, 1
    while (start := blank.match(text, position).end()) < len(text):  # type: ignore[union-attr]
        line += text.count("\n", position, start)
        try:
            document, position = decoder.raw_decode(text, start)
        except json.JSONDecodeError:
            return None
        except (RecursionError, ValueError) as error:
            raise BadManifest(line, f"it is nested deeper than {DEEPEST} levels, or holds an endless number") from error
        _check_depth(document, line)
        documents.append((line, document))
        line += text.count("\n", start, position)
    return documents


def _check_depth(document: object, line: int) -> None:
    level = [document]
    for _ in range(DEEPEST):
        containers = (
            each.values() if isinstance(each, dict) else each for each in level if isinstance(each, dict | list)
        )
        level = [item for items in containers for item in items]
    if level:
        raise BadManifest(line, f"it is nested deeper than {DEEPEST} levels")


def _yaml_documents(text: str) -> Iterator[tuple[int, Any]]:
    line = 1
    try:
        _check_size(text)
        loader = _Loader(text)
        while loader.check_node():
            node = loader.get_node()
            line = node.start_mark.line + 1
            document = loader.construct_document(node)
            _check_depth(document, line)
            yield line, document
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        context = (
            f" ({error.context}, from line {error.context_mark.line + 1})"
            if error.context and error.context_mark
            else ""
        )
        raise BadManifest(mark.line + 1 if mark else line, f"{error.problem}{context}; correct the syntax") from error
    except yaml.reader.ReaderError as error:
        raise BadManifest(
            text.encode().count(b"\n", 0, error.position) + 1, f"{error.reason}; save the file as UTF-8"
        ) from error
    except (ValueError, TypeError, LookupError, RecursionError) as error:
        raise BadManifest(line, f"a value in this document cannot be read: {error}") from error


def _check_size(text: str) -> None:
    """Counts what the text comes to with its aliases written out, before anything is built."""
    total = 0
    sizes: dict[str, int] = {}
    open_since: list[tuple[str | None, int]] = []
    for event in yaml.parse(text, _Loader):
        line = event.start_mark.line + 1 if event.start_mark else 1
        if isinstance(event, yaml.AliasEvent):
            if any(anchor == event.anchor for anchor, _ in open_since):
                raise BadManifest(line, f"the alias *{event.anchor} refers to itself")
            total += sizes.get(event.anchor or "", 1)
        elif isinstance(event, yaml.ScalarEvent):
            total += (size := 1 + len(event.value) // 64)
            sizes[event.anchor or ""] = size
        elif isinstance(event, yaml.CollectionStartEvent):
            open_since.append((event.anchor, total))
            total += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = open_since.pop()
            sizes[anchor or ""] = total - before
        if len(open_since) > DEEPEST:
            raise BadManifest(line, f"it is nested deeper than {DEEPEST} levels")
        if total > MOST_VALUES:
            raise BadManifest(line, f"with its aliases written out it has over {MOST_VALUES:,} values; use fewer")


def _objects(document: Any, line: int, text: str) -> Iterator[Json]:
    if document is None:
        return
    if isinstance(document, dict) and str(document.get("kind")).endswith("List") and "items" in document:
        implied = {"apiVersion": document.get("apiVersion"), "kind": str(document["kind"]).removesuffix("List") or None}
        items = document["items"] or []
        for item in items if isinstance(items, list) else [items]:
            yield from _objects(implied | item if isinstance(item, dict) else item, line, text)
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
            raise BadManifest(_line_of(value, text, line), f"{value[:80]!r} is not a valid {field}; correct it")
    for field in ("labels", "annotations"):
        for key, value in (document["metadata"].get(field) or {}).items():
            if not isinstance(value, str | None):
                problem = f"metadata.{field}[{key}] of {shape.kind} {shape.metadata.name} is {json.dumps(value)[:60]}"
                raise BadManifest(_line_of(key, text, line), f"{problem}, which is not a string; put it in quotes")
    if (shape.api_version, shape.kind) == ("v1", "Pod") and not isinstance(document.get("spec", {}), dict):
        raise BadManifest(line, f"the spec of the Pod {shape.metadata.name} is not an object")
    yield document


def _line_of(key: str, text: str, start: int) -> int:
    return next((number for number, line in enumerate(text.split("\n")[start - 1 :], start) if key in line), start)


def _patched(old: Any, new: Any) -> Any:
    """As a merge patch would, so nulls drop out too."""
    if not isinstance(new, dict):
        return new
    result = dict(old) if isinstance(old, dict) else {}
    for key, value in new.items():
        if value is None:
            result.pop(key, None)
        else:
            result[key] = _patched(result.get(key), value)
    return result
