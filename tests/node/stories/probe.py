"""A rollout can refuse pods for only a second, and a controller's retry would hide it. So this keeps asking."""

import asyncio
import contextlib
import time
from collections import Counter

from binder import keys
from grouper.api.keys import GROUP_NAME
from kubeio.errors import ApiError
from kubeio.tasks import running
from tests.node.stories.user import template
from tests.support.cluster import annotations_of


@contextlib.asynccontextmanager
async def every_pod_admitted(user, marks=(keys.MAP_PREFIX, GROUP_NAME)):
    """Fails unless each dry run of a sharing pod, ten a second during the block, comes back with these marks."""
    pod = template("probe", fraction=0.25) | {"apiVersion": "v1", "kind": "Pod"}
    pod["metadata"]["name"] = "probe"
    outcomes, first_seen = Counter(), {}

    async def ask():
        try:
            made = annotations_of(await user.create(pod, dryRun="All"))
        except ApiError as error:
            return f"refused: {error}"
        return next((f"admitted without {key}" for key in marks if key not in made), "ok")

    async def keep_asking():
        while True:
            outcome = await ask()
            outcomes[outcome] += 1
            first_seen.setdefault(outcome, time.strftime("%T"))
            await asyncio.sleep(0.1)

    async with running(keep_asking()):
        yield
    assert set(outcomes) == {"ok"}, "\n".join(f"{n} from {first_seen[each]}: {each}" for each, n in outcomes.items())
