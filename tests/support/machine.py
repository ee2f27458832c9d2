"""What the state machines share. The grouper's have a real one behind a proxy, with the test calling its webhook."""

import contextlib
import itertools
import json

from hypothesis.stateful import RuleBasedStateMachine, rule

from grouper.admission.review import parse
from grouper.app import Grouper
from kubeio.client import connect
from kubeio.tasks import running
from podmuster import roles
from podmuster.sandbox.setup import account_token
from podmuster.sandbox.simulation import POD_GROUPS
from tests.support.cluster import Space, eventually
from tests.support.deciding import decider_with
from tests.support.grouping import RunningGrouper
from tests.support.proxy import Proxy


def step(make_rule=rule, **arguments):
    """A rule that is a coroutine. The daemon runs on during its requests, and during those of `after_each_step`."""

    def decorate(action):
        def act(self, **values):
            self.loop.run_until_complete(action(self, **values))
            self.loop.run_until_complete(self.after_each_step())

        act.__name__ = action.__name__
        return make_rule(**arguments)(act)

    return decorate


class GrouperMachine(RuleBasedStateMachine):
    """A subclass gives `check_any_moment` and `rest`, and sets `top` once it has submitted something."""

    def __init__(self, plane, loop, search):
        super().__init__()
        self.plane, self.loop, self.search = plane, loop, search
        self.stack, self.process = contextlib.AsyncExitStack(), contextlib.AsyncExitStack()
        self.top, self.numbers = None, itertools.count()
        self.loop.run_until_complete(self.set_up())

    async def set_up(self):
        self.admin = (await self.stack.enter_async_context(connect(self.plane.credentials()))).urgent()
        self.space = await Space.fresh(self.admin)
        self.proxy = await self.stack.enter_async_context(Proxy(self.plane).serving())
        self.token = await account_token(self.admin, roles.GROUPER)
        self.stack.push_async_callback(self.space.remove, POD_GROUPS)
        self.stack.push_async_callback(self.process.aclose)
        await self.start_grouper()

    async def start_grouper(self):
        client = await self.process.enter_async_context(connect(self.proxy.credentials(self.token)))
        self.grouper = RunningGrouper(self.admin, port=None)
        app = self.grouper.app = Grouper(client, decider_with(karta=False, queue_check="off"))
        await self.process.enter_async_context(running(app.observe(), app.reconcile(client)))
        await eventually(lambda: app.store.watches.ready)

    async def after_each_step(self):
        await self.check_any_moment()

    async def admitted(self, new):
        request = {"uid": "u", "namespace": self.space.namespace, "object": new}
        body = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request}
        ((_, handler),) = self.grouper.app.webhooks()
        new = json.loads(json.dumps(new))
        for change in (await handler(parse(json.dumps(body).encode()))).patch:
            *parents, last = (part.replace("~1", "/") for part in change["path"].split("/")[1:])
            holder = new
            for part in parents:
                holder = holder[part]
            holder[last] = change["value"]
        return new

    @step()
    async def restart_the_grouper(self):
        await self.process.aclose()
        await self.start_grouper()

    @step()
    async def come_to_rest(self):
        await self.rest()

    def require(self, holds, violation):
        if not holds:
            self.search.report(violation)

    def teardown(self):
        try:
            if self.top and not self.search.violations:
                self.come_to_rest()
        finally:
            self.proxy.heal()
            self.loop.run_until_complete(self.stack.aclose())
