"""Who may use which queue: the question that the chart's admission policy asks of RBAC, and the words for a no.

The policy decides, inside the API server, so that it holds while podmuster is down. podmuster only explains it.
"""

from __future__ import annotations

from grouper.model.decision import Problem
from grouper.model.queues import QueueUse
from grouper.model.target import Target
from kubeio.errors import ApiError, Forbidden
from kubeio.resources import Json

FORBIDDEN = "QueueForbidden"
GROUP_POLICY, POD_POLICY = "queue-access.podmuster.io", "running-pods.podmuster.io"
"""Each names a ValidatingAdmissionPolicy and its binding."""
VERB = "use"
ACCOUNT = "podmuster-queue-access"
"""The service account that stands for a namespace. It need not exist."""
EVERY_NAMESPACE = "*"

_MAY_NOT_USE = " may not use queue "


def grant_needed(target: Target, namespace: str, queue: str) -> QueueUse | None:
    """The grant that a new group with this queue needs. None if the policy lets it pass without one."""
    rules = target.queues
    name = (queue or rules.grants.omitted_queue) if rules and rules.grants else ""
    return QueueUse(rules, namespace, name) if rules and name else None


def grantee(namespace: str) -> str:
    """The RBAC group that a grant is bound to."""
    return "system:serviceaccounts" + ("" if namespace == EVERY_NAMESPACE else f":{namespace}")


def review_spec(use: QueueUse) -> Json:
    """The attributes have no namespace, or a tenant could grant itself any queue with a RoleBinding of its own."""
    kind = use.rules.kind
    return {
        "user": f"system:serviceaccount:{use.namespace}:{ACCOUNT}",
        "groups": [grantee(EVERY_NAMESPACE), grantee(use.namespace)],  # a review does not derive them from the user
        "resourceAttributes": {"verb": VERB, "group": kind.group, "resource": kind.plural, "name": use.name},
    }


def is_policy_refusal(error: ApiError) -> bool:
    """The policy's 403 differs from that for a missing right of our own only in its text."""
    return isinstance(error, Forbidden) and f"ValidatingAdmissionPolicy '{GROUP_POLICY}'" in str(error)


def refused_grant(error: ApiError, target: Target, namespace: str, queue: str) -> QueueUse | None:
    """The grant for want of which the write of a group failed, if that is why."""
    return grant_needed(target, namespace, queue) if is_policy_refusal(error) else None


def forbidden(use: QueueUse, *, is_enforced: bool, has_bound_pods: bool = False) -> Problem:
    if not is_enforced:
        outcome = "enforce would refuse its groups"
    else:
        outcome = "its running pods are charged to no queue" if has_bound_pods else "the pods will wait"
    return Problem(FORBIDDEN, f"namespace {use.namespace}{_MAY_NOT_USE}{use.name}, so {outcome}; {remedy(use)}")


def remedy(use: QueueUse) -> str:
    return (
        "name another queue, or get a grant: in the chart's queueAccess.grants, or the ClusterRoleBinding that "
        f"`podmuster rbac --grant {use.name}={use.namespace}` prints"
    )


def queue_named_in(message: str) -> str:
    """The queue that a message of `forbidden` is about."""
    return message.partition(_MAY_NOT_USE)[2].partition(", so ")[0]
