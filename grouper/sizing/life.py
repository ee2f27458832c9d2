"""What a gang asks of the scheduler at one moment of its life.

A plugin describes the full gang, but operators create pods in stages, pods end, and workloads grow. A minimum that
counts pods which cannot exist hangs the workload. One that is above the number of running pods is worse, as a
scheduler may evict every pod of a running group that stays short of any minimum. So:

1. A stage is listed only while it has a live pod, and then whole. A pod that comes before that write is gated,
   so that the stage's pods cannot start one by one.
2. A leaf with up-front pods asks for just those until it has more.
3. No minimum is above what can still exist. A finished leaf stays listed, at 0.
4. Beside bound pods a minimum falls at once, but rises only when that many are bound. What fits is added meanwhile.
5. Only pods that are starting may ask for more: a stage with no bound pod, the rest of a leaf after its up-front pods,
   or a leaf that restarts alone. The group is then `starting` until nothing is short, which suspends that eviction.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from grouper.api import Gang, Subgroup, memoized
from grouper.model.decision import FIRST_STAGE
from grouper.model.flat import flatten
from grouper.model.groups import Minimums
from grouper.model.members import Counts
from grouper.model.sizing import Limit, Progress, Stage, StageState


class _Leaf(NamedTuple):
    """A leaf, or a whole gang that has none, with its pods."""

    name: str | None
    declared: int
    upfront: int | None
    restarts_alone: bool
    live: int
    bound: int

    @property
    def is_starting(self) -> bool:
        """Whether rule 5 lets it ask for more pods, though others of its stage run."""
        follows_upfront = self.upfront is not None and self.bound == self.upfront < self.live
        return follows_upfront or (self.restarts_alone and self.live > 0 and not self.bound)


def progress(
    gang: Gang,
    counts: Counts,
    remaining: Mapping[str | None, int],
    stored: Minimums | None,
    *,
    follows_binds: bool = False,
) -> Progress:
    """Apply the five rules to the full `gang`.

    remaining: the most pods that can still exist, by leaf. A leaf that it lacks has no such limit.
    stored: None if the group does not exist.
    follows_binds: under rule 4, raise a minimum with each pod that is bound, and not only with the last. That costs
        more writes, and is safe only in a group that is never evicted for being short.
    """
    live_stages = {gang.stage_of(leaf) for leaf in counts.live} or {gang.stage_of(None)}
    bound_stages = {gang.stage_of(leaf) for leaf in counts.bound}
    minimums: dict[str | None, int] = {}
    limits: dict[str | None, Limit] = {}
    stages, begins, raised, short = [], False, False, False
    for stage, leaves in _leaves_by_stage(gang, counts).items():
        for leaf in leaves:
            if stage not in live_stages and remaining.get(leaf.name) != 0:
                continue
            minimum, limit = _possible(leaf, remaining)
            before = leaf.bound if stored is None else stored.of(leaf.name)
            if minimum > leaf.bound:
                if stage in bound_stages and not leaf.is_starting:
                    if before is not None and minimum > before:
                        minimum, limit = max(before, leaf.bound if follows_binds else 0), Limit.GROWING
                else:
                    # A replaced pod and a restarted leaf look alike. Count it as a restart only if the minimum rises.
                    begins |= gang.is_staged or before is None
                raised |= stored is not None and before is not None and minimum > before
                short |= minimum > leaf.bound
            minimums[leaf.name] = minimum
            if limit:
                limits[leaf.name] = limit
        stages.append(_stage(stage, leaves, minimums, remaining))
    now = _with_minimums(gang, minimums, remaining.get(None))
    if counts.succeeded and (gang.is_staged or Limit.ENDED in limits.values()):
        now = replace(now, min_member=flatten(now).minimum + counts.succeeded, min_subgroups=None)
    if stored and bound_stages and not (begins or raised) and (capped := _without_growth(now, counts, stored)):
        now, limits[None] = capped, Limit.GROWING
    starting = short and (raised or (begins and bool(bound_stages)) or bool(stored and stored.starting))
    return Progress(now, stages, limits, starting)


def _leaves_by_stage(gang: Gang, counts: Counts) -> dict[str | None, list[_Leaf]]:
    if not gang.subgroups:
        return {
            None: [_Leaf(None, gang.min_member or 0, gang.upfront, False, counts.live.total(), counts.bound.total())]
        }
    live, bound = counts.live, counts.bound
    return {
        stage: [
            _Leaf(each.name, each.min_member or 0, each.upfront, each.restarts_alone, live[each.name], bound[each.name])
            for each in leaves
        ]
        for stage, leaves in gang.stages.items()
    }


def _possible(leaf: _Leaf, remaining: Mapping[str | None, int]) -> tuple[int, Limit | None]:
    """The leaf's minimum without the pods that cannot exist yet, or any more."""
    minimum, limit = leaf.declared, None
    if remaining.get(leaf.name, minimum) < minimum:
        minimum, limit = remaining[leaf.name], Limit.ENDED
    if leaf.upfront is not None and leaf.live <= leaf.upfront < minimum:
        minimum, limit = leaf.upfront, Limit.UPFRONT
    return minimum, limit


def _stage(
    name: str | None, leaves: list[_Leaf], minimums: Mapping[str | None, int], remaining: Mapping[str | None, int]
) -> Stage:
    live, bound = sum(leaf.live for leaf in leaves), sum(leaf.bound for leaf in leaves)
    needs = sum(minimums.get(leaf.name, leaf.declared) for leaf in leaves)
    if live:
        is_running = bound and all(leaf.bound >= minimums[leaf.name] for leaf in leaves)
        state = StageState.RUNNING if is_running else StageState.WAITING
    else:
        state = StageState.FINISHED if all(remaining.get(leaf.name) == 0 for leaf in leaves) else StageState.LATER
    return Stage(name or FIRST_STAGE, state, needs, live, bound)


def _with_minimums(gang: Gang, minimums: Mapping[str | None, int], most_in_all: int | None) -> Gang:
    """The gang with only the leaves of `minimums`, and their parents. It is `gang` itself if nothing differs."""

    def listed(parent: str | None) -> dict[str, Subgroup]:
        found: dict[str, Subgroup] = {}
        for child in gang.children.get(parent, ()):
            if child.name in minimums:
                same = child.min_member == minimums[child.name]
                found[child.name] = child if same else replace(child, min_member=minimums[child.name])
            elif below := listed(child.name):
                found |= {child.name: replace(child, min_subgroups=capped(child.name, child, below)), **below}
        return found

    def capped(name: str | None, node: Gang | Subgroup, found: Mapping[str, Subgroup]) -> int | None:
        children = sum(child.name in found for child in gang.children.get(name, ()))
        is_whole = children == len(gang.children.get(name, ()))
        return node.min_subgroups if is_whole or node.min_subgroups is None else min(node.min_subgroups, children)

    found, total = listed(None), gang.min_member
    if total is not None:
        left_out = sum((gang.by_name[leaf].min_member or 0) - minimums.get(leaf, 0) for leaf in gang.leaves)
        lowered = minimums.get(None, total - left_out)
        # Some schedulers refuse a group with a minimum of 0, so only its author may ask for that.
        total = max(min(lowered, total if most_in_all is None else most_in_all), min(total, 1))
    subgroups = tuple(found[each.name] for each in gang.subgroups if each.name in found)
    if (total, subgroups) == (gang.min_member, gang.subgroups):
        return gang
    return replace(gang, min_member=total, min_subgroups=capped(None, gang, found), subgroups=subgroups)


def _without_growth(gang: Gang, counts: Counts, stored: Minimums) -> Gang | None:
    """The gang with its own minimum kept from rising, by rule 4. None if that may be written as it is."""
    total = flatten(gang).minimum if stored.leaves is None else gang.min_member or 0
    if total <= max(stored.total, counts.bound.total() + counts.succeeded, 1):
        return None
    if stored.leaves is not None:
        return replace(gang, min_member=stored.total)
    # This scheduler's group does not tell which leaf grew, so for now it asks for any pods, as many as before.
    optional = [each if each.min_member is None else replace(each, min_member=0) for each in gang.subgroups]
    return replace(gang, min_member=stored.total, min_subgroups=None, subgroups=optional)


@memoized
def understated_stages(gang: Gang, stored: Minimums) -> frozenset[str | None]:
    """The stages for which the stored group asks for too few pods, so that part of them could start."""

    def at_first(node: Gang | Subgroup) -> int:
        return min(node.min_member or 0, node.upfront or node.min_member or 0)

    if not gang.subgroups:
        return frozenset([None] if stored.total < at_first(gang) else [])
    if stored.leaves is not None:
        return frozenset(
            stage
            for stage, leaves in gang.stages.items()
            if any((stored.of(leaf.name) or 0) < at_first(leaf) for leaf in leaves)
        )
    # A sum does not tell which stages it counts. It is surely enough only for the first, or if it counts them all.
    first = gang.stage_of(None)
    first_write = _with_minimums(gang, {leaf.name: at_first(leaf) for leaf in gang.stages[first]}, None)
    return frozenset(
        stage for stage in gang.stages if stored.total < flatten(first_write if stage == first else gang).minimum
    )
