"""Reads what workloads ask of a quota system, and why it has not admitted them."""

from __future__ import annotations

import contextlib

from grouper.api import InvalidWorkload, Object
from grouper.model.traits import QuotaRequest, QuotaSystem
from kubeio.client import Client
from kubeio.discovery import Discovery
from kubeio.errors import ApiError, NotServed


async def quota_requests(
    client: Client, target: QuotaSystem, namespace: str, notes: dict[str, None]
) -> list[QuotaRequest]:
    """Those that have not ended. If they cannot be read, that is added to `notes`."""
    kind, found = target.request_kind, list[QuotaRequest]()
    try:
        listed = await client.list(await Discovery(client).resolve(kind.gvk), namespace)
    except NotServed:
        return []
    except ApiError as error:
        notes[f"what {target.name} has admitted is not known, as its {kind.plural} cannot be read ({error})"] = None
        return []
    for raw in listed:
        with contextlib.suppress(InvalidWorkload):
            found += filter(None, [target.request(Object(raw))])
    return found
