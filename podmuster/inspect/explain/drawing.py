"""Draws an Account on a terminal."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from rich.console import Group as Stack
from rich.console import RenderableType
from rich.table import Table
from rich.text import Text
from rich.tree import Tree

from grouper.api import Gang, Subgroup, Topology
from grouper.decision.result import Decision, Outcome
from podmuster.inspect.explain.account import Account, GroupAccount

MOST_BRANCHES = 12


def draw(account: Account) -> RenderableType:
    parts: list[RenderableType] = [_group(group) for group in account.groups]
    alike: dict[tuple[Outcome, str], list[Decision]] = {}
    for decision in account.ungrouped:
        alike.setdefault((decision.outcome, decision.reason), []).append(decision)
    parts += map(_ungrouped, alike.values())
    spaced = [each for part in parts for each in (part, "")]
    return Stack(*spaced, *(Text(note, "dim") for note in account.notes)) if account.notes else Stack(*spaced[:-1])


def _rows(*rows: tuple[str, RenderableType]) -> Table:
    table = Table.grid(padding=(0, 2))
    table.add_column(style="dim", no_wrap=True, min_width=11)
    table.add_column(overflow="fold")
    for row in rows:
        table.add_row(*row)
    return table


def _chain(decision: Decision) -> Text:
    wrappers = {wrapper.uid for wrapper in decision.wrappers}
    links = [
        Text.assemble(str(owner), (" (wrapper)", "dim") if owner.uid in wrappers else "")
        for owner in reversed(decision.chain)
    ]
    return Text(" → ").join([*links, Text("pod")])


def _group(group: GroupAccount) -> Table:
    decision, blueprint = group.decision, group.decision.blueprint
    assert blueprint
    assert decision.match
    written = group.written
    what = f"{written['apiVersion']} {written['kind']}" if written else "keys on its pods"
    rows: list[tuple[str, RenderableType]] = [
        ("Group", Text.assemble((blueprint.name, "bold cyan"), (f"  for {group.target.name}, as {what}", "dim"))),
        ("Chain", _chain(decision)),
        ("Plugin", f"{decision.match.plugin.name} ({decision.match.how} match)"),
        ("Gang", _gang(blueprint.gang, group.present)),
    ]
    if group.present is not None:
        rows.append(("Pods", _pods(group.decisions)))
    for term, value in blueprint.terms._asdict().items():
        if shown := _topology(value) if isinstance(value, Topology) else value:
            label = term.replace("_", " ").capitalize()
            rows.append((label, Text.assemble(shown, (f"  from {decision.origins[term]}", "dim"))))
    rows += [("Dropped", Text(loss, "yellow")) for loss in group.dropped]
    rows += [("Note", Text(note)) for note in group.notes]
    rows += [("Waiting for", Text(reason, "yellow")) for reason in group.waiting]
    return _rows(*rows)


def _pods(decisions: list[Decision]) -> str:
    bound = sum(bool(each.pod.text("spec.nodeName")) for each in decisions)
    first = decisions[0]
    example = f"{first.pod.name} is in the subgroup {first.leaf}" if first.leaf else first.pod.name
    return (
        f"{len(decisions)}, of which {bound} on a node; {example}{'' if first.leaf or len(decisions) == 1 else ', ...'}"
    )


def _gang(gang: Gang, present: Counter[str | None] | None) -> Tree:
    count = None if present is None else present.total()
    tree = Tree(_need(gang.min_member, gang.min_subgroups, count, len(gang.children.get(None, ()))), guide_style="dim")
    _grow(tree, gang, None, present)
    return tree


def _grow(tree: Tree, gang: Gang, parent: str | None, present: Counter[str | None] | None) -> None:
    children = gang.children.get(parent, ())
    for child in children[:MOST_BRANCHES]:
        _grow(tree.add(Text.assemble(*_label(child, gang, present))), gang, child.name, present)
    if len(children) > MOST_BRANCHES:
        tree.add(Text(f"and {len(children) - MOST_BRANCHES} more", "dim"))


def _label(subgroup: Subgroup, gang: Gang, present: Counter[str | None] | None) -> Iterator[Text]:
    count = None if present is None else present[subgroup.name]
    yield Text(f"{subgroup.name}  ", "bold")
    yield _need(subgroup.min_member, subgroup.min_subgroups, count, len(gang.children.get(subgroup.name, ())))
    if subgroup.topology:
        yield Text(f"  {_topology(subgroup.topology)}", "dim")


def _need(pods: int | None, subgroups: int | None, present: int | None, children: int) -> Text:
    if pods is None:
        return Text(f"needs {children if subgroups is None else subgroups} of {children} subgroups")
    needs = f"needs {pods} pod{'' if pods == 1 else 's'}"
    return Text(needs) if present is None else Text(f"{needs}, has {present}", "green" if present >= pods else "red")


def _topology(topology: Topology) -> str:
    levels = [
        f"{word} one {level}"
        for word, level in (("within", topology.required), ("best within", topology.preferred))
        if level
    ]
    return f"{', '.join(levels) or 'anywhere'} of {topology.name or 'no topology'}" if any(topology) else ""


def _ungrouped(alike: list[Decision]) -> Table:
    decision = alike[0]
    label, style = {
        Outcome.SKIPPED: ("Left alone", ""),
        Outcome.WAITING: ("Waiting for", "yellow"),
        Outcome.INVALID: ("Invalid", "red"),
    }[decision.outcome]
    rows: list[tuple[str, RenderableType]] = [
        ("Not grouped", Text(str(decision.pod) + (f" and {len(alike) - 1} more" if alike[1:] else ""), "bold"))
    ]
    rows += [("Chain", _chain(decision))] if decision.chain else []
    rows += [("Plugin", f"{decision.match.plugin.name} ({decision.match.how} match)")] if decision.match else []
    return _rows(
        *rows, (label, Text(decision.reason, style)), *(("Note", Text(each.message)) for each in decision.problems)
    )
