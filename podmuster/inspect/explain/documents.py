"""Loads a file of YAML or JSON into the values that kubectl would send, within a limit on their size."""

from __future__ import annotations

import contextlib
import json
from itertools import chain, islice
from typing import Any

import msgspec
import yaml

from kubeio.resources import Json

MAX_VALUES = 1_000_000
MAX_DEPTH = 100

_TOO_DEEP = f"it is nested deeper than {MAX_DEPTH} levels, or an alias refers to itself"


class BadManifest(Exception):
    def __init__(self, line: int, problem: str) -> None:
        super().__init__(problem)
        self.line = line


class _Loader(yaml.composer.Composer, yaml.CSafeLoader):
    """Reads YAML as kubectl does: dates and times stay strings, 2.0 is 2, and every key is a string.

    The composer is Python's, as the one in C crashes the process on deep nesting.
    """

    def __init__(self, text: str) -> None:
        yaml.CSafeLoader.__init__(self, text)
        yaml.composer.Composer.__init__(self)

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:  # noqa: FBT001, FBT002
        built = super().construct_mapping(node, deep)
        return {key if isinstance(key, str) else json.dumps(key): value for key, value in built.items()}

    def number(self, node: yaml.ScalarNode) -> object:
        if ":" in node.value:  # YAML 1.1 would read 1:30 as 90
            return node.value
        return _whole(self.construct_yaml_float(node)) if node.tag.endswith("float") else self.construct_yaml_int(node)


for _tags, _constructor in (
    (("timestamp", "value", "binary"), _Loader.construct_scalar),
    (("int", "float"), _Loader.number),
    (("set", "omap", "pairs"), _Loader.construct_undefined),
):
    for _tag in _tags:
        _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", _constructor)


def _whole(number: float | str) -> float:
    return int(value) if (value := float(number)).is_integer() else value


def documents_in(content: bytes) -> list[tuple[int, Any]]:
    """Each document with the line on which it starts. For JSON, that is always given as line 1."""
    line = 1
    try:
        # Files that were joined with `cat` may have a byte order mark each.
        text = content.decode(json.detect_encoding(content)).replace("\n\ufeff", "\n")
        if objects := _json_objects(text):
            _check_size(objects, line)
            return [(line, each) for each in objects]
        loader, documents = _Loader(text), []
        while loader.check_node() and (node := loader.get_node()):
            _check_size([node], line := node.start_mark.line + 1)
            documents.append((line, loader.construct_document(node)))
        return documents
    except UnicodeDecodeError as error:
        raise BadManifest(
            content.count(b"\n", 0, error.start) + 1, f"{error.reason}; save the file as UTF-8"
        ) from error
    except yaml.reader.ReaderError as error:
        raise BadManifest(text.encode().count(b"\n", 0, error.position) + 1, f"{error.reason}; remove it") from error
    except yaml.MarkedYAMLError as error:
        mark, start = error.problem_mark or error.context_mark, error.context_mark
        context = f" ({error.context}, from line {start.line + 1})" if error.context and start else ""
        raise BadManifest(mark.line + 1 if mark else line, f"{error.problem}{context}; correct the syntax") from error
    except RecursionError as error:
        raise BadManifest(line, _TOO_DEEP) from error
    except (ValueError, TypeError, LookupError) as error:
        raise BadManifest(line, f"a value in this document cannot be read: {error}") from error


def _json_objects(text: str) -> list[Json]:
    """The objects in JSON text, or none in any other. `jq` prints one object after another, which is not valid YAML."""
    with contextlib.suppress(msgspec.DecodeError):
        return msgspec.json.Decoder(dict[str, Any], float_hook=_whole).decode_lines(text)
    return []


def _check_size(level: list[Any], line: int) -> None:
    """Refuses documents that are too large or too deep. A few nested aliases can stand for billions of values."""
    allowed = MAX_VALUES
    for _ in range(MAX_DEPTH):
        level = list(islice(chain.from_iterable(map(_children, level)), allowed + 1))
        if (allowed := allowed - len(level)) < 0:
            raise BadManifest(line, f"with its aliases written out it has over {MAX_VALUES:,} values; use fewer")
    if level:
        raise BadManifest(line, _TOO_DEEP)


def _children(value: object) -> Any:
    if isinstance(value, yaml.CollectionNode):
        return chain.from_iterable(value.value) if isinstance(value, yaml.MappingNode) else value.value
    return value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
