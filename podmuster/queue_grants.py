"""The RBAC objects that let a namespace use a queue, for `podmuster rbac --grant`."""

from __future__ import annotations

from collections.abc import Iterable

import click

from grouper.model.target import Target
from grouper.model.traits import HasQueues
from grouper.queues import grants
from kubeio.flag_types import Parsed
from kubeio.names import is_dns_label, is_dns_subdomain
from kubeio.resources import Json
from podmuster import roles


def _grant(text: str) -> tuple[str, str]:
    queue, _, namespace = text.partition("=")
    if not (is_dns_subdomain(queue) and (is_dns_label(namespace) or namespace == grants.EVERY_NAMESPACE)):
        raise ValueError(f"give QUEUE=NAMESPACE, with {grants.EVERY_NAMESPACE} for every namespace")
    return queue, namespace


flag = click.option(
    "--grant",
    "grants",
    type=Parsed("queue=namespace", _grant),
    multiple=True,
    help="Print only the role and binding that let a namespace use a queue. May be repeated.",
)


def use_rules(targets: Iterable[Target]) -> list[Json]:
    """A rule to use the queues of each target that the policy covers, enabled or not. It names no queue yet."""
    kinds = (target.queues.kind for target in targets if isinstance(target, HasQueues) and target.queues.grants)
    return [roles.rule(kind.group, [kind.plural or ""], [grants.VERB]) for kind in kinds]


def grant_objects(targets: Iterable[Target], wanted: Iterable[tuple[str, str]]) -> list[Json]:
    objects, rules = [], use_rules(targets)
    for queue, namespace in dict.fromkeys(wanted):
        # Neither name can hold a colon, so no two grants meet. Nor do they meet the chart's, which Helm must own.
        name = f"podmuster-grant:{queue}" + ("" if namespace == grants.EVERY_NAMESPACE else f":{namespace}")
        of_queue = [each | {"resourceNames": [queue]} for each in rules]
        objects += roles.granted(name, None, of_queue, grants.grantee(namespace))
    return objects
