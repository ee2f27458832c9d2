"""Keeps the webhooks that read and write for their caller at paths that only the API server knows.

Anyone in the cluster can reach the webhook's port, and an API server has no client certificate unless somebody sets one
up. So each such entry's path holds 128 random bits. The chart leaves the path out, the first replica to see that fills
it in, and every replica serves whatever is stored. Only those who may read webhook configurations can learn it.
"""

from __future__ import annotations

import contextlib
import re
import secrets
from collections.abc import Sequence
from functools import partial
from urllib.parse import urlsplit

import structlog

from grouper.admission.hooks import Configuration, Hook
from kubeio.cache import Cache
from kubeio.client import Client
from kubeio.errors import Conflict
from kubeio.resources import Json
from kubeio.tasks import together
from kubeio.workqueue import WorkQueue

log = structlog.get_logger()


class Paths:
    def __init__(self, client: Client, hooks: Sequence[Hook]) -> None:
        self._client = client
        self._secret = {hook.entry_name: hook for hook in hooks if hook.is_secret}
        self._own = {hook.entry_name: _new_path(hook) for hook in hooks}
        """The paths that this replica would write. It serves them before its watch shows them."""
        self._hooks = {self._own[hook.entry_name]: hook for hook in hooks}
        self._queue: WorkQueue[Configuration] = WorkQueue("webhook-paths", self._fill_in, workers=1)
        self._caches: dict[Configuration, Cache[dict[str, str]]] = {}
        for configuration in dict.fromkeys(hook.configuration for hook in self._secret.values()):
            resource, name = configuration
            cache = Cache(client, resource, self._paths_in, query={"fieldSelector": f"metadata.name={name}"})
            cache.on_change(partial(self._on_change, configuration))
            self._caches[configuration] = cache

    @property
    def ready(self) -> bool:
        """Whether it knows the stored paths."""
        return all(cache.filled.is_set() for cache in self._caches.values())

    async def run(self) -> None:
        await together(self._queue.run(), *(cache.run() for cache in self._caches.values()))

    async def first_fill(self) -> None:
        for cache in self._caches.values():
            await cache.tried.wait()

    def hook_at(self, path: str) -> Hook | None:
        return self._hooks.get(path) or next((hook for hook in self._secret.values() if self.of(hook) == path), None)

    def of(self, hook: Hook) -> str:
        """The path at which the API server calls the hook, or is about to."""
        stored = self._caches[hook.configuration].get(("", hook.configuration[1])) if hook.is_secret else None
        return (stored or {}).get(hook.entry_name) or self._own[hook.entry_name]

    def _on_change(self, configuration: Configuration, *_: object) -> None:
        self._queue.add(configuration)

    def _paths_in(self, configuration: Json) -> dict[str, str]:
        """The path of each of our secret entries. It is empty if the entry has none, or one that can be guessed."""
        paths = {}
        for entry in (each for each in configuration.get("webhooks") or () if each["name"] in self._secret):
            address = entry["clientConfig"]
            path = urlsplit(address["url"]).path if "url" in address else address["service"].get("path", "")
            paths[entry["name"]] = path if re.fullmatch(r"/[-a-z0-9]+/[0-9a-f]{32}", path) else ""
        return paths

    async def _fill_in(self, configuration: Configuration) -> None:
        cache, key = self._caches[configuration], ("", configuration[1])
        while not all((cache.get(key) or {}).values()) and (stored := await cache.refresh(key)):
            lacking = [name for name, path in self._paths_in(stored).items() if not path]
            if not lacking:
                return
            for entry in (each for each in stored["webhooks"] if each["name"] in lacking):
                address, path = entry["clientConfig"], self._own[entry["name"]]
                if "url" in address:
                    address["url"] = urlsplit(address["url"])._replace(path=path).geturl()
                else:
                    address["service"]["path"] = path
            with contextlib.suppress(Conflict):  # another replica was first, or has written the caBundle
                cache.absorb(await self._client.replace(cache.resource, stored))
                log.info("webhook.path_written", webhooks=lacking)
                return


def _new_path(hook: Hook) -> str:
    return f"/{hook.name}/{secrets.token_hex(16)}" if hook.is_secret else f"/{hook.name}"
