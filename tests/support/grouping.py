"""The real `podmuster grouper`, in this process and under its shipped role."""

import asyncio
import contextlib
from unittest import mock

from grouper import hub
from grouper.admission.hooks import CONFIGURATIONS, LAST_CONFIGURATION
from grouper.app import Grouper
from kubeio.client import connect
from kubeio.errors import ApiError
from kubeio.resources import CONFIG_MAPS, MUTATING_WEBHOOKS, PODS, Gvk, Resource, key_of
from kubeio.tasks import running
from podmuster import grouper_config, roles
from podmuster.commands import grouper as command
from podmuster.daemon import Daemon, DaemonSettings
from podmuster.flags import settings_from
from podmuster.published import config_map_of
from podmuster.sandbox.control_plane import free_port
from podmuster.sandbox.setup import account_token, is_admitting, webhook_at
from podmuster.sandbox.simulation import POD_GROUPS
from tests.support.cluster import Space, annotations_of, eventually, eventually_passes, labels_of, name_of
from tests.support.deciding import installed
from tests.support.objects import pod, workload
from webhook_certs.bundle import Publisher

VOLCANO_GROUPS = Resource(Gvk("scheduling.volcano.sh", "v1beta1", "PodGroup"), "podgroups")
COSCHEDULING_GROUPS = Resource(Gvk("scheduling.x-k8s.io", "v1alpha1", "PodGroup"), "podgroups")
KOORDINATOR_GROUPS = Resource(Gvk("scheduling.sigs.k8s.io", "v1alpha1", "PodGroup"), "podgroups")
SWEPT = PODS, POD_GROUPS, VOLCANO_GROUPS, COSCHEDULING_GROUPS, KOORDINATOR_GROUPS
WRITTEN = {each.plural for each in SWEPT}
"""What the grouper writes, so it can change while a test waits."""


LONE = "--leader-elect=false", "--gang-failure-policy=Ignore"
"""The API server takes a second to drop a policy, which each test of another scheduler would have to wait for."""


def group_name(member):
    return annotations_of(member).get("pod-group-name")


def leaf(member):
    return labels_of(member).get("kai.scheduler/subgroup-name")


def is_gated(member):
    return {"name": "podmuster.io/grouping"} in member["spec"].get("schedulingGates", ())


async def is_let_in(space, member):
    return not is_gated(await space.read(member))


def usual_name(source):
    return f"pg-{name_of(source)}-{source['metadata']['uid']}"


def tree(group):
    return {each["name"]: each.get("minMember") for each in group["spec"].get("subGroups", ())}


async def grouped(space, member, **spec):
    """The pod's group, once it exists, is confirmed and has these values."""

    async def found():
        name = group_name(await space.read(member))
        assert name, "the pod has no group"
        group = await space.get(POD_GROUPS, name)
        assert group, "its group does not exist"
        assert "podmuster.io/provisional" not in annotations_of(group)
        assert {field: group["spec"].get(field) for field in spec} == spec
        return group

    return await eventually(found)


class RunningGrouper:
    def __init__(self, admin, port):
        self.admin, self.port, self.app = admin, port, None
        self.publisher = None

    async def url(self):
        """Where the API server is told to call KAI's entry."""
        stored = await self.admin.get(MUTATING_WEBHOOKS, ("", LAST_CONFIGURATION))
        return next(each["clientConfig"]["url"] for each in stored["webhooks"] if each["name"].startswith("group-kai."))

    @property
    def busy(self):
        return self.app.busy or bool(self.publisher and self.publisher.busy)

    async def rest(self, only=None):
        """Returns once it has seen all that is stored now, and has done all that follows from it.

        With `only`, no other resources have changed since the last rest, apart from those that the grouper writes.
        """
        store, seen = self.app.store, set()

        async def caught_up():
            assert not self.busy  # this costs no request, so it comes first too
            for (gvk, _), watched in list(store.watches.kinds.items()):
                for cache in watched.caches if watched.usable and gvk.version != "defaults" else ():
                    is_asked = only is None or any(each.plural == cache.resource.plural for each in only)
                    if cache.resource.plural in WRITTEN or (is_asked and cache not in seen):
                        await self._assert_current(cache)
                        seen.add(cache)
            assert not self.busy

        await eventually_passes(caught_up)

    async def _assert_current(self, cache):
        stored = await self.admin.list(cache.resource, query=cache.query)
        versions = {key_of(each): each["metadata"]["resourceVersion"] for each in stored}
        assert versions == {key: cache.version(key) for key in cache.keys()}


@contextlib.asynccontextmanager
async def running_grouper(
    admin, proxy, *flags, scheduler="kai-scheduler", probe=True, timings=None, certificate_timings=None
):
    grouper = RunningGrouper(admin, free_port())
    context = command.grouper.make_context("grouper", [*webhook_at(grouper.port), "--drain-seconds=0", *LONE, *flags])
    config = settings_from(context, grouper_config.DEFAULTS)
    daemon = Daemon("grouper", settings_from(context, DaemonSettings()))

    def noted(*arguments, **more):
        grouper.app = Grouper(*arguments, timings, **more)
        return grouper.app

    def noted_publisher(*arguments):
        grouper.publisher = Publisher(*arguments, timings=certificate_timings)
        return grouper.publisher

    try:
        with (
            mock.patch.object(command, "Grouper", noted),
            mock.patch.object(command, "Publisher", noted_publisher),
            mock.patch.object(hub, "installed", installed),  # reading the packages' metadata takes 70 ms
        ):
            async with connect(proxy.credentials(await account_token(admin, roles.GROUPER)), timings) as client:
                async with running(command.serve(daemon, config, config.decider(), client)):
                    await eventually(lambda: daemon.is_ready())  # noqa: PLW0108 - it is replaced once the daemon has started
                    if probe:
                        await eventually(lambda: _has_published(admin))
                        await eventually(lambda: is_admitting(admin, scheduler))
                        await eventually(lambda: _is_guarding(admin, config.binder_scheduler or None))
                    yield grouper
    finally:
        await asyncio.shield(unregister(admin))


async def _has_published(admin):
    return (await admin.get(CONFIG_MAPS, config_map_of("grouper"))).get("data")


async def _is_guarding(admin, scheduler):
    """The validating configuration is taken in apart from the mutating one."""
    return scheduler is None or "denied the request" in await _probe(admin, {"mps": "true"})


async def _probe(admin, annotations):
    try:
        await Space(admin, "default").create(pod(annotations=annotations), dryRun="All")
    except ApiError as error:
        return str(error)
    return ""


async def unregister(admin):
    """Or the fail-closed entries would refuse the next test's pods."""
    await admin.patch(CONFIG_MAPS, config_map_of("grouper"), {"data": None})
    for resource, name in CONFIGURATIONS:
        await admin.patch(resource, ("", name), {"webhooks": None})

    async def is_open():
        return not await _probe(admin, {"gpu-fraction": "2"})

    await eventually(is_open)


async def sweep(space):
    await space.clear(*SWEPT)


async def made_by_kai(space, source, member, leaf=None, **spec):
    """Binds the pod in the source's group, which is made if it is not there yet."""
    reference = {
        key: value for key, value in pod(source)["metadata"]["ownerReferences"][0].items() if key != "controller"
    }
    minimum = {} if "minSubGroup" in spec else {"minMember": 1}
    spec = {"queue": "default-queue", "priorityClassName": "train"} | minimum | spec
    group = await space.get(POD_GROUPS, usual_name(source)) or await space.create(
        workload("PodGroup", usual_name(source), spec, ownerReferences=[reference])
    )
    marks = {"annotations": {"pod-group-name": usual_name(source)}, "labels": {"kai.scheduler/subgroup-name": leaf}}
    await space.patch(member, {"metadata": marks})
    await space.bind(member)
    return group
