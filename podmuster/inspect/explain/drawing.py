"""Draws an Explanation on a terminal."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from rich.console import Group as Stack
from rich.console import RenderableType
from rich.table import Table
from rich.text import Text
from rich.tree import Tree

from grouper.api import Gang, Subgroup, Topology
from grouper.model.decision import Decision, Outcome
from grouper.plan.group_plan import GroupPlan
from grouper.plan.life import Limit, Stage, StageState
from podmuster.inspect.explain.explanation import Explanation, GroupExplanation

MAX_BRANCHES = 12


def draw(explanation: Explanation) -> RenderableType:
    parts: list[RenderableType] = [_group(group) for group in explanation.groups]
    alike: dict[tuple[Outcome, str], list[Decision]] = {}
    for decision in explanation.ungrouped:
        alike.setdefault((decision.outcome, decision.reason), []).append(decision)
    parts += map(_ungrouped, alike.values())
    spaced = [each for part in parts for each in (part, "")]
    return (
        Stack(*spaced, *(Text(note, "dim") for note in explanation.notes)) if explanation.notes else Stack(*spaced[:-1])
    )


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


def _group(group: GroupExplanation) -> Table:
    decision, desired = group.decision, group.desired
    assert decision.match
    written = group.written
    what = f"{written['apiVersion']} {written['kind']}" if written else "keys on its pods"
    rows: list[tuple[str, RenderableType]] = [
        ("Group", Text.assemble((desired.name, "bold cyan"), (f"  for {group.target.name}, as {what}", "dim"))),
        ("Chain", _chain(decision)),
        ("Plugin", f"{decision.match.plugin.name} ({decision.match.how} match)"),
    ]
    # A preview shows the full gang. A live group shows what it asks for now, and why that is less.
    now = group.plan.progress if group.plan and group.present is not None else None
    rows.append(("Gang", _GangTree(now.gang if now else desired.gang, group.present, now.limits if now else {}).draw()))
    if group.plan and len(stages := group.plan.progress.stages) > 1:
        rows.append(("Stages", Stack(*(_stage(each, is_live=now is not None) for each in stages[:MAX_BRANCHES]))))
    if group.present is not None:
        rows.append(("Pods", _pods(group)))
    for term, (value, origin) in group.policy.items():
        if shown := _topology(value) if isinstance(value, Topology) else str(value):
            label = term.replace("_", " ").capitalize()
            rows.append((label, Text.assemble(shown, (f"  from {origin}", "dim"))))
    rows += [("Dropped", Text(loss, "yellow")) for loss in group.dropped]
    rows += [("Note", Text(note)) for note in (*group.notes, *(_notes_on_stages(group.plan) if group.plan else ()))]
    rows += [("Waiting for", Text(reason, "yellow")) for reason in group.waiting]
    return _rows(*rows)


def _pods(group: GroupExplanation) -> str:
    live, ended = group.live, len(group.decisions) - len(group.live)
    if not live:
        return f"{ended}, which {'has' if ended == 1 else 'have'} ended"
    bound, first = sum(bool(each.pod.text("spec.nodeName")) for each in live), live[0]
    counts = f"{len(live)}, of which {bound} on a node" + (f", and {ended} that ended" if ended else "")
    if first.leaf:
        return f"{counts}; {first.pod.name} is in the subgroup {first.leaf}"
    return f"{counts}; {first.pod.name}{', ...' if live[1:] else ''}"


def _stage(stage: Stage, *, is_live: bool) -> Text:
    needs = f"needs {stage.needs} pod{'' if stage.needs == 1 else 's'}"
    if not is_live or stage.state is StageState.LATER:
        state = f", {stage.state}" if is_live else ""
        return Text.assemble((f"{stage.name}  ", "bold"), needs + state)
    if stage.state is StageState.FINISHED:
        return Text.assemble((f"{stage.name}  ", "bold"), (stage.state, "dim"))
    style = "green" if stage.state is StageState.RUNNING else "yellow"
    return Text.assemble((f"{stage.name}  ", "bold"), f"{needs}, {stage.bound} on a node: ", (stage.state, style))


def _notes_on_stages(plan: GroupPlan) -> Iterator[str]:
    desired = plan.winner.desired
    if any(plan.domains_for(leaves[0].name) for leaves in desired.gang.stages.values()):
        yield "its pods get required pod affinity, so that the required topology level holds across stages"
    if not plan.resource.evicts_short_groups:
        return
    period = desired.policy.staleness_grace_period
    if desired.gang.is_staged and period and not period.startswith("-"):
        yield f"a stage that waits longer than the staleness grace period ({period}) gets the running pods evicted"
    elif plan.progress.starting and plan.counts.bound:
        yield "its running pods are not evicted while others wait, but a lost one's replacement waits with those"


@dataclass
class _GangTree:
    gang: Gang
    present: Counter[str | None] | None
    limits: Mapping[str | None, Limit]

    def draw(self) -> Tree:
        tree = Tree(Text.assemble(*self._label(None, self.gang)), guide_style="dim")
        self._grow(tree, None)
        return tree

    def _grow(self, tree: Tree, parent: str | None) -> None:
        children = self.gang.children.get(parent, ())
        for child in children[:MAX_BRANCHES]:
            self._grow(tree.add(Text.assemble(*self._label(child.name, child))), child.name)
        if len(children) > MAX_BRANCHES:
            tree.add(Text(f"and {len(children) - MAX_BRANCHES} more", "dim"))

    def _label(self, name: str | None, node: Gang | Subgroup) -> Iterator[Text]:
        present = self.present
        count = None if present is None else present[name] if name else present.total()
        if name:
            yield Text(f"{name}  ", "bold")
        yield _need(node.min_member, node.min_subgroups, count, len(self.gang.children.get(name, ())))
        if limit := self.limits.get(name):
            yield Text(f"  {limit}" if limit is Limit.ENDED else f"  for now: {limit}", "dim")
        elif present is None and node.upfront is not None and node.upfront < (node.min_member or 0):
            yield Text(f"  {node.upfront} at first: {Limit.UPFRONT}", "dim")
        if isinstance(node, Subgroup):
            yield Text(f"  {node.stage}" if node.stage and present is None else "", "dim")
            yield Text(f"  {_topology(node.topology)}" if node.topology else "", "dim")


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
