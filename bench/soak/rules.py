"""What must hold of a group throughout its life, checked at each change in the history.

The rules count for themselves, from the stored objects and from what each author expects, so that a fault in the
grouper cannot hide here too. Some must hold at every moment. The others may be broken while the grouper catches up.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from bench.soak.history import OWNERS, apply
from bench.soak.life import LIFE
from kubeio.resources import PODS
from podmuster.sandbox.simulation import POD_GROUPS
from podmuster_plugins.jobset import ATTEMPT_LABEL
from tests.support.cluster import labels_of, name_of
from tests.support.grouping import group_name, leaf
from tests.support.invariants import is_live
from tests.support.scheduler_view import SchedulersView

GRACE_SECONDS = 60
"""KAI evicts a running group that has been short for this long."""
AT_EVERY_MOMENT = ("all or nothing", "in its queue")
IN_TIME = ("grouped", "only pods that can exist", "no eviction", "growth adds what fits", "empty groups go")


def _owner_uid(pod):
    return pod["metadata"]["ownerReferences"][0]["uid"]


def _is_bound(pod):
    return bool(pod["spec"].get("nodeName"))


def _is_going(obj):
    return "deletionTimestamp" in obj["metadata"]


def _wanted(owner):
    spec = owner["spec"]
    if "replicas" in spec:
        return spec["replicas"]
    return min(spec["parallelism"], spec["completions"] - owner["status"].get("succeeded", 0))


@dataclass
class _Past:
    """What one group has been through since its workload last wanted no pods."""

    started: set = field(default_factory=set)
    """The attempt and the position of each stage that has had a pod on a node."""
    most_bound: Counter = field(default_factory=Counter)


class _Workload:
    """One life's objects at one moment."""

    def __init__(self, life, groups):
        self.life, self.pods, self.owners = life, {}, {}
        self._groups, self._pasts = groups, defaultdict(_Past)

    def verdicts(self):
        """The rule, the object and what is wrong with it, for each rule that applies now. Nothing wrong is false."""
        live = list(filter(is_live, self.pods.values()))
        counts = Counter(map(_owner_uid, live))
        wanted = Counter({uid: _wanted(each) for uid, each in self.owners.items() if not _is_going(each)})
        members = defaultdict(list)
        for each in live:
            members[group_name(each)].append(each)
            yield "grouped", name_of(each), group_name(each) not in self._groups and "it has no group"
        for name in filter(None, members.keys() | self._pasts.keys()):
            past, pods = self._pasts[name], members[name]
            if (group := self._groups.get(name)) and pods:
                view = SchedulersView(group, pods)
                self._remember(past, pods, view)
                found = [
                    *self._at_every_moment(group, view, past, wanted),
                    *self._in_time(view, past, pods, operators_rest=counts == wanted),
                ]
                yield from ((rule, name, problem) for rule, problem in found)
            elif group and self.life.sheds_groups:
                yield "empty groups go", name, "it has no pods"
            if not pods and not wanted.total():
                self._pasts[name] = _Past()

    def _stage_of(self, pod):
        position = next((n for n, stage in enumerate(self.life.stages) if leaf(pod) in stage), None)
        return labels_of(pod).get(ATTEMPT_LABEL), position

    def _remember(self, past, pods, view):
        past.started |= {self._stage_of(each) for each in pods if _is_bound(each)}
        past.most_bound |= view.bound

    def _at_every_moment(self, group, view, past, wanted):
        placeable = view.placed(room=1000)
        for attempt, position in {
            self._stage_of(each) for each in placeable if wanted[_owner_uid(each)]
        } - past.started:
            sizes = self.life.stages[position]
            # Pods of an earlier attempt count toward the minimum too, so the scheduler needs fewer new ones.
            enough = {name: view.minimums.get(name, 0) - view.bound[name] for name in sizes}
            is_partial = any(enough[name] < size for name, size in sizes.items())
            yield "all or nothing", is_partial and f"attempt {attempt} could start with {enough} of {sizes}"
        if placeable:
            queue = group["spec"].get("queue")
            yield "in its queue", queue != self.life.queue and f"it could start in {queue}, not {self.life.queue}"

    def _in_time(self, view, past, pods, *, operators_rest):
        live, sizes = Counter(map(leaf, pods)), {name: n for stage in self.life.stages for name, n in stage.items()}
        # Until a gang of one stage has started, its author's number stands, as when one of its parts is late.
        if operators_rest and (past.started or len(self.life.stages) > 1):
            beyond = {name: minimum for name, minimum in view.minimums.items() if minimum > live[name]}
            yield "only pods that can exist", beyond and f"it asks for {beyond}, and has {dict(live)}"
        # A gang that has lost pods is the scheduler's to evict. One that has been asked for more is not.
        raised = {name: minimum for name, minimum in view.minimums.items() if minimum > past.most_bound[name]}
        problem = f"it asks for {raised}, and {dict(view.bound)} are bound"
        if view.bound and raised:
            yield "no eviction", view.would_evict and problem
        if grown := [name for name, size in sizes.items() if size <= view.bound[name] < live[name]]:
            yield "growth adds what fits", not raised.keys().isdisjoint(grown) and problem


class Replay:
    """`problems` has a line for each broken rule. `cases` and `longest` show how hard each rule was tried."""

    def __init__(self, history, lives):
        self.problems, self.cases, self.longest = [], defaultdict(set), Counter()
        self._gaps, self._groups, self._uptime = history.gaps, {}, 0
        self._workloads = {name: _Workload(life, self._groups) for name, life in lives.items()}
        self._of_group = {}
        self._broken = defaultdict(dict)  # by life, then by rule and object: since when, and how
        for change in sorted(history.changes, key=lambda each: each.version):
            self._uptime = max(self._uptime, change.uptime)
            if workload := self._apply(change):
                self._judge(workload, change.version)
        for name in list(self._broken):
            self._close(name, {})

    def _apply(self, change):
        obj = change.obj
        if change.resource == POD_GROUPS:
            self._groups[name_of(obj)] = obj
            if change.is_deletion:
                del self._groups[name_of(obj)]
            return self._of_group.get(name_of(obj))
        if workload := self._workloads.get(labels_of(obj).get(LIFE)):
            apply(change, workload.owners if change.resource in OWNERS else workload.pods)
            if change.resource == PODS:
                self._of_group[group_name(obj)] = workload
        return workload

    def _judge(self, workload, version):
        life, broken = workload.life, {}
        is_certain = not any(version in gap for gap in self._gaps)
        for rule, subject, problem in workload.verdicts() if version <= life.deleted_at else ():
            if is_certain or rule in IN_TIME:
                self.cases[rule].add(subject)
                if problem:
                    since = self._uptime, f"{problem} (version {version})"
                    broken[rule, subject] = self._broken[life.name].get((rule, subject), since)
        self._close(life.name, broken)

    def _close(self, name, still_broken):
        for (rule, subject), (since, problem) in self._broken[name].items():
            if (rule, subject) not in still_broken:
                self.longest[rule] = max(self.longest[rule], seconds := self._uptime - since)
                if rule in AT_EVERY_MOMENT or seconds > GRACE_SECONDS:
                    self.problems.append(f"{rule}: {subject}, for {seconds:.1f} s: {problem}")
        self._broken[name] = still_broken
