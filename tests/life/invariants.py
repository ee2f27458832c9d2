"""What must hold for every kind of gang, judged by what the scheduler would do with the stored pods and groups."""

from collections import Counter

from grouper import marks
from grouper.cluster.eviction import JOB_FINALIZER
from tests.support.cluster import annotations_of, name_of, uid_of
from tests.support.grouping import group_name, is_gated, leaf
from tests.support.scheduler_view import is_bound


class Violation(AssertionError):
    def __init__(self, invariant, detail):
        super().__init__(f"{invariant}: {detail}")
        self.invariant = invariant


def _marks_of(group):
    return {key: value for key, value in annotations_of(group).items() if key.startswith("podmuster.io/")}


class Invariants:
    def __init__(self, world):
        self.world = world
        self._smallest, self._has_run = {}, set()
        """These two are since the last rest, as the grouper may know only an earlier moment."""
        self._whole, self._most_bound, self._group_of = {}, Counter(), {}
        self._was_short, self._giving_way = set(), set()

    def require(self, holds, invariant, detail):
        if not holds:
            groups = {name: (each["spec"], _marks_of(each)) for name, each in self.world.groups.items()}
            pods = {
                name_of(each): (group_name(each), each["spec"].get("schedulingGates"), is_bound(each))
                for each in self.world.pods
            }
            raise Violation(invariant, f"{detail}\nafter {self.world.story}\ngroups: {groups}\npods: {pods}")

    def _gangs(self):
        return [gang for each in self.world.workloads for gang in each.gangs()]

    def _is_held(self, group):
        return '"hold"' in annotations_of(self.world.groups.get(group, {"metadata": {}})).get(marks.CONTENTION, "")

    def check_any_moment(self):
        views = self.world.views()
        for each in filter(is_bound, self.world.pods):
            first = self._group_of.setdefault(uid_of(each), group_name(each))
            self.require(first == group_name(each), "no bound pod moves", name_of(each))
        for name, view in views.items():
            self._most_bound |= {(name, each): count for each, count in view.bound.items()}
            self._was_short |= {name} if view.short and view.bound else set()
        for gang in self._gangs():
            size = self._smallest[gang.name] = min(gang.size, self._smallest.get(gang.name, gang.size))
            if any(map(is_bound, gang.pods)):
                self._has_run.add((gang.name, gang.run))
            if (gang.name, gang.run) not in self._has_run:
                for view in (views[name] for name in set(map(group_name, gang.pods)) - {None}):
                    fewest = view.fewest_to_start(gang.pods)
                    self.require(not 0 < fewest < size, "all or nothing", f"{gang.name} can start {fewest} of {size}")
        self._check_evictions()

    def _check_evictions(self):
        evicted = [each for each in self.world.pods if "deletionTimestamp" in each["metadata"]]
        for each in evicted:
            name, group = name_of(each), group_name(each)
            owner = next((w for w in self.world.workloads if name.startswith(f"{w.name}-")), None)
            self.require(not owner or owner.gives_way, "some never give way", f"{name} was evicted")
            self.require(group in self._was_short, "some never give way", f"the whole gang of {name} was evicted")
            self.require(JOB_FINALIZER not in each["metadata"].get("finalizers", ()), "no workload fails", name)
            self._giving_way |= {uid_of(p) for p in self.world.pods if group_name(p) == group and is_bound(p)}

    def check_at_rest(self):
        views = self.world.views()
        for name, view in views.items():
            # A gang that has lost pods is the scheduler's to evict. One that we have asked more of is not.
            asks_for_more = any(view.minimums[each] > self._most_bound[name, each] for each in view.short)
            self.require(not (asks_for_more and view.would_evict), "no eviction", f"{name} is short, and not spared")
        for each in self.world.workloads:
            self._check_terms(each)
        for gang in self._gangs():
            bound = {uid_of(each) for each in gang.pods if is_bound(each)}
            waiting = [each for each in gang.pods if not is_bound(each)]
            before = self._whole.pop((gang.name, gang.run), None)
            if before and before <= bound:
                for name in {group_name(each) for each in gang.pods if uid_of(each) in before}:
                    is_added = views[name].placed(1) or not any(group_name(each) == name for each in waiting)
                    self.require(is_added or self._is_excused(name, gang), "what fits is added", gang.name)
            if bound and not waiting and len(bound) >= gang.size:
                self._whole[gang.name, gang.run] = bound
        self._smallest, self._has_run = {}, set()
        self.check_any_moment()

    def _is_excused(self, group, gang):
        """The scheduler adds nothing to a group while it lacks other pods, such as those of another stage."""
        view = self.world.views()[group]
        return self._is_held(group) or set(view.short) - set(map(leaf, gang.pods))

    def _check_terms(self, workload):
        inside = [each for gang in workload.gangs() for each in gang.pods if not is_gated(each)]
        for name in set(map(group_name, inside)) & self.world.groups.keys():
            spec = self.world.groups[name]["spec"]
            self.require(spec["queue"] == "team-a", "what is stated wins", f"the queue of {name}")
            is_stated = (spec["priorityClassName"] == "high-priority") == bool(workload.priority)
            self.require(is_stated, "what is stated wins", f"the priority of {name}")

    def is_contested(self):
        """Whether a round is under way, or a stalled gang holds what would make another whole."""
        views, free = self.world.views(), self.world.free
        if any(map(self._is_held, self.world.groups)):
            return True
        short = {
            name: (each, views[name])
            for each in self.world.workloads
            for name in set(map(group_name, each.pods)) - {None}
            if views[name].short and views[name].has_enough_pods
        }
        priority = {name: self.world.groups[name]["spec"]["priorityClassName"] for name in short}
        return any(
            free < waiter.lacking <= free + stalled.bound.total()
            for name, (workload, stalled) in short.items()
            for other, (_, waiter) in short.items()
            if workload.gives_way and other != name and waiter.bound and priority[name] == priority[other]
        )

    def check_that_all_run(self):
        left = [name_of(each) for each in self.world.pods if uid_of(each) in self._giving_way and is_bound(each)]
        self.require(not left, "a gang gives way entirely", f"{left} were left")
        for each in self.world.workloads:
            stuck = [name_of(pod) for pod in each.pods if not is_bound(pod) and pod not in each.may_wait]
            self.require(not stuck, "no hang", f"{stuck} wait in ample room")
