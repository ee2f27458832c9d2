"""Mounts the binder's admission rules on the grouper's server. They fail closed, as env cannot change later."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import structlog

from binder import keys
from binder.admission import conditions
from binder.admission.mutate import blocked, mutated, random_suffix
from binder.admission.settings import SharingSettings
from binder.admission.validate import refusal
from grouper.admission.hooks import Handler, Hook, scheduled_by
from grouper.admission.review import Review, Verdict, patch_between
from kubeio.resources import Json

Rule = Callable[[Review, Json], Verdict]

log = structlog.get_logger()


def sharing_hooks(scheduler: str, settings: SharingSettings) -> list[tuple[Hook, Handler]]:
    if not scheduler:
        return []

    def mutate(review: Review, pod: Json) -> Verdict:
        if pod["metadata"].get("namespace") not in (None, "", review.namespace):
            return Verdict(refusal=f"metadata.namespace is not the request's, {review.namespace}; remove it")
        return _judged(review, pod, mutated(pod, settings, random_suffix()), settings)

    def block(_: Review, pod: Json) -> Verdict:
        return Verdict(patch_between(pod, blocked(pod, settings)))

    def validate(review: Review, pod: Json) -> Verdict:
        return _judged(review, pod, pod, settings)

    ours, hook = scheduled_by(scheduler), partial(Hook, fail_closed=True)
    # For each mutating entry the API server converts every new pod for CEL, twice, so an idle one is left out.
    has_work = settings.enabled or settings.block_visible_devices
    share = hook("share-gpu", ours | conditions.for_mutation(settings), registered=has_work)
    hooks: list[tuple[Hook, Rule]] = [(share, mutate)]
    if settings.block_visible_devices:
        # A later webhook may add a sidecar, so this entry is reinvoked. The first one must not be: it generates
        # ConfigMap names, and would take the pod for a copy that needs new ones.
        hooks.append((hook("hide-gpus", ours, reinvoked=True), block))
    checked = ours | conditions.for_validation(settings)
    hooks.append((hook("check-sharing", checked, mutating=False, operations=("CREATE", "UPDATE")), validate))
    return [(each, partial(_only_for, scheduler, handler)) for each, handler in hooks]


async def _only_for(scheduler: str, rule: Rule, review: Review) -> Verdict:
    pod = review.pod()
    return rule(review, pod) if pod["spec"].get("schedulerName") == scheduler else Verdict()


def _judged(review: Review, sent: Json, pod: Json, settings: SharingSettings) -> Verdict:
    metadata = pod["metadata"]
    about = {"namespace": review.namespace, "pod": metadata.get("name") or f"{metadata.get('generateName', '')}*"}
    if reason := refusal(pod, review.old_pod(), settings):
        log.warning("pod.refused", **about, refusal=reason)
        return Verdict(refusal=reason)
    if pod is not sent and (prefix := (metadata.get("annotations") or {}).get(keys.MAP_PREFIX)):
        log.info("pod.shares_gpu", **about, config_maps=prefix)
    return Verdict(patch_between(sent, pod))
