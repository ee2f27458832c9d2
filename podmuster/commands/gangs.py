"""`podmuster gangs`"""

from __future__ import annotations

import asyncio
import contextlib
import gc
from collections.abc import AsyncGenerator
from dataclasses import dataclass

import click

from kubeio.errors import ApiError, ConfigurationError, Forbidden
from kubeio.flag_types import LABEL
from kubeio.resources import Json
from kubeio.tasks import running
from podmuster import flags, grouper_config, logs
from podmuster.connection import connected
from podmuster.inspect.columns import MACHINE_FORMATS, print_data
from podmuster.inspect.gangs.listing import GangLister
from podmuster.inspect.gangs.table import GangTable, as_json
from podmuster.plain_text import warn
from podmuster.published import read_published

REDRAW_SECONDS = 1.0


@dataclass(frozen=True)
class _Wanted:
    namespace: str | None
    """None is the kubeconfig's, and the empty one is all."""
    queue: str | None
    only_waiting: bool
    watch: bool
    selector: str
    output: str


@click.command()
@click.option("-n", "--namespace", type=LABEL, help="The namespace. By default the kubeconfig's, else default.")
@click.option("-A", "--all-namespaces", is_flag=True, help="List the gangs of every namespace.")
@click.option("--queue", metavar="NAME", help="List only the gangs of this queue.")
@click.option("--waiting", is_flag=True, help="List only the gangs that wait for something.")
@click.option("-w", "--watch", is_flag=True, help="Go on, and print each gang again when it changes.")
@flags.selector("the gangs that have a group or a pod")
@flags.list_output
@flags.kubeconfig
def gangs(
    *,
    namespace: str | None,
    all_namespaces: bool,
    queue: str | None,
    waiting: bool,
    watch: bool,
    selector: str,
    output: str,
    kubeconfig: flags.KubeconfigFlags,
) -> None:
    """List the gangs of every scheduler, and what each waits for. The longest wait is first."""
    logs.configure(level="error")
    wanted = _Wanted("" if all_namespaces else namespace, queue, waiting, watch, selector, output)
    asyncio.run((_print_data if output in MACHINE_FORMATS else _print_table)(_listings(kubeconfig, wanted), wanted))


async def _print_data(listings: AsyncGenerator[list[Json]], wanted: _Wanted) -> None:
    """A watch prints the whole list at each change."""
    last = None
    async with contextlib.aclosing(listings):
        async for listed in listings:
            if (shown := _chosen(listed, wanted)) != last:
                print_data({"gangs": (last := shown)}, wanted.output, is_one_of_many=wanted.watch)


async def _print_table(listings: AsyncGenerator[list[Json]], wanted: _Wanted) -> None:
    def identity(gang: Json) -> tuple[str, ...]:
        return gang["target"], gang["namespace"], gang["name"] or gang["workload"]

    table = GangTable(with_namespace=wanted.namespace == "", wide=wanted.output == "wide")
    before: dict[tuple[str, ...], Json] = {}
    async with contextlib.aclosing(listings):
        async for listed in listings:
            everything = {identity(each): each for each in listed}
            shown = {identity(each): each for each in _chosen(listed, wanted)}
            news = [gang for key, gang in shown.items() if before.get(key) != gang]
            # A gang that leaves the list is printed once more, to show what became of it.
            gone = {"state": "deleted", "has": 0, "bound": 0, "gpus": 0, "gpusWaiting": 0, "nodes": [], "reason": ""}
            news += [everything.get(key) or gang | gone for key, gang in before.items() if key not in shown]
            if not (shown or wanted.watch):
                click.echo(f"No gang {'waits' if wanted.only_waiting else 'was found'}.", err=True)
            elif lines := "\n".join(table.lines(news)):
                click.echo(lines)
            before = shown


def _chosen(listed: list[Json], wanted: _Wanted) -> list[Json]:
    return [
        each for each in listed if wanted.queue in (None, each["queue"]) and (each["reason"] or not wanted.only_waiting)
    ]


async def _listings(kubeconfig: flags.KubeconfigFlags, wanted: _Wanted) -> AsyncGenerator[list[Json]]:
    """All the gangs, and under a watch all of them again after each change."""
    async with connected(kubeconfig) as client:
        published = await read_published(client, "grouper", grouper_config.DEFAULTS)
        if published.is_misread:
            warn(published.problem)
        namespace = client.namespace if wanted.namespace is None else wanted.namespace
        lister = GangLister(client, published.settings, namespace, wanted.selector)
        caches, changed, noted = [*lister.needed_caches, *lister.optional_caches], asyncio.Event(), 0
        for cache in caches:
            cache.on_change(lambda *_: changed.set())
        async with running(*(cache.run() if wanted.watch else cache.fill() for cache in caches)):
            try:
                for cache in lister.needed_caches:
                    await cache.first_fill()
            except Forbidden as error:
                raise ConfigurationError(f"{error}; give a namespace whose pods you may list, with -n") from error
            for cache in lister.optional_caches:
                with contextlib.suppress(ApiError):  # the lister says what a missing kind costs
                    await cache.first_fill()
            while True:
                changed.clear()
                rows = await lister.rows()
                for note in list(lister.notes)[noted:]:
                    warn(note)
                noted = len(lister.notes)
                listed = [as_json(row) for row in rows]
                if wanted.watch and not gc.isenabled():  # a command that goes on needs the collector after all
                    gc.freeze()
                    gc.enable()
                yield listed
                if not wanted.watch:
                    return
                await _next_change(lister, changed)


async def _next_change(lister: GangLister, changed: asyncio.Event) -> None:
    while True:
        await asyncio.sleep(REDRAW_SECONDS)
        if problem := lister.pods.problem:
            if not problem.transient:
                raise problem
            lister.notes[f"the list may be out of date, as pods cannot be watched just now ({problem})"] = None
        if problem or changed.is_set():
            return
