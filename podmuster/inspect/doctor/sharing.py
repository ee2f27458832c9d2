"""Whether the settings of GPU sharing fit the cluster, and whether every shared GPU is reserved."""

from __future__ import annotations

from binder.cdi import CLUSTER_POLICIES, Injection
from binder.keys import SharingMode
from binder.occupancy import shared_gpus
from binder.settings import ReservationSettings
from binder.state import read_state
from kubeio.errors import NotServed
from kubeio.quantities import parse_quantity
from kubeio.resources import NAMESPACES, NODES, SECRETS, Gvk, Json, Resource, has_condition
from podmuster.inspect.doctor.findings import Expected, Finding, Findings

TOPIC = "GPU sharing"
RUNTIME_CLASSES = Resource(Gvk("node.k8s.io", "v1", "RuntimeClass"), "runtimeclasses", namespaced=False)
SERVICE_ACCOUNTS = Resource(Gvk("", "v1", "ServiceAccount"), "serviceaccounts")
SCHEDULER_CONFIGS = Resource(Gvk("kai.scheduler", "v1", "Config"), "configs", namespaced=False)
ENFORCER_READY = "gpu-fractioning.nvidia.com/Ready"
MAX_LISTED = 10


async def check_mode(expected: Expected) -> Findings:
    if not expected.shares_gpus:
        return
    mode, remedy = expected.sharing_mode, "set gpuSharing.mode to KAI's global.gpuSharingMode"
    problems = []
    if "binder" in expected.components and expected.binder.mode is not mode:
        text = f"the grouper is in the mode {mode}, and the binder in {expected.binder.mode}"
        problems.append(Finding("fail", TOPIC, text, "give both the same --gpu-sharing-mode"))
    for config in await _listed(expected, SCHEDULER_CONFIGS):
        if (theirs := config.get("spec", {}).get("global", {}).get("gpuSharingMode", mode)) != mode:
            # The scheduler acts differently only in NvFractions. The other modes concern the replaced components.
            is_harmful = SharingMode.NV_FRACTIONS in (theirs, mode)
            text = f"podmuster is in the mode {mode}, and KAI in {theirs}"
            problems.append(Finding("fail" if is_harmful else "warn", TOPIC, text, remedy))
    enforcing = sum(has_condition(node, ENFORCER_READY) for node in await expected.client.list(NODES))
    if enforcing and mode is not SharingMode.NV_FRACTIONS:
        text = (
            f"{enforcing} nodes could enforce shares in the mode {SharingMode.NV_FRACTIONS}, but podmuster is in {mode}"
        )
        problems.append(Finding("warn", TOPIC, text, remedy))
    for problem in problems:
        yield problem
    if mode is SharingMode.NV_FRACTIONS and not enforcing:
        text = f"no node has the condition {ENFORCER_READY}, so the mode {mode} can place no share"
        yield Finding("fail", TOPIC, text, "install KAI's gpu-fractioning operator, or choose another gpuSharing.mode")
    elif not problems:
        yield Finding("ok", TOPIC, f"nothing in the cluster speaks against the mode {mode}")


async def check_runtime(expected: Expected) -> Findings:
    if not expected.shares_gpus:
        return
    policies = await _listed(expected, CLUSTER_POLICIES)
    detected, has_nri = max(map(Injection.of, policies), default=Injection())
    given = expected.binder.steps.cdi
    if "binder" in expected.components:
        if policies and given not in (None, detected):
            text = f"CDI is {_on_or_off(given)} in the binder, and {_on_or_off(detected)} in the GPU Operator"
            yield Finding("fail", TOPIC, text, "set gpuSharing.cdi=auto")
        else:
            source = "as set" if given is not None else "as in the GPU Operator" if policies else "with no GPU Operator"
            yield Finding("ok", TOPIC, f"CDI is {_on_or_off(detected if given is None else given)}, {source}")
    admitted = expected.sharing.runtime_class if "grouper" in expected.components and not has_nri else ""
    classes = {
        admitted: "gpuSharing.runtimeClassName",
        expected.binder.reservations.runtime_class: "binder.reservation.runtimeClassName",
    }
    for name, value in classes.items():
        if name:
            remedy = f'the GPU Operator\'s NRI plugin removes it; set {value}=""'
            remedy = remedy if has_nri else f"install the NVIDIA GPU Operator, or set {value}"
            yield await _exists(expected, RUNTIME_CLASSES, "", name, remedy)
    systems = (
        node.get("status", {}).get("nodeInfo", {}).get("osImage", "") for node in await expected.client.list(NODES)
    )
    if count := sum(each.startswith("Bottlerocket") and "nvidia" in each for each in systems):
        text = f"{count} GPU nodes run Bottlerocket, which by default ignores a share's NVIDIA_VISIBLE_DEVICES"
        remedy = "set settings.nvidia-container-runtime.visible-devices-envvar-when-unprivileged=true there"
        yield Finding("warn", TOPIC, text, remedy)


async def check_reservation_settings(expected: Expected) -> Findings:
    where, remedy = expected.binder.reservations, "create it, or set the --resource-reservation flags"
    yield await _exists(expected, NAMESPACES, "", where.namespace, remedy)
    yield await _exists(expected, SERVICE_ACCOUNTS, where.namespace, where.service_account, remedy)
    account = await expected.client.get(SERVICE_ACCOUNTS, (where.namespace, where.service_account))
    if account and where.service_account == ReservationSettings.service_account and _has_a_manager(account):
        text = f"reservation pods run as {where.service_account}, which an upgrade of KAI can delete"
        yield Finding("warn", TOPIC, text, "set binder.reservation.serviceAccount=podmuster-reservation")
    asked = (where.resources.get("limits") or {}) | (where.resources.get("requests") or {})
    if booked := [name for name in ("cpu", "memory") if parse_quantity(asked.get(name, 0))]:
        text = f"reservation pods request {' and '.join(booked)}, so the kubelet may reject a pod that just fits"
        yield Finding("warn", TOPIC, text, "remove that from binder.reservation.resources")
    for name in where.pull_secrets:
        remedy = f"copy it into the namespace {where.namespace}, where reservation pods pull podmuster's image"
        yield await _exists(expected, SECRETS, where.namespace, name, remedy)


async def check_shared_gpus(expected: Expected) -> Findings:
    async with read_state(expected.client, expected.binder) as state:
        gpus = shared_gpus(state)
        exposed = {(pod.node, group) for group in state.all_groups() for pod in state.unreserved_pods(group)}
    troubled = [(gpu.free < 0 or (gpu.node, gpu.group) in exposed, gpu) for gpu in gpus if gpu.problems]
    troubled.sort(key=lambda each: not each[0])
    for is_unsafe, gpu in troubled[:MAX_LISTED]:
        text = f"GPU group {gpu.group!r} on {gpu.node}: {'; '.join(gpu.problems)}"
        if is_unsafe:
            yield Finding("fail", TOPIC, text, "restart its pods, which `podmuster gpus` lists; see the binder's log")
        else:
            yield Finding("warn", TOPIC, text, "if this lasts, see the binder's log")
    if more := troubled[MAX_LISTED:]:
        yield Finding("warn", TOPIC, f"{len(more)} more shared GPUs have a problem", "see `podmuster gpus`")
    if not troubled:
        yield Finding("ok", TOPIC, f"each of {len(gpus)} shared GPUs is reserved, and none is overcommitted")


async def _exists(expected: Expected, resource: Resource, namespace: str, name: str, remedy: str) -> Finding:
    if await expected.client.get(resource, (namespace, name)):
        return Finding("ok", TOPIC, f"the {resource.gvk.kind} {name} exists")
    return Finding("fail", TOPIC, f"the {resource.gvk.kind} {name} does not exist", remedy)


async def _listed(expected: Expected, resource: Resource) -> list[Json]:
    try:
        return await expected.client.list(resource)
    except NotServed:
        return []


def _has_a_manager(account: Json) -> bool:
    metadata = account["metadata"]
    return bool(metadata.get("ownerReferences")) or "meta.helm.sh/release-name" in metadata.get("annotations", {})


def _on_or_off(value: object) -> str:
    return "on" if value else "off"
