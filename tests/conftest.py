import pytest
import structlog
from hypothesis import HealthCheck, settings

from grouper.settings import GrouperSettings
from podmuster import logs, roles
from podmuster.grouper_config import GrouperConfig
from podmuster.sandbox import setup
from podmuster.sandbox.control_plane import control_plane
from podmuster.sandbox.crds import crd
from tests.support.binding import Stage
from tests.support.cluster import Space
from tests.support.grouping import running_grouper, sweep
from tests.support.proxy import Proxy

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

UNDECLARED = {
    "example.com/v1": ["Simulation"],
    "cases.example.com/v1": ["RenderFarm", "ShardedIndex", "WeatherRun"],
}
EVERYTHING_ON = GrouperConfig(
    GrouperSettings(queue_access="enforce", defaults_namespace="podmuster", defaults_name="defaults"),
    {"volcano": {"scheduler_name": "volcano"}, "coscheduling": {"scheduler_name": "coscheduler"}},
)


@pytest.fixture(scope="session")
async def _cluster():
    """A real control plane. The daemons get the shipped roles, plus what `grouper.extraRules` would add."""
    flags = (
        "--feature-gates=DRAExtendedResource=true",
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
            crd("kueue.x-k8s.io", "LocalQueue", "localqueues", ["v1beta2"]),
        ])  # fmt: skip
        extra = [roles.rule(group, ["*"], roles.READ) for group in {group for group, _, _ in kinds}]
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
    await sweep(space)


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
