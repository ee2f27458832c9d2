"""`podmuster grouper`"""

from __future__ import annotations

import asyncio
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import click
import structlog

from grouper.admission.hooks import CONFIGURATION, Hook, configurations
from grouper.admission.server import AdmissionServer
from grouper.app import Grouper
from grouper.decision.decide import Decider
from kubeio.client import Client
from kubeio.errors import ConfigurationError
from kubeio.tasks import running, wait_briefly
from podmuster import flags, grouping_flags
from podmuster.daemon import Daemon
from podmuster.sharing_hooks import sharing_hooks
from webhook_certs import bundle
from webhook_certs.keeper import CertificateKeeper
from webhook_certs.rotation import Policy
from webhook_certs.serving import ServingCertificate

log = structlog.get_logger()


def _url(text: str) -> str:
    parts = urlsplit(text)
    if parts.scheme != "https" or not parts.hostname or parts.path.strip("/") or parts.query or parts.port == 0:
        raise ValueError("give https://HOST:PORT")
    return text.rstrip("/")


@click.command()
@flags.daemon
@grouping_flags.grouping
@grouping_flags.sharing
@click.option("--webhook-bind-address", type=flags.ADDRESS, default=":9443", help="Where the webhooks are served.")
@click.option("--webhook-addr", type=click.IntRange(1, 65535), hidden=True)
@click.option(
    "--webhook-url",
    type=flags.Parsed("url", _url),
    help="Outside a cluster: register the webhooks at https://HOST:PORT.",
)
@click.option(
    "--gang-failure-policy",
    type=click.Choice(["Ignore", "Fail"]),
    default="Ignore",
    help="With --webhook-url: what an outage does to Volcano, coscheduling and Kueue pods.",
)
@click.option(
    "--webhook-service-name",
    type=flags.LABEL,
    default="podmuster-webhook",
    help="The Service that the certificate is for.",
)
@grouping_flags.certificates
@click.option("--ca-overlap-seconds", type=flags.POSITIVE, default=600, help="Each of the two waits of a CA rotation.")
@click.option("--webhook-client-ca-file", metavar="FILE", help="Accept only callers with a certificate from this CA.")
@click.option("--webhook-client-name", default="", help="And only with this common name.")
@click.option(
    "--drain-seconds", type=click.FloatRange(min=0), default=5, help="How long webhooks are still served after SIGTERM."
)
@flags.ignored("--fake-gpu-nodes", "--rate-limiter-base-delay", "--rate-limiter-max-delay")
def grouper(**given: Any) -> None:
    """Run the webhooks and the reconciler."""
    if given["webhook_addr"]:
        given["webhook_bind_address"] = (given["webhook_bind_address"] or ("",))[0], given["webhook_addr"]
    if not given["webhook_bind_address"]:
        raise click.UsageError("--webhook-bind-address cannot be turned off; give HOST:PORT")
    if given["webhook_client_name"] and not given["webhook_client_ca_file"]:
        raise click.UsageError("--webhook-client-name needs --webhook-client-ca-file")
    daemon = Daemon("grouper", given)
    daemon.run(partial(serve, daemon, grouping_flags.decider_from(given)))


async def serve(daemon: Daemon, decider: Decider, client: Client) -> None:
    given, settings = daemon.flags, decider.settings
    app = Grouper(client, decider, given["max_concurrent_reconciles"])
    # Sharing comes first, so that a pod which it refuses leaves no group behind.
    hooks = sharing_hooks(settings.scheduler_name, grouping_flags.sharing_from(given))
    hooks += app.webhooks(fail_closed=given["gang_failure_policy"] == "Fail")
    server = AdmissionServer({hook.path: (hook, handler) for hook, handler in hooks}, given["webhook_client_name"])
    certificate = ServingCertificate(given["webhook_client_ca_file"])
    keeper = None if given["webhook_cert_dir"] else _keeper(given, settings.namespace, client, certificate)
    if keeper:
        await keeper.start()
    async with running(app.observe(), keeper.run() if keeper else certificate.follow(Path(given["webhook_cert_dir"]))):
        await certificate.loaded.wait()
        async with server.serving(given["webhook_bind_address"], certificate.context):
            async with running(daemon.leading(client, app.reconcile)):
                if given["webhook_url"]:
                    await _register(app, [hook for hook, _ in hooks], given, client, keeper)
                daemon.is_ready = lambda: app.store.ready
                log.info(
                    "grouper.started", webhooks=[hook.name for hook, _ in hooks], plugins=len(decider.hub.registrations)
                )
                await daemon.stopping.wait()
            # The endpoint's removal races with the signal, so calls keep coming for a while.
            server.draining = True
            await asyncio.sleep(given["drain_seconds"])
        await app.events.flush(2)


def _keeper(given: flags.Flags, namespace: str, client: Client, certificate: ServingCertificate) -> CertificateKeeper:
    hosts = [f"{given['webhook_service_name']}.{namespace}.svc"]
    hosts += [str(urlsplit(given["webhook_url"]).hostname)] if given["webhook_url"] else []
    policy = Policy(overlap=timedelta(seconds=given["ca_overlap_seconds"]))
    return CertificateKeeper(
        client, certificate, (namespace, given["webhook_secret_name"]), hosts, CONFIGURATION, policy=policy
    )


async def _register(
    app: Grouper, hooks: list[Hook], given: flags.Flags, client: Client, keeper: CertificateKeeper | None
) -> None:
    """Outside a cluster no readiness probe holds calls back, so the caches get a moment to fill first."""
    for writer in app.store.decider.writers.values():
        await wait_briefly(app.store.pods(writer).tried, 10)
        await wait_briefly(app.store.groups(writer).tried, 10)
    wanted = configurations(hooks, app.store.decider.settings, lambda hook: {"url": given["webhook_url"] + hook.path})
    if keeper:
        await keeper.register(wanted)
        return
    authority = Path(given["webhook_cert_dir"]) / "ca.crt"
    try:
        trusted = await asyncio.to_thread(authority.read_bytes)
    except OSError as error:
        raise ConfigurationError(
            f"--webhook-url with --webhook-cert-dir needs {authority}: {error.strerror}"
        ) from error
    await bundle.register(client, wanted, trusted)
