"""Draws an Explanation on a terminal."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from rich.console import Group as Stack
from rich.console import RenderableType
from rich.table import Table
from rich.tree import Tree

from grouper.api import Gang, Object, Subgroup, Topology, keys
from grouper.model.decision import Decision, Outcome
from grouper.model.groups import EvictsShortGroups
from grouper.model.sizing import Limit, Stage, StageState, applicant
from grouper.plan.group_plan import GroupPlan
from grouper.plan.status import pods_text
from grouper.queues.choice import stored_queue
from grouper.sizing import awaits_its_size
from podmuster.inspect.explain.explanation import Explanation, GroupExplanation
from podmuster.inspect.explain.pod_waits import SCHEDULER_SAYS
from podmuster.terminal import Text

MAX_BRANCHES = 12


def draw(explanation: Explanation) -> RenderableType:
    said = [*explanation.problems, *(cause.text for cause in explanation.causes)]
    parts: list[RenderableType] = []
    for first, *others in _alike_groups(explanation.groups):
        table = (_group if first.decisions else _stored_group)(_without(first, said))
        if others:
            table.add_row("Likewise", f"{len(others)} more of its pods, each in a group of its own")
        parts.append(table)
    drawn = {id(decision) for group in explanation.groups for decision in group.bystanders}
    alike: dict[tuple[Outcome, str], list[Decision]] = {}
    for decision in (each for each in explanation.ungrouped if id(each) not in drawn):
        alike.setdefault((decision.outcome, decision.reason), []).append(decision)
    parts += map(_ungrouped, alike.values())
    if explanation.notes:
        parts.append(Stack(*(Text(note, "dim") for note in explanation.notes)))
    # These come last, as that is what stays on the screen.
    rows = [("History", Text(each)) for each in explanation.history]
    for cause in explanation.causes:
        rows += [("Cause", Text(cause.text, "bold red")), ("Next", Text(cause.next_step))]
    rows += [("Problem", Text(each, "red")) for each in explanation.problems]
    rows += [("State", Text("it runs, and all its pods are Ready", "green"))] if explanation.runs else []
    parts += [_rows(*rows)] if rows else []
    return Stack(*[each for part in parts for each in (part, "")][:-1])


def _alike_groups(groups: Sequence[GroupExplanation]) -> Iterable[list[GroupExplanation]]:
    """A Deployment has a group for each pod, and may have a thousand pods."""
    found: dict[object, list[GroupExplanation]] = {}
    for each in groups:
        if each.decisions and each.decision.has_own_group:
            owners = tuple(owner.uid for owner in each.decision.chain)
            key: object = each.target, owners, len(each.live), tuple(wait.reason for wait in each.waits), *each.notes
        else:
            key = id(each)
        found.setdefault(key, []).append(each)
    return found.values()


def _without(group: GroupExplanation, said: Sequence[str]) -> GroupExplanation:
    """The group without the lines that are drawn at the end."""
    details = [each for each in group.details if not each.startswith(SCHEDULER_SAYS) or not said]
    return replace(group, notes=[each for each in group.notes if each not in said], details=details)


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
    return Text.assemble(*(part for link in links for part in (link, " → ")), "pod")


def _group(group: GroupExplanation) -> Table:
    decision, desired = group.decision, group.desired
    assert decision.match
    written = group.written
    what = f"{written['apiVersion']} {written['kind']}" if written else "keys on its pods"
    rows: list[tuple[str, RenderableType]] = [
        ("Group", Text.assemble((desired.name, "bold cyan"), (f"  for {group.target.name}, as {what}", "dim"))),
    ]
    if desired.sizing.has_several_owners:
        rows.append(("Parts", Stack(*_parts(group))))
    else:
        rows += [("Chain", _chain(decision)), ("Plugin", f"{decision.match.plugin.name} ({decision.match.how} match)")]
    if desired.sizing.asked_by:
        rows.append(("Asked by", Text(f"the {desired.sizing.asked_by}")))
    # A preview shows the full gang. A live group shows what it asks for now, and why that is less.
    now = group.plan.progress if group.plan and group.present is not None else None
    full = group.plan.progress.gang if group.plan and not desired.sizing.operator_knows_gang else desired.gang
    rows.append(("Gang", _GangTree(now.gang if now else full, group.present, now.limits if now else {}).draw()))
    if group.plan and len(stages := group.plan.progress.stages) > 1:
        rows.append(("Stages", Stack(*(_stage(each, is_live=now is not None) for each in stages[:MAX_BRANCHES]))))
    if group.present is not None:
        rows.append(("Pods", _pods(group)))
    for term, (value, origin) in group.policy.items():
        if shown := _topology(value) if isinstance(value, Topology) else str(value):
            label = term.replace("_", " ").capitalize()
            rows.append((label, Text.assemble(shown, (f"  from {origin}", "dim"))))
    rows += [("Dropped", Text(loss, "yellow")) for loss in group.dropped]
    rows += [("Note", Text(note)) for note in (*group.notes, *(_notes_on_life(group.plan) if group.plan else ()))]
    rows += [("Waiting for", Text(reason, "yellow")) for reason in group.waiting]
    return _rows(*rows)


def _parts(group: GroupExplanation) -> Iterator[Text]:
    speakers = list({applicant(each.variant.desired): each for each in group.decisions}.values())
    for decision in speakers[:MAX_BRANCHES]:
        role = decision.variant.desired.sizing.role
        yield Text.assemble(
            _chain(decision) if decision.chain else str(decision.pod),
            (f"  as {role}" if role else "", "dim"),
        )
    if len(speakers) > MAX_BRANCHES:
        yield Text(f"and {len(speakers) - MAX_BRANCHES} more", "dim")


def _stored_group(group: GroupExplanation) -> Table:
    assert group.status
    status, stored = group.status, Object(group.stored) if group.stored else None
    rows: list[tuple[str, RenderableType]] = [
        ("Group", Text.assemble((group.name, "bold cyan"), (f"  for {group.target.name}, as it is stored", "dim")))
    ]
    if stored and stored.owner_references:
        rows.append(
            (
                "Owner",
                Text(", ".join(f"{each['kind']}/{each['name']}" for each in stored.owner_references[:MAX_BRANCHES])),
            )
        )
    if status.gang:
        rows.append(("Gang", _GangTree(status.gang, status.live, {}).draw()))
    rows.append(("Pods", _pod_counts(status.live.total(), status.bound.total(), status.ended)))
    if stored and (queue := stored_queue(group.target, stored).name):
        rows.append(("Queue", Text(queue)))
    if first := next(iter(group.bystanders), None):
        rows.append(("Note", Text(first.reason)) if group.target.is_marked(first.pod) else _outcome(first))
    rows += [("Note", Text(note)) for note in group.notes]
    return _rows(*rows, *(("Waiting for", Text(reason, "yellow")) for reason in group.waiting))


def _pod_counts(live: int, bound: int, ended: int) -> str:
    if not live:
        return f"{ended}, which {'has' if ended == 1 else 'have'} ended" if ended else "none"
    return f"{live}, of which {bound} on a node" + (f", and {ended} that ended" if ended else "")


def _pods(group: GroupExplanation) -> str:
    live, ended = group.live, len(group.decisions) - len(group.live)
    counts = _pod_counts(len(live), sum(bool(each.pod.text("spec.nodeName")) for each in live), ended)
    if not live:
        return counts
    first = live[0]
    if first.leaf:
        return f"{counts}; {first.pod.name} is in the subgroup {first.leaf}"
    return f"{counts}; {first.pod.name}{', ...' if live[1:] else ''}"


def _stage(stage: Stage, *, is_live: bool) -> Text:
    needs = f"needs {pods_text(stage.needs)}"
    if not is_live or stage.state is StageState.LATER:
        state = f", {stage.state}" if is_live else ""
        return Text.assemble((f"{stage.name}  ", "bold"), needs + state)
    if stage.state is StageState.FINISHED:
        return Text.assemble((f"{stage.name}  ", "bold"), (stage.state, "dim"))
    style = "green" if stage.state is StageState.RUNNING else "yellow"
    return Text.assemble((f"{stage.name}  ", "bold"), f"{needs}, {stage.bound} on a node: ", (stage.state, style))


def _notes_on_life(plan: GroupPlan) -> Iterator[str]:
    desired = plan.winner.desired
    yield from plan.survey.sizing.caveats(desired)
    if any(plan.placement.domains_for(leaves[0].name) for leaves in desired.gang.stages.values()):
        yield "its pods get required pod affinity, so that the required topology level holds across stages"
    if not isinstance(plan.resource, EvictsShortGroups):
        return
    period = desired.policy.staleness_grace_period
    if not desired.sizing.operator_knows_gang:
        if not period:
            yield f"if it loses pods, the rest run on and hold their GPUs; {keys.STALENESS_GRACE_PERIOD} changes that"
    elif desired.gang.is_staged and period and not period.startswith("-"):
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
    needs = "needs all its pods" if awaits_its_size(pods) else f"needs {pods_text(pods)}"
    return Text(needs) if present is None else Text(f"{needs}, has {present}", "green" if present >= pods else "red")


def _topology(topology: Topology) -> str:
    levels = [
        f"{word} one {level}"
        for word, level in (("within", topology.required), ("best within", topology.preferred))
        if level
    ]
    return f"{', '.join(levels) or 'anywhere'} of {topology.name or 'no topology'}" if any(topology) else ""


def _outcome(decision: Decision) -> tuple[str, Text]:
    label, style = {
        Outcome.SKIPPED: ("Left alone", ""),
        Outcome.WAITING: ("Waiting for", "yellow"),
        Outcome.INVALID: ("Invalid", "red"),
    }[decision.outcome]
    return label, Text(decision.reason, style)


def _ungrouped(alike: list[Decision]) -> Table:
    decision = alike[0]
    rows: list[tuple[str, RenderableType]] = [
        ("Not grouped", Text(str(decision.pod) + (f" and {len(alike) - 1} more" if alike[1:] else ""), "bold"))
    ]
    rows += [("Chain", _chain(decision))] if decision.chain else []
    rows += [("Plugin", f"{decision.match.plugin.name} ({decision.match.how} match)")] if decision.match else []
    return _rows(*rows, _outcome(decision), *(("Note", Text(each.message)) for each in decision.problems))
