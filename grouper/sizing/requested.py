"""A gang that an annotation asks of one workload: all or some of its pods, or each block of its ordinals.

The minimum is what was asked, but never more than the workload wants. The group outlives its pods, as when the workload
is scaled to 0, and the next pods may be stored before the grouper has seen the new size. So while the workload wants
no pods, the group asks for the full number, and only the reconciler's next write lets fewer start.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from grouper import marks
from grouper.api import JOB, Gang, InvalidWorkload, Object, parse_integer
from grouper.model.decision import Decision, DesiredGroup, Variant
from grouper.model.groups import Minimums
from grouper.model.members import Counts, MemberSet
from grouper.model.problems import Problem, Reason
from grouper.model.reads import Reader, latest
from grouper.model.sizing import Limit, Progress, Sizing, Surroundings, Survey
from grouper.model.target import Target
from grouper.sizing import life, rollouts
from grouper.sizing.demand import REPLICA_SET, Demand, demand_of, owner_by_reference, pods_at_once
from grouper.sizing.from_plugin import COUNTING_ERRORS, FROM_PLUGIN, uncounted
from grouper.sizing.ordinals import STATEFUL_SET, open_ordinals, ordinal_count
from kubeio.resources import Json

ALL = 1_000_000
"""What `all` asks for. It is written only while the workload wants no pods, so that none can start before it falls."""


def awaits_its_size(minimum: int | None) -> bool:
    """Whether this is the minimum of a workload that wanted no pods. It counts nothing, and only keeps pods back."""
    return minimum == ALL


def minimum_text(minimum: int) -> str:
    """A minimum as users read it."""
    return "all" if awaits_its_size(minimum) else str(minimum)


@dataclass(frozen=True)
class Requested(Sizing):
    asked: int
    origin: str
    """The annotation and its holder, in words for the user."""
    ordinals: range | None = None
    """For a block: the ordinals of this group's pods, counted from 0."""
    demand: Demand = field(default_factory=Demand, compare=False)
    """How many pods the workload wants, or the block has."""
    is_outdated: bool = False
    """The group has the waiting pods of a revision that is being replaced. They start only if the workload runs."""

    precedence = 1

    def applied(self, decision: Decision, desired: DesiredGroup, target: Target, reader: Reader) -> DesiredGroup:
        """`desired` with this gang in place of the plugin's. Warnings are added to the decision."""
        decision.problems += self._warnings(desired, reader)
        sizing = replace(self, demand=demand_of(desired.owner, self.ordinals))
        return desired._replace(gang=Gang(self.asked), sizing=sizing)

    def survey(
        self, variant: Variant, sets: Sequence[MemberSet], stored: Object | None, around: Surroundings
    ) -> Survey:
        desired, reader = variant.desired, around.reader
        try:
            owner = latest(desired.owner, desired.namespace, reader)
            running = () if Counts(sets).bound else rollouts.bound_pods(owner, self.ordinals, reader)
            demand = demand_of(owner, self.ordinals)._replace(
                is_rolling=rollouts.is_rolling(owner, reader),
                runs_elsewhere=any(around.target.group_of(pod) != desired.name for pod in running),
            )
            warnings = [(variant.workload, problem) for problem in self._warnings(desired, reader)]
        except COUNTING_ERRORS as error:
            return uncounted(variant, sets, error)
        return Survey(replace(self, demand=demand), sets, warnings, block=self.ordinals)

    def progress(self, desired: DesiredGroup, counts: Counts, stored: Minimums | None) -> Progress:
        if not isinstance(desired.sizing, Requested):  # its template lacks the annotation that other members have
            return FROM_PLUGIN.progress(desired, counts, stored)
        asked, live, bound = desired.sizing.asked, counts.live.total(), counts.bound.total()
        if self.is_outdated:
            return life.progress(Gang(1 if bound or self.demand.runs_elsewhere else asked), counts, {}, None)
        minimum, step = (
            self.demand.minimum(asked, live, bound),
            self.demand.step(live, bound=bound, has_started=bound > 0),
        )
        in_steps = step is not None and max(step, 1) < minimum
        now = life.progress(Gang(max(step or 0, 1) if in_steps else minimum), counts, {}, stored, follows_binds=True)
        return replace(now, limits={None: Limit.ROLLING}) if in_steps else now

    def gates(self, decision: Decision, stored: Minimums | None) -> bool:
        return stored is not None and not self.is_outdated and stored.total < self.demand.minimum(self.asked)

    def metadata(self, desired: DesiredGroup) -> Json:
        theirs = desired.sizing
        return {"annotations": {marks.ASKED: str(theirs.asked)}} if isinstance(theirs, Requested) else {}

    @property
    def asked_by(self) -> str:
        return self.origin

    def log_fields(self, gang: Gang) -> dict[str, object]:
        return {"min_member": self.demand.minimum(self.asked), "min_member_from": self.origin}

    def caveats(self, desired: DesiredGroup) -> Iterator[str]:
        if desired.owner.kind != JOB.kind:
            yield "a rolling update is not a gang: new pods start in steps, beside the old ones"
        elif not self.ordinals and desired.owner.integer("spec.completions", 0) > (self.demand.wanted or ALL):
            yield "the Job's later waves are not gangs: each pod that succeeds is followed by the next one alone"

    def _warnings(self, desired: DesiredGroup, reader: Reader) -> Iterator[Problem]:
        """For a workload that gets a smaller gang than it asked for, now or during a rollout."""
        asked, origin = self.asked, self.origin
        if self.is_outdated:
            return
        # A ReplicaSet is small for much of a rollout. What its author set is on the workload above it.
        is_revision = desired.owner.gvk == REPLICA_SET.gvk and desired.owner.owner_references
        workload = latest(desired.source if is_revision else desired.owner, desired.namespace, reader)
        if self.ordinals:
            if 0 < (left := (count := ordinal_count(workload)) - self.ordinals.start) < asked:
                has = f"{workload} has {count} pods, so its last gang has {left}"
                message = f"the {origin} asks for gangs of {asked}, but {has}; make that a multiple of {asked}"
                yield Problem(Reason.GANG_CAPPED, message)
        elif count := pods_at_once(workload) or 0:
            if count < asked < ALL:
                size = "parallelism and completions" if workload.gvk == JOB.gvk else "replicas"
                has = f"{workload} has {count} at once, so that is its gang"
                message = f"the {origin} asks for {asked} pods, but {has}; lower it, or raise the {size}"
                yield Problem(Reason.GANG_CAPPED, message)
            if (step := rollouts.rollout_step(workload, count)) < min(asked, count):
                rolls = f"a rolling update of {workload} replaces {step} at a time, and those start without the others"
                remedy = "if its pods work only together, set spec.strategy.type to Recreate"
                message = f"its gang has {min(asked, count)} pods, but {rolls}; {remedy}"
                yield Problem(Reason.GANG_ROLLS_IN_STEPS, message)


def blocks_concerned(old: Object, new: Object) -> Callable[[range, int], bool] | None:
    """Tells whether a workload's progress alters the plan of a block with so many live pods. None is all blocks."""

    def common_to_all(owner: Object) -> tuple[bool, ...]:
        demand = demand_of(owner)
        return demand.is_final, demand.wanted == 0, owner.gvk == STATEFUL_SET and rollouts.has_old_pods(owner)

    def is_concerned(block: range, live: int) -> bool:
        wanted, wants = before.count_in(block), after.count_in(block)
        # A block that has all the pods that it asks for is not stuck, and is planned again when one of them ends.
        return wants > wanted or (wants < wanted and live < wanted)

    with contextlib.suppress(InvalidWorkload):
        if new.gvk in (JOB.gvk, STATEFUL_SET) and common_to_all(old) == common_to_all(new):
            before, after = open_ordinals(old), open_ordinals(new)
            return is_concerned
    return None


def while_idle(stored: Object, live: Sequence[Object], target: Target, reader: Reader) -> Json:
    """Raise the minimum of a group without pods to all that was asked."""
    assert target.groups
    asked = parse_integer(stored.annotations[marks.ASKED])
    if not asked:
        return {}
    if live:
        # Bound pods stay here when their annotation is removed, and their replacements go elsewhere. The group must
        # not be left short of those.
        is_left_behind = target.groups.minimums(stored).total > 1 and all(pod.text("spec.nodeName") for pod in live)
        return {"spec": target.groups.idle_spec(1)} if is_left_behind else {}
    if not stored.owner_references:
        return {}
    owner = stored.owner_references[0]
    is_job = (owner["apiVersion"], owner["kind"]) == (JOB.gvk.api_version, JOB.kind)
    try:
        job = owner_by_reference(stored.namespace, reader, owner, None) if is_job else None
        if is_job and (job is None or demand_of(job).wanted != 0):
            return {}  # it has finished, or is between two pods, and its size is as before
    except COUNTING_ERRORS:
        return {}
    spec = target.groups.idle_spec(asked)
    return {"spec": spec} if any(stored.part("spec").data.get(name) != spec[name] for name in spec) else {}
