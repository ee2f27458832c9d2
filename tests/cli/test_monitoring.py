"""The chart's alerts and dashboard, on the real promtool and the real Prometheus."""

import json
import math
import re
import shutil

import aiohttp
import pytest
import yaml
from rich.console import Console

from hack.generate import helm_program
from kubeio.resources import PODS
from podmuster import roles
from podmuster.inspect.explain.manifests import read_manifests
from podmuster.sandbox import setup
from podmuster.sandbox.control_plane import free_port
from podmuster.sandbox.programs import fetched
from podmuster.sandbox.session import EXAMPLES, sandbox_running
from tests.support.chart import rendered
from tests.support.cluster import Space, eventually
from tests.support.commands import run

DAY = 86400
HEALTHY = {
    'podmuster_leader{container="grouper",pod="a"}': "1+0x60",
    'podmuster_leader{container="grouper",pod="b"}': "0+0x60",
    'podmuster_leader{container="binder",pod="c"}': "1+0x60",
    'podmuster_binds_total{result="bound"}': "0+100x60",
    'podmuster_binds_total{result="failed"}': "0+5x60",
    'podmuster_admission_duration_seconds_bucket{le="0.5"}': "0+100x60",
    'podmuster_admission_duration_seconds_bucket{le="2.5"}': "0+100x60",
    'podmuster_admission_duration_seconds_bucket{le="+Inf"}': "0+100x60",
    "podmuster_reservation_mass_loss": "0+0x60",
    "podmuster_malformed_gpu_groups_total": "3+0x60",
    'podmuster_cache_failing{resource="pods"}': "0+0x60",
    'podmuster_certificate_expiry_timestamp_seconds{certificate="leaf"}': f"{15 * DAY}+0x60",
}
"""A sample for each minute of an hour."""
LEADER, BINDER = 'podmuster_leader{container="grouper",pod="a"}', 'podmuster_leader{container="binder",pod="c"}'
SHORT = 'podmuster_gangs_short{target="KAI",queue="a"}'
STALLED = 'podmuster_gangs_stalled{target="KAI",queue="a"}'
NO_LEADER = 'alertname="PodmusterHasNoLeader",severity="critical",container='
STORIES = {
    "all is well": ({}, None),
    "the binder is wholly down": ({BINDER: "1+0x20"}, f'{NO_LEADER}"binder"'),
    "only a standby is left": ({LEADER: "1+0x20 stale"}, f'{NO_LEADER}"grouper"'),
    "the leader is changing": ({LEADER: "1+0x37 0+0x20"}, None),
    "a gang is short for a moment": ({SHORT: "_x30 1+0x30"}, None),
    "a gang stays short": (
        {SHORT: "_x20 1+0x40"},
        'alertname="PodmusterGangStaysShort",severity="warning",target="KAI",queue="a"',
    ),
    "a gang is stalled for a while": ({STALLED: "_x20 1+0x40"}, None),
    "a gang stays stalled": (
        {STALLED: "_x5 1+0x55"},
        'alertname="PodmusterGangIsStalled",severity="warning",target="KAI",queue="a"',
    ),
    "reservations are lost": (
        {"podmuster_reservation_mass_loss": "0+0x38 1+0x20"},
        'alertname="PodmusterReservationsLost",severity="critical"',
    ),
    "a GPU group is malformed": (
        {"podmuster_malformed_gpu_groups_total": "3+0x35 4+0x25"},
        'alertname="PodmusterMalformedGPUGroup",severity="warning"',
    ),
    "binds fail": (
        {'podmuster_binds_total{result="failed"}': "0+20x60"},
        'alertname="PodmusterBindsFail",severity="warning"',
    ),
    "admission is slow": (
        {'podmuster_admission_duration_seconds_bucket{le="0.5"}': "0+90x60"},
        'alertname="PodmusterAdmissionIsSlow",severity="warning"',
    ),
    "a watch fails": (
        {'podmuster_cache_failing{resource="pods"}': "0+0x20 1+0x40"},
        'alertname="PodmusterCacheFails",severity="warning",resource="pods"',
    ),
    "the certificate runs out": (
        {'podmuster_certificate_expiry_timestamp_seconds{certificate="leaf"}': f"{13 * DAY}+0x60"},
        'alertname="PodmusterCertificateExpires",severity="critical"',
    ),
}
"""What differs from `HEALTHY`, and the one alert that fires at minute 40."""


@pytest.fixture(scope="module")
def promtool():
    return shutil.which("promtool") or pytest.skip("needs promtool on the PATH; Debian's package prometheus has it")


async def monitoring(kind, **values):
    objects = await rendered(await helm_program(), {"monitoring": {"alerts": True, "dashboard": True}, **values})
    return next(each for each in objects if each["kind"] == kind)


async def check_alerts(promtool, folder, rules, series, firing):
    expected = [{"labels": f'ALERTS{{alertstate="firing",{firing}}}', "value": 1}] if firing else []
    test = {
        "interval": "1m",
        "input_series": [{"series": name, "values": values} for name, values in series.items() if values],
        "promql_expr_test": [{"expr": 'ALERTS{alertstate="firing"}', "eval_time": "40m", "exp_samples": expected}],
    }
    (folder / "rules.yaml").write_text(yaml.safe_dump(rules["spec"]))
    (folder / "test.yaml").write_text(yaml.safe_dump({"rule_files": ["rules.yaml"], "tests": [test]}))
    await run(promtool, "test", "rules", folder / "test.yaml", check=True)


@pytest.fixture(scope="module")
async def rules():
    return await monitoring("PrometheusRule")


@pytest.mark.parametrize(("changes", "firing"), STORIES.values(), ids=STORIES)
async def test_only_the_right_alert_fires(promtool, tmp_path, rules, changes, firing):
    await check_alerts(promtool, tmp_path, rules, HEALTHY | changes, firing)


def test_each_alert_has_a_story(rules):
    told = {re.match(r'alertname="(\w+)"', firing)[1] for _, firing in STORIES.values() if firing}
    assert {each["alert"] for each in rules["spec"]["groups"][0]["rules"]} == told


async def test_a_daemon_that_is_not_installed_is_not_missed(promtool, tmp_path):
    rules = await monitoring("PrometheusRule", binder={"enabled": False})
    await check_alerts(promtool, tmp_path, rules, HEALTHY | {BINDER: None}, None)


async def start_prometheus(plane):
    """It labels each target with its container, as a ServiceMonitor does."""
    targets = [
        {"targets": [f"127.0.0.1:{port}"], "labels": {"container": name}} for name, port in plane.metrics_ports.items()
    ]
    job = {"job_name": "podmuster", "scrape_interval": "500ms", "static_configs": targets}
    (plane.folder / "prometheus.yml").write_text(yaml.safe_dump({"scrape_configs": [job]}))
    address = f"127.0.0.1:{free_port()}"
    plane.spawn("prometheus", [await fetched(["prometheus 2.34.*"]) / "prometheus", f"--web.listen-address={address}"])
    return f"http://{address}"


async def test_every_dashboard_query_has_an_answer_in_the_sandbox(rules):
    dashboard = json.loads((await monitoring("ConfigMap"))["data"]["podmuster.json"])
    queries = [target["expr"] for panel in dashboard["panels"] for target in panel.get("targets", ())]
    assert len(queries) > 15

    async def values(query):
        query = query.replace("$__rate_interval", "5m").replace("$target", ".*").replace("$queue", ".*")
        try:
            async with http.get(f"{url}/api/v1/query", params={"query": query}) as reply:
                if reply.status == 400:
                    pytest.fail(f"{query}: {await reply.text()}")
                result = (await reply.json())["data"]["result"] if reply.status == 200 else []
        except aiohttp.ClientError:
            return []
        return [value for each in result if not math.isnan(value := float(each["value"][1]))]

    async def becomes(query, *expected):
        async def holds():
            assert (query, await values(query)) == (query, list(expected))
            return True

        await eventually(holds)

    async def apply(example):
        return (await setup.create_all(client, read_manifests([str(EXAMPLES / f"{example}.yaml")])))[0]

    async with sandbox_running(Console(quiet=True)) as (plane, client), aiohttp.ClientSession() as http:
        url, space = await start_prometheus(plane), Space(client, "default")
        await becomes("sum(podmuster_leader)", 2)
        # Two gangs start in one queue, so that there is a rate. One then loses a pod whose replacement is gated.
        await apply("job")
        await becomes("podmuster_gang_start_seconds_count", 1)
        shards = await apply("stateful-set")
        await becomes("podmuster_gang_start_seconds_count", 2)
        gated = {"spec": {"schedulingGates": [{"name": "example.com/hold"}]}}
        await space.patch(
            shards, {"spec": {"template": gated, "updateStrategy": {"type": "OnDelete", "rollingUpdate": None}}}
        )
        await space.delete(await space.get(PODS, f"{shards['metadata']['name']}-0"))
        await becomes('podmuster_gangs_waiting{reason="Gated"}', 1)
        await becomes("podmuster_gangs_short", 1)
        await apply("shared-gpu")
        await becomes('sum(podmuster_binds_total{result="bound"})', 11)
        assert len(await space.list(PODS)) == 11

        (no_binder,) = (each["expr"] for each in rules["spec"]["groups"][0]["rules"] if "binder|" in each["expr"])
        await becomes(no_binder)
        plane.kill("binder")
        await becomes(no_binder, 1)
        # A binder counts GPUs when it starts, and then only once a minute.
        kubeconfig = plane.kubeconfig(roles.BINDER, await setup.account_token(client, roles.BINDER))
        command = setup.podmuster("binder", "--leader-elect=false", "--share-metrics")
        await setup.start_daemon(plane, "binder", command, kubeconfig, plane.metrics_ports["binder"])
        await becomes("sum(podmuster_allocated_gpu_shares)", 1)
        for query in queries:
            await eventually(lambda query=query: values(query))
        for variable in dashboard["templating"]["list"][1:]:
            selector, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
            async with http.get(f"{url}/api/v1/label/{label}/values", params={"match[]": selector}) as reply:
                assert {"target": "KAI", "queue": "team-b"}[label] in (await reply.json())["data"]
