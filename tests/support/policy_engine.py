"""Another project's mutating webhook, such as Kyverno's."""

import base64
import contextlib
import json
from datetime import UTC, datetime

from aiohttp import web

from kubeio.resources import MUTATING_WEBHOOKS, patched
from podmuster.sandbox.control_plane import free_port
from tests.support.cluster import annotations_of
from webhook_certs.rotation import Policy, advance
from webhook_certs.serving import ServingCertificate


def changed_later(space, pod, path, value):
    """The pod, marked so that the policy engine sets one of its fields."""
    policy = json.dumps([{"op": "add", "path": path, "value": value}])
    return patched(pod, {"metadata": {"annotations": {"policy": policy}, "labels": {"policy": space.namespace}}})


@contextlib.asynccontextmanager
async def policy_engine(space):
    """A webhook that runs after podmuster's first ones, and applies the JSON patch in a pod's annotation `policy`."""

    async def review(request):
        asked = (await request.json())["request"]
        patch = base64.b64encode(annotations_of(asked["object"])["policy"].encode()).decode()
        response = {"uid": asked["uid"], "allowed": True, "patchType": "JSONPatch", "patch": patch}
        return web.json_response({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response})

    state, serving, port = (
        advance(None, ["127.0.0.1"], datetime.now(UTC), Policy(), published=False),
        ServingCertificate(),
        free_port(),
    )
    serving.load(state.leaf.certificate_pem, state.leaf.key_pem)
    await (runner := web.ServerRunner(web.Server(review))).setup()
    await web.TCPSite(runner, "127.0.0.1", port, ssl_context=serving.context).start()
    hook = {
        "name": "policy.example.com",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "clientConfig": {"url": f"https://127.0.0.1:{port}/", "caBundle": base64.b64encode(state.bundle).decode()},
        "objectSelector": {"matchLabels": {"policy": space.namespace}},
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"], "operations": ["CREATE"]}],
    }
    stored = await space.client.create(MUTATING_WEBHOOKS, {"metadata": {"name": "kyverno"}, "webhooks": [hook]})
    try:
        yield
    finally:
        await space.delete(stored)
        await runner.cleanup()
