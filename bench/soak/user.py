"""Someone who works in one namespace, and tries again for as long as the API server is away."""

import asyncio

from kubeio.errors import AlreadyExists, ApiError, NotFound
from kubeio.resources import key_of, patched
from tests.support.cluster import Space

TRIES = 600


async def insist(call):
    """A server that is starting also answers 403, and 404 for custom kinds. So few refusals are final."""
    for _ in range(TRIES):
        try:
            return await call()
        except (AlreadyExists, NotFound):
            raise
        except ApiError as error:
            if error.status in (400, 422):
                raise
        await asyncio.sleep(0.5)
    return await call()


class User(Space):
    async def create(self, obj):
        create = super().create
        try:
            return await insist(lambda: create(obj))
        except AlreadyExists:  # an earlier try whose reply was lost
            resource = await self.resource(obj)
            placed = patched(obj, {"metadata": {"namespace": self.namespace}}) if resource.namespaced else obj
            return await insist(lambda: self.read(placed))

    async def patch(self, obj, changes, subresource=""):
        patch = super().patch
        return await insist(lambda: patch(obj, changes, subresource))

    async def delete(self, obj):
        """As kubectl does. Without a policy, a Job would orphan its pods."""

        async def request():
            path = (await self.resource(obj)).path(*key_of(obj))
            await self.client.request("DELETE", path, {"propagationPolicy": "Background"})

        try:
            await insist(request)
        except NotFound:
            return
