"""A memo that lives as long as the object that it is about."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

F = TypeVar("F", bound=Callable[..., Any])


def memoized(function: F) -> F:
    """Keeps the last result of `function` on its first argument, which is an `Object` or a `Gang`.

    `lru_cache` would keep every old version of a workload, and every deleted one, until others pushed it out.
    Pass the arguments by position. Neither they nor the result may refer back to the first, or only a full garbage
    collection could free it.
    """

    @wraps(function)
    def with_memo(holder: object, *others: object) -> Any:
        if (memos := getattr(holder, "_memos", None)) is None:
            object.__setattr__(holder, "_memos", memos := {})
        if (kept := memos.get(function)) is None or kept[0] != others:
            kept = memos[function] = others, function(holder, *others)
        return kept[1]

    return cast(F, with_memo)
