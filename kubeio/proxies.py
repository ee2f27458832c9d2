"""Chooses the proxy for an API server by Go's rules, so that we take the same route as kubectl.

Python's rules differ: they send loopback through the proxy, and ignore address ranges in NO_PROXY.
"""

from __future__ import annotations

import ipaddress
import os

from yarl import URL

from kubeio.errors import ConfigurationError


def proxy_for(server: URL, configured: str | None) -> str | None:
    """The proxy's URL, or None to connect directly. `configured` is a kubeconfig's proxy-url, which beats NO_PROXY."""
    proxy = configured or (None if _is_exempt(server) else _variable(f"{server.scheme}_proxy"))
    if not proxy:
        return None
    url = URL(proxy if "://" in proxy else f"http://{proxy}")
    if url.scheme not in ("http", "https"):
        remedy = "give an HTTP proxy, or run `kubectl proxy` and use its address as the server"
        raise ConfigurationError(f"the proxy {url.with_user(None)} is not supported; {remedy}")
    return str(url)


def is_loopback(server: URL) -> bool:
    return server.host == "localhost" or any(_covers(entry, server) for entry in ("127.0.0.0/8", "::1"))


def _variable(name: str) -> str:
    return os.environ.get(name.upper()) or os.environ.get(name, "")


def _is_exempt(server: URL) -> bool:
    entries = _variable("no_proxy").lower().split(",")
    return is_loopback(server) or any(_covers(entry.strip(), server) for entry in entries)


def _covers(entry: str, server: URL) -> bool:
    """Whether one entry of NO_PROXY matches the server."""
    host, name = server.raw_host or "", entry.removesuffix(f":{server.port}")
    try:
        return ipaddress.ip_address(host) in ipaddress.ip_network(name.strip("[]"), strict=False)
    except ValueError:
        # A leading "." or "*." stands for the subdomains alone.
        return entry == "*" or (bool(name) and (host == name or host.endswith("." + name.lstrip("*."))))
