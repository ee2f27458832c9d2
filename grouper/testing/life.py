"""A workload's whole life: you play its operator and the scheduler, and the grouper keeps its groups."""

from __future__ import annotations

from collections.abc import Iterable

from grouper import api
from grouper.api import Plugin
from grouper.cluster.snapshot import Snapshot
from grouper.model.decision import Decision
from grouper.plan.group_plan import GroupPlan, current_variants
from grouper.plan.inputs import plan_group
from grouper.plan.members import MemberSet
from grouper.reconcile.membership import MembershipIndex
from grouper.testing.moment import checked, decider_for, linked
from kubeio.resources import Json, key_of, patched


class Life:
    """After each call the groups are as the reconciler would leave them under the default scheduler."""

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
        """`via` is the owners between these pods and the workload, nearest first. The references are filled in here."""
        via = list(via)
        for member in pods:
            new, *between, _ = linked(member, *via, self._chain[0])
            self._objects |= {_identity(each): self._objects.get(_identity(each), each) for each in between}
            decision = self._decide(new, self._snapshot())
            plan = GroupPlan(self._target, [MemberSet.of_new_pod(decision, self._target)], self._stored(decision))
            self.gated += [decision.pod.name] if plan.gates(decision) else []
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
        """By listed leaf, or `{None: n}` for a group that has none. Name the group if there are several."""
        assert self._target.groups
        stored = self._target.groups.minimums(self._decider.hub.project(self.pod_groups[self._named(group)]))
        leaves: list[tuple[str | None, int]] = list((stored.leaves or {}).items())
        return dict(leaves or [(None, stored.total)])

    def waiting_for(self, group: str | None = None) -> list[str]:
        """What `podmuster explain` and the log would say."""
        plan = self._plans.get(self._named(group))
        return [wait.message for wait in plan.waiting] if plan else []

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

    def _stored(self, decision: Decision) -> api.Object | None:
        found = self.pod_groups.get(decision.variant.desired.name)
        return self._decider.hub.project(found) if found else None

    def _reconcile(self) -> None:
        """Twice, as a write to a pod or a group has them looked at again."""
        for _ in range(2):
            reader, index, decisions = self._snapshot(), MembershipIndex(self._target), {}
            for (kind, _), raw in self._objects.items():
                if (
                    kind == "Pod"
                    and raw["metadata"].get("ownerReferences")
                    and not self._decider.hub.project(raw).finished
                ):
                    decision = decisions[key_of(raw)] = self._decide(raw, reader)
                    index.record(key_of(raw), decision.pod, decision)
            self._plans = {name: self._write(name, state.sets, reader) for (_, name), state in index.groups.items()}
            for key, decision in decisions.items():
                wanted = self._plans[index.pods[key].group[1]].pod_patch(decision)
                self._objects["Pod", key[1]] = patched(self._objects["Pod", key[1]], {"metadata": wanted.metadata})

    def _write(self, name: str, sets: list[MemberSet], reader: Snapshot) -> GroupPlan:
        stored = self.pod_groups.get(name)
        # A plan turns the plugin's fault into a warning, but a test should fail with it.
        self._decider.remaining(current_variants(sets)[0], self._target, reader)
        projected = self._decider.hub.project(stored) if stored else None
        plan = plan_group(self._decider, self._target, sets, projected, reader)
        self.pod_groups[name] = patched(stored, plan.update.patch) if stored else plan.manifest
        return plan


def _identity(manifest: Json) -> tuple[str, str]:
    return manifest["kind"], manifest["metadata"]["name"]
