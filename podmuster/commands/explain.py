"""`podmuster explain`"""

from __future__ import annotations

import asyncio
import json

import click

from grouper.targets import registry
from kubeio.flag_types import LABEL
from podmuster import flags, grouper_config, logs
from podmuster.connection import connected
from podmuster.inspect.explain import drawing
from podmuster.inspect.explain.explanation import Explanation
from podmuster.inspect.explain.installation import notes_on_plugins, with_targets_in_use
from podmuster.inspect.explain.live import Explainer
from podmuster.inspect.explain.manifests import read_manifests
from podmuster.inspect.explain.previews import from_manifests
from podmuster.inspect.explain.subject import find_object
from podmuster.published import read_published
from podmuster.terminal import console


@click.command(cls=flags.CommandWithArguments)
@click.argument("subject", nargs=-1, metavar="[KIND/NAME]")
@click.option(
    "-f",
    "--filename",
    multiple=True,
    metavar="FILE",
    help="Preview the manifests in this file or folder, or - for standard input. It needs no cluster.",
)
@click.option("-R", "--recursive", is_flag=True, help="With -f FOLDER: read its subfolders too.")
@click.option(
    "-n",
    "--namespace",
    "workload_namespace",
    type=LABEL,
    help="The workload's namespace. By default the kubeconfig's, else default.",
)
@click.option(
    "--target",
    type=click.Choice([each.key() for each in registry.TARGETS], case_sensitive=False),
    help="With -f: preview for this scheduler, whichever the pods name.",
)
@flags.output
@flags.kubeconfig
@grouper_config.grouping_flags
@click.pass_context
def explain(
    context: click.Context,
    /,
    *,
    subject: tuple[str, ...],
    filename: tuple[str, ...],
    recursive: bool,
    workload_namespace: str | None,
    target: str | None,
    output: str,
    kubeconfig: flags.KubeconfigFlags,
    **_: object,
) -> int:
    """Show why a pod or a workload is in its group, and what the group waits for.

    In a cluster it uses the settings that the grouper publishes. It exits with 1 if a workload cannot be grouped.
    """
    logs.configure(level="error")
    if bool(subject) == bool(filename) or len(subject) > 2:
        raise click.UsageError("name a pod or a workload, as in pod/NAME, or give manifests with -f")
    if target and not filename:
        raise click.UsageError("--target goes with -f; in a cluster, a pod's schedulerName decides")
    if filename:
        notes: list[str] = []
        manifests = read_manifests(filename, recursive=recursive, notes=notes)
        decider = flags.settings_from(context, grouper_config.DEFAULTS).decider()
        chosen = next((each for each in decider.targets if each.key() == target), None)
        explanation = from_manifests(decider, manifests, workload_namespace or "default", chosen)
        explanation.notes += notes
    else:
        explanation = asyncio.run(_look(context, kubeconfig, "/".join(subject), workload_namespace))
    if output == "json":
        click.echo(json.dumps(explanation.as_json(), indent=2))
    else:
        console().print(drawing.draw(explanation))
    return int(explanation.failed)


async def _look(
    context: click.Context, kubeconfig: flags.KubeconfigFlags, reference: str, namespace: str | None
) -> Explanation:
    async with connected(kubeconfig) as client:
        namespace = namespace or client.namespace
        published = await read_published(client, "grouper", grouper_config.DEFAULTS)
        config = flags.settings_from(context, published.settings)
        if published.problem:
            config = await with_targets_in_use(config, client, namespace)
        decider = config.decider()
        subject = await find_object(client, decider, reference, namespace)
        explanation = await Explainer(client, decider, namespace).explain(subject)
    if published.problem:
        explanation.notes.append(f"This may differ from what the grouper decides, because {published.problem}.")
    explanation.notes += notes_on_plugins(explanation, decider, published)
    return explanation
