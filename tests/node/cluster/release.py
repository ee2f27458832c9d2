"""podmuster's Helm release, handled as an administrator would."""

import json

from kubeio.resources import PODS
from podmuster.sandbox.setup import NAMESPACE, is_admitting
from tests.node.cluster import images
from tests.node.cluster.programs import PATIENCE, eventually, kubectl, run
from tests.support.commands import ROOT

RESERVATIONS = "kai-resource-reservation"


class Release:
    def __init__(self, admin):
        self._admin = admin
        self.is_standard = False
        """Whether the working tree's chart is installed, and no story has changed anything about it."""

    async def deploy(self, values=None, *, source=ROOT, tag=images.CURRENT_TAG):
        """Installs or upgrades, with GPU sharing and `values`. It returns once only the new pods are left."""
        await self.upgrade(values, source=source, tag=tag)
        await eventually(self.is_serving)
        self.is_standard = (values, source) == (None, ROOT)

    async def upgrade(self, values, *flags, source=ROOT, tag=images.CURRENT_TAG):
        self.is_standard = False
        await _helm(
            "upgrade", "--install", "podmuster", source / "manifests/chart", "--create-namespace", "--values=-", *flags,
            f"--set=image.repository={images.PODMUSTER},image.tag={tag},gpuSharing.enabled=true",
            stdin=json.dumps(values or {}),
        )  # fmt: skip

    async def is_serving(self):
        pods = await self._admin.list(PODS, NAMESPACE)
        assert [pod["metadata"]["name"] for pod in pods if "deletionTimestamp" in pod["metadata"]] == []
        assert await is_admitting(self._admin)

    async def stop_binders(self):
        self.is_standard = False
        await kubectl("scale", f"--namespace={NAMESPACE}", "deployment/podmuster-binder", "--replicas=0")

        async def are_gone():
            assert not await self._admin.list(PODS, NAMESPACE, {"labelSelector": "app.kubernetes.io/component=binder"})

        await eventually(are_gone)

    async def start_binders(self):
        await kubectl("scale", f"--namespace={NAMESPACE}", "deployment/podmuster-binder", "--replicas=2")

    async def uninstall(self):
        self.is_standard = False
        await _helm("uninstall", "podmuster", "--ignore-not-found")

    async def purge(self):
        """Also removes what an uninstall keeps, so that the next install is a first one."""
        await self.uninstall()
        await kubectl("delete", "namespace", NAMESPACE, RESERVATIONS, "--ignore-not-found", f"--timeout={PATIENCE}s")


async def _helm(*arguments, **options):
    waiting = ("--wait", f"--timeout={PATIENCE}s")
    await run("helm", arguments[0], *waiting, *arguments[1:], f"--namespace={NAMESPACE}", **options)
