"""The `caBundle` of the webhook configurations."""

from __future__ import annotations

import asyncio
import base64
from collections.abc import Mapping

import structlog

from kubeio.client import Client
from kubeio.errors import AlreadyExists, ApiError, Conflict, NotFound
from kubeio.resources import Json, Resource

log = structlog.get_logger()


def holds(configuration: Json | None, bundle: bytes) -> bool:
    encoded = base64.b64encode(bundle).decode()
    return all(hook["clientConfig"].get("caBundle") == encoded for hook in (configuration or {}).get("webhooks") or ())


async def write(client: Client, resource: Resource, body: Json, stored: Json | None, bundle: bytes) -> None:
    """Store the webhooks of `body` with this bundle, over exactly the version `stored`."""
    trust = {"caBundle": base64.b64encode(bundle).decode()}
    webhooks = [hook | {"clientConfig": hook["clientConfig"] | trust} for hook in body.get("webhooks") or ()]
    if stored:
        await client.replace(resource, stored | {"webhooks": webhooks})
    else:
        await client.create(resource, body | {"webhooks": webhooks})
    log.info("certificate.published", configuration=f"{resource.gvk.kind}/{body['metadata']['name']}")


async def register(client: Client, configurations: Mapping[Resource, Json], bundle: bytes) -> None:
    for resource, body in configurations.items():
        while True:
            try:
                await write(client, resource, body, await client.get(resource, ("", body["metadata"]["name"])), bundle)
                break
            except ApiError as error:
                if error.transient:
                    log.warning("webhook.unregistered", cause=str(error))
                    await asyncio.sleep(1)
                elif not isinstance(error, Conflict | AlreadyExists | NotFound):
                    raise
