"""KAI's rules for a gang, written apart from the grouper."""

from collections import Counter

from tests.support.cluster import name_of
from tests.support.grouping import leaf

UNPLACEABLE = {"pool": "mistyped"}
"""A node selector that no node matches."""


def is_live(pod):
    return pod["status"]["phase"] in ("Pending", "Running") and "deletionTimestamp" not in pod["metadata"]


def is_bound(pod):
    return is_live(pod) and "nodeName" in pod["spec"]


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
            if not each["spec"].get("nodeName") and each["spec"].get("nodeSelector") != UNPLACEABLE:
                self.pending[leaf(each)].append(each)

    @property
    def waiting(self):
        return [each for pods in self.pending.values() for each in pods]

    @property
    def lacking(self):
        return sum(self.minimums[name] - self.bound[name] for name in self.short)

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
        return [*needed, *(each for each in self.waiting if each not in needed)][:room]

    def fewest_to_start(self, pods):
        """The fewest of these pods that could get a node, if the room were least in their favour. 0 if none can."""
        if not self.has_enough_pods or not any(each in pods for each in self.waiting):
            return 0
        others = Counter(leaf(each) for each in self.waiting if each not in pods)
        return max(sum(max(self.minimums[name] - self.bound[name] - others[name], 0) for name in self.short), 1)
