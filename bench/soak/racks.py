"""A required topology must hold across stages. Only admission can add the affinity, and the faults take it away."""

from collections import defaultdict

from bench.soak.life import LIFE
from kubeio.resources import PODS
from podmuster_plugins.jobset import NAME_LABEL
from tests.support.cluster import labels_of, name_of, uid_of
from tests.support.invariants import is_live
from tests.support.objects import workload

RACK = "example.com/rack"
TOPOLOGY = workload("Topology", "racks", {"levels": [{"nodeLabel": RACK, "alias": "rack"}]})
REQUIRED = {"kai.scheduler/topology": "racks", "kai.scheduler/topology-required-placement": "rack"}


def judge(history, lives, warnings):
    """How many trainers that got a node were tied to their servers, and a line for each that was silently not."""
    warned = {each["involvedObject"]["name"] for each in warnings if each["reason"] == "TopologyNotEnforced"}
    bound = {uid_of(each.obj): each.obj for each in history.changes if each.resource == PODS and _is_bound(each.obj)}
    servers = {labels_of(each)[LIFE]: each for each in bound.values() if labels_of(each).get(NAME_LABEL) == "server"}
    tied, problems, with_company = 0, [], _placed_beside_a_server(history)
    for each in bound.values():
        life = lives.get(labels_of(each).get(LIFE))
        if life and life.requires_a_rack and labels_of(each)[NAME_LABEL] == "trainer":
            if _is_tied(each, servers[life.name]):
                tied += 1
            elif uid_of(each) in with_company and life.name not in warned:
                problems.append(f"in one rack: {name_of(each)} has no affinity to its servers, and nobody was told")
    return tied, problems if tied else [*problems, "never tried: in one rack"]


def _placed_beside_a_server(history):
    """The uids of the pods that got a node while a server of theirs ran. After the servers' end, any rack will do."""
    servers, found = defaultdict(set), set()
    for change in sorted(history.changes, key=lambda each: each.version):
        if change.resource == PODS and _is_bound(pod := change.obj):
            running = servers[labels_of(pod)[LIFE]]
            running.discard(uid_of(pod))
            if labels_of(pod).get(NAME_LABEL) == "server" and is_live(pod) and not change.is_deletion:
                running.add(uid_of(pod))
            elif running:
                found.add(uid_of(pod))
    return found


def _is_bound(pod):
    return bool(pod["spec"].get("nodeName")) and LIFE in labels_of(pod)


def _is_tied(trainer, server):
    """An empty selector matches the server, but also a pod of any other rack."""
    affinity = trainer["spec"].get("affinity", {}).get("podAffinity", {})
    terms = affinity.get("requiredDuringSchedulingIgnoredDuringExecution", ())
    selectors = (term["labelSelector"].get("matchLabels") for term in terms if term["topologyKey"] == RACK)
    return any(selector and selector.items() <= labels_of(server).items() for selector in selectors)
