"""The webhook that holds an in-place resize of a pod to the limits of its queue.

A resize passes by the scheduler, so a pod could otherwise start small and then grow past any limit. Two resizes at one
moment can both pass, as a queue's status follows them.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from grouper.admission.hooks import Hook, scheduled_by
from grouper.admission.review import Review, Verdict
from grouper.api import Object
from grouper.cluster.reader import CachedReader, priority_of
from grouper.cluster.store import Store
from grouper.decision.decide import Decider
from grouper.model.traits import ReportsQueueUse
from grouper.queues.checks import lineage
from kubeio.client import Client
from kubeio.errors import ApiError
from kubeio.quantities import pod_requests
from kubeio.resources import Resource


def resize_hooks(decider: Decider) -> Iterator[tuple[Hook, ReportsQueueUse]]:
    for target in decider.enabled:
        if isinstance(target, ReportsQueueUse) and target.settings.queue_check != "off":
            conditions = scheduled_by(target.scheduler_name)
            name = f"check-resize-{target.key()}"
            hook = Hook(name, conditions, mutating=False, is_secret=True, operations=["UPDATE"], resource="pods/resize")
            yield hook, target


async def check_resize(client: Client, store: Store, target: ReportsQueueUse, review: Review) -> Verdict:
    new, old = review.pod(), review.old_pod()
    if not (old and old["spec"].get("nodeName")):
        return Verdict()  # the scheduler has yet to count it
    group = store.groups(target).get((review.namespace, target.group_of(Object(old)) or ""))
    asked, had = pod_requests(new["spec"]), pod_requests(old["spec"])
    added = {name: more for name, amount in asked.items() if (more := amount - had.get(name, 0)) > 0}
    if not (group and added and target.groups):
        return Verdict()
    kind, reader = target.queues.kind, CachedReader(store, group)
    queues = Resource(kind.gvk, kind.plural or "", namespaced=False)
    with contextlib.suppress(ApiError):
        is_preemptible = target.is_preemptible(group, await priority_of(store, group) or 0)
        name = target.groups.queue_of(group)
        for queue in await reader.answer(lambda: list(lineage(target.queues, name, reader))):
            # A queue's use changes with every pod, so no cache keeps it.
            live = Object(await client.request("GET", queues.path(name=queue.name)))
            for limit in target.limits(live, is_preemptible=is_preemptible):
                if limit.resource in added and (total := target.used(live, limit) + added[limit.resource]) > limit.most:
                    over = (
                        f"{total.normalize():f} {limit.resource}, and its {limit.among} is {limit.most.normalize():f}"
                    )
                    return Verdict(refusal=f"the queue {queue.name} would then have {over}; resize by less")
    return Verdict()
