"""A clock that is ten minutes off deletes nothing early, and keeps nothing for longer."""

import json
import time
from datetime import UTC, datetime, timedelta
from email.utils import formatdate

import aiohttp
import pytest

from grouper.timings import GrouperTimings
from kubeio.clock import ServerClock
from kubeio.resources import SECRETS
from podmuster.sandbox.simulation import POD_GROUPS
from tests.support.clocks import set_clock_off
from tests.support.cluster import eventually
from tests.support.grouping import usual_name
from tests.support.objects import pod, workload
from webhook_certs.bundle import Publisher
from webhook_certs.keeper import CertificateKeeper
from webhook_certs.rotation import ROTATE_ANNOTATION, Policy
from webhook_certs.secret import from_data
from webhook_certs.serving import ServingCertificate


async def provisional_group(space, grouper):
    """The webhook sees a pod that is then never stored."""
    job = await space.create(workload("Job", "fit"))
    review = {"request": {"uid": "u", "namespace": space.namespace, "object": pod(job)}}
    review |= {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview"}
    async with aiohttp.ClientSession() as http:
        reply = await http.post(await grouper.url(), data=json.dumps(review), ssl=False)
        assert "patch" in (await reply.json())["response"]
    return usual_name(job)


async def test_a_clock_that_is_ahead_deletes_no_new_group(space, start_grouper, monkeypatch):
    set_clock_off(monkeypatch, 600)
    async with start_grouper() as grouper:
        name = await provisional_group(space, grouper)
        await grouper.rest()
        assert await space.get(POD_GROUPS, name)


async def test_a_clock_that_is_behind_keeps_no_unused_group(space, start_grouper, proxy, monkeypatch):
    set_clock_off(monkeypatch, -600)
    async with start_grouper(timings=GrouperTimings(provisional_group=0)) as grouper:
        name = await provisional_group(space, grouper)
        await eventually(lambda: proxy.accepted(f"^DELETE .*/podgroups/{name}"))


async def test_a_replica_whose_clock_is_ahead_does_not_cut_a_rotation_short(space, monkeypatch):
    key, publisher = (space.namespace, "tls"), Publisher(space.client, [], Policy().overlap)
    keeper = CertificateKeeper(space.client, ServingCertificate(), key, ["localhost"], publisher)
    await keeper.start()
    await space.client.patch(SECRETS, key, {"metadata": {"annotations": {ROTATE_ANNOTATION: "now"}}})
    await keeper.step()
    await keeper.step()
    set_clock_off(monkeypatch, 601)
    await keeper.step()
    state = from_data((await space.get(SECRETS, "tls"))["data"])
    assert state.phase == "publishing"
    assert abs(datetime.now(UTC) - state.since) < timedelta(minutes=1)


@pytest.mark.parametrize("date", [None, "", "yesterday", "Tue, 29 Dec 99999999999 14:31:00 GMT", "now"])
def test_a_right_clock_keeps_its_fractions_of_a_second_whatever_the_header(date):
    clock, sent = ServerClock(), time.monotonic()
    clock.correct(formatdate(usegmt=True) if date == "now" else date, sent)
    before, told, after = time.time(), clock.time(), time.time()
    assert before - 0.01 < told < after + 0.01
