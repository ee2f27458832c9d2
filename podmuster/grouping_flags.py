"""The flags that decide how pods are grouped and admitted. `explain`, `doctor` and `rbac` take them too."""

from __future__ import annotations

import click
import structlog

from binder.admission.settings import SharingSettings
from grouper import api, hub
from grouper.decision.decide import Decider
from grouper.settings import KUEUE_MANAGED_KINDS, GrouperSettings
from kubeio.credentials import own_namespace
from podmuster import flags
from podmuster.flags import Flags, switch

log = structlog.get_logger()


def _setting(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not (key and equals):
        raise ValueError("give KEY=VALUE")
    return key, value


grouping = flags.several(
    flags.scheduler_name,
    click.option(
        "--queue-label-key", type=flags.LABEL_KEY, default="kai.scheduler/queue", help="The label that names a queue."
    ),
    click.option(
        "--nodepool-label-key",
        type=flags.OPTIONAL_LABEL_KEY,
        default="kai.scheduler/node-pool",
        help="The label that names a node pool. Empty is off.",
    ),
    click.option(
        "--queue-check",
        type=click.Choice(["warn", "deny", "off"]),
        default="warn",
        help="What a bad queue does to a pod.",
    ),
    switch("--generic-karta-fallback", default=True, help="Consult Kartas for kinds that have no plugin."),
    switch("--knative-gang-schedule", default=True, help="Give each Knative Revision one gang, not each pod a group."),
    switch("--search-legacy-pg", default=True, help="Keep Job and RunaiJob pods in the groups of old KAI releases."),
    click.option(
        "--default-priorities-configmap-name",
        type=flags.OPTIONAL_NAME,
        default="",
        help="A ConfigMap of defaults for each kind.",
    ),
    click.option(
        "--default-priorities-configmap-namespace", type=flags.OPTIONAL_NAME, default="", help="Its namespace."
    ),
    click.option("--pod-label-selector", type=flags.PAIRS, default="", help="Group only pods with all these labels."),
    click.option(
        "--namespace-label-selector",
        type=flags.PAIRS,
        default="",
        help="Group only in namespaces with all these labels.",
    ),
    click.option(
        "--exempt-namespaces",
        type=flags.LIST,
        default="kube-system",
        help="Their pods, like podmuster's own, reach no webhook.",
    ),
    click.option(
        "--plugin-setting",
        type=flags.Parsed("key=value", _setting),
        multiple=True,
        help="A setting for third-party plugins. May be repeated.",
    ),
    click.option(
        "--volcano-scheduler-name",
        type=flags.OPTIONAL_NAME,
        default="",
        help="The schedulerName of Volcano's pods. Empty is off.",
    ),
    click.option(
        "--volcano-topology-tiers",
        type=flags.PAIRS,
        default="",
        help="The HyperNode tier name for each topology level.",
    ),
    click.option(
        "--coscheduling-scheduler-name",
        type=flags.OPTIONAL_NAME,
        default="",
        help="The schedulerName of coscheduling's pods. Empty is off.",
    ),
    switch("--kueue-pod-groups", default=False, help="Make Kueue pod groups, in namespaces that opt in."),
    click.option(
        "--kueue-managed-kinds",
        type=flags.LIST,
        default=",".join(KUEUE_MANAGED_KINDS),
        show_default="Kueue's default integrations",
        help="Each Kind.group that Kueue admits as a whole.",
    ),
)

sharing = flags.several(
    switch("--gpu-sharing-enabled", default=False, help="Admit pods that ask for a share of a GPU."),
    switch(
        "--block-nvidia-visible-devices", default=False, help="Stop containers from picking GPUs through the variable."
    ),
    switch("--hami-core-enabled", default=False, help="Give sharing containers CUDA_DEVICE_MEMORY_LIMIT."),
    click.option(
        "--gpu-fraction-runtime-class-name",
        type=flags.OPTIONAL_NAME,
        show_default="nvidia",
        help="The RuntimeClass of sharing pods. Empty sets none.",
    ),
    click.option("--gpu-pod-runtime-class-name", type=flags.OPTIONAL_NAME, default="nvidia", hidden=True),
    flags.gpu_resource,
)

certificates = flags.several(
    click.option(
        "--webhook-secret-name",
        type=flags.NAME,
        default="podmuster-webhook-tls",
        help="The Secret that holds the CA and the leaf.",
    ),
    click.option(
        "--webhook-cert-dir", metavar="FOLDER", help="Serve the tls.crt and tls.key there, and keep no certificates."
    ),
)


def settings_from(given: Flags) -> GrouperSettings:
    defaults = given["default_priorities_configmap_namespace"], given["default_priorities_configmap_name"]
    if any(defaults) and not all(defaults):
        log.warning("defaults.ignored", cause="the defaults ConfigMap needs both its name and its namespace as flags")
    return GrouperSettings(
        namespace=given.get("namespace") or own_namespace("podmuster"),
        scheduler_name=given["scheduler_name"],
        volcano_scheduler_name=given["volcano_scheduler_name"],
        volcano_topology_tiers=given["volcano_topology_tiers"],
        coscheduling_scheduler_name=given["coscheduling_scheduler_name"],
        kueue_pod_groups=given["kueue_pod_groups"],
        kueue_managed_kinds=given["kueue_managed_kinds"],
        queue_label=given["queue_label_key"],
        node_pool_label=given["nodepool_label_key"],
        queue_check=given["queue_check"],
        karta=given["generic_karta_fallback"],
        defaults_config_map=defaults if all(defaults) else None,
        pod_selector=given["pod_label_selector"],
        namespace_selector=given["namespace_label_selector"],
        exempt_namespaces=given["exempt_namespaces"],
        plugins=api.Settings(given["search_legacy_pg"], given["knative_gang_schedule"], dict(given["plugin_setting"])),
    )


def decider_from(given: Flags) -> Decider:
    return Decider(settings_from(given), hub.installed())


def sharing_from(given: Flags) -> SharingSettings:
    runtime_class = given["gpu_fraction_runtime_class_name"]
    return SharingSettings(
        enabled=given["gpu_sharing_enabled"],
        block_visible_devices=given["block_nvidia_visible_devices"],
        hami=given["hami_core_enabled"],
        runtime_class=given["gpu_pod_runtime_class_name"] if runtime_class is None else runtime_class,
        gpu_resource=given["gpu_resource_name"],
    )
