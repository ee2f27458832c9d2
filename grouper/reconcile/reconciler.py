"""The leader's control loop for one target. docs/concepts.md explains the words that it uses.

The webhook marks each new pod and may create its group, but never updates or deletes one. This loop does everything
after that. It has two work queues, and they meet in the `MembershipIndex`:

- `PodReconciler` decides which group and subgroup a pod belongs in, and records that in the index.
- `GroupReconciler` plans a group from all its recorded members, and writes it if the stored one differs.

A pass over all pods, as after a restart, goes into the queues' backlogs, and so waits behind any news.

When a JobSet's second stage appears, this is what happens:

1. The webhook finds that the stored group does not ask for the new pod's stage. It gives the pod a scheduling gate.
2. The pod's watch event reaches `changed`, which queues the pod. `PodReconciler` records it, which queues its group.
   The group has not been planned with this pod yet, so the pod is put on the group's waiting list, and stays gated.
3. `GroupReconciler` calls `settle`. The stage now has a live pod, so the plan lists all of the stage's subgroups
   at full size. `GroupWriter` writes that in one patch, and the waiting pods are queued again.
4. `PodReconciler` now finds the pod planned for, and lifts its gate. Pods of the stage that are
   created after the write need no gate. The scheduler places them all together, or none.
5. Each bind is a watch event too. After the last one, the plan drops the setting that had kept the scheduler from
   evicting the first stage while the second one waited.
"""

from __future__ import annotations

from grouper import marks
from grouper.api import POD
from grouper.cluster.store import Change, Store
from grouper.model.reads import Get, Read
from grouper.model.target import Target
from grouper.plan.membership import MembershipIndex
from grouper.plan.settle import needs_settling_while_idle
from grouper.reconcile.group_reconciler import GroupReconciler
from grouper.reconcile.monitor import GangMonitor
from grouper.reconcile.pacing import MANY_PODS, Pacing
from grouper.reconcile.pod_reconciler import PodReconciler
from kubeio.client import Client
from kubeio.events import Recorder
from kubeio.resources import Key
from kubeio.tasks import in_turns, together


class Reconciler:
    def __init__(self, client: Client, store: Store, target: Target, events: Recorder) -> None:
        self._store = store
        self._target = target
        self._stored_pods, self._stored_groups = store.pods(target), store.groups(target)
        self.index = index = MembershipIndex(target)
        self._pacing = Pacing(store.timings, self._decide_again)
        self._groups = GroupReconciler(
            client, store, target, events, index, self._queue_pod, self._decide_members, self._pacing
        )
        self._pods = PodReconciler(client, store, target, events, index, self._groups.queue)
        self._monitor = GangMonitor(store, target, index, events)
        self.waiting = self._monitor.waiting
        self._unqueued: dict[Key, None] = {}
        """The pods that the first pass has yet to queue. The index knows nothing of them."""

    @property
    def busy(self) -> bool:
        return self._pods.queue.busy or self._groups.queue.busy or bool(self._pacing.put_off or self._unqueued)

    async def run(self) -> None:
        await self._stored_pods.filled.wait()
        await self._stored_groups.filled.wait()
        with self._store.listening(self):
            self._unqueued = dict.fromkeys(self._stored_pods.keys())
            await together(self._pods.queue.run(), self._groups.queue.run(), self._queue_all_and_monitor())

    async def _queue_all_and_monitor(self) -> None:
        """Even to queue the first pass takes seconds in a large cluster, so the queues serve news meanwhile."""
        async for key in in_turns(self._unqueued):
            self._queue_for_first_pass(key)
        self._unqueued = {}  # an emptied dict keeps its memory
        async for key in in_turns(self._stored_groups.keys()):
            if (group := self._stored_groups.get(key)) and needs_settling_while_idle(group):
                self._groups.queue.add_to_backlog(key)
        await self._monitor.run()

    def _queue_for_first_pass(self, pod: Key) -> None:
        if pod in self._unqueued:
            del self._unqueued[pod]
            self._pods.invalidate_in_passing(pod)

    def _decide_members(self, group: Key) -> bool:
        """Have the group's pods decided, and return whether all are. If not, the last one queues the group again."""
        for pod in self._store.pods_naming(self._target, *group) if self._unqueued else ():
            self._queue_for_first_pass((pod.namespace, pod.name))
        if not (self.index.is_complete(group) or self._groups.queue.is_routine(group)):
            self._pods.hurry(group)
        return self.index.is_complete(group)

    def changed(self, read: Read, change: Change) -> None:
        """Queue whatever rests on a read. The store calls this for each read that a watch event may have changed."""
        self._groups.changed(read, change)
        if change.only_progress:  # such as a count of ended pods, which can alter a plan, but no pod's decision
            return
        if self._pods.reads.readers(read):
            self._pacing.changed(read, is_urgent=not (change.old and change.new) or change.new.terminating)
        if isinstance(read, Get) and not read.detail:  # with more detail, it is Karta's second copy of the object
            key = read.namespace, read.name
            if read.gvk == POD.gvk:
                self._pods.invalidate(key)
            elif read.gvk == self._stored_groups.resource.gvk:
                self._groups.queue.add(key)

    def depends_on(self, read: Read) -> bool:
        return bool(self._pods.reads.readers(read) or self._groups.reads.readers(read))

    def retry(self, target: Target, group: Key) -> None:
        if target is self._target:
            self._groups.queue.add(group)

    def _decide_again(self, read: Read) -> int:
        pods = self._pods.reads.readers(read)
        for pod in pods:
            if len(pods) >= MANY_PODS:
                self._pods.invalidate_in_passing(pod)
            elif not self._is_creation_of_own_group(read, pod):
                self._pods.invalidate(pod)
        return len(pods)

    def _is_creation_of_own_group(self, read: Read, pod: Key) -> bool:
        """Whether the change is just our creation of the pod's own group, which was made from its last decision.

        Deciding the pod again would give the same, and cost a burst of a Deployment's pods a sixth more CPU.
        """
        if read.gvk != self._stored_groups.resource.gvk or not isinstance(read, Get):
            return False
        key = read.namespace, read.name
        state, group, member = self.index.groups.get(key), self._stored_groups.get(key), self._stored_pods.get(pod)
        if not (state and group and member) or state.existed:
            return False
        return [owner["uid"] for owner in group.owner_references] == [member.uid] and marks.MANAGED in group.labels

    def _queue_pod(self, key: Key) -> None:
        self._pods.queue.add(key)
