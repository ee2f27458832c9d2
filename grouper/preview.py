"""Decisions from manifests alone: no cluster, no uids, and perhaps no pods."""

from __future__ import annotations

import contextlib
import itertools
import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from grouper import marks
from grouper.api import POD, Fields, InvalidWorkload, NotYet, Object, Plugin, Sample
from grouper.cluster.snapshot import Snapshot
from grouper.decision.decide import Decider
from grouper.decision.plugin_call import PluginCall
from grouper.decision.scope import DEFAULT_SCHEDULER, takes_namespaces_scheduler, unserved_choice
from grouper.decision.walk import MAX_DEPTH
from grouper.hub import DEFAULT, KARTA, NAMESPACE, whole
from grouper.model.decision import Decision, Outcome
from grouper.model.problems import PluginFault
from grouper.model.reads import Get
from grouper.model.target import Target
from kubeio.resources import Json, key_of

_UIDS = uuid.UUID("7c1b6f0e-52a3-4d0c-9f57-6f6d75737465")


@dataclass
class Previewed:
    decision: Decision
    target: Target | None
    """None if no target takes the pod's scheduler."""
    is_sample: bool = False
    caveat: str = ""
    raw: Json = field(default_factory=dict)
    """The whole pod, if there is one."""
    if_served: Decision | None = None
    """If the pod names no scheduler that podmuster serves: what it would get if it did."""


def identified(raw: Json, namespace: str) -> Json:
    """Fill in the namespace, name and uid, as the API server would. The same manifest gets the same uid."""
    metadata = {"namespace": namespace} | {key: value for key, value in raw["metadata"].items() if value}
    metadata.setdefault("name", f"{metadata.get('generateName', '')}xxxxx")
    group = raw["apiVersion"].rpartition("/")[0]
    metadata.setdefault(
        "uid", str(uuid.uuid5(_UIDS, f"{group}/{raw['kind']}/{metadata['namespace']}/{metadata['name']}"))
    )
    if (group, raw["kind"]) == ("batch", "Job") and "labels" not in metadata:
        with contextlib.suppress(InvalidWorkload):  # the API server gives such a Job its template's labels
            metadata["labels"] = dict(Fields(raw).strings("spec.template.metadata.labels"))
    return raw | {"metadata": metadata}


def reference_to(owner: Json) -> Json:
    identity = {name: owner["metadata"][name] for name in ("name", "uid")}
    return {"apiVersion": owner["apiVersion"], "kind": owner["kind"], **identity, "controller": True}


class Preview:
    """Pods in the manifests are decided as they are. A workload without any gets sample pods from its plugin."""

    def __init__(
        self, decider: Decider, manifests: Sequence[Json], namespace: str = "default", scheduler: str = ""
    ) -> None:
        """`scheduler` stands for the label of each namespace that is not among the manifests."""
        self._decider, self._namespace_scheduler = decider, scheduler
        self._manifests = [identified(raw, namespace) for raw in manifests]
        self._owned = _link(self._manifests)
        self._snapshot = Snapshot(decider.hub, self._manifests)
        self._whole_snapshot = Snapshot(decider.hub, self._manifests, keep_whole=True)
        self._sample_numbers = itertools.count()
        self.ignored: list[str] = []
        """Top-level objects that are not workloads, as far as can be told."""
        self.templates: list[str] = []
        """Objects that hold pod templates for others to use, and make no pods themselves."""
        registered = (plugin for plugin, _ in decider.hub.registrations)
        self._template_kinds = {(kind.group, kind.kind) for plugin in registered for kind in plugin.templates}
        for raw in manifests:  # a template that names no namespace may be cluster-scoped, so it is found from any
            if (raw["apiVersion"].rpartition("/")[0], raw["kind"]) in self._template_kinds:
                self._whole_snapshot.add(identified(raw, ""))
            elif (raw["apiVersion"], raw["kind"]) == (NAMESPACE.gvk.api_version, NAMESPACE.kind):
                self._snapshot.add(identified(raw, ""))  # it is read without a namespace, for its default queue

    @property
    def assumed_classes(self) -> list[str]:
        return sorted(self._snapshot.assumed_classes)

    def decisions(self, target: Target | None = None) -> list[Previewed]:
        """Decide every pod and sample. With no `target`, each goes by its scheduler's name, or else to the first."""
        with contextlib.closing(self._snapshot):
            found = [self._decide(raw, target) for raw in self._manifests if _is_pod(raw)]
            uids = {raw["metadata"]["uid"] for raw in self._manifests}
            for raw in self._manifests:
                references = raw["metadata"].get("ownerReferences", ())
                if not _is_pod(raw) and not any(reference["uid"] in uids for reference in references):
                    found += self._sample(raw, target, ())
        return found

    @property
    def reader(self) -> Snapshot:
        """Answers from the manifests. Those from a cluster have a status, which tells of the pods that have ended."""
        return self._snapshot

    def _decide(self, pod: Json, target: Target | None, sample: Sample | None = None) -> Previewed:
        projected, served = self._snapshot.add(pod), self._decider.by_scheduler
        try:
            scheduler = self._scheduler_of(projected)
        except InvalidWorkload as error:
            return Previewed(Decision(projected, Outcome.INVALID, str(error), error=error), target, sample is not None)
        if_served = None
        if target is None and scheduler not in served and served:
            if_served = self._decider.decide(projected, next(iter(served.values())), self._snapshot)
        caveats = [sample.caveat] if sample and sample.caveat else []
        if target is None and not scheduler and sample and served:
            scheduler = next(iter(served))
            caveats.append(f"its pods are grouped only if they get schedulerName: {scheduler}")
        if chosen := target or served.get(scheduler):
            decision = self._decider.decide(projected, chosen, self._snapshot)
            if sample and decision.match and decision.match.how == "karta" and decision.reason and not decision.group:
                decision.outcome = Outcome.WAITING  # the sample lacks what the real pod will have
        else:
            reason = f"its scheduler is {scheduler or 'default-scheduler'}, and podmuster serves {', '.join(served)}"
            decision = Decision(projected, Outcome.SKIPPED, reason)
        return Previewed(decision, chosen, sample is not None, "; ".join(caveats), pod, if_served)

    def _scheduler_of(self, pod: Object) -> str:
        """As the webhook that reads the namespace's label leaves it. Raises InvalidWorkload if that refuses the pod."""
        own, namespace = pod.text("spec.schedulerName"), self._snapshot.get(Get(NAMESPACE.gvk, "", pod.namespace))
        chosen = namespace.labels.get(marks.SCHEDULER, "") if namespace else self._namespace_scheduler
        is_exempt = pod.namespace in self._decider.settings.webhook_exemptions
        if chosen in ("", DEFAULT_SCHEDULER) or is_exempt or not takes_namespaces_scheduler({"spec": {}} | pod.data):
            return own
        if chosen not in self._decider.by_scheduler:
            raise InvalidWorkload(
                "its pods would be refused:", unserved_choice(pod.namespace, self._decider.by_scheduler)
            )
        return chosen

    def _sample(self, raw: Json, target: Target | None, above: tuple[str, ...]) -> Iterator[Previewed]:
        owner = whole(raw)
        if owner.uid in above or owner.gvk == KARTA.gvk:
            return
        unplaced = Decision(owner, chain=[owner])
        match = self._decider.match(owner, unplaced, self._snapshot)
        inner = [each for each in self._owned.get(owner.uid, ()) if not _is_pod(each) and each["kind"] != "PodGroup"]
        if match is None and (below := [each for each in inner if self._has_gang(each, {owner.uid})]):
            for each in below:
                yield from self._sample(each, target, (*above, owner.uid))
        elif match and match.plugin.gang_of is None:
            if not inner and not self._has_pods(owner.uid, set()):
                yield from self._unwrap(raw, match.plugin, unplaced, target, above)
            for each in inner:
                yield from self._sample(each, target, (*above, owner.uid))
        elif not match and (owner.gvk.group, owner.kind) in self._template_kinds:
            self.templates.append(str(owner))
        elif self._has_pods(owner.uid, set()):
            return
        elif not match and (meant := self._decider.hub.misspelt(owner.gvk)):
            unplaced.outcome, unplaced.reason = Outcome.INVALID, f"{owner}: kind is {owner.kind!r}; write {meant}"
            yield Previewed(unplaced, target, is_sample=True)
        elif match or inner or above or _has_containers(raw):
            yield from self._ask_for_samples(raw, (match or DEFAULT).plugin, unplaced, target)
        elif owner.gvk != NAMESPACE.gvk:
            self.ignored.append(str(owner))

    def _unwrap(
        self, raw: Json, plugin: Plugin, unplaced: Decision, target: Target | None, above: tuple[str, ...]
    ) -> Iterator[Previewed]:
        """Preview a wrapper whose workload is not among the manifests. Its plugin may know what that would be."""
        owner = unplaced.pod
        try:
            contents = [_below(raw, each) for each in self._call(plugin, owner, target).contents()]
            if not contents:
                raise NotYet(
                    f"{owner} only wraps a workload, and only its operator will know which; add that to the file"
                )
            if len(above) == MAX_DEPTH:
                raise owner.invalid("spec", f"is below {MAX_DEPTH} other wrappers; shorten the chain")
        except (InvalidWorkload, NotYet, PluginFault) as error:
            yield _unplaced(unplaced, error, target)
            return
        for each in contents:
            self._whole_snapshot.add(each)
            self._snapshot.add(each)
            if _is_pod(each):
                yield self._decide(each, target, Sample())
            elif _has_containers(each) or self._decider.hub.match(whole(each).gvk):
                yield from self._sample(each, target, (*above, owner.uid))

    def _call(self, plugin: Plugin, owner: Object, target: Target | None) -> PluginCall:
        chosen = target or self._decider.targets[0]
        return self._decider.call(plugin, [owner], owner.namespace, chosen, self._whole_snapshot)

    def _has_gang(self, raw: Json, seen: set[str]) -> bool:
        """Whether this object, or one below it, has an unknown owner above it looked through."""
        owner = whole(raw)
        if owner.uid in seen:
            return False
        seen.add(owner.uid)
        below = self._owned.get(owner.uid, ())
        return self._decider.has_gang(owner, self._snapshot) or any(self._has_gang(each, seen) for each in below)

    def _ask_for_samples(self, raw: Json, plugin: Plugin, unplaced: Decision, target: Target | None) -> list[Previewed]:
        call = self._call(plugin, unplaced.pod, target)
        try:
            return [self._decide(self._pod_for(sample, raw), target, sample) for sample in call.samples()]
        except (InvalidWorkload, NotYet, PluginFault) as error:
            return [_unplaced(unplaced, error, target)]

    def _pod_for(self, sample: Sample, owner: Json) -> Json:
        namespace = owner["metadata"]["namespace"]
        for other in sample.beside:
            self._snapshot.add(identified(_checked(other), namespace))
        name = sample.name or f"{owner['metadata']['name']}-{next(self._sample_numbers):05}"
        for between in reversed(sample.via):
            self._snapshot.add(owner := _below(owner, between))
        template = sample.template or Fields({})
        metadata = {
            "name": name,
            "labels": {**template.strings("metadata.labels"), **sample.labels},
            "annotations": dict(template.strings("metadata.annotations")),
            "ownerReferences": [reference_to(owner)],
        }
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": template.part("spec").data}
        return identified(pod, namespace)

    def _has_pods(self, uid: str, seen: set[str]) -> bool:
        below = [raw for raw in self._owned.get(uid, ()) if raw["metadata"]["uid"] not in seen]
        seen.update(raw["metadata"]["uid"] for raw in below)
        return any(_is_pod(raw) or self._has_pods(raw["metadata"]["uid"], seen) for raw in below)


def _unplaced(decision: Decision, error: Exception, target: Target | None) -> Previewed:
    decision.outcome, decision.reason = Outcome.WAITING if isinstance(error, NotYet) else Outcome.INVALID, str(error)
    return Previewed(decision, target, is_sample=True)


def _below(owner: Json, made_up: Json) -> Json:
    """The object as the owner's operator would create it."""
    namespace = owner["metadata"]["namespace"]
    metadata = (_checked(made_up).get("metadata") or {}) | {"ownerReferences": [reference_to(owner)]}
    return identified(made_up | {"metadata": metadata | {"namespace": namespace}}, namespace)


def _checked(made_up: Json) -> Json:
    """Check the types in a manifest that a plugin built from a template, which no API server has looked at."""
    fields = Fields(made_up, where=f"the template of its {made_up.get('kind', 'workload')}: ")
    for name in ("apiVersion", "kind"):
        fields.text(name, required=True)
    fields.part("spec")
    fields.part("status")
    for name in ("labels", "annotations"):
        fields.strings(f"metadata.{name}")
    for name in ("name", "generateName", "namespace", "uid"):
        fields.text(f"metadata.{name}")
    return made_up


def _is_pod(raw: Json) -> bool:
    return (raw["apiVersion"], raw["kind"]) == (POD.gvk.api_version, POD.kind)


def _has_containers(value: object) -> bool:
    if isinstance(value, dict):
        return isinstance(value.get("containers"), list) or any(map(_has_containers, value.values()))
    return isinstance(value, list) and any(map(_has_containers, value))


def _link(manifests: list[Json]) -> dict[str, list[Json]]:
    """Gives each owner reference without a uid that of the manifest which it names. Returns who names whom, by uid."""
    uids = {(raw["kind"], *key_of(raw)): raw["metadata"]["uid"] for raw in manifests}
    owned: dict[str, list[Json]] = {}
    for raw in manifests:
        metadata, references = raw["metadata"], []
        for reference in metadata.get("ownerReferences", ()):
            named = uids.get((reference["kind"], metadata["namespace"], reference["name"]), "")
            references.append(reference | {"uid": reference.get("uid") or named})
            owned.setdefault(named, []).append(raw)
        metadata["ownerReferences"] = references
    return owned
