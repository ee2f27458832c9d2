"""What `explain` found out, as data. `drawing` prints it, and `-o json` is `Explanation.as_json`."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field

from grouper.decision.checks import queue_checks
from grouper.hub import whole
from grouper.model.decision import Decision, DesiredGroup
from grouper.model.target import Target
from grouper.plan.group_plan import GroupPlan
from grouper.plan.members import Counts
from grouper.plan.status import GangStatus
from grouper.plan.waiting import Wait
from kubeio.resources import Json

_SPEC_FIELDS = {
    "queue": "queue",
    "priority": "priorityClassName",
    "preemptibility": "preemptibility",
    "preemption_delay": "preemptionDelay",
    "staleness_grace_period": "stalenessGracePeriod",
    "topology": "",
}


@dataclass
class GroupExplanation:
    target: Target
    decisions: list[Decision]
    """Of its members."""
    plan: GroupPlan | None = None
    """None under a target without a group resource, and for a group whose pods have all ended."""
    stored: Json | None = None
    present: Counter[str | None] | None = None
    """Live members by leaf. None in a preview."""
    notes: list[str] = field(default_factory=list)
    waiting: list[str] = field(default_factory=list)
    waits: list[Wait] = field(default_factory=list)
    """The part of `waiting` that the plan knows of."""

    @property
    def live(self) -> list[Decision]:
        return [each for each in self.decisions if not (each.pod.finished or each.pod.terminating)]

    @property
    def decision(self) -> Decision:
        """A member that asks for what the group has, and so can speak for it."""
        if self.plan is None:
            return self.decisions[0]
        winner, candidates = self.plan.winner, self.live or self.decisions
        return next((each for each in candidates if each.variant.agrees_with(winner)), candidates[0])

    @property
    def desired(self) -> DesiredGroup:
        return self.decision.variant.desired

    @property
    def policy(self) -> dict[str, tuple[object, str]]:
        """Each with its origin. Members can win on different terms, so the stored value picks whose is shown."""
        stored, found = self.plan.stored if self.plan else None, {}
        for term, field_name in _SPEC_FIELDS.items():
            have = stored.part("spec").data.get(field_name, "") if stored and field_name else None
            asking = (each for each in self.decisions if getattr(each.variant.desired.policy, term) == have)
            speaker = next(asking, self.decision) if self.plan and len(self.plan.variants) > 1 else self.decision
            found[term] = getattr(speaker.variant.desired.policy, term), speaker.origins[term]
        return found

    @property
    def written(self) -> Json | None:
        if self.plan:
            return self.plan.planned
        return self.target.groups.render(self.desired, Counts().facts, None) if self.target.groups else None

    @property
    def dropped(self) -> list[str]:
        return [problem.message for problem in self.target.loss_problems(self.desired)]

    def note(self, *texts: str) -> None:
        self.notes += [text for text in dict.fromkeys(texts) if text and text not in self.notes]

    def as_json(self) -> Json:
        return {
            "name": self.desired.name,
            "target": self.target.name,
            "origins": {term: origin for term, (_, origin) in self.policy.items()},
            "present": None if self.present is None else {leaf or "": n for leaf, n in self.present.items()},
            "dropped": self.dropped,
            "notes": self.notes,
            "stages": [each._asdict() for each in self.plan.progress.stages] if self.plan else [],
            "waitingFor": self.waiting,
            "waitingReasons": [wait.reason for wait in self.waits],
        }


@dataclass
class StoredGroup:
    """A group that none of its pods asks podmuster for, such as one that Grove or a user wrote."""

    target: Target
    name: str
    stored: Json | None
    status: GangStatus
    decisions: list[Decision]
    notes: list[str] = field(default_factory=list)
    waiting: list[str] = field(default_factory=list)
    waits: list[Wait] = field(default_factory=list)

    def as_json(self) -> Json:
        return {
            "name": self.name,
            "target": self.target.name,
            "origins": {},
            "present": {leaf or "": count for leaf, count in self.status.live.items()},
            "dropped": [],
            "notes": self.notes,
            "stages": [],
            "waitingFor": self.waiting,
            "waitingReasons": [wait.reason for wait in self.waits],
        }


@dataclass
class Explanation:
    groups: list[GroupExplanation] = field(default_factory=list)
    stored_groups: list[StoredGroup] = field(default_factory=list)
    ungrouped: list[Decision] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    failed: bool = False
    """Whether some workload cannot be grouped."""
    _by_name: dict[tuple[Target, str, str], GroupExplanation] = field(default_factory=dict, init=False)

    def add(self, decision: Decision, target: Target | None) -> GroupExplanation | None:
        if not (decision.desired and target):
            self.ungrouped.append(decision)
            return None
        key = target, decision.desired.namespace, decision.desired.name
        if key not in self._by_name:
            self.groups.append(self._by_name.setdefault(key, GroupExplanation(target, [])))
        group = self._by_name[key]
        group.decisions.append(decision)
        group.note(*decision.notes, *(problem.message for problem in decision.problems))
        group.note(*(problem.message for problem in queue_checks(decision, target).conflicts))
        return group

    @property
    def decisions(self) -> list[Decision]:
        return [*(decision for group in self.groups for decision in group.decisions), *self.ungrouped]

    def as_json(self) -> Json:
        return {
            "podGroups": [written for group in self.groups if (written := group.written)]
            + [whole(group.stored).data for group in self.stored_groups if group.stored],
            "groups": [group.as_json() for group in self.groups] + [group.as_json() for group in self.stored_groups],
            "pods": [{"outcome": decision.outcome, **decision.log_fields()} for decision in self.decisions],
            "notes": self.notes,
        }
