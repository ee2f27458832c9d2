import asyncio
import base64
import ssl
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from grouper.admission.hooks import CONFIGURATION, LAST_CONFIGURATION
from kubeio.errors import ConfigurationError
from kubeio.resources import MUTATING_WEBHOOKS, SECRETS, VALIDATING_WEBHOOKS
from tests.support.cluster import Space, eventually, eventually_passes
from tests.support.grouping import group_name
from tests.support.objects import pod
from webhook_certs.bundle import QUIET_RACES, Publisher
from webhook_certs.keeper import CertificateKeeper
from webhook_certs.rotation import Policy, advance
from webhook_certs.secret import from_data, to_data
from webhook_certs.serving import ServingCertificate
from webhook_certs.timings import CertificateTimings
from webhook_certs.trust import trusted_by

START, POLICY, HOSTS = datetime(2030, 1, 1, tzinfo=UTC), Policy(), ["webhook.podmuster.svc", "127.0.0.1"]
QUICK = CertificateTimings(mounted_poll=0.02)
SECRET = "podmuster", "podmuster-webhook-tls"


def trusts(state, leaf):
    return any(leaf.is_signed_by(each) for each in (state.authority, state.incoming, state.outgoing) if each)


@given(
    st.lists(st.tuples(st.sampled_from([1, 11, 60 * 24 * 80]), st.booleans(), st.booleans()), max_size=40),
    st.integers(0, 3280),
)
def test_whatever_happens_the_leaf_is_valid_and_any_recent_bundle_trusts_any_recent_leaf(steps, days):
    state = advance(None, HOSTS, START, POLICY, published=False)
    now, recent = START + timedelta(days=days), []
    for minutes, published, rotate in steps:
        now += timedelta(minutes=minutes)
        if now + POLICY.overlap >= state.authority.expires:
            return
        recent = [(each, until) for each, until in [*recent, (state, now)] if now - until < POLICY.overlap]
        stored = from_data(to_data(state))  # as after a crash
        state = advance(stored, HOSTS, now, POLICY, published=published, rotate=rotate)
        assert state.leaf.expires > now and state.leaf.hosts == set(HOSTS)
        assert all(trusts(each, state.leaf) and trusts(state, each.leaf) for each, _ in recent)


async def test_replicas_renew_and_rotate_for_twenty_years_on_an_injected_clock(space):
    now = START
    key = space.namespace, "tls"
    replicas = [
        CertificateKeeper(
            space.client,
            ServingCertificate(),
            key,
            HOSTS,
            Publisher(space.client, [], POLICY.overlap),
            clock=lambda: now,
        )
        for _ in range(2)
    ]
    await asyncio.gather(*(each.start() for each in replicas))
    seen = []
    for month in range(240):
        now += timedelta(days=30)
        await replicas[month % 2].step()
        seen.append(from_data((await space.get(SECRETS, "tls"))["data"]))
        assert seen[-1].leaf.expires - now > timedelta(days=30)
    assert len({each.authority for each in seen}) == 3
    assert {each.phase for each in seen} == {"steady", "publishing", "retiring"}


async def test_a_change_of_source_keeps_both_cas_trusted_for_the_overlap(admin, space):
    now, configuration = START, (VALIDATING_WEBHOOKS, space.namespace)
    old, new = (advance(None, HOSTS, START, POLICY, published=False).bundle for _ in range(2))
    leaving, arriving = (Publisher(admin, [configuration], POLICY.overlap, lambda: now) for _ in range(2))
    hook = {"name": "a.example.com", "admissionReviewVersions": ["v1"], "sideEffects": "None"}
    hook["clientConfig"] = {"service": {"namespace": "podmuster", "name": "renamed"}}
    stored = await admin.create(VALIDATING_WEBHOOKS, {"metadata": {"name": space.namespace}, "webhooks": [hook]})

    async def trusted_after(publisher, bundle):
        await publisher.publish(await publisher.read(), bundle)
        return set(trusted_by((await space.read(stored))["webhooks"][0]))

    assert await trusted_after(leaving, old) == {old}
    assert await trusted_after(arriving, new) == {old, new}
    both = await space.read(stored)
    assert (await trusted_after(leaving, old), await space.read(stored)) == ({old, new}, both)
    now += POLICY.overlap
    assert await trusted_after(arriving, new) == {new}
    await CertificateKeeper(admin, ServingCertificate(), (space.namespace, "tls"), HOSTS, arriving).start()
    assert "renamed.podmuster.svc" in from_data((await space.get(SECRETS, "tls"))["data"]).leaf.hosts
    await space.delete(stored)


async def test_a_role_that_lacks_a_configuration_stops_the_start_with_the_remedy(proxy, start_grouper):
    proxy.add(LAST_CONFIGURATION, status=403)
    with pytest.raises(ConfigurationError, match="injected 403; grant what `podmuster rbac` prints"):
        async with start_grouper("--gpu-sharing-enabled"):
            pass


async def handshake(port, bundle, host="127.0.0.1"):
    tls = ssl.create_default_context(cadata=bundle.decode())
    tls.verify_flags |= ssl.VERIFY_X509_STRICT
    try:
        _, writer = await asyncio.open_connection("127.0.0.1", port, ssl=tls, server_hostname=host)
    except ssl.SSLCertVerificationError:
        return False
    writer.close()
    return True


IN_USE = (MUTATING_WEBHOOKS, LAST_CONFIGURATION), (VALIDATING_WEBHOOKS, CONFIGURATION)


@pytest.mark.parametrize("harm", ["wiped bundle", "deleted secret", "corrupt secret", "corrupt leaf"])
async def test_harm_is_repaired_with_the_same_ca(admin, space, start_grouper, harm):
    async with start_grouper() as grouper:
        secret = await admin.get(SECRETS, SECRET)
        if harm == "wiped bundle":
            for resource, name in IN_USE:
                removal = [{"op": "remove", "path": "/webhooks/0/clientConfig/caBundle"}]
                await admin.patch(resource, ("", name), removal, style="application/json-patch+json")
        elif harm == "deleted secret":
            await Space(admin, SECRET[0]).delete(secret)
        else:
            await admin.patch(
                SECRETS, SECRET, {"data": {"signing-ca.key" if harm == "corrupt secret" else "tls.crt": "AAAA"}}
            )

        async def repaired():
            data = (await admin.get(SECRETS, SECRET) or {}).get("data", {})
            assert data.get("signing-ca.key") == secret["data"]["signing-ca.key"] and data["tls.crt"] != "AAAA"
            for resource, name in IN_USE:
                hooks = (await admin.get(resource, ("", name)))["webhooks"]
                assert {each["clientConfig"].get("caBundle") for each in hooks} == {secret["data"]["ca.crt"]}
            assert group_name(await space.create(pod(), dryRun="All"))

        await eventually_passes(repaired)
        assert await handshake(
            grouper.port, base64.b64decode(secret["data"]["ca.crt"]), "podmuster-webhook.podmuster.svc"
        )


def mount(folder):
    state = advance(None, HOSTS, datetime.now(UTC), POLICY, published=False)
    files = {"ca.crt": state.bundle, "tls.crt": state.leaf.certificate_pem, "tls.key": state.leaf.key_pem}
    for name, content in files.items():
        (folder / name).write_bytes(content)
    return state


async def test_a_mounted_ca_that_may_not_be_published_leaves_the_old_certificate_served(
    proxy, start_grouper, tmp_path, logged
):
    first = mount(tmp_path)
    async with start_grouper(f"--webhook-cert-dir={tmp_path}", certificate_timings=QUICK) as grouper:
        refusal = proxy.add("^PUT .*webhookconfigurations/", status=403)
        second = mount(tmp_path)
        await eventually(lambda: refusal.hits > 3)
        assert await handshake(grouper.port, first.bundle)
        (warning,) = (line for line in logged if line["event"] == "certificate.unusable")
        assert "injected 403" in warning["cause"]
        proxy.heal()
        await eventually(lambda: handshake(grouper.port, second.bundle))


async def test_a_start_that_keeps_conflicting_says_so(proxy, start_grouper, logged):
    proxy.add("^PUT .*webhookconfigurations/", status=409, times=QUIET_RACES + 1)
    async with start_grouper():
        assert [line["cause"] for line in logged if line["event"] == "certificate.unavailable"] == ["injected 409"]


async def test_a_mounted_pair_is_followed_and_a_broken_one_is_not_loaded(proxy, start_grouper, tmp_path, logged):
    first = mount(tmp_path)
    async with start_grouper(f"--webhook-cert-dir={tmp_path}", certificate_timings=QUICK) as grouper:
        second = mount(tmp_path)
        await eventually(lambda: handshake(grouper.port, second.bundle))
        (tmp_path / "tls.key").write_bytes(first.leaf.key_pem)
        await eventually(lambda: any(line["event"] == "certificate.unusable" for line in logged))
        assert await handshake(grouper.port, second.bundle)
    assert not proxy.matching("/secrets")
