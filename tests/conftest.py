import gc
import os

import pytest
import structlog
from hypothesis import HealthCheck, settings

from grouper.settings import GrouperSettings
from kubeio.resources import ADMISSION_POLICIES, ADMISSION_POLICY_BINDINGS
from podmuster import logs, roles
from podmuster.grouper_config import GrouperConfig
from podmuster.sandbox import setup
from podmuster.sandbox.control_plane import control_plane
from podmuster.sandbox.crds import crd
from tests.support.binding import Stage
from tests.support.cluster import Space
from tests.support.grouping import SWEPT, running_grouper
from tests.support.proxy import Proxy

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

# The workers keep all cores busy, so Go programs gain nothing from more threads. Memory is cheaper than collections.
os.environ |= {"GOGC": "400", "GOMEMLIMIT": "1GiB", "GOMAXPROCS": "1"} | os.environ

SLOWEST = (
    "life/test_state_machine.py",
    "binder/test_state_machine.py",
    "cli/test_installation.py",
    "cli/test_high_availability.py",
    "binder/test_crashes.py",
    "cli/test_monitoring.py",
    "grouper/test_recorded_cases.py",
    "plugins/test_properties.py",
    "grouper/test_new_target.py",
)
"""These files are handed out first, so that no worker is still in one when the others have ended."""

UNDECLARED = {
    "example.com/v1": ["Simulation"],
    "cases.example.com/v1": ["RenderFarm", "ShardedIndex", "WeatherRun"],
}
EVERYTHING_ON = GrouperConfig(
    GrouperSettings(queue_access="enforce", defaults_namespace="podmuster", defaults_name="defaults"),
    {key: {"scheduler_name": key} for key in ("volcano", "coscheduling", "koordinator")},
)


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    ranks = {f"tests/{file}": rank for rank, file in enumerate(SLOWEST)}
    items.sort(key=lambda item: ranks.get(item.nodeid.partition("::")[0], len(ranks)))


def pytest_collection_finish():
    """As the daemons do. Each full collection would otherwise scan all the modules and recorded cases."""
    gc.collect()
    gc.freeze()
    gc.set_threshold(20_000, 20, 100)


@pytest.fixture(scope="session")
async def _cluster():
    """A real control plane. The daemons get the shipped roles, plus what `grouper.extraRules` would add."""
    flags = (
        "--feature-gates=DRAExtendedResource=true,DRADeviceBindingConditions=true,APIResponseCompression=false",
        "--enable-priority-and-fairness=false",
        "--enable-admission-plugins=OwnerReferencesPermissionEnforcement",
    )
    async with control_plane(*flags) as (plane, admin):
        await setup.install(admin, EVERYTHING_ON)
        kinds = [(*version.split("/"), kind) for version, names in UNDECLARED.items() for kind in names]
        await setup.install_crds(admin, [
            *(crd(group, kind, f"{kind.lower()}s", [version]) for group, version, kind in kinds),
            crd("scheduling.volcano.sh", "PodGroup", "podgroups", ["v1beta1"]),
            crd("scheduling.volcano.sh", "Queue", "queues", ["v1beta1"], cluster=True),
            crd("scheduling.x-k8s.io", "PodGroup", "podgroups", ["v1alpha1"]),
            crd("scheduling.sigs.k8s.io", "PodGroup", "podgroups", ["v1alpha1"]),
            crd("scheduling.sigs.k8s.io", "ElasticQuota", "elasticquotas", ["v1alpha1"]),
            crd("kueue.x-k8s.io", "LocalQueue", "localqueues", ["v1beta2"]),
        ])  # fmt: skip
        extra = [roles.rule(group, ["*"], roles.READ) for group in {group for group, _, _ in kinds}]
        policies = ADMISSION_POLICIES.plural, ADMISSION_POLICY_BINDINGS.plural  # for --webhook-url
        extra.append(roles.rule(ADMISSION_POLICIES.gvk.group, policies, ["get", "create", "update", "delete"]))
        await setup.create_all(admin, [
            *roles.granted("extra", None, extra, (setup.NAMESPACE, roles.GROUPER)),
            setup.manifest("scheduling.k8s.io/v1", "PriorityClass", "high-priority", value=200),
            setup.manifest("scheduling.volcano.sh/v1beta1", "Queue", "default", status={"state": "Open"}),
        ])  # fmt: skip
        yield plane, admin


@pytest.fixture(scope="session")
def plane(_cluster):
    return _cluster[0]


@pytest.fixture(scope="session")
def admin(_cluster):
    return _cluster[1]


@pytest.fixture(autouse=True)
def logged(monkeypatch):
    """Every log line of the test, as a dict."""
    lines = []

    def keep(_, level, event):
        lines.append(event | {"level": level})
        return event

    monkeypatch.setattr(logs, "configure", lambda *_, **__: None)
    structlog.configure(
        processors=[keep, structlog.processors.format_exc_info, structlog.processors.KeyValueRenderer()]
    )
    yield lines
    assert not [line for line in lines if line["event"].endswith(("crashed", "handler_failed", "object_unreadable"))]


@pytest.fixture
async def space(admin):
    space = await Space.fresh(admin)
    yield space
    await space.remove(*SWEPT)


@pytest.fixture
async def proxy(plane):
    async with Proxy(plane).serving() as proxy:
        yield proxy


@pytest.fixture
def start_grouper(admin, proxy):
    return lambda *flags, **options: running_grouper(admin, proxy, *flags, **options)


@pytest.fixture
async def stage(space, proxy):
    async with Stage(space, proxy).set() as stage:
        yield stage
