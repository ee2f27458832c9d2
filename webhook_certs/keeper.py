"""Keeps the Secret, the serving certificate and `caBundle` in step. Every replica runs this, and any may win a race."""

from __future__ import annotations

from collections.abc import Sequence

import structlog

from kubeio import clock
from kubeio.client import Client
from kubeio.errors import ConfigurationError, NotFound
from kubeio.resources import SECRETS, Json, Key
from webhook_certs.bundle import Clock, Publisher, until_written
from webhook_certs.rotation import ROTATE_ANNOTATION, Policy, State, advance
from webhook_certs.secret import from_data, to_data
from webhook_certs.serving import EXPIRY, ServingCertificate
from webhook_certs.trust import holds, hooks_of, service_host

log = structlog.get_logger()


class CertificateKeeper:
    """Issues, stores, serves and rotates podmuster's own certificates."""

    def __init__(
        self,
        client: Client,
        serving: ServingCertificate,
        secret: Key,
        hosts: Sequence[str],
        publisher: Publisher,
        *,
        policy: Policy | None = None,
        clock: Clock = clock.now,
    ) -> None:
        self._client = client
        self._serving = serving
        self._key = secret
        self._hosts = hosts
        self._publisher = publisher
        self._policy = policy or Policy()
        self._clock = clock
        self._state: State | None = None

    @property
    def bundle(self) -> bytes:
        assert self._state
        return self._state.bundle

    async def start(self) -> None:
        """Gets a first certificate, and has the API server trust it."""
        await until_written(self.step, self._publisher.timings)

    async def run(self) -> None:
        await self._publisher.keep(self.step, (SECRETS, self._key))

    async def step(self) -> float:
        """Repairs or renews what needs it, and moves a rotation on by at most one phase.

        It returns the seconds after which to call it again.
        """
        # Another replica may store and publish a newer bundle meanwhile. If the configurations are read before the
        # Secret, our write of an older bundle then conflicts instead of replacing it.
        configurations = await self._publisher.read()
        secret = await self._client.get(SECRETS, self._key)
        known = self._stored_state(secret) or self._state  # a lost or corrupt Secret is restored from memory
        published = known is not None and holds(configurations.values(), known.bundle)
        asked = ROTATE_ANNOTATION in (secret["metadata"].get("annotations", {}) if secret else ())
        # After a rename of the Service, the API server uses the new name before any replica has restarted with it.
        # So the certificate also gets the names that the configurations hold.
        services = (hook["clientConfig"].get("service") for hook in hooks_of(configurations.values()))
        hosts = sorted({*self._hosts, *(service_host(each["name"], each["namespace"]) for each in services if each)})
        state = advance(known, hosts, self._clock(), self._policy, published=published, rotate=asked)
        if secret is None or asked or secret.get("data") != to_data(state):
            await self._store(secret, state)
        if self._state and self._state.outgoing and not state.outgoing:
            self._publisher.drop(self._state.outgoing.certificate_pem)
        self._state = state
        self._serving.load(state.leaf.certificate_pem, state.leaf.key_pem)
        EXPIRY.labels("ca").set(state.authority.expires.timestamp())
        await self._publisher.publish(configurations, state.bundle)
        return self._publisher.timings.resync if state.phase == "steady" else self._policy.overlap.total_seconds() / 4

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
