"""A new gang, for a grouper that is busy with all the old ones."""

import itertools

from bench.copies import QUEUE
from bench.harness import side_by_side
from kubeio.resources import PODS
from podmuster.sandbox.control_plane import until
from podmuster.sandbox.simulation import POD_GROUPS
from tests.support import objects
from tests.support.cluster import Space
from tests.support.grouping import group_name, is_gated

NAMESPACE, SIZE = "news", 8
_numbers = itertools.count()


async def submit(admin):
    """Returns once it has its group and has lost its gates. A gang across workloads always needs the reconciler."""
    space, name = Space(admin, NAMESPACE), f"news-{next(_numbers)}"
    part = objects.part("trainer", f"trainer={SIZE}", **{"podmuster.io/gang": name, objects.QUEUE: QUEUE})
    job = await space.create(objects.sized_job(name, SIZE, **part))
    made = await side_by_side(space.create, [objects.pod(job, labels={"job": name})] * SIZE)
    assert all(map(is_gated, made))

    async def is_free():
        pods = await admin.list(PODS, NAMESPACE, {"labelSelector": f"job={name}"})
        return not any(map(is_gated, pods)) and await space.get(POD_GROUPS, group_name(pods[0]))

    await until(f"{name} is grouped and ungated", is_free, 600)
