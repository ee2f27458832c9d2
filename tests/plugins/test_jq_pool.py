import asyncio
from pathlib import Path

import pytest
import yaml

from grouper.hub import whole
from grouper.karta import jq_process, pool
from grouper.karta.worker import JqOverrun
from grouper.model.reads import Evaluate
from grouper.timings import GrouperTimings
from kubeio.quantities import parse_quantity
from tests.support.cluster import eventually
from tests.support.objects import workload

SIZE = ".spec | until(.hangs | not; .) | .size"


@pytest.fixture
def jq():
    made = pool.Pool(GrouperTimings(jq_slow=600))
    yield made
    made.close()


def asked(expression, namespace, uid, **spec):
    return Evaluate(expression, whole(workload("Simulation", "run", spec, namespace=namespace)), uid)


async def test_an_expression_that_hangs_on_one_workload_still_serves_the_others(jq):
    hanging = asyncio.create_task(jq.evaluate(asked(SIZE, "a", "hangs", hangs=True), urgent=False))
    await eventually(jq._slow._idle.empty)
    with pytest.raises(JqOverrun):
        await jq.evaluate(asked(SIZE, "a", "hangs", hangs=True), urgent=True)
    for namespace in "ab":
        assert await jq.evaluate(asked(SIZE, namespace, namespace, size=3), urgent=True) == [3]
    assert not hanging.done()
    jq._slow._workers[0]._process.kill()
    await asyncio.gather(hanging, return_exceptions=True)


async def test_a_worker_holds_the_largest_object_but_no_runaway_result(jq):
    env = [{"name": f"VARIABLE_{n}", "value": "some-value"} for n in range(32_000)]  # 1.5 MB, which is etcd's limit
    assert await jq.evaluate(asked(".spec.env | length", "a", "large", env=env), urgent=False) == [32_000]
    with pytest.raises(JqOverrun, match="too much memory"):
        await jq.evaluate(asked('"x" * 100000000 | length', "a", "greedy"), urgent=False)


def test_all_workers_together_leave_the_grouper_over_half_of_its_container(jq):
    values = yaml.safe_load((Path(__file__).parents[2] / "manifests/chart/values.yaml").read_text())
    workers = len(jq._quick._workers) + len(jq._slow._workers)
    assert workers * jq_process.MAX_MEMORY < parse_quantity(values["grouper"]["resources"]["limits"]["memory"]) / 2
