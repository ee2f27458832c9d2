"""GPU group ids, and the two forms of label that carry them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from binder import keys
from kubeio.names import is_label_value

_MULTI = f"{keys.GROUP}/"


def group_labels(labels: Mapping[str, str]) -> dict[str, str]:
    return {key: value for key, value in labels.items() if key == keys.GROUP or key.startswith(_MULTI)}


def malformed_labels(labels: Mapping[str, str]) -> dict[str, str]:
    return {
        key: value
        for key, value in group_labels(labels).items()
        if not is_label_value(value) or key not in (keys.GROUP, _MULTI + value)
    }


def labels_for(groups: Sequence[str], *, several: bool) -> dict[str, str]:
    """One form only: the scheduler would count a group twice that is in both."""
    if several or len(groups) > 1:
        return {_MULTI + group: group for group in groups}
    return {keys.GROUP: groups[0]} if groups else {}
