"""Owners of pods, each with the rules of its controller. They are written apart from the grouper's idea of them."""

from grouper.cluster.eviction import JOB_FINALIZER
from tests.support.cluster import labels_of, name_of, uid_of
from tests.support.contention import ONE_GPU
from tests.support.objects import pod
from tests.support.scheduler_view import UNPLACEABLE, is_bound, is_live

INDEX, REVISION = "apps.kubernetes.io/pod-index", "controller-revision-hash"


class Owner:
    """Keeps `size` pods that have these labels."""

    finalizers = ()

    def __init__(self, world, stored, size, labels=None, *, has_typo=False):
        self.world, self.stored, self.size, self.labels = world, stored, size, labels or {}
        self.has_typo = has_typo

    @property
    def wanted(self):
        return self.size

    @property
    def pods(self):
        owned = (each for each in self.world.pods if each["metadata"]["ownerReferences"][0]["uid"] == self.uid)
        return [each for each in owned if is_live(each) and self.labels.items() <= labels_of(each).items()]

    @property
    def uid(self):
        return uid_of(self.stored)

    @property
    def bound(self):
        return list(filter(is_bound, self.pods))

    def missing(self):
        return [self.new_pod(self.world.name_for(name_of(self.stored))) for _ in range(self.wanted - len(self.pods))]

    def new_pod(self, name, **labels):
        spec = ONE_GPU | {"nodeSelector": UNPLACEABLE if self.has_typo else self.world.selector}
        return pod(self.stored, name, spec=spec, labels=self.labels | labels, finalizers=list(self.finalizers))

    async def tend(self):
        """All that its controller does but create pods."""
        await self.world.remove(sorted(self.pods, key=is_bound, reverse=True)[self.wanted :])

    async def scale(self, replicas):
        if replicas != self.size:
            self.size = replicas
            await self.world.patch(self.stored, {"spec": {"replicas": replicas}})


class Job(Owner):
    finalizers = (JOB_FINALIZER,)

    def __init__(self, world, stored, labels=None):
        super().__init__(world, stored, stored["spec"]["parallelism"], labels)
        self.completions, self.succeeded, self.is_suspended = stored["spec"]["completions"], 0, False

    @property
    def remaining(self):
        return min(self.size, self.completions - self.succeeded)

    @property
    def wanted(self):
        return 0 if self.is_suspended else self.remaining

    async def finish(self, pods):
        for each in pods:
            self.succeeded += await self.world.end(each, "Succeeded")
        await self.world.patch(self.stored, {"status": {"succeeded": self.succeeded}}, "status")

    async def suspend(self, is_suspended):
        self.is_suspended = is_suspended
        await self.world.patch(self.stored, {"spec": {"suspend": is_suspended}})

    async def grow(self):
        self.size = self.completions = self.size + 1
        await self.world.patch(self.stored, {"spec": {"parallelism": self.size, "completions": self.size}})


class StatefulSet(Owner):
    """With `podManagementPolicy: Parallel`. A pod is Ready as soon as it is bound."""

    def __init__(self, world, stored, *, has_typo=False):
        super().__init__(world, stored, stored["spec"]["replicas"], has_typo=has_typo)
        self.current = self.newest = "0"
        self._status = None

    @property
    def by_ordinal(self):
        return {int(labels_of(each)[INDEX]): each for each in self.pods}

    @property
    def is_rolling(self):
        return self.current != self.newest

    def missing(self):
        name, taken = name_of(self.stored), set(map(name_of, self.world.pods))
        ordinals = [each for each in range(self.size) if f"{name}-{each}" not in taken]
        return [self.new_pod(f"{name}-{each}", **{INDEX: str(each), REVISION: self.newest}) for each in ordinals]

    async def roll(self):
        self.newest, self.has_typo = str(int(self.newest) + 1), False
        await self._report()

    async def tend(self):
        await self.world.remove([each for ordinal, each in self.by_ordinal.items() if ordinal >= self.size])
        await self._report()
        for each in map(self.by_ordinal.get, reversed(range(self.size))):
            if each and labels_of(each)[REVISION] != self.newest:
                await self.world.remove([each])
                return
            if not (each and is_bound(each)):
                return
        self.current = self.newest
        await self._report()

    async def _report(self):
        updated = sum(labels_of(each)[REVISION] == self.newest for each in self.pods)
        revisions = {"currentRevision": self.current, "updateRevision": self.newest}
        if (status := revisions | {"replicas": len(self.pods), "updatedReplicas": updated}) != self._status:
            self._status = status
            await self.world.patch(self.stored, {"status": status}, "status")
