"""Where the API server is and who we are to it, as a kubeconfig or a service account says."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Access:
    """The address and the credentials, as they were when they were last read."""

    server: str
    authorization: str | None = None
    ca_file: str | None = None
    verify: bool = True
    cert_file: str | None = None
    key_file: str | None = None
    server_name: str | None = None
    proxy: str | None = None
    namespace: str = "default"
    impersonation: tuple[tuple[str, str], ...] = ()
    """The `Impersonate-*` headers, as pairs because a name may repeat."""
