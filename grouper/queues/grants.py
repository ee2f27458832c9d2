"""Who may use which queue: the question that the chart's admission policy asks of RBAC, and the words for a no.

The policy decides, inside the API server, so that it holds while podmuster is down. podmuster only explains it.
"""

from __future__ import annotations

from grouper.model.problems import Problem, Reason
from grouper.model.target import Target
from grouper.model.traits import GrantRules, HasQueues
from grouper.queues.checks import QueueUse
from kubeio.errors import ApiError, Forbidden
from kubeio.resources import Json

GROUP_POLICY, POD_POLICY = "queue-access.podmuster.io", "running-pods.podmuster.io"
"""Each names a ValidatingAdmissionPolicy and its binding."""
VERB = "use"
ACCOUNT = "podmuster-queue-access"
"""The service account that stands for a namespace. It need not exist."""
EVERY_NAMESPACE = "*"


def grant_rules(target: Target) -> GrantRules | None:
    """How the policies apply to a target. None if they do not."""
    return target.queues.grants if isinstance(target, HasQueues) else None


def grant_needed(target: Target, namespace: str, queue: str) -> QueueUse | None:
    """The grant that a new group with this queue needs. None if the policy lets it pass without one."""
    if not (isinstance(target, HasQueues) and target.queues.grants):
        return None
    name = queue or target.queues.grants.omitted_queue
    return QueueUse(target.queues, namespace, name) if name else None


def grantee(namespace: str) -> str:
    """The RBAC group that a grant is bound to."""
    return "system:serviceaccounts" + ("" if namespace == EVERY_NAMESPACE else f":{namespace}")


def review_spec(use: QueueUse) -> Json:
    """The SubjectAccessReview that asks for a grant."""
    kind = use.rules.kind
    return {
        "user": f"system:serviceaccount:{use.namespace}:{ACCOUNT}",
        "groups": [grantee(EVERY_NAMESPACE), grantee(use.namespace)],  # a review does not derive them from the user
        # There is no namespace here, or a tenant could grant itself any queue with a RoleBinding of its own.
        "resourceAttributes": {"verb": VERB, "group": kind.group, "resource": kind.plural, "name": use.name},
    }


def is_policy_refusal(error: ApiError) -> bool:
    """Whether the policy refused a group. Only the policy's name tells its 403 from that for a right which we lack."""
    return isinstance(error, Forbidden) and f"ValidatingAdmissionPolicy '{GROUP_POLICY}'" in str(error)


def forbidden(use: QueueUse, *, is_enforced: bool, has_bound_pods: bool = False) -> Problem:
    """The warning for a namespace that lacks a grant."""
    if not is_enforced:
        outcome = "enforce would refuse its groups"
    else:
        outcome = "its running pods are charged to no queue" if has_bound_pods else "the pods will wait"
    message = f"namespace {use.namespace} may not use queue {use.name}, so {outcome}; {remedy(use)}"
    return Problem(Reason.QUEUE_FORBIDDEN, message, use.name)


def remedy(use: QueueUse) -> str:
    return (
        "name another queue, or get a grant: in the chart's queueAccess.grants, or the ClusterRoleBinding that "
        f"`podmuster rbac --grant {use.name}={use.namespace}` prints"
    )
