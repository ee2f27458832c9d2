"""Fills an empty control plane with what KAI's chart and ours would, and starts the daemons under their own roles."""

from __future__ import annotations

import asyncio
import contextlib
import sys
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import aiohttp

from binder.settings import BinderSettings, ReservationSettings
from grouper import hub
from grouper.admission.hooks import configurations
from grouper.preview import reference_to
from kubeio.client import Client
from kubeio.discovery import Discovery
from kubeio.errors import AlreadyExists, ApiError, NotServed
from kubeio.resources import Gvk, Json
from podmuster import roles
from podmuster.grouper_config import GrouperConfig
from podmuster.sandbox.control_plane import ControlPlane, free_port, until
from podmuster.sandbox.crds import scheduler_crds, workload_crds

NAMESPACE = "podmuster"
PRIORITIES = {"train": 50, "build-preemptible": 75, "build": 100, "inference": 125}
QUEUES = ("default-queue", "team-a", "team-b")


async def create_all(client: Client, manifests: Iterable[Json], namespace: str = "default") -> list[Json]:
    """In order. An owner reference needs no uid: it gets that of the earlier manifest which it names."""
    discovery = Discovery(client)
    made: dict[tuple[str, str], Json] = {}
    for raw in manifests:
        resource = await discovery.resolve(Gvk.of(raw["apiVersion"], raw["kind"]))
        metadata = ({"namespace": namespace} if resource.namespaced else {}) | raw["metadata"]
        if references := metadata.get("ownerReferences"):
            metadata["ownerReferences"] = [
                each if each.get("uid") else reference_to(made[each["kind"], each["name"]]) for each in references
            ]
        stored = await client.create(resource, raw | {"metadata": metadata})
        made[stored["kind"], stored["metadata"]["name"]] = stored
    return list(made.values())


async def install_crds(client: Client, crds: Sequence[Json]) -> None:
    async def install(crd: Json) -> None:
        with contextlib.suppress(AlreadyExists):
            await client.request("POST", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", crd)
        spec = crd["spec"]

        async def is_served() -> bool:
            with contextlib.suppress(NotServed):
                for version in spec["versions"]:
                    await Discovery(client).resolve(Gvk(spec["group"], version["name"], spec["names"]["kind"]))
                return True
            return False

        await until(f"{crd['metadata']['name']} is served", is_served)

    await asyncio.gather(*map(install, crds))


def manifest(api_version: str, kind: str, name: str, **fields: object) -> Json:
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, **fields}


async def install(client: Client, config: GrouperConfig | None = None) -> None:
    config = config or GrouperConfig()
    decider, reservations = config.decider(), ReservationSettings()
    # A plugin may leave its plural to the cluster. Here we make the CRD, so we choose it.
    plurals = {kind: kind.plural or f"{kind.kind.lower()}s" for kind in roles.declared_kinds(decider.hub)}
    kinds = [replace(kind, plural=plural) for kind, plural in plurals.items()]
    await install_crds(client, [*scheduler_crds(), *workload_crds([*kinds, hub.KARTA])])
    queues: Json = {"default-parent-queue": {}} | {name: {"parentQueue": "default-parent-queue"} for name in QUEUES}
    await create_all(client, [
        *(manifest("v1", "Namespace", name) for name in (NAMESPACE, reservations.namespace)),
        *(manifest("scheduling.k8s.io/v1", "PriorityClass", name, value=value) for name, value in PRIORITIES.items()),
        *(manifest("scheduling.run.ai/v2", "Queue", name, spec=spec) for name, spec in queues.items()),
        manifest("node.k8s.io/v1", "RuntimeClass", "nvidia", handler="nvidia"),
        *roles.grouper_objects(decider, config.webhook, plurals),
        *roles.binder_objects(NAMESPACE, reservations),
        # Empty, as the shipped role lets the grouper update its configurations but not create any.
        *configurations([], decider.settings, lambda _: {}).values(),
    ])  # fmt: skip


async def account_token(client: Client, name: str, namespace: str = NAMESPACE) -> str:
    path = f"/api/v1/namespaces/{namespace}/serviceaccounts/{name}/token"
    return str((await client.request("POST", path, {"spec": {"expirationSeconds": 30 * 86400}}))["status"]["token"])


async def start_daemon(
    plane: ControlPlane, name: str, command: Sequence[object], kubeconfig: Path, port: int | None = None
) -> int:
    """Returns, once the daemon is ready, the port of its probes and metrics."""
    port = plane.metrics_ports[name] = port or free_port()
    addresses = [f"--{kind}-bind-address=127.0.0.1:{port}" for kind in ("metrics", "health-probe")]
    plane.spawn(name, [*command, f"--kubeconfig={kubeconfig}", *addresses])
    async with aiohttp.ClientSession() as http:

        async def is_ready() -> bool:
            plane.check()
            with contextlib.suppress(aiohttp.ClientError):
                async with http.get(f"http://127.0.0.1:{port}/readyz") as reply:
                    return reply.status == 200
            return False

        await until(f"{name} is ready", is_ready, 60)
    return port


def podmuster(*arguments: object) -> list[object]:
    return [sys.executable, "-m", "podmuster", *arguments]


def webhook_at(port: int, advertised: int | None = None) -> list[str]:
    return [f"--webhook-bind-address=127.0.0.1:{port}", f"--webhook-url=https://127.0.0.1:{advertised or port}"]


async def start_daemons(plane: ControlPlane, client: Client, *grouper_flags: str) -> None:
    async def start(name: str, account: str, *flags: str) -> None:
        kubeconfig = plane.kubeconfig(account, await account_token(client, account))
        await start_daemon(plane, name, podmuster(name, "--log-format=text", *flags), kubeconfig)

    await asyncio.gather(
        start("grouper", roles.GROUPER, "--gpu-sharing-enabled", *webhook_at(free_port()), *grouper_flags),
        start("binder", roles.BINDER),
    )
    await until("the API server calls the webhooks", lambda: is_admitting(client))


async def is_admitting(client: Client, scheduler: str = BinderSettings.scheduler_name) -> bool:
    """The API server takes a moment to notice a new configuration."""
    pod = {
        "metadata": {"name": "probe"},
        "spec": {"schedulerName": scheduler, "containers": [{"name": "c", "image": "none"}]},
    }
    try:
        made = await client.request("POST", "/api/v1/namespaces/default/pods", pod, query={"dryRun": "All"})
    except ApiError as error:
        if "failed calling webhook" not in str(error) and "podmuster-gangs-" not in str(error):
            raise
        return False
    return bool(made["metadata"].get("annotations"))
