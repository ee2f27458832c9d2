"""The labels and annotations of a group."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from functools import lru_cache

from grouper import marks
from grouper.api import Object, keys

TOP_OWNER = "kai.scheduler/top-owner-metadata"
USER = "user"

_PLAIN = re.compile(r"[A-Za-z0-9][-\w.]*", re.ASCII)
_NOT_A_STRING = re.compile(
    r"y|n|yes|no|on|off|true|false|null|0x[0-9a-f_]+|0o[0-7_]+|0b[01_]+"
    r"|[0-9][0-9_]*(\.[0-9_]*)?(e[-+]?[0-9]+)?|[0-9]{4}-[0-9]{1,2}-[0-9]{1,2}",
    re.IGNORECASE,
)


def group_metadata(
    source: Object, inherits: Object | None, pod: Object, node_pool_label: str
) -> tuple[Mapping[str, str], Mapping[str, str]]:
    """The maps are shared between groups, so nobody may change them."""
    from_pod = tuple((key, pod.labels[key]) for key in (USER, node_pool_label) if key in pod.labels)
    return _metadata(source, inherits, from_pod, pod.annotations.get(USER))


@lru_cache(maxsize=1024)
def _metadata(
    source: Object, inherits: Object | None, pod_labels: tuple[tuple[str, str], ...], pod_user: str | None
) -> tuple[Mapping[str, str], Mapping[str, str]]:
    ours = {TOP_OWNER: _describe(source)} | ({} if pod_user is None else {USER: pod_user})
    labels = {**(inherits.labels if inherits else {}), **dict(pod_labels), **source.labels}
    annotations = {**(inherits.annotations if inherits else {}), **ours, **source.annotations}
    return _without_marks(labels), _without_marks(annotations)


def _without_marks(entries: dict[str, str]) -> dict[str, str]:
    return {k: v for k, v in entries.items() if k != keys.GROUP_NAME and not k.startswith(marks.PREFIX)}


def _describe(source: Object) -> str:
    values = {"name": source.name, "uid": source.uid, **source.gvk._asdict()}
    return "".join(f"{field}: {_yaml_scalar(value)}\n" for field, value in values.items())


def _yaml_scalar(text: str) -> str:
    return text if _PLAIN.fullmatch(text) and not _NOT_A_STRING.fullmatch(text) else json.dumps(text)
