"""A JobSet's operator and KAI's rules, written apart from the grouper, for the grouper's state machine."""

from collections import Counter
from dataclasses import dataclass, field

from tests.support.cluster import name_of
from tests.support.grouping import leaf


@dataclass
class Job:
    """One Job of the JobSet in its present attempt, with what has happened to it."""

    role: str
    index: int
    parallelism: int
    completions: int
    stored: dict | None = None
    succeeded: int = 0
    smallest_size: int = 0
    """The grouper may not have seen a growth yet, so the Job starts whole if it starts with this many."""
    most_bound: int = 0
    grew_while_running: bool = False
    pods: dict = field(default_factory=dict)
    """Whether each live pod is bound, by name."""

    @property
    def leaf(self):
        return f"{self.role}-replica-{self.index}"

    @property
    def wanted(self):
        return min(self.parallelism, self.completions - self.succeeded)

    @property
    def bound(self):
        return [name for name, is_bound in self.pods.items() if is_bound]


class SchedulersView:
    """What KAI would make of a stored group and its live pods."""

    def __init__(self, group, pods):
        spec = group["spec"] if group else {}
        self.minimums = {each["name"]: each["minMember"] for each in spec.get("subGroups", ()) if "minMember" in each}
        self.minimums = self.minimums or ({None: spec.get("minMember", 0)} if group else {})
        self.never_evicts = spec.get("stalenessGracePeriod", "").startswith("-")
        # It sets aside a pod that is gated, or whose leaf is not listed.
        counted = [each for each in pods if leaf(each) in self.minimums and not each["spec"].get("schedulingGates")]
        self.set_aside = sorted(name_of(each) for each in pods if each not in counted)
        self.bound = Counter(leaf(each) for each in counted if each["spec"].get("nodeName"))
        self.pending = {name: [] for name in self.minimums}
        for each in counted:
            if not each["spec"].get("nodeName"):
                self.pending[leaf(each)].append(each)

    @property
    def short(self):
        return [name for name, minimum in self.minimums.items() if self.bound[name] < minimum]

    @property
    def has_enough_pods(self):
        return all(self.bound[name] + len(self.pending[name]) >= self.minimums[name] for name in self.short)

    @property
    def would_evict(self):
        return bool(self.short and self.bound and not self.never_evicts)

    def placed(self, room):
        """The pods that get a node: all that the minimums lack or none, and then others one by one."""
        needed = [each for name in self.short for each in self.pending[name][: self.minimums[name] - self.bound[name]]]
        if not self.has_enough_pods or len(needed) > room:
            return []
        return [*needed, *(each for pods in self.pending.values() for each in pods if each not in needed)][:room]
