"""The webhooks that give a pod the scheduler which its namespace's label names.

There is an entry for each scheduler, and one that refuses pods for any other name. The API server selects among them
by the label. So they read nothing, are never behind a namespace that was just labelled, and cost others no call.

They fail closed, as a pod's scheduler cannot be changed later. They run first, so that other webhooks see the pod as
if its manifest had named the scheduler, and can still choose another.
"""

from __future__ import annotations

from functools import partial

import structlog

from grouper import marks
from grouper.admission.hooks import Handler, Hook, scheduled_by
from grouper.admission.review import Review, Verdict
from grouper.decision.decide import Decider
from grouper.decision.scope import DEFAULT_SCHEDULER, takes_namespaces_scheduler, unserved_choice
from kubeio.names import is_label_value
from kubeio.resources import Json

CONDITIONS = scheduled_by(DEFAULT_SCHEDULER) | {
    "is-placed-by-a-scheduler": "!has(object.spec.nodeName) && "
    '!object.metadata.?ownerReferences.orValue([]).exists(owner, owner.kind == "DaemonSet")'
}
"""`takes_namespaces_scheduler` in CEL, so that the pods which it leaves alone do not notice an outage."""

log = structlog.get_logger()


def choice_hooks(decider: Decider) -> list[tuple[Hook, Handler]]:
    settings = decider.settings
    served = {name: target for name, target in decider.by_scheduler.items() if is_label_value(name)}
    hook = partial(
        Hook,
        conditions=CONDITIONS,
        fail_closed=True,
        pod_labels=settings.pod_selector,
        pod_terms=[{"key": marks.SCHEDULER, "operator": "NotIn", "values": [DEFAULT_SCHEDULER]}],
    )
    hooks: list[tuple[Hook, Handler]] = [
        (
            hook(f"choose-{target.key()}", namespace_labels={**settings.namespace_selector, marks.SCHEDULER: name}),
            partial(_choose, name),
        )
        for name, target in served.items()
    ]
    others: list[Json] = [
        {"key": marks.SCHEDULER, "operator": "Exists"},
        {"key": marks.SCHEDULER, "operator": "NotIn", "values": ["", DEFAULT_SCHEDULER, *served]},
    ]
    unserved = hook("choose-unserved", namespace_labels=settings.namespace_selector, namespace_terms=others)
    return [*hooks, (unserved, partial(_refuse, list(served)))]


async def _choose(scheduler: str, review: Review) -> Verdict:
    if not takes_namespaces_scheduler(review.pod()):
        return Verdict()
    return Verdict([{"op": "add", "path": "/spec/schedulerName", "value": scheduler}])


async def _refuse(served: list[str], review: Review) -> Verdict:
    refusal = unserved_choice(review.namespace, served)
    log.warning("pod.refused", namespace=review.namespace, refusal=refusal)
    return Verdict(refusal=refusal)
