"""Turns YAML or JSON into the values that kubectl would send, within limits of size and depth."""

from __future__ import annotations

import codecs
import json
import re
from collections.abc import Iterator
from typing import Any

import yaml

from kubeio.resources import Json

MAX_VALUES = 1_000_000  # with every alias written out
MAX_DEPTH = 100

_NEXT_OBJECT = re.compile(r"\s*(?=\{)")


class BadManifest(Exception):
    def __init__(self, line: int, problem: str) -> None:
        super().__init__(problem)
        self.line = line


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


def documents_in(content: bytes) -> Iterator[tuple[int, Any]]:
    """Each with the line on which it starts."""
    content = content.replace(b"\n" + codecs.BOM_UTF8, b"\n")  # files that were joined with `cat` have one each
    for line, document in _json_documents(content) or _yaml_documents(content):
        _check_depth(document, line)
        yield line, document


def _json_documents(content: bytes) -> list[tuple[int, Any]]:
    """JSON objects one after another, as `jq` prints them, are no YAML. Empty if the content is anything else."""
    decoder, documents, line = json.JSONDecoder(parse_float=lambda digits: _whole(float(digits))), [], 1
    try:
        text, end = content.decode("utf-8-sig"), 0
        while opening := _NEXT_OBJECT.match(text, end):
            line += text.count("\n", end, opening.end())
            document, end = decoder.raw_decode(text, opening.end())
            documents.append((line, document))
            line += text.count("\n", opening.end(), end)
    except (ValueError, RecursionError):
        return []
    return [] if text[end:].strip() else documents


def _check_depth(document: object, line: int) -> None:
    level = [document]
    for _ in range(MAX_DEPTH):
        containers = (
            each.values() if isinstance(each, dict) else each for each in level if isinstance(each, dict | list)
        )
        level = [item for items in containers for item in items]
    if level:
        raise BadManifest(line, f"it is nested deeper than {MAX_DEPTH} levels")


def _yaml_documents(content: bytes) -> Iterator[tuple[int, Any]]:
    line = 1
    try:
        _check_size(content)
        loader = _Loader(content)
        while loader.check_node():
            node = loader.get_node()
            line = node.start_mark.line + 1
            yield line, loader.construct_document(node)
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
            content.count(b"\n", 0, error.position) + 1, f"{error.reason}; save the file as UTF-8"
        ) from error
    except (ValueError, TypeError, LookupError, RecursionError) as error:
        raise BadManifest(line, f"a value in this document cannot be read: {error}") from error


def _check_size(content: bytes) -> None:
    """A few nested aliases can fill all memory, and deep nesting crashes libyaml. So this counts before it builds."""
    total = 0
    sizes: dict[str, int] = {}
    open_since: list[tuple[str | None, int]] = []
    for event in yaml.parse(content, _Loader):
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
        if len(open_since) > MAX_DEPTH:
            raise BadManifest(line, f"it is nested deeper than {MAX_DEPTH} levels")
        if total > MAX_VALUES:
            raise BadManifest(line, f"with its aliases written out it has over {MAX_VALUES:,} values; use fewer")
