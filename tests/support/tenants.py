"""What a tenant does, and the rights that one has."""

from podmuster import roles
from podmuster.sandbox.setup import account_token, create_all
from tests.support.objects import pod


async def submit(space, manifest, count, bound=0, **options):
    owner = await space.create(manifest)
    pods = [await space.create(pod(owner, **options)) for _ in range(count)]
    for each in pods[:bound]:
        await space.bind(each)
    return pods


async def tenants_kubeconfig(plane, proxy, space, *rules):
    account = {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "tenant"}}
    role = roles.granted("tenant", space.namespace, list(rules), (space.namespace, "tenant"))
    await create_all(space.client, [account, *role], space.namespace)
    return plane.kubeconfig("tenant", await account_token(space.client, "tenant", space.namespace), proxy.url)
