"""The walk from a pod up to its top owner."""

from __future__ import annotations

import contextlib

from grouper.api import InvalidWorkload, NotYet, Object, keys, memoized
from grouper.model.decision import Decision, OwnerGone, Skip
from grouper.model.problems import Problem, Reason
from grouper.model.reads import Get, Reader
from kubeio.errors import Forbidden, NotServed
from kubeio.resources import Gvk, Json

MAX_DEPTH = 16


def walk(decision: Decision, reader: Reader) -> None:
    """Fill in `decision.chain`. It holds what could be read even if this raises."""
    current, chain, seen = decision.pod, decision.chain, {decision.pod.uid}
    while references := current.owner_references:
        reference = _controller(current) if chain and len(references) > 1 else references[0]
        if reference["uid"] in seen:
            raise current.invalid("metadata.ownerReferences", "closes a cycle of owners; remove one reference")
        if len(chain) == MAX_DEPTH:
            raise current.invalid("metadata.ownerReferences", f"leads past {MAX_DEPTH} owners; shorten the chain")
        try:
            current = _owner(reference, current, decision.pod.namespace, reader)
        except Forbidden as error:
            message = (
                f"podmuster may not read {reference['kind']}/{reference['name']}, so the pod is grouped as if "
                f"{current} had no owner. To include it, let the grouper get that kind. The server said: {error}"
            )
            decision.problems.append(Problem(Reason.OWNER_FORBIDDEN, message))
            return
        except OwnerGone:
            if chain and current.terminating:
                return  # an object may run a clean-up pod while it is deleted, which can be long after its owner was
            raise
        chain.append(current)
        seen.add(current.uid)
        skip_if_opted_out(current)


def is_below(pod: Object, ancestor: Object, reader: Reader) -> bool:
    """Whether `ancestor` is among the pod's owners, as far as those can be read."""
    decision = Decision(pod)
    with contextlib.suppress(Skip, NotYet, InvalidWorkload):
        walk(decision, reader)
    return any(owner.uid == ancestor.uid for owner in decision.chain)


def skip_if_opted_out(holder: Object) -> None:
    if holder.annotations.get(keys.SKIP) == "true":
        raise Skip(f"{holder} has the annotation {keys.SKIP}")


def _controller(owner: Object) -> Json:
    references = owner.owner_references
    for reference in references:
        if reference.get("controller"):
            return reference
    raise InvalidWorkload(
        owner.where("metadata.ownerReferences"), f"lists {len(references)} owners; mark one with controller: true"
    )


def _owner(reference: Json, owned: Object, namespace: str, reader: Reader) -> Object:
    gvk, named = Gvk.of(reference["apiVersion"], reference["kind"]), f"{reference['kind']}/{reference['name']}"
    try:
        owner = reader.get(Get(gvk, namespace, reference["name"]), uid=reference["uid"])
    except NotServed as error:
        raise NotYet(f"{named}, the owner of {owned}, cannot be read, as {error}; install its CRD") from error
    if owner is None or owner.uid != reference["uid"]:
        fate = "does not exist" if owner is None else "has been replaced by an object with another uid"
        raise OwnerGone(f"{named}, the owner of {owned}, {fate}; delete the pod if the garbage collector does not")
    return owner if owner.gvk == gvk else in_version(owner, gvk.api_version)


@memoized
def in_version(owner: Object, api_version: str) -> Object:
    """The owner under the apiVersion by which its reference names it, which selects the plugin."""
    return owner.changed(api_version)
