"""Lists the pods that a question concerns, so that its cost does not grow with the rest of the namespace.

The API server cannot select pods by their owner, but most workloads label theirs. Where no label is sure to find all
the members of their groups, every pod of the namespace is listed.
"""

from __future__ import annotations

from grouper import marks
from grouper.api import POD, Object
from grouper.decision.decide import Decider
from grouper.decision.walk import MAX_DEPTH
from grouper.sizing import is_counted
from kubeio.client import Client, Query
from kubeio.decoding import shape
from kubeio.discovery import Discovery
from kubeio.errors import ApiError
from kubeio.resources import PODS, Gvk, Json

_WITHOUT_MANAGED_FIELDS = shape(metadata=["finalizers"], spec=None, status=None)


async def pods_concerned(client: Client, decider: Decider, subject: Json, namespace: str) -> list[Json]:
    async def listed(query: Query | None) -> list[Json]:
        return [pod async for _, page in client.pages(PODS, namespace, query, _WITHOUT_MANAGED_FIELDS) for pod in page]

    chain = await _chain(client, Object(subject), namespace)
    if query := _selector(chain, decider):
        found = await listed(query)
        pods = list(map(Object, found))
        named = {each.uid for each in chain if each.gvk == POD.gvk}
        has_strangers = any(_may_have_strangers(each, decider) for each in (*chain, *pods))
        if pods and named <= {pod.uid for pod in pods} and not has_strangers:
            return found
    return await listed(None)


async def _chain(client: Client, subject: Object, namespace: str) -> list[Object]:
    """The subject and its owners, whole. Empty if they cannot all be read."""
    chain, discovery = [subject], Discovery(client)
    while references := chain[-1].owner_references:
        if len(references) > 1 or len(chain) > MAX_DEPTH:
            return []
        try:
            resource = await discovery.resolve(Gvk.of(references[0]["apiVersion"], references[0]["kind"]))
            owner = await client.get(resource, (namespace, references[0]["name"]))
        except ApiError:
            return []
        if owner is None:
            return []
        chain.append(Object(owner))
    return chain


def _selector(chain: list[Object], decider: Decider) -> Query | None:
    """What finds the pods of the outermost owner. A wrapper's other workloads are in other groups."""
    for owner in reversed(chain):
        match = decider.hub.match(owner.gvk)
        kinds = (each for each in match.plugin.kinds if each.kind == owner.kind) if match else ()
        if label := next((each.pod_label for each in kinds), ""):
            return {"labelSelector": f"{label}={owner.name}"} if len(owner.name) <= 63 else None
        if is_counted(owner) and (labels := owner.strings("spec.selector.matchLabels")):
            return {"labelSelector": ",".join(map("=".join, labels.items()))}
        if owner.gvk == POD.gvk and not owner.text("spec.nodeName"):  # it has not run, so it has created no pods
            return {"fieldSelector": f"metadata.name={owner.name}"}
        if not match or match.plugin.gang_of:
            break
    return None


def _may_have_strangers(holder: Object, decider: Decider) -> bool:
    """Whether pods of other workloads may be in its group: a gang across workloads, or one that is not podmuster's."""
    targets = decider.targets if holder.gvk == POD.gvk else ()
    return marks.GANG_LABEL in holder.labels or any(
        each.group_of(holder) and not each.is_marked(holder) for each in targets
    )
