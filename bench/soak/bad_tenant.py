"""A tenant that does all it can, within its own namespace and its own kinds, to make work for the grouper."""

import asyncio
import itertools
from collections import Counter

from bench.soak.user import User, insist
from binder.settings import ReservationSettings
from grouper.model.problems import Reason
from kubeio.resources import CRDS, PODS
from kubeio.tasks import together
from podmuster import roles
from podmuster.sandbox import setup
from podmuster.sandbox.crds import crd
from podmuster.sandbox.simulation import POD_GROUPS
from tests.support.cluster import labels_of, name_of
from tests.support.objects import (
    GANG_SIZE,
    MIN_MEMBER,
    QUEUE,
    job_labels,
    karta,
    pod,
    replicated_job,
    workload,
)

NAMESPACE = "rogue"
FOREIGN_QUEUE = "team-a"
OTHER_SCHEDULER = "another"
ROUND_SECONDS = 15
UPDATES_A_SECOND = 5
ELSEWHERE = {"managedBy": "example.com/elsewhere"}
"""No controller acts on such a Job or JobSet, so it has just the pods that are made for it here."""
KARTAS = {"Chatter": ".spec.size", "Spinner": "0 | until(. < 0; . + 1)", "Fad": ".spec.size"}
"""The expression for the replicas of each kind. That of a Spinner never ends."""


def _crd(kind):
    return crd("example.com", kind, f"{kind.lower()}s", ["v1"])


def _custom(kind, name, **spec):
    return workload("Simulation", name, {"size": 2} | spec) | {"kind": kind}


class BadTenant:
    def __init__(self, admin, proxy):
        self._admin, self._user = admin, User(admin, NAMESPACE)
        self._hang = proxy.add("^(GET|WATCH) .*/tarpits", hold=asyncio.Event())
        self._misdeeds = [
            self.chatty_status,
            self.endless_expression,
            self.hanging_reads,
            self.oversized_group,
            self.invalid_annotations,
            self.foreign_queue,
            self.fickle_crd,
            self.forged_gpu_group,
        ]
        self.rounds = Counter({each.__name__: 0 for each in self._misdeeds})

    async def install(self):
        await setup.install_crds(self._admin, [_crd(kind) for kind in ("Chatter", "Spinner", "Tarpit")])
        may_read = [roles.rule("example.com", ["*"], roles.READ)]
        await self._user.create_all(
            [
                *roles.granted("example-kinds", None, may_read, (setup.NAMESPACE, roles.GROUPER)),
                *(karta(kind.lower(), kind, replicas) for kind, replicas in KARTAS.items()),
            ]
        )

    async def run(self):
        await together(*map(self._repeat, self._misdeeds))

    async def _repeat(self, misdeed):
        for number in itertools.count():
            await misdeed(f"{misdeed.__name__.replace('_', '-')}-{number}")
            self.rounds[misdeed.__name__] += 1

    async def _run_for_a_round(self, manifest, pods=2, meanwhile=None, **metadata):
        top = await self._user.create(manifest)
        made = await asyncio.gather(
            *(self._user.create(pod(top, f"{name_of(top)}-{n}", **metadata)) for n in range(pods))
        )
        await (meanwhile(top) if meanwhile else asyncio.sleep(ROUND_SECONDS))
        for each in (*made, top):  # the garbage collector may not know the kind yet
            await self._user.delete(each)

    async def chatty_status(self, name):
        async def report_progress(top):
            for step in range(UPDATES_A_SECOND * ROUND_SECONDS):
                update = self._user.patch(top, {"status": {"step": step}})
                await asyncio.gather(update, asyncio.sleep(1 / UPDATES_A_SECOND))

        env = [{"name": f"SETTING_{n}", "value": "x" * 500} for n in range(100)]
        await self._run_for_a_round(_custom("Chatter", name, template={"env": env}), meanwhile=report_progress)

    async def endless_expression(self, name):
        await self._run_for_a_round(_custom("Spinner", name))

    async def hanging_reads(self, name):
        """As when a kind's conversion webhook hangs. It has more pods than the grouper has workers."""
        await self._run_for_a_round(_custom("Tarpit", name), pods=40, meanwhile=lambda _: asyncio.sleep(90))

    async def oversized_group(self, name):
        """Within the grouper's limits, and past etcd's."""
        job = replicated_job("workers", 3000)
        placement = dict.fromkeys(("kai.scheduler/topology", "kai.scheduler/topology-required-placement"), "x" * 250)
        job["template"]["metadata"] = {"annotations": placement}
        spec = ELSEWHERE | {"replicatedJobs": [job]}
        await self._run_for_a_round(
            workload("JobSet", name, spec), labels=job_labels(job["name"]), meanwhile=lambda _: asyncio.sleep(45)
        )

    async def invalid_annotations(self, name):
        for number, annotations in enumerate(
            [
                {MIN_MEMBER: "many"},
                {MIN_MEMBER: "9" * 5000},
                {MIN_MEMBER: "2", GANG_SIZE: "-2"},
                {"kai.scheduler/staleness-grace-period": "soon", "kai.scheduler/preemption-delay": "\x1b[2J"},
            ]
        ):
            manifest = workload("Job", f"{name}-{number}", ELSEWHERE, annotations=annotations)
            await self._run_for_a_round(manifest, meanwhile=lambda _: asyncio.sleep(ROUND_SECONDS / 4))

    async def foreign_queue(self, name):
        await self._run_for_a_round(workload("Job", name, ELSEWHERE, labels={QUEUE: FOREIGN_QUEUE}))

    async def fickle_crd(self, name):
        definition = await self._user.create(_crd("Fad"))
        await self._run_for_a_round(_custom("Fad", name))
        await self._user.delete(definition)
        while await insist(lambda: self._admin.get(CRDS, ("", name_of(definition)))):  # noqa: ASYNC110
            await asyncio.sleep(1)
        await asyncio.sleep(ROUND_SECONDS / 3)

    async def forged_gpu_group(self, name):
        """It claims a place on the others' GPUs, under a scheduler whose pods podmuster's webhooks never see."""
        reservations = await insist(lambda: self._admin.list(PODS, ReservationSettings.namespace))
        forged = [
            pod(None, f"{name}-{n}", OTHER_SCHEDULER, {"nodeName": each["spec"]["nodeName"]}, labels=labels_of(each))
            for n, each in enumerate(reservations[:3])
        ]
        made = await asyncio.gather(*map(self._user.create, forged))
        await asyncio.sleep(ROUND_SECONDS)
        await asyncio.gather(*map(self._user.delete, made))

    def problems(self, history, warnings):
        """A misdeed that the grouper never met would prove nothing, so each must have left its trace."""
        told = {each["involvedObject"]["name"] for each in warnings if each["reason"] != Reason.QUEUE_CHECK_FAILED}
        for misdeed in (self.endless_expression, self.oversized_group, self.invalid_annotations, self.foreign_queue):
            if not any(name.startswith(misdeed.__name__.replace("_", "-")) for name in told):
                yield f"bad tenant: it got no Warning for its {misdeed.__name__}"
        groups = [
            each.obj
            for each in history.changes
            if each.resource == POD_GROUPS and each.obj["metadata"]["namespace"] == NAMESPACE
        ]
        sized = {
            each["metadata"]["ownerReferences"][0]["kind"] for each in groups if each["spec"].get("minMember") == 2
        }
        for kind in {"Chatter", "Fad"} - sized:
            yield f"bad tenant: no {kind} got the group that its Karta describes"
        if any(each["spec"].get("queue") == FOREIGN_QUEUE for each in groups):
            yield f"bad tenant: it got a group in {FOREIGN_QUEUE}"
        if not self._hang.hits:
            yield "bad tenant: no read of a Tarpit hung"
