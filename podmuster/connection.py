"""Connects a command to the cluster, and says what to do if that fails."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import AsyncIterator

from kubeio.client import Client, connect
from kubeio.credentials import Credentials
from kubeio.errors import ApiError, ConfigurationError, Unreachable
from kubeio.throttle import Throttle
from podmuster.flags import KubeconfigFlags

GREETING_SECONDS = 15


@contextlib.asynccontextmanager
async def connected(kubeconfig: KubeconfigFlags, throttle: Throttle | None = None) -> AsyncIterator[Client]:
    """Gives a client once the API server has answered.

    It fails if the server cannot be reached or rejects the credentials. It ignores other errors, as they may pass.
    """
    async with connect(Credentials.find(kubeconfig.path, kubeconfig.context), throttle=throttle) as client:
        try:
            async with asyncio.timeout(GREETING_SECONDS):
                await client.request("GET", "/version")
        except (Unreachable, TimeoutError) as error:
            cause = str(error) or f"no answer from the API server at {client.server} in {GREETING_SECONDS} s"
            raise ConfigurationError(
                f"{cause}; check that the cluster is up and that the kubeconfig is right"
            ) from error
        except ApiError as error:
            if error.status == 401:
                raise ConfigurationError(
                    f"the API server at {client.server} rejects the credentials; renew them"
                ) from error
        yield client
