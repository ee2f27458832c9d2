"""The tenants that behave. Each of their slots holds one life after another."""

import asyncio
import itertools
import math
import random
import re
from collections import Counter

from bench.soak import scripts
from bench.soak.history import version_of
from bench.soak.life import Abandoned, Life, Stuck
from bench.soak.user import User
from grouper.model.problems import Reason

QUEUES = {"vision": "team-a", "speech": "team-b"}
"""By namespace."""
SLOTS = (
    *[scripts.plain] * 6,
    *[scripts.staged] * 2,
    scripts.stage_without_room,
    scripts.growth_without_room,
    scripts.leaders_and_workers,
    scripts.ray_jobs,
    scripts.annotated_set,
    scripts.annotated_blocks,
    scripts.across_workloads,
)


class Tenants:
    def __init__(self, admin, history, uptime, seed):
        self._users = [User(admin, namespace) for namespace in QUEUES]
        self._history, self._uptime, self._seed = history, uptime, seed
        self._is_closing = False
        self.lives, self.problems = {}, []
        self.whole_lives = Counter(dict.fromkeys((script.__name__ for script in SLOTS), 0))
        self.last_lives = []

    async def work(self):
        """Returns after `close`, once each slot has a life that reached its end. Those workloads still run."""
        self.last_lives = await asyncio.gather(*itertools.starmap(self._fill, enumerate(SLOTS)))

    def close(self):
        self._is_closing = True

    def is_excused(self, warning):
        """The faults fail reviews of grants, keep pods from the webhook, and delay the garbage collector."""
        about = f"{warning['involvedObject']['name']}-"
        since = min((life.orphans_since for name, life in self.lives.items() if f"{name}-" in about), default=math.inf)
        lacks_its_owner = re.search(r"the owner of \S+, does not exist", warning["message"])
        missed_the_webhook = "the webhook could not serve it" in warning["message"]
        return (
            warning["reason"] == Reason.QUEUE_CHECK_FAILED
            or missed_the_webhook
            or (lacks_its_owner and version_of(warning) > since)
        )

    async def _fill(self, slot, script):
        numbers = itertools.count()
        while True:
            name = f"{script.__name__.replace('_', '-')}-{slot}-{next(numbers)}"
            dice = random.Random(f"{name} {self._seed}")
            user = dice.choice(self._users)
            life = self.lives[name] = Life(name, user, QUEUES[user.namespace], dice, self._history, self._uptime)
            try:
                await script(life)
                self.whole_lives[script.__name__] += 1
            except Abandoned:
                await life.delete()
                continue
            except Stuck as error:
                self.problems.append(f"stuck: {error}")
            if self._is_closing:
                return life
            await life.delete()
