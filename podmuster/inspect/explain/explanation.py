"""What `explain` found out, as data. `drawing` prints it, and `-o json` is `Explanation.as_json`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from grouper.hub import whole
from grouper.model.decision import Decision, DesiredGroup, SchedulingPolicy
from grouper.model.members import Counts
from grouper.model.problems import Problem
from grouper.model.target import Target, is_live
from grouper.plan.group_plan import GroupPlan
from grouper.plan.status import GangStatus, Wait
from kubeio.resources import Json


class Cause(NamedTuple):
    """One reason why a workload is not running."""

    about: str
    text: str
    next_step: str
    likeness: str = ""
    """Causes that have the same are given once."""


@dataclass
class GroupExplanation:
    target: Target
    name: str
    decisions: list[Decision] = field(default_factory=list)
    """Of the pods that ask for it. There are none if somebody else made it, as Grove or a user may."""
    bystanders: list[Decision] = field(default_factory=list)
    """For such a group: why podmuster leaves its pods alone."""
    plan: GroupPlan | None = None
    """None if no live pod asks for it, and under a target without a group resource."""
    stored: Json | None = None
    status: GangStatus | None = None
    """None in a preview."""
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    """Those of the notes that the grouper warns of."""
    waits: list[Wait] = field(default_factory=list)
    details: list[str] = field(default_factory=list)
    """What its single pods wait for."""

    @property
    def waiting(self) -> list[str]:
        return [*(wait.message for wait in self.waits), *self.details]

    @property
    def live(self) -> list[Decision]:
        return [each for each in self.decisions if is_live(each.pod)]

    @property
    def present(self) -> Counter[str | None] | None:
        """Its live members by leaf. None in a preview."""
        if self.status is None:
            return None
        if self.plan and self.plan.survey.refused:
            return self.plan.counts.live
        return Counter(each.leaf for each in self.live) if self.decisions else self.status.live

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
        """Each term of the scheduling policy, with its origin in a pod that asks for the value which the group has."""
        speakers = {term: self._speaker_for(term) for term in SchedulingPolicy._fields if self.decisions}
        return {
            term: (getattr(each.variant.desired.policy, term), each.origins[term]) for term, each in speakers.items()
        }

    @property
    def written(self) -> Json | None:
        """The group as podmuster writes it, or as it is stored if podmuster does not."""
        if self.plan:
            return self.plan.planned
        if not self.decisions:
            return self.stored and whole(self.stored).data
        return self.target.groups.render(self.desired, Counts().facts, None) if self.target.groups else None

    @property
    def dropped(self) -> list[str]:
        return [problem.message for problem in self.target.loss_problems(self.desired)] if self.decisions else []

    def note(self, *texts: str) -> None:
        self.notes += [text for text in dict.fromkeys(texts) if text and text not in self.notes]

    def warn(self, problems: Iterable[Problem]) -> None:
        for message in (problem.message for problem in problems if problem.message not in self.warnings):
            self.warnings.append(message)
            self.note(message)

    def as_json(self) -> Json:
        present = self.present
        return {
            "name": self.name,
            "target": self.target.name,
            "origins": {term: origin for term, (_, origin) in self.policy.items()},
            "present": None if present is None else {leaf or "": count for leaf, count in present.items()},
            "dropped": self.dropped,
            "notes": self.notes,
            "stages": [each._asdict() for each in self.plan.progress.stages] if self.plan else [],
            "waitingFor": self.waiting,
            "waitingReasons": list(dict.fromkeys(wait.reason for wait in self.waits)),
        }

    def _speaker_for(self, term: str) -> Decision:
        """Where members disagree, each term may have been won by another. The target tells which, by its spec."""
        plan = self.plan
        if not (plan and plan.stored and len(plan.variants) > 1):
            return self.decision
        own, stored = self.desired, plan.stored.part("spec").data
        usual = plan.resource.spec(own)
        for value, speaker in {getattr(each.variant.desired.policy, term): each for each in self.decisions}.items():
            spec = plan.resource.spec(own._replace(policy=own.policy._replace(**{term: value})))
            differing = [name for name in spec.keys() | usual.keys() if spec.get(name) != usual.get(name)]
            if differing and all(spec.get(name) == stored.get(name) for name in differing):
                return speaker
        return self.decision


@dataclass
class Explanation:
    groups: list[GroupExplanation] = field(default_factory=list)
    ungrouped: list[Decision] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    causes: list[Cause] = field(default_factory=list)
    history: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    """The keys that do nothing. In a preview, also what would be refused or warned of."""
    runs: bool = False
    """It has all its pods, and they are Ready."""
    failed: bool = False
    """Whether some workload cannot be grouped."""
    _by_name: dict[tuple[Target, str, str], GroupExplanation] = field(default_factory=dict, init=False)

    def group(self, target: Target, namespace: str, name: str) -> GroupExplanation:
        """The group of this name, which is added if it is new."""
        if (key := (target, namespace, name)) not in self._by_name:
            self.groups.append(self._by_name.setdefault(key, GroupExplanation(target, name)))
        return self._by_name[key]

    def add(self, decision: Decision, target: Target | None) -> GroupExplanation | None:
        """Take in one pod. Returns the group that it asks for, if any."""
        if not (decision.desired and target):
            self.ungrouped.append(decision)
            return None
        group = self.group(target, *decision.desired.key)
        group.decisions.append(decision)
        group.note(*decision.notes)
        group.warn(decision.problems)
        return group

    @property
    def decisions(self) -> list[Decision]:
        return [*(decision for group in self.groups for decision in group.decisions), *self.ungrouped]

    def as_json(self) -> Json:
        return {
            "podGroups": [written for group in self.groups if (written := group.written)],
            "groups": [group.as_json() for group in self.groups],
            "pods": [{"outcome": decision.outcome, **decision.log_fields()} for decision in self.decisions],
            "notes": self.notes,
            "causes": [{"about": each.about, "cause": each.text, "next": each.next_step} for each in self.causes],
            "runs": self.runs,
            "history": self.history,
            "problems": self.problems,
        }
