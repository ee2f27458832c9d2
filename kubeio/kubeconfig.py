"""Turns one context of a kubeconfig into an Access. The `kubernetes` package runs its credential plugins."""

from __future__ import annotations

import logging
import logging.handlers
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

import msgspec
from kubernetes import client, config
from yarl import URL

from kubeio.access import Access
from kubeio.errors import ConfigurationError
from kubeio.kubeconfig_files import Merged, merge
from kubeio.proxies import is_loopback, proxy_for
from kubeio.resources import Json


class _Context(msgspec.Struct):
    cluster: str = ""
    user: str = ""
    namespace: str = "default"


class _Cluster(msgspec.Struct, rename="kebab"):
    server: str
    insecure_skip_tls_verify: bool = False
    tls_server_name: str | None = None
    proxy_url: str | None = None


class _Impersonation(msgspec.Struct, rename="kebab"):
    as_user: str = msgspec.field(name="as", default="")
    as_uid: str = ""
    as_groups: list[str] = []
    as_user_extra: dict[str, list[str]] = {}

    def headers(self) -> Iterator[tuple[str, str]]:
        if self.as_user:
            yield "Impersonate-User", self.as_user
        elif self.as_uid or self.as_groups or self.as_user_extra:
            raise ValueError("as-uid, as-groups and as-user-extra need a user to impersonate; add `as`")
        if self.as_uid:
            yield "Impersonate-Uid", self.as_uid
        yield from (("Impersonate-Group", group) for group in self.as_groups)
        for key, values in self.as_user_extra.items():
            yield from ((f"Impersonate-Extra-{quote(key, safe='')}", value) for value in values)


class Kubeconfig:
    """Reads kubeconfig files.

    It keeps the context of its first read, so that `kubectl config use-context` cannot move a running process to
    another cluster.
    """

    def __init__(self, paths: Sequence[str], context: str | None) -> None:
        self._paths = [Path(path).expanduser() for path in paths if path]
        self._where = os.pathsep.join(paths)
        self._context = context

    def read(self) -> Access:
        merged = merge(self._paths)
        if not merged.entries:
            raise ConfigurationError(f"no kubeconfig at {self._where}; pass --kubeconfig or set KUBECONFIG")
        name = self._context = self._context or merged.current_context
        if ("context", name) not in merged.entries:
            lack = f"context {name!r}" if name else "current-context"
            known = ", ".join(merged.names("context"))
            remedy = f"give --context one of {known}" if known else "add one with `kubectl config set-context`"
            raise ConfigurationError(f"the kubeconfig {self._where} has no {lack}; {remedy}")
        try:
            return _access(merged, msgspec.convert(merged.entries["context", name], _Context))
        except Exception as error:  # the package lets errors of any type out
            cause = " ".join(str(error).split())
            raise ConfigurationError(
                f"cannot use the context {name!r} of the kubeconfig {self._where}: {cause}"
            ) from error


def _access(merged: Merged, context: _Context) -> Access:
    if (fields := merged.entries.get(("cluster", context.cluster))) is None:
        raise ValueError(f"it has no cluster {context.cluster!r}; add it with `kubectl config set-cluster`")
    cluster, user = msgspec.convert(fields, _Cluster), merged.entries.get(("user", context.user), {})
    if (server := URL(cluster.server)).scheme not in ("http", "https") or not server.host:
        raise ValueError(f"the server {cluster.server!r} is not a URL; write it as https://HOST:PORT")
    # The file wins over a token beside it, as it is the one that gets renewed.
    if "tokenFile" in user and ("token" not in user or os.access(user["tokenFile"], os.R_OK)):
        user = user | {"token": Path(user["tokenFile"]).read_text()}
    # The package would spend the refresh token and not save the new one, which logs kubectl out.
    if (provider := user.get("auth-provider") or {}).get("name") == "oidc":
        user = {key: value for key, value in user.items() if key != "auth-provider"}
        user["token"] = (provider.get("config") or {}).get("id-token", "")
    impersonation, proxy = tuple(msgspec.convert(user, _Impersonation).headers()), proxy_for(server, cluster.proxy_url)
    is_private = server.scheme == "https" or (proxy is None and is_loopback(server))
    loaded = _load(fields, user if is_private else {})
    authorization = " ".join(loaded.api_key.get("BearerToken", "").split())
    if not all(value.isprintable() for value in (authorization, *(value for _, value in impersonation))):
        raise ValueError(f"the user {context.user!r} has a control character in its token or in `as`; remove it")
    return Access(
        server=cluster.server.rstrip("/"),
        authorization=authorization or None,
        ca_file=loaded.ssl_ca_cert,
        verify=not cluster.insecure_skip_tls_verify,
        cert_file=loaded.cert_file,
        key_file=loaded.key_file,
        server_name=cluster.tls_server_name,
        proxy=proxy,
        namespace=context.namespace,
        impersonation=impersonation,
    )


def _load(cluster: Json, user: Json) -> Any:
    """Has the `kubernetes` package run any credential plugin. Its result has the token, and each certificate's file."""
    alone = {
        "clusters": [{"name": "only", "cluster": cluster}],
        "users": [{"name": "only", "user": user}],
        "contexts": [{"name": "only", "context": {"cluster": "only", "user": "only"}}],
    }
    loaded = client.Configuration()
    # The loader only logs a failed exec plugin, and would go on anonymously.
    complaints = logging.handlers.BufferingHandler(capacity=100)
    complaints.addFilter(lambda record: record.module == "kube_config" and record.levelno >= logging.ERROR)
    logging.getLogger().addHandler(complaints)
    try:
        config.load_kube_config_from_dict(alone, "only", client_configuration=loaded, persist_config=False)
    finally:
        logging.getLogger().removeHandler(complaints)
    if complaints.buffer:
        raise ValueError(f"its credential plugin failed: {complaints.buffer[0].getMessage()}")
    return loaded
