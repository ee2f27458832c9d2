"""One cluster for one scheduler. Each story has a namespace and nodes of its own."""

import shlex
import shutil
import tempfile
from pathlib import Path

import pytest
import yaml

from grouper.admission.hooks import CONFIGURATIONS
from kubeio.tasks import running
from podmuster import roles
from podmuster.sandbox import setup
from podmuster.sandbox.control_plane import control_plane, free_port
from podmuster.sandbox.simulation import Kubelets
from tests.operators.peers import OPERATORS, SCHEDULERS, Host
from tests.operators.site import QuotaSite, Site
from tests.support.cluster import Space
from tests.support.commands import run

STALL = "--stall-timeout=5s"


def pytest_addoption(parser):
    parser.addoption("--peers", type=Path)
    parser.addoption("--under")
    parser.addoption("--podmuster", type=shlex.split)


def pytest_configure(config):
    config.addinivalue_line("markers", "needs(*operators): the operators that the story needs")
    config.addinivalue_line("markers", "not_under(scheduler, why): the story cannot hold there")


def pytest_runtest_setup(item):
    for operator in operators_of(item):
        if lacks := OPERATORS[operator].lacks(item.config.option.peers):
            pytest.skip(lacks)
    for mark in item.iter_markers("not_under"):
        if mark.args[0] == item.config.option.under:
            pytest.skip(mark.args[1])


def pytest_sessionfinish(session, exitstatus):
    results = session.config.pluginmanager.getplugin("terminalreporter").stats
    if exitstatus == pytest.ExitCode.OK and "passed" not in results:
        session.exitstatus = pytest.ExitCode.NO_TESTS_COLLECTED


def operators_of(item):
    return [name for mark in item.iter_markers("needs") for name in mark.args]


@pytest.fixture(scope="session")
async def host(request):
    options = request.config.option
    async with control_plane() as (plane, admin), running(Kubelets(admin).run()):
        host, has_started = Host(plane, admin, options.peers), False
        try:
            await host.write_certificate()
            await host.launch(SCHEDULERS[options.under])
            needed = {name for item in request.session.items for name in operators_of(item)}
            for name, operator in OPERATORS.items():
                if name in needed and not operator.lacks(options.peers):
                    await host.launch(operator)
            plane.start_controllers()  # only now, as the garbage collector takes 30 s to notice a new CRD
            await start_podmuster(host, options.podmuster, SCHEDULERS[options.under].flags)
            has_started = True
            yield host
        finally:
            if request.session.testsfailed or not has_started:
                kept = tempfile.mkdtemp(prefix=f"podmuster-{options.under}-")
                for log in plane.folder.glob("*.log"):
                    shutil.copy(log, kept)
                request.config.add_cleanup(lambda: print(f"The logs are in {kept}"))


async def start_podmuster(host, podmuster, flags):
    """Under the roles that it prints. An earlier release may not know of stalled gangs, and must still be told them."""
    plane, admin, webhook = host.plane, host.admin, setup.webhook_at(free_port())
    flags = [*flags, *([STALL] if "--stall-timeout" in (await run(*podmuster, "grouper", "--help")).stdout else [])]
    printed = yaml.safe_load_all((await run(*podmuster, "rbac", *flags, *webhook[1:], check=True)).stdout)
    await setup.create_all(admin, [
        *(setup.manifest("v1", "Namespace", name) for name in (setup.NAMESPACE, "kai-resource-reservation")),
        *printed,
        *(setup.manifest(each.gvk.api_version, each.gvk.kind, name) for each, name in CONFIGURATIONS),
    ])  # fmt: skip
    daemons = {"grouper": (roles.GROUPER, [*flags, *webhook])}
    daemons |= {} if "--scheduler-name=" in flags else {"binder": (roles.BINDER, [])}
    for name, (account, more) in daemons.items():
        kubeconfig = plane.kubeconfig(account, await setup.account_token(admin, account))
        await setup.start_daemon(plane, name, [*podmuster, name, *more], kubeconfig)


@pytest.fixture
async def site(request, host):
    under, options = request.config.option.under, request.config.option
    space = await Space.fresh(host.admin, **{"podmuster.io/kueue-pod-groups": "true"})
    site = (QuotaSite if under == "kueue" else Site)(space, SCHEDULERS[under].scheduler_name, host, options.podmuster)
    async with site.open():
        yield site
    host.plane.check()
