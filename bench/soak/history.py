"""Every change to pods, groups and the pods' owners, from watches that bypass the proxy and its faults."""

import asyncio
from typing import NamedTuple

from kubeio.decoding import shape
from kubeio.errors import ApiError, Expired
from kubeio.resources import PODS, Gvk, Resource
from kubeio.tasks import together
from podmuster.sandbox.job_sets import JOBS
from podmuster.sandbox.simulation import POD_GROUPS
from tests.support.cluster import uid_of

OWNERS = (
    JOBS,
    Resource(Gvk("apps", "v1", "ReplicaSet"), "replicasets"),
    Resource(Gvk("apps", "v1", "StatefulSet"), "statefulsets"),
)
SHAPES = {
    PODS: shape(spec=["nodeName", "schedulingGates", "affinity"], status=["phase"]),
    POD_GROUPS: shape(spec=None),
    **dict.fromkeys(OWNERS, shape(spec=["replicas", "parallelism", "completions"], status=["succeeded"])),
}


class Change(NamedTuple):
    version: int
    uptime: float
    resource: Resource
    obj: dict
    is_deletion: bool


def version_of(obj):
    return int(obj["metadata"]["resourceVersion"])


class History:
    """All resources are in one etcd, so their versions give the one order in which things happened."""

    def __init__(self, client, uptime):
        self._client, self._uptime = client, uptime
        self.changes = []
        self.gaps = []
        """Ranges of versions in which a watch missed changes, as one may when the API server restarts."""
        self.now = {resource: {} for resource in SHAPES}
        """The objects that exist, by uid."""

    async def run(self):
        await together(*map(self._follow, SHAPES))

    @property
    def version(self):
        return max((each.version for each in self.changes[-100:]), default=0)

    async def _follow(self, resource):
        version, is_listed = 0, False
        while True:
            try:
                if not is_listed:
                    version, is_listed = await self._list(resource, version), True
                async for event in self._client.watch(resource, str(version), shape=SHAPES[resource]):
                    if event:
                        version = version_of(event[1])
                        if event[0] != "BOOKMARK":
                            self._note(version, resource, event[1], is_deletion=event[0] == "DELETED")
            except ApiError as error:
                is_listed &= not isinstance(error, Expired)
                await asyncio.sleep(0.1)

    async def _list(self, resource, since):
        listed, known = {}, self.now[resource]
        async for position, items in self._client.pages(resource, shape=SHAPES[resource]):
            version = int(position)
            listed |= {uid_of(each): each for each in items}
        before = len(self.changes)
        for uid in known.keys() - listed.keys():
            self._note(version, resource, known[uid], is_deletion=True)
        for each in listed.values():
            if version_of(each) > since:
                self._note(version_of(each), resource, each, is_deletion=False)
        if len(self.changes) > before:
            self.gaps.append(range(since + 1, version + 1))
        return version

    def _note(self, version, resource, obj, *, is_deletion):
        self.changes.append(change := Change(version, self._uptime(), resource, obj, is_deletion))
        apply(change, self.now[resource])


def apply(change, objects):
    if change.is_deletion:
        objects.pop(uid_of(change.obj), None)
    else:
        objects[uid_of(change.obj)] = change.obj
