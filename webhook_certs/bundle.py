"""Keeps our CAs in the `caBundle` of the webhook configurations.

During a switch to another source of certificates, old and new replicas serve certificates from different CAs. The API
server must trust both, so a replica adds its own CAs to the bundle, and leaves any other there for a while.
"""

from __future__ import annotations

import asyncio
import base64
import itertools
from collections.abc import Awaitable, Callable, Mapping, Sequence
from datetime import datetime, timedelta

import structlog

from kubeio import clock
from kubeio.cache import Cache
from kubeio.client import Client
from kubeio.errors import AlreadyExists, ApiError, ConfigurationError, Conflict, NotFound
from kubeio.resources import Json, Key, Resource
from kubeio.tasks import running
from kubeio.workqueue import WorkQueue
from webhook_certs.timings import CertificateTimings
from webhook_certs.trust import certificates, hooks_of, trusted_by

Configuration = tuple[Resource, str]
Stored = Mapping[Configuration, Json | None]
Clock = Callable[[], datetime]

QUIET_RACES = 5
"""How many conflicts in a row are retried silently. Other replicas would not explain more than that."""

log = structlog.get_logger()


async def until_written(write: Callable[[], Awaitable[object]], timings: CertificateTimings) -> None:
    """Repeats `write` until it works, for start-up. An error that cannot pass raises ConfigurationError.

    Replicas race for the same objects, so `write` must read them first. The loser then goes on from what the winner
    wrote.
    """
    for tries in itertools.count(1):
        try:
            await write()
            return
        except ApiError as error:
            is_race = isinstance(error, Conflict | AlreadyExists | NotFound)
            if not (is_race or error.transient):
                remedy = "grant what `podmuster rbac` prints"
                raise ConfigurationError(f"cannot set up the webhook: {error}; {remedy}") from error
            if not is_race or tries > QUIET_RACES:
                log.warning("certificate.unavailable", cause=str(error))
                await asyncio.sleep(timings.start_retry)


class Publisher:
    """Writes `caBundle`. A CA that is not in our bundle stays there for `overlap`, and is then removed."""

    def __init__(
        self,
        client: Client,
        configurations: Sequence[Configuration],
        overlap: timedelta,
        clock: Clock = clock.now,
        *,
        timings: CertificateTimings | None = None,
    ) -> None:
        self.timings = timings or CertificateTimings()
        self._client = client
        self._configurations = configurations
        self._overlap = overlap
        self._clock = clock
        self._trusted_until: dict[bytes, datetime] = {}  # the CAs that are not ours, or not any more
        self._registered: Mapping[Configuration, Json] = {}
        self._queue: WorkQueue[str] | None = None

    @property
    def busy(self) -> bool:
        """Whether `keep` is running its step, or is about to."""
        return bool(self._queue and self._queue.busy)

    async def read(self) -> Stored:
        """Reads the configurations from the API server. From a cache, an outdated bundle could be published."""
        return {each: await self._client.get(each[0], ("", each[1])) for each in self._configurations}

    async def publish(self, stored: Stored, bundle: bytes) -> None:
        """Writes the bundle where it is out of date. A write conflicts if its object has changed since `stored`."""
        wanted = self._wanted(stored, bundle)
        for configuration, body in stored.items():
            if body is None and configuration in self._registered:
                await self._write(configuration, self._registered[configuration], None, wanted)
            elif body and any(set(trusted_by(hook)) != set(wanted) for hook in hooks_of([body])):
                await self._write(configuration, body, body, wanted)
        # Forget the CAs that were removed. If another replica still needs one, it adds it back for a new overlap.
        self._trusted_until = {each: until for each, until in self._trusted_until.items() if each in wanted}

    def drop(self, authority: bytes) -> None:
        """Has the next `publish` remove a CA with no overlap, as nothing serves a certificate from it any more."""
        self._trusted_until |= dict.fromkeys(certificates(authority), self._clock())

    async def register(self, configurations: Mapping[Configuration, Json], bundle: bytes) -> None:
        """Writes whole configurations, for a run without the chart. `publish` restores them if they are deleted."""

        async def write_all() -> None:
            stored = await self.read()
            wanted = self._wanted(stored, bundle)
            needed = {each: configurations[each] for each in stored if configurations[each]["webhooks"] or stored[each]}
            for configuration, body in needed.items():
                await self._write(configuration, body, stored[configuration], wanted)
            self._registered = needed

        await until_written(write_all, self.timings)

    async def keep(self, step: Callable[[], Awaitable[float]], *also: tuple[Resource, Key]) -> None:
        """Runs `step` when a configuration or one of `also` changes, and again after the seconds that it returns."""

        async def repeat(_: str) -> None:
            seconds = await step()
            if self._trusted_until:  # no watch reports the end of an overlap, so poll for it
                seconds = min(seconds, self._overlap.total_seconds() / 4)
            queue.add_after("all", seconds)

        queue = self._queue = WorkQueue("certificates", repeat, workers=1, max_delay=self.timings.retry_max)
        caches = [
            Cache(
                self._client, resource, _version, namespace=key[0], query={"fieldSelector": f"metadata.name={key[1]}"}
            )
            for resource, key in (*also, *((resource, ("", name)) for resource, name in self._configurations))
        ]
        for cache in caches:
            cache.on_change(lambda *_: queue.add("all"))
        async with running(*(cache.run() for cache in caches)):
            for cache in caches:
                await cache.tried.wait()
            queue.add("all")
            await queue.run()

    def _wanted(self, stored: Stored, bundle: bytes) -> list[bytes]:
        """The CAs that `caBundle` should hold now: ours, and any other whose overlap has not ended."""
        now, own = self._clock(), certificates(bundle)
        others = dict.fromkeys(
            each for hook in hooks_of(stored.values()) for each in trusted_by(hook) if each not in own
        )
        self._trusted_until = {each: self._trusted_until.get(each, now + self._overlap) for each in others}
        return own + [each for each, until in self._trusted_until.items() if until > now]

    async def _write(self, configuration: Configuration, body: Json, stored: Json | None, trusted: list[bytes]) -> None:
        resource, name = configuration
        trust = {"caBundle": base64.b64encode(b"".join(trusted)).decode()}
        webhooks = [hook | {"clientConfig": hook["clientConfig"] | trust} for hook in body.get("webhooks") or ()]
        if stored:
            await self._client.replace(resource, stored | {"webhooks": webhooks})
        else:
            await self._client.create(resource, body | {"webhooks": webhooks})
        log.info("certificate.published", configuration=f"{resource.gvk.kind}/{name}")


def _version(raw: Json) -> str:
    return str(raw["metadata"]["resourceVersion"])
