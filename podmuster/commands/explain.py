"""`podmuster explain`"""

from __future__ import annotations

import asyncio
from dataclasses import replace

import click

from grouper import marks
from grouper.targets import registry
from kubeio.flag_types import LABEL
from podmuster import flags, grouper_config, logs
from podmuster.connection import connected
from podmuster.grouper_config import SharingFlags
from podmuster.inspect.columns import MACHINE_FORMATS, print_data
from podmuster.inspect.explain import drawing
from podmuster.inspect.explain.explanation import Explanation
from podmuster.inspect.explain.installation import (
    lacking_plugins,
    notes_on_plugins,
    with_targets_in_use,
    with_usual_scheduler,
)
from podmuster.inspect.explain.live import Explainer
from podmuster.inspect.explain.manifests import read_manifests
from podmuster.inspect.explain.previews import from_manifests
from podmuster.inspect.explain.scope import pods_concerned
from podmuster.inspect.explain.subject import find_object
from podmuster.published import read_published
from podmuster.terminal import console


@click.command(cls=flags.CommandWithArguments)
@click.argument("subject", nargs=-1, metavar="[KIND/NAME | NAME]")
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
@click.option(
    "--strict", is_flag=True, help="With -f: exit with 1 for any problem, and not only for an invalid workload."
)
@click.option(
    "--namespace-scheduler",
    default="",
    metavar="NAME",
    help=f"With -f: preview as if the namespace had the label {marks.SCHEDULER}=NAME.",
)
@flags.output
@flags.kubeconfig
@grouper_config.grouping_flags
@flags.picked(grouper_config.DEFAULTS, "--gpu-sharing-mode", "--block-nvidia-visible-devices", "--gpu-resource-name")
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
    strict: bool,
    namespace_scheduler: str,
    output: str,
    kubeconfig: flags.KubeconfigFlags,
    **_: object,
) -> int:
    """Show the gang of a pod or a workload, why it is not running, and what to do next.

    It uses the settings that the grouper publishes, but with -f only the flags below. It exits with 1 if a workload
    cannot be grouped.
    """
    logs.configure(level="error")
    if bool(subject) == bool(filename) or len(subject) > 2:
        raise click.UsageError("name a pod or a workload, as in pod/NAME, or give manifests with -f")
    if target and not filename:
        raise click.UsageError("--target goes with -f; in a cluster, a pod's schedulerName decides")
    if (strict or namespace_scheduler) and not filename:
        raise click.UsageError("--strict and --namespace-scheduler go with -f")
    if filename:
        notes: list[str] = []
        manifests = read_manifests(filename, recursive=recursive, notes=notes)
        config = flags.settings_from(
            context, replace(grouper_config.DEFAULTS, sharing_flags=SharingFlags(enabled=True))
        )
        decider = with_usual_scheduler(config, namespace_scheduler).decider()
        chosen = next((each for each in decider.targets if each.key() == target), None)
        explanation = from_manifests(
            decider,
            manifests,
            workload_namespace or "default",
            chosen,
            scheduler=namespace_scheduler,
            sharing=config.sharing,
        )
        explanation.notes += notes
    else:
        explanation = asyncio.run(_look(context, kubeconfig, "/".join(subject), workload_namespace))
    if output in MACHINE_FORMATS:
        print_data(explanation.as_json(), output)
    else:
        console().print(drawing.draw(explanation))
    return int(explanation.failed or (strict and bool(explanation.problems)))


async def _look(
    context: click.Context, kubeconfig: flags.KubeconfigFlags, reference: str, namespace: str | None
) -> Explanation:
    async with connected(kubeconfig) as client:
        namespace = namespace or client.namespace
        published = await read_published(client, "grouper", grouper_config.DEFAULTS)
        config = flags.settings_from(context, published.settings)
        decider = config.decider()
        lacking = lacking_plugins(decider, published)
        subject = await find_object(client, decider, reference, namespace, lacking)
        pods = await pods_concerned(client, decider, subject, namespace)
        if published.problem:
            decider = with_targets_in_use(config, pods).decider()
        explanation = await Explainer(client, decider, namespace, lacking).explain(subject, pods)
    if published.problem:
        explanation.notes.append(f"This may differ from what the grouper decides, because {published.problem}.")
    explanation.notes += notes_on_plugins(explanation, decider, published)
    return explanation
