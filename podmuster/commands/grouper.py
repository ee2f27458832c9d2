"""`podmuster grouper`"""

from __future__ import annotations

import asyncio
import base64
import contextlib
from collections.abc import Callable
from datetime import timedelta
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

import click
import structlog

from binder.cdi import GpuOperator
from grouper.admission import gang_policy
from grouper.admission.hooks import CONFIGURATIONS, configurations
from grouper.admission.paths import Paths
from grouper.admission.scheduler_choice import choice_hooks
from grouper.admission.server import AdmissionServer
from grouper.app import Grouper
from grouper.decision.decide import Decider
from kubeio.client import Client
from kubeio.discovery import Discovery
from kubeio.errors import ApiError
from kubeio.tasks import running, together, wait_briefly
from podmuster import flags, grouper_config
from podmuster.counted_shares import counted_shares
from podmuster.daemon import Daemon, DaemonSettings, daemon_flags
from podmuster.grouper_config import GrouperConfig, WebhookSettings
from podmuster.plugin_files import check_kinds_of_files
from podmuster.published import PluginRecord, keep_published
from podmuster.schedulers import missing_schedulers
from podmuster.sharing_hooks import sharing_hooks
from webhook_certs.bundle import Publisher, until_written
from webhook_certs.keeper import CertificateKeeper
from webhook_certs.mounted import MountedCertificate
from webhook_certs.rotation import Policy
from webhook_certs.serving import ServingCertificate
from webhook_certs.trust import service_host

log = structlog.get_logger()


@click.command()
@daemon_flags
@flags.of(grouper_config.DEFAULTS)
@flags.ignored("--fake-gpu-nodes", "--rate-limiter-base-delay", "--rate-limiter-max-delay")
@click.pass_context
def grouper(context: click.Context, /, *, kubeconfig: flags.KubeconfigFlags, **_: object) -> None:
    """Run the webhooks and the reconciler."""
    config = flags.settings_from(context, grouper_config.DEFAULTS)
    if not (config.webhook.bind_address or config.webhook.port):
        raise click.UsageError("--webhook-bind-address cannot be turned off; give HOST:PORT")
    if config.webhook.client_name and not config.webhook.client_ca_file:
        raise click.UsageError("--webhook-client-name needs --webhook-client-ca-file")
    if (config.webhook.ca_file or config.webhook.ca_bundle) and not config.webhook.cert_dir:
        raise click.UsageError("--webhook-ca-file and --webhook-ca-bundle need --webhook-cert-dir")
    daemon = Daemon("grouper", flags.settings_from(context, DaemonSettings()))
    if bool(config.grouping.defaults_name) != bool(config.grouping.defaults_namespace):
        log.warning("defaults.ignored", cause="the defaults ConfigMap needs both its name and its namespace as flags")
    daemon.run(kubeconfig, partial(serve, daemon, config, config.decider()))


async def serve(daemon: Daemon, config: GrouperConfig, decider: Decider, client: Client) -> None:
    """Serves the webhooks, and reconciles while this replica leads, until the daemon stops."""
    await _check_the_cluster(client, decider)
    app, webhook = Grouper(client, decider, sharing=counted_shares(config.sharing.gpu_resource)), config.webhook
    operator = GpuOperator(client)
    # Sharing comes before grouping, so that a pod which it refuses leaves no group behind.
    hooks = [
        *choice_hooks(decider),
        *sharing_hooks(config.binder_scheduler, config.sharing, config.grouping.namespace, operator),
        *app.webhooks(),
    ]
    paths = Paths(client.urgent(), [hook for hook, _ in hooks])
    server = AdmissionServer(hooks, paths, webhook.client_name)
    certificate = ServingCertificate(webhook.client_ca_file or None)
    overlap = timedelta(seconds=webhook.ca_overlap_seconds)
    publisher = Publisher(client, CONFIGURATIONS, overlap)
    keeper: CertificateKeeper | MountedCertificate
    if secret := webhook.own_secret:
        key = config.grouping.namespace, secret
        keeper = CertificateKeeper(client, certificate, key, _hosts(config), publisher, policy=Policy(overlap=overlap))
        await keeper.start()
    else:
        keeper = MountedCertificate(certificate, Path(webhook.cert_dir), publisher, _ca_reader(webhook))

    async def lead(leading: Client) -> None:
        await together(app.reconcile(leading), keep_published(leading, "grouper", config, _plugin_records(decider)))

    async with running(app.observe(), keeper.run(), paths.run(), *([operator.run()] if config.shares_gpus else [])):
        await certificate.loaded.wait()
        await paths.first_fill()
        async with server.serving(_listen_address(webhook), certificate.context):
            async with running(daemon.leading(client, lead)):
                if webhook.url:
                    wanted = configurations(
                        [hook for hook, _ in hooks], config.grouping, lambda hook: {"url": webhook.url + paths.of(hook)}
                    )
                    await _let_caches_fill(app)
                    await until_written(partial(gang_policy.register, client, decider), publisher.timings)
                    await publisher.register(wanted, keeper.bundle)
                daemon.is_ready = lambda: app.store.watches.ready and paths.ready
                log.info(
                    "grouper.started", webhooks=[hook.name for hook, _ in hooks], plugins=len(decider.hub.registrations)
                )
                await daemon.stopping.wait()
            # Calls still arrive after SIGTERM, as the Service takes a while to drop this replica.
            server.draining = True
            await asyncio.sleep(webhook.drain_seconds)
        await app.events.flush(2)


def _listen_address(webhook: WebhookSettings) -> tuple[str, int]:
    host, port = (webhook.bind_address.host, webhook.bind_address.port) if webhook.bind_address else ("", 0)
    return host, webhook.port or port


def _plugin_records(decider: Decider) -> list[PluginRecord]:
    return [
        PluginRecord(plugin.name, package, tuple(dict.fromkeys(kind.gvk.group_kind for kind in plugin.kinds)))
        for plugin, package in decider.hub.registrations
    ]


def _hosts(config: GrouperConfig) -> list[str]:
    webhook = config.webhook
    outside = [str(urlsplit(webhook.url).hostname)] if webhook.url else []
    return [service_host(webhook.service_name, config.grouping.namespace), *outside]


def _ca_reader(webhook: WebhookSettings) -> Callable[[], bytes] | None:
    """A function that reads the CA of a mounted certificate, or None if something else writes the caBundle.

    A grouper that registers its own webhooks must give them a CA, by default the ca.crt beside its certificate.
    """
    if webhook.ca_bundle:
        return partial(base64.b64decode, webhook.ca_bundle)
    if webhook.ca_file or webhook.url:
        return (Path(webhook.ca_file) if webhook.ca_file else Path(webhook.cert_dir, "ca.crt")).read_bytes
    return None


async def _check_the_cluster(client: Client, decider: Decider) -> None:
    """Logs which schedulers are missing. Stops if a plugin's file cannot work, and so stops its rollout."""
    discovery = Discovery(client)
    with contextlib.suppress(ApiError):  # the caches report a server that is failing
        async for target, cause, remedy in missing_schedulers(decider, discovery):
            log.error("scheduler.missing", target=target.name, cause=cause, remedy=remedy)
        await check_kinds_of_files(client, decider.hub, discovery)


async def _let_caches_fill(app: Grouper) -> None:
    """For a grouper outside the cluster, where no readiness probe holds calls back."""
    for target in app.store.decider.reconciled:
        await wait_briefly(app.store.pods(target).tried, 10)
        await wait_briefly(app.store.groups(target).tried, 10)
    for cache in app.store.watches.rationed.values():
        await wait_briefly(cache.tried, 10)
