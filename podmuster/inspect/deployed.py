"""The flags that an installed podmuster runs with, so that `explain` and `doctor` judge as it does."""

from __future__ import annotations

from dataclasses import dataclass

import click
from click.core import ParameterSource

from kubeio.client import Client
from kubeio.errors import ApiError
from kubeio.resources import Gvk, Json, Resource
from podmuster.flags import Flags

DEPLOYMENTS = Resource(Gvk("apps", "v1", "Deployment"), "deployments")


@dataclass
class Installation:
    flags: Flags
    deployments: dict[str, Json]
    """By component: grouper, binder."""


async def installation(client: Client, context: click.Context) -> Installation:
    """The command's own flags, with those that it was not given taken from the chart's Deployments."""
    try:
        listed = await client.list(DEPLOYMENTS, query={"labelSelector": "app.kubernetes.io/name=podmuster"})
    except ApiError:
        listed = []  # most users may not look, and then the defaults must do
    found = Installation(dict(context.params), {})
    for deployment in listed:
        name, *arguments = deployment["spec"]["template"]["spec"]["containers"][0].get("args") or [""]
        root = context.find_root().command
        if (
            name in ("grouper", "binder")
            and isinstance(root, click.Group)
            and (command := root.get_command(context, name))
        ):
            found.deployments[name] = deployment
            parsed = command.make_context(name, arguments, resilient_parsing=True, ignore_unknown_options=True)
            for flag in parsed.params.keys() & found.flags.keys() - {"kubeconfig"}:
                if _was_given(parsed, flag) and not _was_given(context, flag):
                    found.flags[flag] = parsed.params[flag]
    return found


def _was_given(context: click.Context, flag: str) -> bool:
    return context.get_parameter_source(flag) is ParameterSource.COMMANDLINE
