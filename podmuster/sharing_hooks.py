"""Mounts the binder's admission rules on the grouper's server. They fail closed, as env cannot change later."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import structlog

from binder import keys
from binder.admission import conditions
from binder.admission.mutate import blocked, mutated, random_suffix
from binder.admission.settings import SharingSettings
from binder.admission.validate import is_unwired, late_refusal, refusal
from binder.cdi import GpuOperator
from binder.containers import annotations_of, is_fractional
from grouper.admission.hooks import Handler, Hook, scheduled_by
from grouper.admission.review import Review, Verdict, patch_between
from kubeio.resources import Json
from podmuster.roles import BINDER

Rule = Callable[[Review, Json], Verdict]

log = structlog.get_logger()


def sharing_hooks(
    scheduler: str, settings: SharingSettings, namespace: str, operator: GpuOperator
) -> list[tuple[Hook, Handler]]:
    """All are served whatever the flags, as a rollout registers an entry while the old replicas still answer.

    `namespace` is podmuster's own.
    """
    if not scheduler:
        return []
    binders = {f"system:serviceaccount:{namespace}:{BINDER}", *settings.binder_users}

    def mutate(review: Review, pod: Json) -> Verdict:
        if pod["metadata"].get("namespace") not in (None, "", review.namespace):
            return Verdict(refusal=f"metadata.namespace is not the request's, {review.namespace}; remove it")
        # The GPU Operator removes its RuntimeClass under NRI, and the API server would refuse a pod that named it.
        is_gone = operator.injection.uses_nri and settings.runtime_class == SharingSettings.runtime_class
        result = mutated(pod, replace(settings, runtime_class="") if is_gone else settings, random_suffix())
        if reason := refusal(result, review.old_pod(), settings):
            return _refused(review, pod, reason)
        if is_fractional(result):
            maps = annotations_of(result).get(keys.MAP_PREFIX, "")
            log.info("pod.shares_gpu", **_about(review, pod), mode=settings.mode.value, config_maps=maps)
        return Verdict(patch_between(pod, result))

    def block(review: Review, pod: Json) -> Verdict:
        return Verdict(patch_between(pod, blocked(pod, settings.gpu_resource, review.old_pod())))

    def catch_up(review: Review, pod: Json) -> Verdict:
        if is_unwired(pod):
            return mutate(review, pod)
        return block(review, pod) if settings.block_visible_devices else Verdict()

    def validate(review: Review, pod: Json) -> Verdict:
        old = review.old_pod()
        reason = None if old and review.user in binders else late_refusal(pod, old, settings)
        return _refused(review, pod, reason) if reason else Verdict()

    ours, is_blocking = scheduled_by(scheduler), settings.block_visible_devices
    sharing, checked = ours | conditions.for_mutation(settings), ours | conditions.for_validation(settings)
    # For each mutating entry the API server converts every new pod for CEL, twice, so an idle one is left out.
    has_work = settings.is_on or is_blocking
    closed = partial(Hook, fail_closed=True)
    hooks: list[tuple[Hook, Rule]] = [
        # It generates ConfigMap names. If it were reinvoked, it would take the pod for a copy that needs new ones.
        (closed("share-gpu", sharing, registered=has_work), mutate),
        # A later webhook may add a sidecar, so this one is reinvoked.
        (closed("hide-gpus", ours, reinvoked=True, ephemeral_containers=True, registered=is_blocking), block),
        # Only an entry that has matched is reinvoked, so a pod that a later webhook gives its scheduler or its share
        # needs this one. It fails open, as validation refuses a pod that it has missed.
        (Hook("share-gpu-last", sharing, runs_last=True, registered=has_work), catch_up),
        (
            closed(
                "check-sharing",
                checked,
                mutating=False,
                operations=("CREATE", "UPDATE"),
                ephemeral_containers=is_blocking,
            ),
            validate,
        ),
    ]
    return [(each, partial(_only_for, scheduler, handler)) for each, handler in hooks]


async def _only_for(scheduler: str, rule: Rule, review: Review) -> Verdict:
    pod = review.pod()
    return rule(review, pod) if pod["spec"].get("schedulerName") == scheduler else Verdict()


def _about(review: Review, pod: Json) -> dict[str, str]:
    metadata = pod["metadata"]
    return {"namespace": review.namespace, "pod": metadata.get("name") or f"{metadata.get('generateName', '')}*"}


def _refused(review: Review, pod: Json, reason: str) -> Verdict:
    log.warning("pod.refused", **_about(review, pod), refusal=reason)
    return Verdict(refusal=reason)
