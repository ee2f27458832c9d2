"""The RBAC objects that let a namespace use a queue, for `podmuster rbac --grant`."""

from __future__ import annotations

from collections.abc import Iterable

import click

from grouper.decision import access
from grouper.model.target import Target
from kubeio.flag_types import Parsed
from kubeio.names import is_dns_label, is_dns_subdomain
from kubeio.resources import Json
from podmuster import roles


def _grant(text: str) -> tuple[str, str]:
    queue, _, namespace = text.partition("=")
    if not (is_dns_subdomain(queue) and (is_dns_label(namespace) or namespace == access.EVERY_NAMESPACE)):
        raise ValueError(f"give QUEUE=NAMESPACE, with {access.EVERY_NAMESPACE} for every namespace")
    return queue, namespace


flag = click.option(
    "--grant",
    "grants",
    type=Parsed("queue=namespace", _grant),
    multiple=True,
    help="Print only the role and binding that let a namespace use a queue. May be repeated.",
)


def use_rules(targets: Iterable[Target]) -> list[Json]:
    """For every target that the policy covers, enabled or not. They still lack the queue's name."""
    kinds = (target.queues.kind for target in targets if target.queues and target.queues.grants)
    return [roles.rule(kind.group, [kind.plural or ""], [access.VERB]) for kind in kinds]


def grant_objects(targets: Iterable[Target], grants: Iterable[tuple[str, str]]) -> list[Json]:
    objects, rules = [], use_rules(targets)
    for queue, namespace in dict.fromkeys(grants):
        # Neither name can hold a colon, so no two grants meet. Nor do they meet the chart's, which Helm must own.
        name = f"podmuster-grant:{queue}" + ("" if namespace == access.EVERY_NAMESPACE else f":{namespace}")
        of_queue = [each | {"resourceNames": [queue]} for each in rules]
        objects += roles.granted(name, None, of_queue, access.grantee(namespace))
    return objects
