"""One test's view of the API server: a namespace of its own, and an administrator's rights."""

import asyncio
import contextlib
import inspect
import os
import time

from kubeio.client import MERGE_PATCH
from kubeio.discovery import Discovery
from kubeio.errors import NotFound, NotServed
from kubeio.resources import EVENTS, NAMESPACES, Gvk, key_of
from podmuster.sandbox.setup import create_all, manifest

PATIENCE = int(os.environ.get("PODMUSTER_TEST_PATIENCE", "60"))


async def eventually(probe, seconds=PATIENCE):
    """The first true result of `probe`, which may be async. None is not true. A failed assertion counts as not yet."""

    async def is_true():
        result = await result_of(probe)
        assert result, f"the condition stayed {result!r}"
        return result

    return await _retried(is_true, seconds)


async def eventually_passes(check, seconds=PATIENCE):
    """Waits until the assertions in `check`, which may be async, all hold."""
    await _retried(check, seconds)


async def _retried(check, seconds):
    deadline = time.monotonic() + seconds
    while True:
        try:
            return await result_of(check)
        except AssertionError:
            if time.monotonic() > deadline:
                raise
            await asyncio.sleep(0.02)


async def result_of(check):
    result = check()
    return await result if inspect.isawaitable(result) else result


def name_of(obj):
    return obj["metadata"]["name"]


def uid_of(obj):
    return obj["metadata"]["uid"]


def labels_of(obj):
    return obj["metadata"].get("labels", {})


def annotations_of(obj):
    return obj["metadata"].get("annotations", {})


class Space:
    def __init__(self, client, namespace):
        self.client, self.namespace = client, namespace
        self.discovery = Discovery(client)
        self.used = set()
        """The resources of what was created through this."""

    @classmethod
    async def fresh(cls, client, **labels):
        body = manifest("v1", "Namespace", "") | {"metadata": {"generateName": "test-", "labels": labels}}
        return cls(client, name_of(await client.request("POST", "/api/v1/namespaces", body)))

    async def resource(self, obj):
        return await self.discovery.resolve(Gvk.of(obj["apiVersion"], obj["kind"]))

    async def create(self, obj, **query):
        resource = await self.resource(obj)
        self.used.add(resource)
        metadata = ({"namespace": self.namespace} if resource.namespaced else {}) | obj["metadata"]
        return await self.client.create(resource, obj | {"metadata": metadata}, query)

    async def create_all(self, objects):
        made = await create_all(self.client, objects, self.namespace)
        self.used |= {await self.resource(each) for each in made}
        return made

    async def read(self, obj):
        return await self.client.get(await self.resource(obj), key_of(obj))

    async def patch(self, obj, changes, subresource="", style=MERGE_PATCH):
        return await self.client.patch(await self.resource(obj), key_of(obj), changes, subresource, style)

    async def delete(self, obj, grace=0):
        await self.client.delete(await self.resource(obj), key_of(obj), uid_of(obj), grace=grace)

    async def get(self, resource, name):
        return await self.client.get(resource, (self.namespace, name))

    async def list(self, resource, namespace=None):
        return await self.client.list(resource, namespace or self.namespace)

    async def clear(self, *resources, namespace=None):
        options = {"gracePeriodSeconds": 0, "propagationPolicy": "Background"}  # a Job would wait to orphan its pods
        for resource in resources:
            await self.client.request("DELETE", resource.path(namespace or self.namespace), options)

    async def remove(self, *more):
        """Plays the namespace controller. What is left behind slows each later list, and each daemon's start."""
        for resource in {*more, *(each for each in self.used if each.namespaced)}:
            with contextlib.suppress(NotServed):
                await self.clear(resource)
        with contextlib.suppress(NotFound):
            ending = await self.client.request("DELETE", NAMESPACES.path(name=self.namespace))
            await self.client.replace(NAMESPACES, ending | {"spec": {}}, "finalize")

    async def bind(self, pod, node="node-1"):
        body = {"metadata": {"name": name_of(pod)}, "target": {"name": node}}
        await self.client.request("POST", f"/api/v1/namespaces/{self.namespace}/pods/{name_of(pod)}/binding", body)

    async def set_phase(self, pod, phase):
        return await self.patch(pod, {"status": {"phase": phase}}, "status")

    async def events(self, about=None, kind="Warning"):
        """Each event's message by its reason."""
        found = await self.list(EVENTS, about and about["metadata"].get("namespace"))
        wanted = (each for each in found if about is None or each["involvedObject"]["uid"] == uid_of(about))
        return {each["reason"]: each["message"] for each in wanted if each["type"] == kind}

    async def warning(self, about, reason):
        async def said():
            return (await self.events(about)).get(reason)

        return await eventually(said)
