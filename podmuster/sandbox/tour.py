"""The demo. Each scene applies an example, checks what the API server then stores, and draws that."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterable

from rich.console import Console
from rich.padding import Padding

from binder.containers import maps_of
from binder.keys import DEFAULT_GPU_RESOURCE
from binder.occupancy import shared_gpus
from binder.settings import BinderSettings, ReservationSettings
from binder.state import read_state
from grouper import marks
from grouper.api import Object, keys
from grouper.decision.scope import DEFAULT_SCHEDULER
from grouper.model.problems import Reason
from kubeio.client import Client
from kubeio.discovery import Discovery
from kubeio.errors import ConfigurationError, NotFound
from kubeio.resources import CONFIG_MAPS, DEPLOYMENTS, EVENTS, NAMESPACES, PODS, Json, has_condition, key_of
from podmuster.grouper_config import GrouperConfig
from podmuster.inspect import gpus, queues
from podmuster.inspect.explain import drawing
from podmuster.inspect.explain.explanation import Explanation
from podmuster.inspect.explain.live import Explainer
from podmuster.inspect.explain.manifests import read_manifests
from podmuster.inspect.gangs.listing import GangLister
from podmuster.inspect.gangs.table import GangTable, as_json
from podmuster.inspect.queues import QueueLister
from podmuster.sandbox.control_plane import ControlPlane, until
from podmuster.sandbox.job_sets import JOB_SETS
from podmuster.sandbox.session import EXAMPLES
from podmuster.sandbox.setup import create_all, is_admitting
from podmuster.terminal import Text
from podmuster_plugins.jobset import SET_LABEL

NAMESPACE = "default"
STALL_SECONDS = 3


class Tour:
    def __init__(self, plane: ControlPlane, client: Client, terminal: Console) -> None:
        self._plane = plane
        self._client = client
        self._terminal = terminal
        self._decider = GrouperConfig().decider()
        self._applied: list[Json] = []

    async def run(self) -> None:
        await self._inference_graph()
        await self._job()
        await self._staged_job_set()
        await self._deployment()
        await self._stateful_set()
        await self._shared_gpu()
        await self._team()
        await self._deadlock()
        self._terminal.line()
        self._terminal.print(
            Text("All of that happened. `podmuster sandbox` leaves such a cluster running for you.", "bold")
        )

    async def _inference_graph(self) -> None:
        made = await self._apply(
            "1. An inference graph in two wrappers gets one gang, with a subgroup for each clique", "inference-graph"
        )
        pods = [each for each in made if each["kind"] == "Pod"]
        marked = all(
            pod["metadata"]["labels"].get(keys.SUBGROUP_NAME) == pod["metadata"]["labels"]["grove.io/podclique"]
            for pod in pods
        )
        self._expect("each pod was in its clique's subgroup in the very reply to its creation", holds=marked)
        (spec,) = await self._show(made[0], "llm", pods=5, groups=1)
        tree = {each["name"]: each["minMember"] for each in spec["subGroups"]}
        self._expect(
            "the stored PodGroup needs 1 frontend, 2 prefill and 1 decode pod", holds=list(tree.values()) == [1, 2, 1]
        )

    async def _job(self) -> None:
        (job,) = await self._apply("2. The real Job controller's pods start together", "job")
        (spec,) = await self._show(job, "train", pods=3, groups=1)
        self._expect("the stored PodGroup needs all 3 pods", holds=spec["minMember"] == 3)

    async def _staged_job_set(self) -> None:
        (job_set,) = await self._apply("3. A JobSet's gang follows it from stage to stage", "staged-job-set")
        (spec,) = await self._show(job_set, "tune", pods=1, groups=1)
        self._expect(
            "the download does not wait for trainers that cannot exist yet",
            holds=_leaf_minimums(spec) == {"download-replica-0": 1},
        )
        await self._finish("tune", 1)
        self._paragraph("   The download ends, and the trainers are created.")
        (spec,) = await self._show(job_set, "tune", pods=3, groups=1)
        self._expect(
            "the same PodGroup now needs all 3 trainers, and no download",
            holds=_leaf_minimums(spec) == {"download-replica-0": 0, "trainer-replica-0": 3},
        )
        await self._finish("tune", 3)

        async def is_completed() -> bool:
            return has_condition(await self._client.get(JOB_SETS, key_of(job_set)) or {}, "Completed")

        self._expect(
            "the trainers end, and the JobSet is Completed", holds=await until("the JobSet completes", is_completed)
        )

    async def _deployment(self) -> None:
        (deployment,) = await self._apply(
            "4. A Deployment's replicas stand alone, so each gets its own group", "deployment"
        )
        specs = await self._show(deployment, "serve", pods=2, groups=2)
        self._expect(
            "there are 2 stored PodGroups of 1 pod each", holds=[spec["minMember"] for spec in specs] == [1, 1]
        )

    async def _stateful_set(self) -> None:
        (made,) = await self._apply(
            "5. One annotation makes a StatefulSet a gang, which waits for room", "stateful-set"
        )

        async def is_waiting() -> list[Json]:
            gangs = await self._gangs()
            return gangs if gangs and (gangs[0]["has"], gangs[0]["reasonCode"]) == (4, "Placement") else []

        gangs = await until("its 4 pods wait for the scheduler", is_waiting)
        self._output_of("podmuster gangs", GangTable(with_namespace=False).lines(gangs))
        self._expect("it needs all 4 pods, so none holds a GPU", holds=(gangs[0]["needs"], gangs[0]["bound"]) == (4, 0))
        await self._finish("train", 3)
        self._paragraph("   The Job of scene 2 ends, and frees its GPUs.")
        await self._show(made, "shards", pods=4, groups=1)

    async def _lister(self) -> GangLister:
        lister = GangLister(self._client, GrouperConfig(), NAMESPACE)
        await lister.fill()
        return lister

    async def _gangs(self) -> list[Json]:
        return [as_json(row) for row in await (await self._lister()).rows()]

    async def _shared_gpu(self) -> None:
        (deployment,) = await self._apply("6. Four pods at 0.25 share one GPU", "shared-gpu")
        pods = await self._running("quarters", 4)
        async with read_state(self._client, BinderSettings()) as view:
            shared = shared_gpus(view)
        self._terminal.print(Padding(gpus.draw(shared), (0, 0, 0, 3), expand=False))
        self._expect(
            "one reservation holds one GPU, and it is full",
            holds=[(len(gpu.holders), gpu.free, gpu.problems) for gpu in shared] == [(4, 0, [])],
        )
        maps = [await self._client.get(CONFIG_MAPS, (NAMESPACE, names.main)) for names in map(maps_of, pods) if names]
        told = [each["data"]["NVIDIA_VISIBLE_DEVICES"] for each in maps if each]
        self._expect("each pod's NVIDIA_VISIBLE_DEVICES names that GPU", holds=told == [shared[0].device] * 4)
        await self._client.delete(DEPLOYMENTS, (NAMESPACE, "quarters"), deployment["metadata"]["uid"])
        left = await self._listed(
            "the reservation goes with its pods", ReservationSettings.namespace, "", lambda found: not found
        )
        self._expect("with the Deployment deleted, the reservation is gone and the GPU is free", holds=not left)

    async def _team(self) -> None:
        for each in self._applied[::-1]:  # the last two scenes need all the GPUs
            resource = await Discovery(self._client).resolve(Object(each).gvk)
            with contextlib.suppress(NotFound):
                await self._client.request("DELETE", resource.path(*key_of(each)), {"propagationPolicy": "Background"})
        await self._listed("the earlier scenes' pods have gone", NAMESPACE, "", lambda found: not found)
        label = {marks.SCHEDULER: BinderSettings.scheduler_name}
        await self._client.patch(NAMESPACES, ("", NAMESPACE), {"metadata": {"labels": label}})
        await until("the API server has seen the label", lambda: is_admitting(self._client, DEFAULT_SCHEDULER))
        await self._apply("7. One label takes a namespace on, so its workloads need not name the scheduler", "rivals")
        self._output_of(f"kubectl label namespace {NAMESPACE} {marks.SCHEDULER}={BinderSettings.scheduler_name}", ())
        pods = [*await self._running("server", 2), *await self._running("download", 2)]
        self._expect(
            "two JobSets that name no scheduler run their first stages, as gangs of KAI",
            holds=all(keys.GROUP_NAME in pod["metadata"]["annotations"] for pod in pods),
        )

    async def _deadlock(self) -> None:
        self._paragraph(Text("8. Each now holds the node that the other's trainer needs, so one gives way", "bold"))
        await self._finish("download", 2)

        async def deadlocked() -> list[Json]:
            rows = await QueueLister(self._client, await self._lister(), DEFAULT_GPU_RESOURCE).rows()
            return [row.as_json() for row in rows] if rows and max(row.waiting for row in rows) == 16 else []

        listed = await until("both trainers wait", deadlocked)
        self._output_of("podmuster queues", queues.table(listed, wide=False))

        async def yielded() -> list[Json]:
            return await self._client.list(EVENTS, NAMESPACE, {"fieldSelector": f"reason={Reason.GANG_YIELDED}"})

        (event,) = await until("a gang gives way", yielded)
        self._output_of("kubectl get events", [f"{event['reason']}  {event['message']}"])
        trainers = await self._listed("a trainer runs", NAMESPACE, "app=trainer", lambda pods: any(map(_runs, pods)))
        winner = next(filter(_runs, trainers))["metadata"]["labels"][SET_LABEL]
        self._expect(
            f"{winner}'s trainer has started in the room that was made", holds=winner != event["involvedObject"]["name"]
        )

    def _output_of(self, command: str, lines: Iterable[str]) -> None:
        self._terminal.print(Text(f"   $ {command}", "dim"))
        for line in lines:
            self._terminal.print(f"   {line}", soft_wrap=True)

    async def _apply(self, title: str, example: str) -> list[Json]:
        self._paragraph(Text.assemble((title, "bold"), (f"  ({example}.yaml)", "dim")))
        made = await create_all(self._client, read_manifests([str(EXAMPLES / f"{example}.yaml")]), NAMESPACE)
        self._applied += made
        return made

    async def _show(self, workload: Json, app: str, *, pods: int, groups: int) -> list[Json]:
        """Returns the specs of the stored groups."""
        await self._running(app, pods)

        async def settled() -> Explanation | None:
            explanation = await Explainer(self._client, self._decider, NAMESPACE).explain(workload)
            is_stored = (
                each.stored and each.written and each.stored["spec"] == each.written["spec"]
                for each in explanation.groups
            )
            return explanation if all(is_stored) else None

        explanation = await until("what is stored is what the pods ask for", settled)
        self._terminal.print(Padding(drawing.draw(explanation), (0, 0, 0, 3), expand=False))
        stored = [group.stored["spec"] for group in explanation.groups if group.stored]
        running = "1 pod is" if pods == 1 else f"{pods} pods are"
        self._expect(f"{running} bound and running, and what is stored is what is drawn", holds=len(stored) == groups)
        return stored

    async def _running(self, app: str, count: int) -> list[Json]:
        def all_run(pods: list[Json]) -> bool:
            return [pod["status"]["phase"] for pod in pods] == ["Running"] * count

        return await self._listed(f"{count} pods of {app} run", NAMESPACE, f"app={app}", all_run)

    async def _finish(self, app: str, count: int) -> None:
        for pod in await self._running(app, count):
            await self._client.patch(PODS, key_of(pod), {"status": {"phase": "Succeeded"}}, "status")

    async def _listed(
        self, what: str, namespace: str, selector: str, is_done: Callable[[list[Json]], bool]
    ) -> list[Json]:
        async def probe() -> tuple[list[Json]] | None:
            self._plane.check()
            query = {"labelSelector": selector, "fieldSelector": "status.phase!=Succeeded"}
            pods = await self._client.list(PODS, namespace, query)
            return (pods,) if is_done(pods) else None

        return (await until(what, probe, 45))[0]

    def _expect(self, what: str, *, holds: bool) -> None:
        if not holds:
            raise ConfigurationError(f"the demo failed, as this is not so: {what}")
        self._terminal.print(Text(f"   ✓ {what}", "green"))

    def _paragraph(self, text: Text | str) -> None:
        self._terminal.print(Padding(text, (1, 0), expand=False))


def _leaf_minimums(spec: Json) -> dict[str, int]:
    return {each["name"]: each["minMember"] for each in spec["subGroups"] if "minMember" in each}


def _runs(pod: Json) -> bool:
    return bool(pod["status"]["phase"] == "Running")
