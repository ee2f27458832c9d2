"""Changes of one value. Helm writes the webhook configurations at once, while old pods still answer for a while."""

from datetime import UTC, datetime, timedelta

from podmuster.sandbox.setup import NAMESPACE, create_all, manifest
from tests.node.stories.probe import every_pod_admitted
from webhook_certs.pki import new_authority, new_leaf


async def test_blocking_visible_devices_goes_on_and_off_with_no_pod_refused(release, user):
    async with every_pod_admitted(user):
        await release.deploy({"gpuSharing": {"blockVisibleDevices": True}})
        await release.deploy()


async def test_certificates_go_from_self_to_mounted_and_back_with_no_pod_refused(admin, release, user):
    now, lifetime = datetime.now(UTC), timedelta(days=365)
    authority = new_authority(now, lifetime)
    leaf = new_leaf(authority, [f"podmuster-webhook.{NAMESPACE}.svc"], now, lifetime)
    files = {"tls.crt": leaf.certificate_pem.decode(), "tls.key": leaf.key_pem.decode()}
    await create_all(
        admin, [manifest("v1", "Secret", "own-tls", type="kubernetes.io/tls", stringData=files)], NAMESPACE
    )
    mounted = {"certificates": "mounted", "secretName": "own-tls", "caBundle": authority.certificate_pem.decode()}

    async with every_pod_admitted(user):
        await release.deploy({"webhook": mounted})
        await release.deploy()
