"""Whether the API server can call the webhook, and for how long its certificates will do."""

from __future__ import annotations

import base64
from datetime import UTC, datetime, timedelta

from cryptography import x509

from grouper.admission.hooks import CONFIGURATION
from grouper.api import Object
from grouper.model.target import Target
from kubeio.errors import ApiError
from kubeio.resources import MUTATING_WEBHOOKS, NAMESPACES, PODS, SECRETS, VALIDATING_WEBHOOKS
from podmuster.inspect.doctor.findings import Expected, Finding, Findings
from webhook_certs.bundle import holds

EXPIRY_WARNING = timedelta(days=30)


async def check_webhook(expected: Expected) -> Findings:
    if not await expected.client.get(MUTATING_WEBHOOKS, ("", CONFIGURATION)):
        remedy = "install the chart, or run the grouper with --webhook-url"
        yield Finding("fail", "webhook", f"the configuration {CONFIGURATION} does not exist", remedy)
        return
    settings = expected.decider.settings
    labels = ",".join(f"{key}={value}" for key, value in settings.namespace_selector.items())
    names = [
        each["metadata"]["name"] for each in await expected.client.list(NAMESPACES, query={"labelSelector": labels})
    ]
    in_scope = sorted(set(names) - set(settings.webhook_exemptions), key=lambda name: (name != "default", name))
    if not in_scope:
        yield Finding(
            "warn", "webhook", "no namespace is in scope, so it was not tried", "see --namespace-label-selector"
        )
    for scheduler, target in expected.decider.by_scheduler.items() if in_scope else ():
        yield await _dry_run(expected, in_scope[0], scheduler, target)


async def _dry_run(expected: Expected, namespace: str, scheduler: str, target: Target) -> Finding:
    restricted = {
        "allowPrivilegeEscalation": False,
        "runAsNonRoot": True,
        "capabilities": {"drop": ["ALL"]},
        "seccompProfile": {"type": "RuntimeDefault"},
    }
    metadata = {
        "generateName": "podmuster-doctor-",
        "namespace": namespace,
        "labels": dict(expected.decider.settings.pod_selector),
    }
    spec = {
        "schedulerName": scheduler,
        "containers": [{"name": "probe", "image": "none", "securityContext": restricted}],
    }
    remedy = "see whether the grouper's pods are ready, and whether the API server can reach its Service"
    try:
        made = await expected.client.create(PODS, {"metadata": metadata, "spec": spec}, {"dryRun": "All"})
    except ApiError as error:
        if "failed calling webhook" not in str(error):
            raise
        return Finding("fail", "webhook", f"a dry run for {scheduler} failed: {error}", remedy)
    if target.is_marked(Object(made)):
        return Finding("ok", "webhook", f"a dry run in {namespace} gave a pod of {scheduler} its group")
    return Finding("fail", "webhook", f"a dry run in {namespace} left a pod of {scheduler} without a group", remedy)


async def check_certificates(expected: Expected) -> Findings:
    configurations = [
        await expected.client.get(each, ("", CONFIGURATION)) for each in (MUTATING_WEBHOOKS, VALIDATING_WEBHOOKS)
    ]
    hooks = [hook for each in configurations if each for hook in each.get("webhooks", ())]
    pems = {"the CA": hooks[0]["clientConfig"].get("caBundle", "")} if hooks else {}
    remedy = "the grouper repairs this itself; see its log" if expected.secret else "renew it where it is issued"
    if expected.secret:
        secret = await expected.client.get(SECRETS, (expected.decider.settings.namespace, expected.secret))
        data = (secret or {}).get("data", {})
        pems["the serving certificate"] = data.get("tls.crt", "")
        if data and not all(holds(each, base64.b64decode(data.get("ca.crt", ""))) for each in configurations):
            yield Finding("fail", "certificate", f"caBundle is not the one in the Secret {expected.secret}", remedy)
    for name, pem in pems.items():
        try:
            expires = max(each.not_valid_after_utc for each in x509.load_pem_x509_certificates(base64.b64decode(pem)))
        except ValueError:
            yield Finding("fail", "certificate", f"{name} is missing or unreadable", remedy)
            continue
        if (left := expires - datetime.now(UTC)) > EXPIRY_WARNING:
            yield Finding("ok", "certificate", f"{name} is valid until {expires:%Y-%m-%d}")
        else:
            yield Finding(
                "warn" if left > timedelta() else "fail",
                "certificate",
                f"{name} expires on {expires:%Y-%m-%d}",
                remedy,
            )
