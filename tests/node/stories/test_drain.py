import pytest

from podmuster.sandbox.setup import manifest
from tests.node.cluster.programs import eventually
from tests.node.stories.drain import draining
from tests.node.stories.user import deployment
from tests.support.cluster import name_of


@pytest.mark.parametrize("flags", [[], ["--force"]], ids=["plain", "forced"])
async def test_a_drain_waits_for_a_share_that_a_budget_protects(release, node, user, flags):
    (pod,) = await user.start(deployment("serve", 1, fraction=0.5))
    spec = {"maxUnavailable": 0, "selector": {"matchLabels": {"app": "serve"}}}
    budget = await user.create(manifest("policy/v1", "PodDisruptionBudget", "serve", spec=spec))
    before = await user.lives()

    with draining(*flags) as drain:

        async def has_tried_again():
            assert drain.refusals(name_of(pod)) > 1 or not drain.is_running

        await eventually(has_tried_again)
        assert drain.is_running, drain.log.read_text()
        assert await user.lives_now() == before
        assert await user.gpus_seen([pod]) == await user.gpus_reserved()

        await user.delete(budget)
        await drain.succeeds()
    assert not before.keys() & (await user.lives_now()).keys()
    assert await user.reservations() == []
