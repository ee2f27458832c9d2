"""The binder's guarantees (docs/gpu-sharing.md), checked from outside against what the API server stores.

This counts and compares for itself, so that a fault in the binder cannot hide here too.
"""

from dataclasses import dataclass, field

from binder.model import BIND_REQUESTS
from kubeio.resources import CONFIG_MAPS, PODS, key_of
from tests.support.binding import RESERVATIONS, condition
from tests.support.cluster import annotations_of, labels_of, name_of, uid_of

RESOURCES = (PODS, BIND_REQUESTS, CONFIG_MAPS)
DEVICE = "run.ai/reserve_for_gpu_index"


def groups_of(pod):
    return sorted(value for key, value in labels_of(pod).items() if key.split("/")[0] == "runai-gpu-group")


def phase_of(obj):
    return obj.get("status", {}).get("phase")


def is_dead(request):
    return phase_of(request) == "Failed" and request["status"].get("failedAttempts", 0) >= request["spec"].get(
        "backoffLimit", 0
    )


def is_open(request):
    return phase_of(request) != "Succeeded" and not is_dead(request)


def is_live(pod):
    return phase_of(pod) in ("Pending", "Running") and "deletionTimestamp" not in pod["metadata"]


def is_running(pod):
    return is_live(pod) and (phase_of(pod) == "Running" or "initContainerStatuses" in pod["status"])


@dataclass
class State:
    pods: dict = field(default_factory=dict)
    requests: dict = field(default_factory=dict)
    maps: dict = field(default_factory=dict)

    @classmethod
    async def read(cls, client):
        return cls(*[{key_of(each): each for each in await client.list(resource)} for resource in RESOURCES])

    def reservations(self, group=None):
        return [pod for key, pod in self.pods.items() if key[0] == RESERVATIONS and group in (None, *groups_of(pod))]

    def consumers(self, group):
        active = (
            pod for key, pod in self.pods.items() if key[0] != RESERVATIONS and phase_of(pod) in ("Pending", "Running")
        )
        return [pod for pod in active if group in groups_of(pod)]

    def unused_reservations(self):
        """The uids of those that hold a GPU which the scheduler counts as free."""
        asked = {
            group
            for each in filter(is_open, self.requests.values())
            for group in each["spec"].get("selectedGPUGroups", ())
        }
        return {
            uid_of(each)
            for each in self.reservations()
            if is_live(each) and not any(group in asked or self.consumers(group) for group in groups_of(each))
        }

    def exposed_pods(self):
        """The uids of those that run on a GPU which the kubelet counts as free."""
        sharing = (pod for pod in self.pods.values() if is_running(pod) and "gpu-fraction" in annotations_of(pod))
        return {
            uid_of(pod)
            for pod in sharing
            if not all(any(map(is_live, self.reservations(group))) for group in groups_of(pod))
        }

    def pod_of(self, request):
        pod = self.pods.get(key_of(request))
        return pod if pod and uid_of(pod) == request["metadata"]["ownerReferences"][0]["uid"] else None

    def maps_of(self, pod):
        names = [volume["configMap"]["name"] for volume in pod["spec"].get("volumes", ()) if "configMap" in volume]
        found = (self.maps.get((key_of(pod)[0], name + end)) for name in names for end in ("", "-evar"))
        return [each for each in found if each and each["metadata"]["ownerReferences"][0]["uid"] == uid_of(pod)]

    def check_prepared(self, pod, request, *, devices=True):
        groups, name = request["spec"].get("selectedGPUGroups", []), name_of(pod)
        assert pod["spec"]["nodeName"] == request["spec"]["selectedNode"], f"identity: {name} is on another node"
        assert groups_of(pod) == sorted(groups), f"prepared: {name} has the groups {groups_of(pod)}, not {groups}"
        if groups:
            assert len(maps := self.maps_of(pod)) == 2, f"prepared: {name} lacks a ConfigMap"
            assert maps[0]["data"]["GPU_PORTION"] == request["spec"]["receivedGPU"]["portion"], (
                "prepared: wrong portion"
            )
            held = ",".join(
                annotations_of(each).get(DEVICE, "?") for group in groups for each in self.reservations(group)
            )
            assert not devices or maps[0]["data"]["NVIDIA_VISIBLE_DEVICES"] == held, f"prepared: {name} has another GPU"

    def check_room(self, group):
        holders = [pod for pod in self.consumers(group) if pod["spec"].get("nodeName") and is_live(pod)]
        total = sum(float(annotations_of(pod)["gpu-fraction"]) for pod in holders)
        assert total <= 1.0001, f"no overcommit: {total} of the GPU of {group} is given out"

    def check_unobtrusive(self, reservation, group):
        (container,) = reservation["spec"]["containers"]
        assert list(container["resources"]["requests"]) == ["nvidia.com/gpu"], "tolerant: it asks for more than its GPU"
        for pod in self.consumers(group) if is_live(reservation) else ():
            for toleration in pod["spec"]["tolerations"]:
                for_ever = {field: value for field, value in toleration.items() if field != "tolerationSeconds"}
                assert for_ever in reservation["spec"]["tolerations"], f"tolerant: {group} lacks {toleration}"

    def check_at_rest(self):
        for request in self.requests.values():
            assert not is_open(request), f"answered: the request {name_of(request)} is open"
            pod = self.pod_of(request)
            if pod and is_live(pod) and phase_of(request) == "Succeeded":
                self.check_prepared(pod, request, devices=phase_of(pod) == "Running")
                assert condition(pod) == "True", f"truthful: {name_of(pod)} lacks PodBound"
                assert "received-resource-type" in annotations_of(pod), f"truthful: {name_of(pod)} lacks its type"
        for reservation in self.reservations():
            (group,) = groups_of(reservation)
            assert self.consumers(group), f"no leak: the reservation of {group} has no pod"
            assert len(self.reservations(group)) == 1, f"one reservation: {group} has more"
            self.check_room(group)
            self.check_unobtrusive(reservation, group)
        for key, pod in self.pods.items():
            if key[0] != RESERVATIONS and not pod["spec"].get("nodeName") and is_live(pod):
                assert not groups_of(pod) and not self.maps_of(pod), (
                    f"rolled back: unbound {key[1]} keeps labels or maps"
                )
        assert not self.exposed_pods(), "reserved: a pod runs on an unreserved GPU"


def _takes_whole_gpus(request):
    return request["spec"]["receivedResourceType"] == "Regular" and request["spec"].get("receivedGPU", {}).get("count")


class History:
    """Every change, in the one order that etcd gave them, so that each moment can be checked afterwards."""

    def __init__(self, client):
        self._client, self._changes = client, []
        self.deleted_by_us = set()
        """The uids of pods that the test deleted. Any other deletion is the binder's."""
        self.forgers = set()

    async def record(self):
        """Returns the jobs that record from now on."""
        # The server starts to cache a custom kind at the first request for it, and refuses a watch from before that
        # moment. A list at version 0 is served from that cache, so it returns only once the cache is there.
        for resource in RESOURCES:
            await self._client.request("GET", resource.path(), query={"resourceVersion": "0"})
        version = (await self._client.request("GET", "/api/v1/namespaces/default/pods"))["metadata"]["resourceVersion"]
        return [self._follow(resource, version) for resource in RESOURCES]

    async def _follow(self, resource, version):
        while True:
            async for event in self._client.watch(resource, version):
                if event:
                    version = event[1]["metadata"]["resourceVersion"]
                    if event[0] != "BOOKMARK":
                        self._changes.append((int(version), RESOURCES.index(resource), *event))

    def has_seen(self, state, namespace):
        seen = {change[0] for change in self._changes}
        stored = (
            each for table in vars(state).values() for key, each in table.items() if key[0] in (namespace, RESERVATIONS)
        )
        return all(int(each["metadata"]["resourceVersion"]) in seen for each in stored)

    def check(self):
        state, asked, lost = State(), {}, set()
        # By pod: the reservations that have been unused, and the pods exposed, ever since the scheduler placed it.
        in_the_way = {}
        for _, table, change, new in sorted(self._changes, key=lambda each: each[0]):
            objects = (state.pods, state.requests, state.maps)[table]
            old = objects.pop(key_of(new), None)
            if change != "DELETED":
                objects[key_of(new)] = new
            unused = state.unused_reservations()
            exposed = state.exposed_pods()
            in_the_way = {uid: obstacles & (unused | exposed) for uid, obstacles in in_the_way.items()}
            if objects is state.requests and change == "ADDED" and _takes_whole_gpus(new):
                in_the_way[new["metadata"]["ownerReferences"][0]["uid"]] = unused | exposed
            elif objects is state.pods and old and new["spec"].get("nodeName") and not old["spec"].get("nodeName"):
                obstacles = in_the_way.get(uid_of(new), set())
                assert not obstacles & unused, f"vacated: {name_of(new)} was bound beside an unused reservation"
                assert not obstacles, f"no GPU twice: {name_of(new)} was bound beside a pod on an unreserved GPU"
            if objects is state.requests:
                asked.setdefault(new["metadata"]["ownerReferences"][0]["uid"], {})[uid_of(new)] = new
                self._check_answer(state, old, new, change)
            elif objects is state.pods and key_of(new)[0] == RESERVATIONS:
                self._check_reservation(state, new, change, lost)
            elif objects is state.pods and old:
                self._check_pod(state, old, new, asked.get(uid_of(new), {}).values(), lost)

    @staticmethod
    def _check_answer(state, old, new, change):
        if old and not is_open(old):
            assert new.get("status") == old.get("status"), f"final: the answer to {name_of(new)} changed"
        elif change == "MODIFIED" and (pod := state.pod_of(new)):
            if phase_of(new) == "Succeeded":
                assert pod["spec"].get("nodeName") == new["spec"]["selectedNode"], "truthful: Succeeded, and not bound"
            elif is_dead(new) and not pod["spec"].get("nodeName"):
                assert not groups_of(pod) and not state.maps_of(pod), "rolled back: dead before its rollback"

    def _check_reservation(self, state, reservation, change, lost):
        (group,) = groups_of(reservation)
        assert len(state.reservations(group)) <= 1, f"one reservation: {group} has two"
        if phase_of(reservation) == "Failed" or (change == "DELETED" and uid_of(reservation) in self.deleted_by_us):
            lost.add(group)
        elif change == "DELETED" and DEVICE in annotations_of(reservation):
            bound = [pod for pod in state.consumers(group) if pod["spec"].get("nodeName")]
            assert not bound, f"one reservation: that of {group} was deleted while in use"

    def _check_pod(self, state, old, new, requests, lost):
        name, is_bound = name_of(new), new["spec"].get("nodeName")
        assert is_bound or condition(new) != "True", f"truthful: unbound {name} has PodBound"
        if is_bound and not old["spec"].get("nodeName"):
            fitting = [each for each in requests if sorted(each["spec"].get("selectedGPUGroups", [])) == groups_of(new)]
            assert any(map(is_open, fitting)), f"identity: {name} was bound without an open request"
            state.check_prepared(new, next(filter(is_open, fitting)), devices=lost.isdisjoint(groups_of(new)))
            for group in groups_of(new):
                state.check_room(group)
        elif is_bound and uid_of(new) not in self.forgers:
            assert groups_of(new) == groups_of(old), f"rolled back: the labels of bound {name} changed"
        if "deletionTimestamp" in new["metadata"] and uid_of(new) not in self.deleted_by_us:
            assert not lost.isdisjoint(groups_of(new)), f"eviction: {name} was deleted without cause"
