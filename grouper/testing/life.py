"""A workload's whole life: you play its operator and the scheduler, and the grouper keeps its groups."""

from __future__ import annotations

from collections.abc import Iterable

from grouper import api
from grouper.api import Plugin
from grouper.cluster.snapshot import Snapshot
from grouper.model.decision import Decision, Outcome
from grouper.model.members import current_variants
from grouper.model.sizing import applicant
from grouper.plan.group_plan import GroupPlan
from grouper.plan.membership import GroupMembers, members_by_group
from grouper.plan.placement import Placement
from grouper.plan.settle import IdlePlan, settle
from grouper.plan.status import status_of, waits
from grouper.testing.moment import checked, decider_for, linked
from kubeio.resources import Json, patched


class Life:
    """After each call the groups are as the reconciler would leave them under the default scheduler, given time."""

    def __init__(
        self, plugin: Plugin, *chain: Json, cluster: Iterable[Json] = (), settings: api.Settings | None = None
    ) -> None:
        """`chain` is the workload and any wrappers above it, nearest first. `cluster` is what else exists."""
        self.pod_groups: dict[str, Json] = {}
        """By name."""
        self.gated: list[str] = []
        """The pods that the webhook gated, until the reconciler had written their group."""
        self._plugin = plugin
        self._decider = decider_for(plugin, settings)
        self._target = self._decider.targets[0]
        self._chain = linked(*chain)
        self._objects = {_identity(each): each for each in (*self._chain, *cluster)}
        self._plans: dict[str, GroupPlan] = {}

    def create(self, *pods: Json, via: Iterable[Json] = ()) -> None:
        """Create pods. `via` is the owners between them and the workload, nearest first. References are filled in."""
        via = list(via)
        for member in pods:
            new, *between, _ = linked(member, *via, self._chain[0])
            self._objects |= {_identity(each): self._objects.get(_identity(each), each) for each in between}
            decision = self._decide(new, self._snapshot())
            placement = Placement(self._target, decision.variant, self._stored(decision.variant.desired.name))
            self.gated += [decision.pod.name] if placement.gates(decision) else []
            self._objects[_identity(new)] = new
        self._reconcile()

    def bind(self, *names: str) -> None:
        self._patch_pods(names, {"spec": {"nodeName": "node-1"}, "status": {"phase": "Running"}})

    def finish(self, *names: str) -> None:
        """The pods succeed. Use `update` as well if their operator would count that in a status."""
        self._patch_pods(names, {"status": {"phase": "Succeeded"}})

    def fail(self, *names: str) -> None:
        self._patch_pods(names, {"status": {"phase": "Failed"}})

    def delete(self, *names: str) -> None:
        for name in names:
            del self._objects["Pod", name]
        self._reconcile()

    def update(self, manifest: Json, **patch: object) -> None:
        """Merge top-level fields into an object, as in `life.update(job, status={"succeeded": 2})`, or add it."""
        self._objects[_identity(manifest)] = patched(self._objects.get(_identity(manifest), manifest), patch)
        self._reconcile()

    def minimums(self, group: str | None = None) -> dict[str | None, int]:
        """The minimum of each listed leaf, or `{None: n}` if there is none. Name the group if there are several."""
        assert self._target.groups
        stored = self._target.groups.minimums(self._decider.hub.project(self.pod_groups[self._named(group)]))
        leaves: list[tuple[str | None, int]] = list((stored.leaves or {}).items())
        return dict(leaves or [(None, stored.total)])

    def waiting_for(self, group: str | None = None) -> list[str]:
        """What `podmuster explain` would say that the group waits for."""
        name = self._named(group)
        pods = [pod for pod in self._pods() if self._target.group_of(pod) == name]
        status = status_of(self._target, self._stored(name), pods)
        return [wait.message for wait in waits(status, plan=self._plans.get(name))]

    def _named(self, group: str | None) -> str:
        if group is None and len(self.pod_groups) != 1:
            raise AssertionError(f"name one of the groups: {', '.join(self.pod_groups) or 'there are none yet'}")
        return group or next(iter(self.pod_groups))

    def _patch_pods(self, names: Iterable[str], patch: Json) -> None:
        for name in names:
            self._objects["Pod", name] = patched(self._objects["Pod", name], patch)
        self._reconcile()

    def _snapshot(self) -> Snapshot:
        return Snapshot(self._decider.hub, [*self._objects.values(), *self.pod_groups.values()])

    def _decide(self, pod: Json, reader: Snapshot) -> Decision:
        return checked(self._decider.decide(self._decider.hub.project(pod), self._target, reader), self._plugin)

    def _stored(self, name: str) -> api.Object | None:
        return self._decider.hub.project(self.pod_groups[name]) if name in self.pod_groups else None

    def _pods(self) -> list[api.Object]:
        pods = (self._decider.hub.project(raw) for (kind, _), raw in self._objects.items() if kind == "Pod")
        return [pod for pod in pods if pod.owner_references]

    def _decide_again(self, pod: api.Object, reader: Snapshot) -> Decision:
        """A pod that exists may be skipped, as when it is bound and its workload now asks for another group."""
        if pod.finished:
            return Decision(pod, Outcome.SKIPPED)
        decision = self._decider.decide(pod, self._target, reader)
        return decision if decision.outcome is Outcome.SKIPPED else checked(decision, self._plugin)

    def _reconcile(self) -> None:
        """Settle every group twice, as a write to a pod or a group has the reconciler look at them again."""
        self._collect_garbage()
        for _ in range(2):
            reader, self._plans = self._snapshot(), {}
            found = members_by_group(self._target, (self._decide_again(pod, reader) for pod in self._pods()))
            by_name = {name: members for (_, name), members in found.items()}
            for name in [*dict.fromkeys([*self.pod_groups, *by_name])]:
                self._settle(name, by_name.get(name, GroupMembers()), reader)

    def _settle(self, name: str, members: GroupMembers, reader: Snapshot) -> None:
        # A plan turns the plugin's fault into a warning, but a test should fail with it.
        for variant in current_variants(members.sets)[:1]:
            self._decider.remaining(variant, self._target, reader)
        plan = settle(self._decider, self._target, members, self._stored(name), reader)
        if isinstance(plan, IdlePlan):
            if plan.deletion:
                del self.pod_groups[name]
            elif plan.patch:
                self.pod_groups[name] = patched(self.pod_groups[name], plan.patch)
            return
        self._plans[name] = plan
        if plan.stored or plan.creates:
            self.pod_groups[name] = patched(self.pod_groups[name], plan.update.patch) if plan.stored else plan.manifest
        for decision in members.decisions:
            if applicant(decision.variant.desired) not in plan.survey.refused:
                identity, wanted = ("Pod", decision.pod.name), plan.placement.pod_patch(decision)
                labels = dict.fromkeys(wanted.stale_labels) | wanted.labels
                change = {"metadata": {"labels": labels, "annotations": wanted.annotations}}
                self._objects[identity] = patched(self._objects[identity], change)

    def _collect_garbage(self) -> None:
        """Remove the groups whose owners are all gone, as Kubernetes would."""
        uids = {each["metadata"].get("uid") for each in self._objects.values()}
        for name, group in list(self.pod_groups.items()):
            owners = group["metadata"]["ownerReferences"]
            if owners and not any(owner["uid"] in uids for owner in owners):
                del self.pod_groups[name]


def _identity(manifest: Json) -> tuple[str, str]:
    return manifest["kind"], manifest["metadata"]["name"]
