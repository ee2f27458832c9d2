"""`podmuster explain`"""

from __future__ import annotations

import asyncio
import json
from collections.abc import Callable
from typing import Any

import click

from grouper.settings import GrouperSettings
from grouper.targets.base import Target
from grouper.targets.coscheduling import Coscheduling
from grouper.targets.kai import Kai
from grouper.targets.kueue import Kueue
from grouper.targets.volcano import Volcano
from podmuster import flags, grouping_flags, logs
from podmuster.connection import connected
from podmuster.inspect.deployed import installation
from podmuster.inspect.explain import drawing
from podmuster.inspect.explain.explanation import Explanation, from_manifests
from podmuster.inspect.explain.live import Explainer
from podmuster.inspect.explain.manifests import read_manifests
from podmuster.inspect.explain.subject import find_object
from podmuster.terminal import console

TARGETS: dict[str, Callable[[GrouperSettings], Target]] = {
    "kai": Kai,
    "volcano": Volcano,
    "coscheduling": Coscheduling,
    "kueue": Kueue,
}


@click.command()
@click.argument("subject", nargs=-1, metavar="[KIND/NAME]")
@click.option(
    "-f",
    "--filename",
    multiple=True,
    metavar="FILE",
    help="Preview from manifests, with no cluster. A folder or - will do.",
)
@click.option("-R", "--recursive", is_flag=True, help="Read folders below a folder too.")
@click.option(
    "-n", "--namespace", "workload_namespace", type=flags.LABEL, help="By default the kubeconfig's, else default."
)
@click.option(
    "--target",
    type=click.Choice(list(TARGETS), case_sensitive=False),
    help="With -f: preview for this scheduler, whichever the pods name.",
)
@flags.output
@flags.kubeconfig
@grouping_flags.grouping
@click.pass_context
def explain(context: click.Context, /, **given: Any) -> int:
    """Show why a pod or a workload is in its group, and what the group waits for.

    It exits with 1 if a workload cannot be grouped.
    """
    logs.configure(level="error")
    if bool(given["subject"]) == bool(given["filename"]) or len(given["subject"]) > 2:
        raise click.UsageError("name a pod or a workload, as in pod/NAME, or give manifests with -f")
    if given["target"] and not given["filename"]:
        raise click.UsageError("--target goes with -f; in a cluster, a pod's schedulerName decides")
    explanation = _preview(given) if given["filename"] else asyncio.run(_look(context))
    if given["output"] == "json":
        click.echo(json.dumps(explanation.as_json(), indent=2))
    else:
        console().print(drawing.draw(explanation))
    return int(explanation.failed)


def _preview(given: flags.Flags) -> Explanation:
    manifests = read_manifests(given["filename"], recursive=given["recursive"])
    decider = grouping_flags.decider_from(given)
    target = TARGETS[given["target"]](decider.settings) if given["target"] else None
    return from_manifests(decider, manifests, given["workload_namespace"] or "default", target)


async def _look(context: click.Context) -> Explanation:
    given = context.params
    async with connected(given["kubeconfig"]) as client:
        decider = grouping_flags.decider_from((await installation(client, context)).flags)
        namespace = given["workload_namespace"] or client.namespace
        subject = await find_object(client, decider, "/".join(given["subject"]), namespace)
        return await Explainer(client, decider, namespace).explain(subject)
