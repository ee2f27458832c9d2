"""Fills a bench's cluster in minutes, where creating each pod through the API server would take most of an hour.

It reads what the API server has stored for an exemplar, and writes copies straight into etcd. Names and ids are
replaced by others of the same length, so the bytes stay valid whether they are JSON or protobuf.
"""

import base64
import contextlib
import re
import secrets
import uuid

import aiohttp
import grpc
import msgspec

EXEMPLAR, TEAM, QUEUE, ADDRESS = "exemplar", "team-xxx", "queue-xxx", "10.255.255."
"""An exemplar has these in its names, as its namespace, as its queue and in its addresses."""
MAX_OPERATIONS = 16
ETCD_SETTINGS = {"ETCD_QUOTA_BACKEND_BYTES": str(8 << 30), "ETCD_SNAPSHOT_COUNT": "2000"}
"""etcd keeps in memory each transaction since its last snapshot, and 5,000 more. So both are kept small."""

_UUID = "[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
# Protobuf puts a string's length before it, and 64 is "@".
_DIGEST = '(?<=gpu-reservation-)[0-9a-z]{16}|(?<=[@/])[0-9a-f]{64}|(?<=[("])[0-9a-f]{40}'
_VARYING = re.compile(f"({'|'.join([_UUID, _DIGEST, *map(re.escape, (EXEMPLAR, TEAM, QUEUE, ADDRESS))])})".encode())
_KINDS = (
    *("minions", "deployments", "replicasets", "jobset.x-k8s.io/jobsets", "jobs", "configmaps"),
    *("scheduling.run.ai/podgroups", "scheduling.run.ai/bindrequests", "pods"),
)


def team(number):
    return f"team-{number:03}"


def queue(number):
    return f"queue-{number:03}"


class Etcd:
    """Writes go by gRPC, as the JSON gateway would take minutes more."""

    def __init__(self, http, channel):
        self._http, self._transact = http, channel.unary_unary("/etcdserverpb.KV/Txn")

    async def read(self, prefix):
        span = msgspec.json.encode({"key": prefix, "range_end": prefix + b"\xff"})
        async with self._http.post("/v3/kv/range", data=span) as reply:
            found = msgspec.json.decode(await reply.read()).get("kvs", ())
        return [(base64.b64decode(each["key"]), base64.b64decode(each["value"])) for each in found]

    async def write(self, entries):
        # TxnRequest.success is field 2, RequestOp.request_put is 2, and PutRequest's key and value are 1 and 2.
        puts = [_field(2, _field(2, _field(1, key) + _field(2, value))) for key, value in entries]
        for first in range(0, len(puts), MAX_OPERATIONS):
            await self._transact_patiently(b"".join(puts[first : first + MAX_OPERATIONS]))

    async def _transact_patiently(self, request):
        """On a busy machine etcd gives up on some writes, and a put can be repeated."""
        for _ in range(10):
            with contextlib.suppress(grpc.aio.AioRpcError):
                return await self._transact(request)
        return await self._transact(request)


def _field(number, content):
    """In protobuf's encoding: a tag, the length in groups of seven bits, and the content."""
    head, length = [number << 3 | 2], len(content)
    while length > 127:
        head.append(length & 127 | 128)
        length >>= 7
    return bytes([*head, length]) + content


@contextlib.asynccontextmanager
async def etcd_of(plane):
    address, direct = plane.etcd_url.removeprefix("http://"), [("grpc.enable_http_proxy", 0)]
    async with (
        aiohttp.ClientSession(plane.etcd_url, raise_for_status=True) as http,
        grpc.aio.insecure_channel(address, direct) as channel,
    ):
        yield Etcd(http, channel)


class Exemplar:
    def __init__(self, entries):
        self._entries = [(_VARYING.split(key), _VARYING.split(value)) for key, value in entries]
        self._varying = {token for entry in self._entries for parts in entry for token in parts[1::2]}

    @classmethod
    async def stored(cls, etcd, name):
        """Every object that mentions `name`."""
        entries = [entry for kind in _KINDS for entry in await etcd.read(f"/registry/{kind}/".encode())]
        return cls([(key, value) for key, value in entries if name.encode() in value])

    def copy(self, number, team_name, queue_name):
        address = f"10.{100 + number // 150}.{100 + number % 150}."
        named = {EXEMPLAR: f"w{number:07}", TEAM: team_name, QUEUE: queue_name, ADDRESS: address}
        new = {token: (named.get(token.decode()) or _like(token)).encode() for token in self._varying}

        def filled(parts):
            parts = parts.copy()
            parts[1::2] = [new[token] for token in parts[1::2]]
            return b"".join(parts)

        return [(filled(key), filled(value)) for key, value in self._entries]


def _like(token):
    return str(uuid.uuid4()) if b"-" in token else secrets.token_hex(len(token) // 2)
