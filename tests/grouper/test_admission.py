import asyncio
import base64
import json
import ssl
from datetime import UTC, datetime, timedelta

import aiohttp
import pytest

from grouper.admission.review import MAX_POD_DEPTH, MAX_REVIEW_BYTES
from grouper.decision.decide import Decider
from grouper.timings import GrouperTimings
from kubeio.resources import EVENTS
from podmuster.inspect.explain.manifests import read_manifests
from podmuster.sandbox.session import EXAMPLES
from podmuster.sandbox.simulation import POD_GROUPS
from tests.support.cluster import Space, annotations_of, eventually_passes, labels_of, name_of, uid_of
from tests.support.grouping import group_name, grouped, leaf, sweep, tree, usual_name
from tests.support.objects import QUEUE, job_labels, pod, pytorch, replicated_job, role, workload
from webhook_certs.pki import new_authority, new_leaf


async def test_a_wrapped_v1beta1_graph_gets_the_gang_of_the_unwrapped_one(admin, start_grouper, logged):
    runner, graph, *rest = read_manifests([str(EXAMPLES / "inference-graph.yaml")])
    unwrapped = graph | {"metadata": runner["metadata"]}
    assert graph["apiVersion"] == "nvidia.com/v1beta1"
    results = []
    async with start_grouper():
        for manifests in ([runner, graph, *rest], [unwrapped, *rest]):
            space = await Space.fresh(admin)
            pods = [each for each in await space.create_all(manifests) if each["kind"] == "Pod"]
            results.append(((await grouped(space, pods[0]))["spec"], list(map(leaf, pods))))
            await sweep(space)
    assert results[0] == results[1]
    assert tree({"spec": results[0][0]}) == {"llm-0-frontend": 1, "llm-0-prefill": 2, "llm-0-decode": 1}
    line = next(line for line in logged if line.get("plugin") == "grove")
    assert line == {
        **{field: line[field] for field in ("namespace", "group")},
        "event": "pod.grouped",
        "level": "info",
        "stage": "admission",
        "target": "KAI",
        "pod": "llm-0-frontend-*",
        "chain": ["PodClique/llm-0-frontend", "PodCliqueSet/llm", "DynamoGraphDeployment/llm", "WorkloadRunner/llm"],
        "wrappers": ["WorkloadRunner/llm", "DynamoGraphDeployment/llm"],
        "plugin": "grove",
        "match": "exact",
        "subgroup": "llm-0-frontend",
        "min_member": 4,
        "queue": "team-a",
        "queue_from": "label kai.scheduler/queue on the pod",
        "priority": "inference",
        "priority_from": "the plugin, as in label priorityClassName on WorkloadRunner/llm",
    }


async def test_siblings_share_one_read_and_one_write_however_late_the_watches(space, proxy, start_grouper):
    async with start_grouper() as grouper:
        await grouped(space, await space.create(pod(await space.create(workload("PyTorchJob", "warm", pytorch(1))))))
        await grouper.rest()
        proxy.add("^WATCH", hold=asyncio.Event())
        proxy.seen.clear()
        job = await space.create(workload("PyTorchJob", "fit", pytorch(29)))
        pods = await asyncio.gather(*(space.create(pod(job, labels=role("worker"))) for _ in range(30)))
        assert {(group_name(each), leaf(each)) for each in pods} == {(usual_name(job), "worker")}
        assert tree(await space.get(POD_GROUPS, usual_name(job))) == {"master": 1, "worker": 29}
        assert [line.split()[0] for line in proxy.matching(f"/{space.namespace}/")] == ["GET", "POST"]


async def test_an_old_flat_group_that_the_watch_has_not_shown_is_found_with_one_get(space, proxy, start_grouper):
    async with start_grouper():
        proxy.add("^WATCH .*/podgroups", hold=asyncio.Event())
        job_set = await space.create(workload("JobSet", "fit", {"replicatedJobs": [replicated_job("w", 1, 3)]}))
        await space.create(workload("PodGroup", usual_name(job_set), {"minMember": 1}))
        member = await space.create(pod(job_set, labels=job_labels("w", 0)))
        assert (group_name(member), leaf(member)) == (usual_name(job_set), None)
        (read,) = proxy.matching(rf"^GET .*/{space.namespace}/podgroups")
        assert usual_name(job_set) in read


async def test_a_dry_run_writes_nothing(space, start_grouper):
    async with start_grouper() as grouper:
        job = await space.create(workload("Job", "fit", labels={QUEUE: "typo"}))
        assert group_name(await space.create(pod(job), dryRun="All")) == usual_name(job)
        await grouper.rest()
        assert (await space.list(POD_GROUPS), await space.list(EVENTS)) == ([], [])


async def test_a_hung_api_server_neither_stalls_a_pod_nor_gets_a_placeholder(space, proxy, start_grouper, logged):
    async with start_grouper(timings=GrouperTimings(admission_deadline=0.2)):
        proxy.add("/jobs", hold=asyncio.Event())
        job = await space.create(workload("Job", "fit"))
        member = await space.create(pod(job))
        assert (group_name(member), await space.list(POD_GROUPS)) == (None, [])
        assert any(line["event"] == "pod.unfinished" for line in logged)
        proxy.heal()
        assert name_of(await grouped(space, member)) == usual_name(job)


@pytest.mark.parametrize("during_an_outage", [False, True])
async def test_a_copy_of_a_pod_gets_its_own_group(space, start_grouper, during_an_outage):
    async with start_grouper():
        original = await space.create(pod(name="original"))
        first = await grouped(space, original)
        manifest = pod(name="copy", annotations=annotations_of(original))
        copy = None if during_an_outage else await space.create(manifest)
    copy = copy or await space.create(manifest)
    async with start_grouper() as grouper:
        await grouper.rest()
        assert await grouped(space, original) == first
        assert (await grouped(space, copy))["metadata"]["ownerReferences"][0]["uid"] == uid_of(copy)


async def test_a_pod_is_not_decided_again_for_the_creation_of_its_own_group(space, start_grouper, monkeypatch):
    decided, decide = [], Decider.decide
    monkeypatch.setattr(
        Decider, "decide", lambda *given, **options: decided.append(given[1]) or decide(*given, **options)
    )
    async with start_grouper() as grouper:
        await grouped(space, await space.create(pod(name="fills-the-caches")))
        member = await space.create(pod(name="alone"))
        await grouped(space, member)
        await grouper.rest()
    assert [each.uid for each in decided if each.name == "alone"] == ["", uid_of(member)]


async def test_a_large_pod_is_grouped_and_keeps_all_it_had(space, start_grouper):
    containers = [{"name": "main", "image": "none", "env": [{"name": "BIG", "value": "x" * 1_200_000}]}]
    async with start_grouper():
        member = await space.create(pod(spec={"containers": containers}, labels={"a/b": "c"}))
    assert group_name(member)
    assert (labels_of(member), member["spec"]["containers"][0]["env"]) == ({"a/b": "c"}, containers[0]["env"])


async def test_an_invalid_workload_is_told_why_and_holds_up_no_other(space, start_grouper):
    async with start_grouper():
        bad = await space.create(workload("PyTorchJob", "bad", pytorch("four")))
        member = await space.create(pod(bad))
        await grouped(space, await space.create(pod()))
        assert await space.warning(bad, "PodGrouperWarning") == (
            "PyTorchJob/bad: spec.pytorchReplicaSpecs.Worker.replicas is 'four'; "
            "set it to an integer from 0 to 2147483647"
        )
        await space.patch(bad, {"spec": pytorch(4)})
        await grouped(space, member, minMember=5)


def review(namespace, body):
    return {
        "apiVersion": "admission.k8s.io/v1",
        "kind": "AdmissionReview",
        "request": {"uid": "u", "namespace": namespace, "object": body},
    }


async def call(grouper, data, path=None, tls=False):
    async with (
        aiohttp.ClientSession() as http,
        http.post(
            f"https://127.0.0.1:{grouper.port}{path}" if path else await grouper.url(), data=data, ssl=tls
        ) as reply,
    ):
        return reply.status, await reply.text()


async def test_bad_reviews_get_400_and_oversized_ones_413(start_grouper):
    async def in_chunks():
        for _ in range(8):
            yield b" " * (1 << 20)

    malformed = [
        *("", "[]", "{", '{"request": null}', "[" * 100_000),
        *(json.dumps(review("default", body)) for body in (None, {}, pod(labels={"a": 1}), pod(ownerReferences=[{}]))),
        json.dumps(review("../kube-system", pod())),
    ]
    async with start_grouper() as grouper:
        assert {(await call(grouper, data))[0] for data in malformed} == {400}
        too_deep = [b"[" * depth + b"]" * depth for depth in (MAX_POD_DEPTH, 700, 5000)]
        for unreadable in (b'"\xff"', b"1e999", *too_deep):  # in a part that is decoded only later
            data = json.dumps(review("default", pod())).encode().replace(b'"none"', unreadable)
            assert (await call(grouper, data, "/share-gpu"))[0] == 400
        assert (await call(grouper, b" " * (MAX_REVIEW_BYTES + 1)))[0] == 413
        assert (await call(grouper, in_chunks()))[0] == 413
        assert (await call(grouper, json.dumps(review("default", pod())).ljust(MAX_REVIEW_BYTES)))[0] == 200


async def test_the_stored_pod_overrules_what_the_webhook_saw(space, start_grouper):
    """A later webhook has changed the pod, or the review was forged."""
    async with start_grouper() as grouper:
        job = await space.create(workload("Job", "fit"))
        seen = {QUEUE: "team-a", "user": "someone", "kai.scheduler/node-pool": "east", "priorityClassName": "build"}
        await call(grouper, json.dumps(review(space.namespace, pod(job, labels=seen))))
        assert (await space.get(POD_GROUPS, usual_name(job)))["spec"]["queue"] == "team-a"
        group = await grouped(
            space, await space.create(pod(job, labels={QUEUE: "team-b"})), queue="team-b", priorityClassName="train"
        )
        assert labels_of(group).keys().isdisjoint(seen)


async def test_a_forged_review_leaves_no_lasting_change(admin, space, start_grouper):
    elsewhere = await Space.fresh(admin)
    async with start_grouper(timings=GrouperTimings(provisional_group=0)) as grouper:
        running, idle = await space.create_all([workload("Job", "running"), workload("Job", "idle")])
        group = await grouped(space, await space.create(pod(running)))
        forged = [
            review(space.namespace, pod(running, labels={"priorityClassName": "high-priority"})),
            review(elsewhere.namespace, pod(idle, namespace=space.namespace)),
            review(space.namespace, pod(uid="made-up", name="ghost")),
            review(space.namespace, pod(idle)),
        ]
        replies = [json.loads((await call(grouper, json.dumps(each)))[1])["response"] for each in forged]
        assert "patch" not in replies[1]
        assert usual_name(idle) in base64.b64decode(replies[3]["patch"]).decode()

        async def only_the_real_group_is_left():
            assert await space.list(POD_GROUPS) == [group]

        await eventually_passes(only_the_real_group_is_left)
        assert await elsewhere.list(POD_GROUPS) == []


async def test_only_a_caller_with_the_right_client_certificate_is_heard(start_grouper, tmp_path):
    now, lifetime = datetime.now(UTC), timedelta(days=1)
    ours, theirs = new_authority(now, lifetime), new_authority(now, lifetime)
    (tmp_path / "ca.crt").write_bytes(ours.certificate_pem)

    def presenting(pair):
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
        (tmp_path / "client.pem").write_bytes(pair.certificate_pem + pair.key_pem)
        tls.load_cert_chain(tmp_path / "client.pem")
        return tls

    body, name = json.dumps(review("default", pod())), ours.certificate.subject.rfc4514_string().removeprefix("CN=")
    for wanted, status in ((name, 200), ("kube-apiserver", 403)):
        async with start_grouper(
            f"--webhook-client-ca-file={tmp_path}/ca.crt", f"--webhook-client-name={wanted}", probe=False
        ) as grouper:
            assert (await call(grouper, body, tls=presenting(ours)))[0] == status
            for stranger in (False, presenting(theirs), presenting(new_leaf(ours, ["a-server"], now, lifetime))):
                with pytest.raises(aiohttp.ClientError):
                    await call(grouper, body, tls=stranger)
