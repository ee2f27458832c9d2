"""The checks of `podmuster doctor` that matter in an outage. Each is run alone, on the real API server."""

import base64
import contextlib
import re
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from binder.admission.settings import SharingSettings
from binder.keys import SharingMode
from binder.model import BIND_REQUESTS
from binder.settings import BinderSettings, ReservationSettings, Steps
from grouper import marks
from grouper.admission.hooks import CONFIGURATION
from grouper.settings import GrouperSettings
from kubeio.client import STRATEGIC_PATCH
from kubeio.clock import micro_time
from kubeio.resources import CRDS, NAMESPACES, NODES, VALIDATING_WEBHOOKS
from podmuster.grouper_config import GrouperConfig, WebhookSettings
from podmuster.inspect.doctor import daemons, sharing
from podmuster.inspect.doctor.certificates import check_certificates
from podmuster.inspect.doctor.crds import check_crds
from podmuster.inspect.doctor.findings import Expected
from podmuster.inspect.doctor.webhook import check_namespaces
from podmuster.sandbox.crds import crd
from podmuster.sandbox.setup import install_crds, manifest
from tests.support.binding import found_running, planted
from tests.support.cluster import Space, name_of
from tests.support.objects import pod, workload
from webhook_certs.pki import new_authority, new_leaf

BINDER_LABELS = {"app.kubernetes.io/name": "podmuster", "app.kubernetes.io/component": "binder"}


@pytest.fixture
def expected(space):
    decider = GrouperConfig(GrouperSettings(namespace=space.namespace)).decider()
    on = SharingSettings(SharingMode.NON_MEMORY_ENFORCED)
    return Expected(space.client, decider, on, BinderSettings(), WebhookSettings(), {"grouper", "binder"})


async def said(check, expected, level):
    findings = [each async for each in check(expected)]
    assert all(each.remedy for each in findings if each.level != "ok")
    return " | ".join(each.text for each in findings if each.level == level)


@contextlib.asynccontextmanager
async def present(space, obj):
    stored = await space.create(obj)
    try:
        yield stored
    finally:
        await space.delete(stored)


async def test_a_binder_that_renews_no_lease_or_keeps_crashing_is_down(space, expected):
    async def renew(ago):
        spec = {"holderIdentity": "a", "renewTime": micro_time(datetime.now(UTC) - timedelta(seconds=ago))}
        await space.patch(lease, {"spec": spec})

    async def in_state(state, ready):
        container = {"name": "main", "image": "none", "imageID": "", "ready": False, "restartCount": 3, "state": state}
        status = {"containerStatuses": [container], "conditions": [{"type": "Ready", "status": ready}]}
        await space.patch(replica, {"status": status}, "status")

    expected.lease_patience = 0.01
    expected.components = {"binder"}
    lease = await space.create(manifest("coordination.k8s.io/v1", "Lease", "podmuster-binder"))
    await renew(ago=60)
    assert "nothing renews its Lease" in await said(daemons.check_daemons, expected, "fail")
    expected.lease_patience = 3600
    async with present(space, workload("Deployment", "podmuster-binder", {"replicas": 2}, labels=BINDER_LABELS)):
        replica = await space.create(pod(scheduler="default-scheduler", labels=BINDER_LABELS))
        await in_state({"waiting": {"reason": "CrashLoopBackOff"}}, "False")
        assert "0 of 2 replicas are ready (CrashLoopBackOff)" in await said(daemons.check_daemons, expected, "fail")
        await in_state(None, "True")
        assert "only 1 of 2" in await said(daemons.check_daemons, expected, "warn")
        serving = await space.create_all(pod(scheduler="default-scheduler", labels=BINDER_LABELS) for _ in range(2))
        for each in serving:
            await space.patch(each, {"status": {"conditions": [{"type": "Ready", "status": "True"}]}}, "status")
        await in_state({"waiting": {"reason": "CrashLoopBackOff"}}, "False")
        (stuck,) = [each async for each in daemons.check_daemons(expected)]
        assert stuck.level == "fail" and "rollout is stuck" in stuck.text and name_of(replica) in stuck.remedy
        expected.lease_patience = 0.01
        assert "nothing renews its Lease" in await said(daemons.check_daemons, expected, "fail")


async def test_a_namespace_must_name_a_scheduler_that_is_served(admin, expected):
    async def verdict(scheduler, level):
        await admin.patch(NAMESPACES, ("", team.namespace), {"metadata": {"labels": {marks.SCHEDULER: scheduler}}})
        return await said(check_namespaces, expected, level)

    team = Space(admin, "a-team")  # only the first few by name are listed, and other tests take namespaces on too
    await Space(admin, "").create(manifest("v1", "Namespace", team.namespace))
    assert re.search("the pods of a-team[^|]* get the scheduler kai-scheduler", await verdict("kai-scheduler", "ok"))
    assert f"the pods of {team.namespace} are refused" in await verdict("volcano", "fail")
    assert team.namespace not in await verdict("default-scheduler", "fail")


async def test_a_gpu_in_use_that_nothing_reserves_fails(stage, expected):
    await found_running(stage, "a", "one")
    assert "it has no reservation" in await said(sharing.check_shared_gpus, expected, "fail")
    reservation = await planted(stage, "one")
    assert "each of 1 shared GPUs is reserved" in await said(sharing.check_shared_gpus, expected, "ok")
    await stage.space.set_phase(reservation, "Failed")
    assert "is failed" in await said(sharing.check_shared_gpus, expected, "fail")


async def test_the_mode_must_fit_the_other_daemon_the_scheduler_and_the_nodes(stage, expected):
    enforced = replace(expected, sharing=SharingSettings(mode=SharingMode.NV_FRACTIONS))
    failures = await said(sharing.check_mode, enforced, "fail")
    assert "the binder in NonMemoryEnforced" in failures and "no node has the condition" in failures
    enforced.binder = BinderSettings(mode=SharingMode.NV_FRACTIONS)
    await install_crds(stage.admin, [crd("kai.scheduler", "Config", "configs", ["v1"], cluster=True)])
    config = manifest("kai.scheduler/v1", "Config", "kai-config", spec={"global": {"gpuSharingMode": "NvFractions"}})
    ready = {"status": {"conditions": [{"type": sharing.ENFORCER_READY, "status": "True"}]}}
    await stage.admin.patch(NODES, ("", stage.node), ready, "status", STRATEGIC_PATCH)
    async with present(stage.space, config):
        assert await said(sharing.check_mode, enforced, "ok")
        assert "KAI in NvFractions" in await said(sharing.check_mode, expected, "fail")


async def test_cdi_must_fit_the_gpu_operator(space, expected):
    await install_crds(space.client, [crd("nvidia.com", "ClusterPolicy", "clusterpolicies", ["v1"], cluster=True)])
    async with present(
        space, manifest("nvidia.com/v1", "ClusterPolicy", "a", spec={"cdi": {"enabled": True}})
    ) as policy:
        assert "CDI is on, as in the GPU Operator" in await said(sharing.check_runtime, expected, "ok")
        turned_off = replace(expected, binder=BinderSettings(steps=Steps(cdi=False)))
        assert "CDI is off in the binder" in await said(sharing.check_runtime, turned_off, "fail")
        await space.patch(policy, {"spec": {"cdi": {"nriPluginEnabled": True}}})
        assert await said(sharing.check_runtime, expected, "fail") == ""
        lacking = replace(expected, binder=BinderSettings(reservations=ReservationSettings(runtime_class="gone")))
        assert "RuntimeClass gone" in await said(sharing.check_runtime, lacking, "fail")


async def test_reservations_need_their_pull_secrets_and_no_cpu(expected):
    reservations = ReservationSettings(pull_secrets=("registry",), resources={"limits": {"memory": "1Mi"}})
    expected.binder = BinderSettings(reservations=reservations)
    assert "the Secret registry does not exist" in await said(sharing.check_reservation_settings, expected, "fail")
    assert "request memory" in await said(sharing.check_reservation_settings, expected, "warn")


async def test_a_field_that_a_newer_kai_added_is_named(admin, expected):
    path = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties"
    added = {
        "podName": {"type": "string"},
        "receivedGPU": {"type": "object", "properties": {"cap": {"type": "string"}}},
    }

    async def change(resource, **operation):
        await admin.patch(CRDS, ("", resource), [operation], style="application/json-patch+json")

    assert await said(check_crds, expected, "warn") == ""
    await change(str(BIND_REQUESTS), op="add", path=path, value=added)
    await change("podgroups.scheduling.run.ai", op="add", path=f"{path}/safeToDisrupt", value={"type": "boolean"})
    warnings = await said(check_crds, expected, "warn")
    ignoring = await said(
        check_crds, replace(expected, binder=BinderSettings(ignored_fields=("receivedGPU.cap",))), "warn"
    )
    await change(str(BIND_REQUESTS), op="remove", path=path)
    await change("podgroups.scheduling.run.ai", op="remove", path=f"{path}/safeToDisrupt")
    assert "has spec.safeToDisrupt, which" in warnings and "has spec.receivedGPU.cap, which" in warnings
    assert "receivedGPU" not in ignoring


@pytest.mark.parametrize("cert_dir", ["", "/mounted"])
async def test_the_ca_must_sign_the_served_certificate(admin, space, expected, cert_dir):
    def encoded(pair):
        return base64.b64encode(pair.certificate_pem).decode()

    async def said_with(authority, service, level):
        config = {"service": {"namespace": "podmuster", "name": service}, "caBundle": encoded(authority)}
        hook = {
            "name": "a.example.com",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "clientConfig": config,
        }
        await admin.patch(VALIDATING_WEBHOOKS, ("", CONFIGURATION), {"webhooks": [hook]})
        try:
            return await said(check_certificates, expected, level)
        finally:
            await admin.patch(VALIDATING_WEBHOOKS, ("", CONFIGURATION), {"webhooks": None})

    now, year = datetime.now(UTC), timedelta(days=365)
    signer, stranger = new_authority(now, year), new_authority(now, year)
    leaf = new_leaf(signer, ["hooks.podmuster.svc"], now, year)
    expected.webhook = WebhookSettings(cert_dir=cert_dir)
    await space.create(manifest("v1", "Secret", expected.webhook.secret_name, data={"tls.crt": encoded(leaf)}))
    assert await said_with(signer, "hooks", "fail") == ""
    assert "signs the serving certificate" in await said_with(stranger, "hooks", "fail")
    assert "is not for other.podmuster.svc" in await said_with(signer, "other", "fail")
