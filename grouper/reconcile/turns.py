"""A loop over every pod of a large cluster takes seconds, and admission and the Lease share the event loop with it."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Iterable
from typing import TypeVar

T = TypeVar("T")

TURN = 200


async def in_turns(items: Iterable[T]) -> AsyncIterator[T]:
    """The items as they are now, with a pause for other tasks after every few."""
    for number, item in enumerate(list(items), 1):
        yield item
        if number % TURN == 0:
            await asyncio.sleep(0)
