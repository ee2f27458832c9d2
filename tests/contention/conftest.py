import pytest

from tests.support.contention import QUICK, STALL, Arena


@pytest.fixture
async def arena(space):
    async with Arena(space).set() as arena:
        yield arena


@pytest.fixture
def start_referee(start_grouper):
    return lambda *flags, **options: start_grouper(STALL, *flags, **{"timings": QUICK} | options)
