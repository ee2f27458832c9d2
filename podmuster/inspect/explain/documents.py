"""Turns YAML or JSON text into the values that kubectl would send, within limits of size and depth."""

from __future__ import annotations

import codecs
import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

import yaml

from kubeio.resources import Json

MAX_VALUES = 1_000_000  # with every alias written out
MAX_DEPTH = 100
_BYTE_ORDER_MARKS = ((codecs.BOM_UTF8, "utf-8-sig"), (codecs.BOM_UTF16_LE, "utf-16"), (codecs.BOM_UTF16_BE, "utf-16"))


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


def documents_in(text: str) -> Iterable[tuple[int, Any]]:
    """Each with the line on which it starts."""
    as_json = _json_documents(text) if text.lstrip().startswith("{") else None
    return _yaml_documents(text) if as_json is None else as_json


def decoded(content: bytes) -> str:
    encoding = next((name for mark, name in _BYTE_ORDER_MARKS if content.startswith(mark)), "utf-8")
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
            raise BadManifest(
                line, f"it is nested deeper than {MAX_DEPTH} levels, or holds an endless number"
            ) from error
        _check_depth(document, line)
        documents.append((line, document))
        line += text.count("\n", start, position)
    return documents


def _check_depth(document: object, line: int) -> None:
    level = [document]
    for _ in range(MAX_DEPTH):
        containers = (
            each.values() if isinstance(each, dict) else each for each in level if isinstance(each, dict | list)
        )
        level = [item for items in containers for item in items]
    if level:
        raise BadManifest(line, f"it is nested deeper than {MAX_DEPTH} levels")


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
        if len(open_since) > MAX_DEPTH:
            raise BadManifest(line, f"it is nested deeper than {MAX_DEPTH} levels")
        if total > MAX_VALUES:
            raise BadManifest(line, f"with its aliases written out it has over {MAX_VALUES:,} values; use fewer")
