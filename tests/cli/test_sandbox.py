"""The sandbox's stand-ins for the parts of a cluster that it does not run."""

from unittest import mock

from kubeio.resources import PODS, key_of
from kubeio.tasks import running
from podmuster.sandbox.simulation import Kubelets
from tests.support.cluster import eventually, uid_of
from tests.support.objects import pod


async def test_the_deletion_of_an_unbound_pod_is_finished(admin, space):
    """A finalizer holds the pod here. What leaves one in the soak is an API server that stops halfway."""
    _, left = await space.create_all([pod(), pod()])
    await space.patch(left, {"metadata": {"finalizers": ["example.com/hold"]}})
    await space.delete(left)
    with mock.patch.object(admin, "delete", wraps=admin.delete) as delete:
        async with running(Kubelets(admin, space.namespace).run()):
            await eventually(lambda: delete.called)
    await space.patch(left, {"metadata": {"finalizers": None}})
    delete.assert_called_once_with(PODS, key_of(left), uid_of(left), grace=0)
