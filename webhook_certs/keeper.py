"""Keeps the Secret, the serving certificate and `caBundle` in step. Every replica runs this, and any may win a race."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime

import structlog

from kubeio.cache import Cache
from kubeio.client import Client
from kubeio.errors import AlreadyExists, ApiError, ConfigurationError, Conflict, NotFound
from kubeio.resources import MUTATING_WEBHOOKS, SECRETS, VALIDATING_WEBHOOKS, Json, Key, Resource
from kubeio.tasks import running
from kubeio.workqueue import WorkQueue
from webhook_certs.bundle import holds, register, write
from webhook_certs.rotation import ROTATE_ANNOTATION, Policy, State, advance, from_data, to_data
from webhook_certs.serving import EXPIRY, ServingCertificate

MAX_REST_SECONDS = 3600.0

log = structlog.get_logger()


class CertificateKeeper:
    def __init__(
        self,
        client: Client,
        serving: ServingCertificate,
        secret: Key,
        hosts: Sequence[str],
        configuration: str,
        *,
        policy: Policy | None = None,
        clock: Callable[[], datetime] = lambda: datetime.now(UTC),
    ) -> None:
        self._client = client
        self._serving = serving
        self._key = secret
        self._hosts = hosts
        self._configuration = configuration
        self._policy = policy or Policy()
        self._clock = clock
        self._state: State | None = None
        self._registered: Mapping[Resource, Json] = {}
        self._queue: WorkQueue[str] = WorkQueue("certificates", lambda _: self.step(), workers=1, max_delay=10)

    async def start(self) -> None:
        """Get a first certificate."""
        while self._state is None:
            try:
                await self.step()
            except (Conflict, AlreadyExists):
                continue  # another replica won, so adopt its keys
            except ApiError as error:
                if not error.transient:
                    remedy = "grant what `podmuster rbac` prints"
                    raise ConfigurationError(f"cannot keep the certificate: {error}; {remedy}") from error
                log.warning("certificate.unavailable", cause=str(error))
                await asyncio.sleep(1)

    async def register(self, configurations: Mapping[Resource, Json]) -> None:
        """Write whole configurations, where no chart has, and write them again if they are ever deleted."""
        assert self._state
        await register(self._client, configurations, self._state.bundle)
        self._registered = configurations

    async def run(self) -> None:
        watched = [
            (SECRETS, self._key),
            *((each, ("", self._configuration)) for each in (MUTATING_WEBHOOKS, VALIDATING_WEBHOOKS)),
        ]
        caches = [
            Cache(
                self._client, resource, _version, namespace=namespace, query={"fieldSelector": f"metadata.name={name}"}
            )
            for resource, (namespace, name) in watched
        ]
        for cache in caches:
            cache.on_change(lambda *_: self._queue.add("all"))
        async with running(*(cache.run() for cache in caches)):
            for cache in caches:
                await cache.tried.wait()
            self._queue.add("all")
            await self._queue.run()

    async def step(self) -> None:
        """Move at most one phase on. It reads live: a lagging copy could publish a bundle that is out of date."""
        # Read before the Secret, so that a versioned write can never put an older bundle over a newer one.
        configurations = {
            resource: await self._client.get(resource, ("", self._configuration))
            for resource in (MUTATING_WEBHOOKS, VALIDATING_WEBHOOKS)
        }
        secret = await self._client.get(SECRETS, self._key)
        known = self._stored_state(secret) or self._state  # what we still serve is the best repair
        published = known is not None and all(holds(each, known.bundle) for each in configurations.values())
        asked = ROTATE_ANNOTATION in (secret["metadata"].get("annotations", {}) if secret else ())
        state = advance(known, self._hosts, self._clock(), self._policy, published=published, rotate=asked)
        if secret is None or asked or secret.get("data") != to_data(state):
            await self._store(secret, state)
        self._state = state
        self._serving.load(state.leaf.certificate_pem, state.leaf.key_pem)
        EXPIRY.labels("ca").set(state.authority.expires.timestamp())
        for resource, stored in configurations.items():
            await self._publish(resource, stored, state.bundle)
        steady = state.phase == "steady"
        self._queue.add_after("all", MAX_REST_SECONDS if steady else self._policy.overlap.total_seconds() / 4)

    def _stored_state(self, secret: Json | None) -> State | None:
        try:
            return from_data(secret.get("data") or {}) if secret else None
        except ValueError as error:
            log.warning("certificate.secret_corrupt", secret="/".join(self._key), cause=str(error)[:200])
            return None

    async def _store(self, secret: Json | None, state: State) -> None:
        if secret:
            secret["metadata"].get("annotations", {}).pop(ROTATE_ANNOTATION, None)
            await self._client.replace(SECRETS, secret | {"data": to_data(state)})
        else:
            body = {"metadata": {"namespace": self._key[0], "name": self._key[1]}, "data": to_data(state)}
            try:
                await self._client.create(SECRETS, body)
            except NotFound as error:
                remedy = "create it, or choose another with --namespace"
                raise ConfigurationError(f"the namespace {self._key[0]} does not exist; {remedy}") from error
        log.info("certificate.stored", secret="/".join(self._key), phase=state.phase)

    async def _publish(self, resource: Resource, stored: Json | None, bundle: bytes) -> None:
        if stored is None and resource in self._registered:
            await write(self._client, resource, self._registered[resource], None, bundle)
        elif stored and not holds(stored, bundle):
            await write(self._client, resource, stored, stored, bundle)


def _version(raw: Json) -> str:
    return str(raw["metadata"]["resourceVersion"])
