"""Checks an installation. Every finding that is not fine comes with its remedy."""

from __future__ import annotations

import base64
from collections.abc import AsyncIterator, Callable, Iterable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Literal

from cryptography import x509

from binder.admission.settings import SharingSettings
from binder.model import BIND_REQUESTS
from binder.settings import ReservationSettings
from grouper.admission.hooks import CONFIGURATION
from grouper.api import Object
from grouper.cluster.inquiry import Inquiry
from grouper.cluster.store import Store
from grouper.decision.checks import QueueUse
from grouper.decision.decide import Decider
from grouper.targets.base import Writer
from grouper.targets.kai import DEFAULT_QUEUE
from grouper.targets.kueue import LOCAL_QUEUE
from kubeio.client import Client
from kubeio.discovery import Discovery
from kubeio.errors import ApiError, NotServed
from kubeio.resources import MUTATING_WEBHOOKS, NAMESPACES, PODS, SECRETS, VALIDATING_WEBHOOKS, Gvk, Json, Resource
from podmuster import roles
from podmuster.inspect.deployed import DEPLOYMENTS
from webhook_certs.bundle import holds

CRDS = Resource(
    Gvk("apiextensions.k8s.io", "v1", "CustomResourceDefinition"), "customresourcedefinitions", namespaced=False
)
RUNTIME_CLASSES = Resource(Gvk("node.k8s.io", "v1", "RuntimeClass"), "runtimeclasses", namespaced=False)
SERVICE_ACCOUNTS = Resource(Gvk("", "v1", "ServiceAccount"), "serviceaccounts")
ACCESS_REVIEWS = Resource(
    Gvk("authorization.k8s.io", "v1", "SubjectAccessReview"), "subjectaccessreviews", namespaced=False
)
EXPIRY_WARNING = timedelta(days=30)
KAI_COMPONENTS = {"pod-grouper": "grouper", "podgrouper": "grouper", "binder": "binder"}


@dataclass(frozen=True)
class Finding:
    level: Literal["ok", "warn", "fail"]
    topic: str
    text: str
    remedy: str = ""


Findings = AsyncIterator[Finding]


@dataclass
class Checkup:
    client: Client
    decider: Decider
    sharing: SharingSettings
    reservations: ReservationSettings
    secret: str | None
    components: set[str]
    """Which of grouper and binder are meant to run."""

    async def run(self) -> list[Finding]:
        checks: dict[str, Callable[[], Findings]] = {"CRDs": self._crds, "RBAC": self._rights, "KAI": self._rivals}
        if "grouper" in self.components:
            checks |= {"webhook": self._webhook, "certificate": self._certificate, "queue": self._default_queues}
        checks["GPU sharing"] = self._sharing
        findings = []
        for topic, check in checks.items():
            try:
                findings += [finding async for finding in check()]
            except ApiError as error:
                findings.append(
                    Finding("warn", topic, f"could not be checked: {error}", "run this with more rights, or later")
                )
        return findings

    async def _crds(self) -> Findings:
        wanted: list[tuple[Gvk, bool, Iterable[str], str]] = []
        for writer in self.decider.writers.values() if "grouper" in self.components else ():
            fields = [f"spec.{field}" for fields in writer.aspects.values() for field in fields]
            wanted.append((writer.kind.gvk, True, fields, writer.name))
            wanted += [(writer.queues.kind.gvk, False, (), writer.name)] if writer.queues else []
        if "binder" in self.components:
            wanted.append((BIND_REQUESTS.gvk, True, ("status.phase", "status.reason", "status.failedAttempts"), "KAI"))
        if self.decider.settings.kueue_pod_groups:
            wanted.append((LOCAL_QUEUE.gvk, True, (), "Kueue"))
        for each in wanted:
            yield await self._crd(*each)

    async def _crd(self, gvk: Gvk, namespaced: bool, fields: Iterable[str], installer: str) -> Finding:  # noqa: FBT001
        try:
            resource = await Discovery(self.client).resolve(gvk)
        except NotServed:
            return Finding(
                "fail", "CRDs", f"{gvk} is not installed", f"install {installer}, or turn it off in podmuster"
            )
        if gvk.version not in ("*", resource.gvk.version):
            return Finding(
                "fail",
                "CRDs",
                f"{resource} is served as {resource.gvk.version}, not {gvk.version}",
                f"upgrade {installer}",
            )
        if resource.namespaced != namespaced:
            scope = "namespaced" if resource.namespaced else "cluster-scoped"
            return Finding(
                "fail", "CRDs", f"{resource} is {scope}, which {installer}'s is not", f"install {installer}'s own CRD"
            )
        crd = await self.client.get(CRDS, ("", str(resource)))
        versions = crd["spec"]["versions"] if crd else []
        schema: Json = next(
            (each["schema"]["openAPIV3Schema"] for each in versions if each["name"] == resource.gvk.version), {}
        )
        if crd and (lacking := [field for field in fields if not _keeps(schema, field)]):
            return Finding(
                "warn", "CRDs", f"{resource} would drop {', '.join(lacking)}", f"upgrade {installer} and its CRDs"
            )
        return Finding("ok", "CRDs", f"{resource} is served, with the right scope and fields")

    async def _rights(self) -> Findings:
        namespace, hub = self.decider.settings.namespace, self.decider.hub
        needs: dict[tuple[str, str], list[Json]] = {}
        if "grouper" in self.components:
            plurals = await roles.discovered_plurals(hub, Discovery(self.client))
            needs[roles.GROUPER, "the grouper"] = roles.own_rules(self.decider, keeps_certificates=bool(self.secret))
            for each in hub.registrations:
                needs[roles.GROUPER, f"the plugin {each}"] = roles.read_rules(
                    roles.needed(each.plugin.declared), plurals
                )
        if "binder" in self.components:
            needs[roles.BINDER, "the binder"] = roles.BINDER_RULES
        lacks = False
        for (account, who), rules in needs.items():
            if denied := await self._denied(f"system:serviceaccount:{namespace}:{account}", rules):
                lacks, listed = True, ", ".join(denied[:4]) + (", ..." if denied[4:] else "")
                yield Finding("fail", "RBAC", f"{who} may not {listed}", "apply what `podmuster rbac` prints")
        if not lacks:
            yield Finding("ok", "RBAC", "the service accounts have every right that they and the plugins need")

    async def _denied(self, user: str, rules: list[Json]) -> list[str]:
        denied = []
        groups = ["system:authenticated", "system:serviceaccounts", f"system:serviceaccounts:{user.split(':')[2]}"]
        for rule in rules:
            for resource, verb in ((resource, verb) for resource in rule["resources"] for verb in rule["verbs"]):
                plural, _, subresource = resource.partition("/")
                asked = {"group": rule["apiGroups"][0], "resource": plural, "subresource": subresource, "verb": verb}
                spec = {
                    "user": user,
                    "groups": groups,
                    "resourceAttributes": asked | {"name": rule.get("resourceNames", [""])[0]},
                }
                if not (await self.client.create(ACCESS_REVIEWS, {"metadata": {}, "spec": spec}))["status"]["allowed"]:
                    denied.append(f"{verb} {resource}")
        return denied

    async def _webhook(self) -> Findings:
        if not await self.client.get(MUTATING_WEBHOOKS, ("", CONFIGURATION)):
            remedy = "install the chart, or run the grouper with --webhook-url"
            yield Finding("fail", "webhook", f"the configuration {CONFIGURATION} does not exist", remedy)
            return
        settings = self.decider.settings
        labels = ",".join(f"{key}={value}" for key, value in settings.namespace_selector.items())
        names = [
            each["metadata"]["name"] for each in await self.client.list(NAMESPACES, query={"labelSelector": labels})
        ]
        in_scope = sorted(set(names) - set(settings.webhook_exemptions), key=lambda name: (name != "default", name))
        if not in_scope:
            yield Finding(
                "warn", "webhook", "no namespace is in scope, so it was not tried", "see --namespace-label-selector"
            )
        for scheduler, writer in self.decider.writers.items() if in_scope else ():
            yield await self._dry_run(in_scope[0], scheduler, writer)

    async def _dry_run(self, namespace: str, scheduler: str, writer: Writer) -> Finding:
        restricted = {
            "allowPrivilegeEscalation": False,
            "runAsNonRoot": True,
            "capabilities": {"drop": ["ALL"]},
            "seccompProfile": {"type": "RuntimeDefault"},
        }
        metadata = {
            "generateName": "podmuster-doctor-",
            "namespace": namespace,
            "labels": dict(self.decider.settings.pod_selector),
        }
        spec = {
            "schedulerName": scheduler,
            "containers": [{"name": "probe", "image": "none", "securityContext": restricted}],
        }
        remedy = "see whether the grouper's pods are ready, and whether the API server can reach its Service"
        try:
            made = await self.client.create(PODS, {"metadata": metadata, "spec": spec}, {"dryRun": "All"})
        except ApiError as error:
            if "failed calling webhook" not in str(error):
                raise
            return Finding("fail", "webhook", f"a dry run for {scheduler} failed: {error}", remedy)
        if writer.is_marked(Object(made)):
            return Finding("ok", "webhook", f"a dry run in {namespace} gave a pod of {scheduler} its group")
        return Finding("fail", "webhook", f"a dry run in {namespace} left a pod of {scheduler} without a group", remedy)

    async def _certificate(self) -> Findings:
        configurations = [
            await self.client.get(each, ("", CONFIGURATION)) for each in (MUTATING_WEBHOOKS, VALIDATING_WEBHOOKS)
        ]
        hooks = [hook for each in configurations if each for hook in each.get("webhooks", ())]
        pems = {"the CA": hooks[0]["clientConfig"].get("caBundle", "")} if hooks else {}
        remedy = "the grouper repairs this itself; see its log" if self.secret else "renew it where it is issued"
        if self.secret:
            data = (await self.client.get(SECRETS, (self.decider.settings.namespace, self.secret)) or {}).get(
                "data", {}
            )
            pems["the leaf"] = data.get("tls.crt", "")
            if data and not all(holds(each, base64.b64decode(data.get("ca.crt", ""))) for each in configurations):
                yield Finding("fail", "certificate", f"caBundle is not the one in the Secret {self.secret}", remedy)
        for name, pem in pems.items():
            try:
                expires = max(
                    each.not_valid_after_utc for each in x509.load_pem_x509_certificates(base64.b64decode(pem))
                )
            except ValueError:
                yield Finding("fail", "certificate", f"{name} is missing or unreadable", remedy)
                continue
            if (left := expires - datetime.now(UTC)) > EXPIRY_WARNING:
                yield Finding("ok", "certificate", f"{name} is valid until {expires:%Y-%m-%d}")
            else:
                yield Finding(
                    "warn" if left > timedelta() else "fail",
                    "certificate",
                    f"{name} runs out on {expires:%Y-%m-%d}",
                    remedy,
                )

    async def _default_queues(self) -> Findings:
        store = Store(self.client, self.decider, watch=False)
        inquiry = Inquiry(store, Object({"apiVersion": "v1", "kind": "Pod", "metadata": {}}))
        for writer in self.decider.writers.values():
            if writer.queues:
                use = QueueUse(writer.queues, "default", DEFAULT_QUEUE if writer.succeeds_kai else "default")
                if problem := await inquiry.check_queue(use):
                    yield Finding("warn", "queue", problem.message, "or give every workload a queue label")
                else:
                    yield Finding("ok", "queue", f"{writer.name}'s default queue, {use.name}, takes work")

    async def _sharing(self) -> Findings:
        needed: list[tuple[Resource, str, str, str]] = []
        if self.sharing.enabled and self.sharing.runtime_class:
            remedy = "install the NVIDIA GPU Operator, or set --gpu-fraction-runtime-class-name"
            needed.append((RUNTIME_CLASSES, "", self.sharing.runtime_class, remedy))
        if "binder" in self.components:
            where, remedy = self.reservations, "create it, or set the --resource-reservation flags"
            needed += [
                (NAMESPACES, "", where.namespace, remedy),
                (SERVICE_ACCOUNTS, where.namespace, where.service_account, remedy),
            ]
        for resource, namespace, name, remedy in needed:
            if await self.client.get(resource, (namespace, name)):
                yield Finding("ok", "GPU sharing", f"the {resource.gvk.kind} {name} exists")
            else:
                yield Finding("fail", "GPU sharing", f"the {resource.gvk.kind} {name} does not exist", remedy)

    async def _rivals(self) -> Findings:
        found = False
        for deployment in await self.client.list(DEPLOYMENTS):
            metadata = deployment["metadata"]
            images = [each["image"] for each in deployment["spec"]["template"]["spec"]["containers"]]
            names = {image.rpartition("/")[2].partition("@")[0].partition(":")[0] for image in images}
            is_kai = "kai" in " ".join([metadata["namespace"], *images]).lower()
            doubled = {KAI_COMPONENTS.get(name) for name in (metadata["name"], *names)} & self.components
            if is_kai and doubled and deployment["spec"].get("replicas", 1):
                found, name = True, f"{metadata['namespace']}/{metadata['name']}"
                yield Finding(
                    "fail",
                    "KAI",
                    f"KAI's {doubled.pop()} still runs, as {name}",
                    "turn it off in KAI's chart (docs/moving-from-kai.md)",
                )
        if "grouper" in self.components and await self.client.get(MUTATING_WEBHOOKS, ("", "mutating-kai-admission")):
            found = True
            yield Finding(
                "warn", "KAI", "KAI's pod admission is still registered", "turn it off too (docs/moving-from-kai.md)"
            )
        if not found:
            yield Finding("ok", "KAI", "none of the components that podmuster replaces is running")


def _keeps(schema: Json, path: str) -> bool:
    for field in path.split("."):
        if field not in schema.get("properties", {}):
            return bool(schema.get("x-kubernetes-preserve-unknown-fields"))
        schema = schema["properties"][field]
    return True
