"""`podmuster release`"""

from __future__ import annotations

import asyncio
import contextlib

import click

from grouper.cluster.store import Store
from grouper.decision.decide import Decider
from grouper.release import Release, Step
from podmuster import flags, grouper_config, logs
from podmuster.connection import connected
from podmuster.plain_text import printable, warn

MAX_PASSES = 5
SETTLING_SECONDS = 2
"""A replica that is shutting down may still gate a pod, so the last pass comes this long after the one before."""


# The chart passes all the grouper's arguments, of which only those that decisions depend on matter here.
@click.command(context_settings={"ignore_unknown_options": True, "allow_extra_args": True})
@flags.kubeconfig
@grouper_config.namespace_flag
@grouper_config.grouping_flags
@click.pass_context
def release(context: click.Context, /, *, kubeconfig: flags.KubeconfigFlags, **_: object) -> int:
    """Once the grouper is removed, let go of every pod and group that it held. Give it the grouper's flags."""
    logs.configure(level="error")
    failed = asyncio.run(_release(flags.settings_from(context, grouper_config.DEFAULTS).decider(), kubeconfig))
    for step in failed:
        warn(f"{step.about} could not be {step.what}: {step.error}")
    return int(bool(failed))


async def _release(decider: Decider, kubeconfig: flags.KubeconfigFlags) -> list[Step]:
    """Returns the steps that failed in the last pass."""
    steps: list[Step] = []
    async with connected(kubeconfig) as client:
        for number in range(MAX_PASSES):
            await asyncio.sleep(SETTLING_SECONDS if number else 0)
            with contextlib.closing(Store(client, decider)) as store:
                steps = [step async for step in Release(client, store).once()]
            for step in (step for step in steps if not step.error):
                click.echo(printable(f"{step.about}: {step.what}"))
            for advice in {step.advice for step in steps if step.advice}:
                warn(advice)
            if number and not steps:
                break
    return [step for step in steps if step.error]
