"""Reads the settings that a 0.1 daemon has published.

Version 0.1 stored nested JSON under the names that its Python fields had. This turns that into flags, as later versions
publish them. It describes stored data, so it does not change when the code's fields do.
"""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

from kubeio.options import FlagText
from kubeio.resources import Json

_FLAGS = {
    # The grouper's
    "grouping.namespace": "--namespace",
    "grouping.workers": "--max-concurrent-reconciles",
    "grouping.queue_label": "--queue-label-key",
    "grouping.node_pool_label": "--nodepool-label-key",
    "grouping.queue_check": "--queue-check",
    "grouping.queue_access": "--queue-access",
    "grouping.karta": "--generic-karta-fallback",
    "grouping.defaults_name": "--default-priorities-configmap-name",
    "grouping.defaults_namespace": "--default-priorities-configmap-namespace",
    "grouping.pod_selector": "--pod-label-selector",
    "grouping.namespace_selector": "--namespace-label-selector",
    "grouping.exempt_namespaces": "--exempt-namespaces",
    "grouping.plugins.search_legacy_groups": "--search-legacy-pg",
    "grouping.plugins.knative_gang_schedule": "--knative-gang-schedule",
    "grouping.plugins.extra": "--plugin-setting",
    "target_options.kai.scheduler_name": "--scheduler-name",
    "target_options.volcano.scheduler_name": "--volcano-scheduler-name",
    "target_options.volcano.topology_tiers": "--volcano-topology-tiers",
    "target_options.volcano.min_resources": "--volcano-min-resources",
    "target_options.coscheduling.scheduler_name": "--coscheduling-scheduler-name",
    "target_options.kueue.pod_groups": "--kueue-pod-groups",
    "target_options.kueue.managed_kinds": "--kueue-managed-kinds",
    "sharing.enabled": "--gpu-sharing-enabled",
    "sharing.block_visible_devices": "--block-nvidia-visible-devices",
    "sharing.hami": "--hami-core-enabled",
    "sharing.runtime_class": "--gpu-fraction-runtime-class-name",
    "sharing.gpu_resource": "--gpu-resource-name",
    "sharing.given_mode": "--gpu-sharing-mode",
    "sharing.binder_users": "--binder-users",
    "webhook.bind_address": "--webhook-bind-address",
    "webhook.port": "--webhook-addr",
    "webhook.url": "--webhook-url",
    "webhook.gang_failure_policy": "--gang-failure-policy",
    "webhook.service_name": "--webhook-service-name",
    "webhook.secret_name": "--webhook-secret-name",
    "webhook.cert_dir": "--webhook-cert-dir",
    "webhook.ca_file": "--webhook-ca-file",
    "webhook.ca_bundle": "--webhook-ca-bundle",
    "webhook.ca_overlap_seconds": "--ca-overlap-seconds",
    "webhook.client_ca_file": "--webhook-client-ca-file",
    "webhook.client_name": "--webhook-client-name",
    "webhook.drain_seconds": "--drain-seconds",
    # The binder's
    "scheduler_name": "--scheduler-name",
    "reservations.namespace": "--resource-reservation-namespace",
    "reservations.service_account": "--resource-reservation-service-account",
    "reservations.app_label": "--resource-reservation-app-label",
    "reservations.image": "--resource-reservation-pod-image",
    "reservations.args": "--resource-reservation-pod-args",
    "reservations.timeout": "--resource-reservation-allocation-timeout",
    "reservations.resources": "--resource-reservation-pod-resources",
    "reservations.pod_security_context": "--resource-reservation-pod-security-context",
    "reservations.container_security_context": "--resource-reservation-container-security-context",
    "reservations.runtime_class": "--runtime-class-name",
    "reservations.fake_gpus": "--fake-gpu-nodes",
    "reservations.gpu_resource": "--gpu-resource-name",
    "reservations.pull_secrets": "--resource-reservation-pull-secrets",
    "reservations.priority_class": "--resource-reservation-priority-class",
    "steps": "--plugins",
    "workers": "--max-concurrent-reconciles",
    "base_delay": "--rate-limiter-base-delay",
    "max_delay": "--rate-limiter-max-delay",
    "evict_unreserved": "--evict-unreserved",
    "mass_loss": "--mass-loss-threshold",
    "given_mode": "--gpu-sharing-mode",
    "ignored_fields": "--ignore-request-fields",
}
_CONSTANTS = ("eviction_delay", "sweep_seconds")
"""No flag set these, so they say nothing of an installation."""


def as_flags(stored: Json) -> dict[str, FlagText]:
    """The flags that give these settings. A field that 0.1 did not have keeps its path as an unknown flag."""
    return {_FLAGS.get(path, path): _text(path, value) for path, value in _settings(stored) if path not in _CONSTANTS}


def _settings(section: Json, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in section.items():
        if isinstance(value, dict) and prefix + name not in _FLAGS:
            yield from _settings(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value


def _text(path: str, value: Any) -> FlagText:
    match path, value:
        case "webhook.bind_address", {"host": host, "port": port}:
            return f"{host}:{port}"
        case "webhook.bind_address", None:
            return "0"
        case "grouping.plugins.extra", dict():
            return [f"{key}={each}" for key, each in value.items()]
        case "grouping.pod_selector" | "grouping.namespace_selector" | "target_options.volcano.topology_tiers", dict():
            return ",".join(f"{key}={each}" for key, each in value.items())
        case "steps", _:
            return json.dumps(_plugins(**value))
        case _, list():
            return ",".join(value)
        case _, str() | None:
            return value or ""
    return json.dumps(value)


def _plugins(
    *, order: list[str], volume_timeout: float, claim_timeout: float, cdi: bool | None, hami: bool, nv_fractions: bool
) -> Json:
    """A value of `--plugins` that gives these steps."""
    devices = {"cdiEnabled": "auto" if cdi is None else json.dumps(cdi)}
    plugins: Json = {
        "volumebinding": {"enabled": False, "arguments": {"bindTimeoutSeconds": str(int(volume_timeout))}},
        "dynamicresources": {"enabled": False, "arguments": {"bindTimeoutSeconds": str(int(claim_timeout))}},
        "gpusharing": {"enabled": False, "arguments": devices},
        "nvfractions": {"enabled": nv_fractions, "arguments": devices},
        "hamicore": {"enabled": hami, "priority": 0},
    }
    for priority, name in enumerate(reversed(order), 1):
        plugins[name] = plugins.get(name, {}) | {"enabled": True, "priority": priority}
    return plugins
