"""What must hold once the faults have ended and nothing moves."""

from collections import defaultdict

from bench.soak.bad_tenant import OTHER_SCHEDULER
from bench.soak.tenants import QUEUES
from podmuster.sandbox.simulation import POD_GROUPS
from tests.support.cluster import annotations_of, name_of, uid_of
from tests.support.grouping import group_name
from tests.support.invariants import State, is_live
from tests.support.scheduler_view import SchedulersView


async def _read(admin):
    state = await State.read(admin)
    # The bad tenant is stopped in mid-round. Its forged labels give no place on a GPU, and must keep no reservation.
    state.pods = {key: each for key, each in state.pods.items() if each["spec"]["schedulerName"] != OTHER_SCHEDULER}
    state.check_at_rest()
    groups = {name_of(each): each for namespace in QUEUES for each in await admin.list(POD_GROUPS, namespace)}
    return [each for key, each in state.pods.items() if key[0] in QUEUES], groups


async def check_running(admin, lives):
    """`lives` are those whose workloads still exist."""
    pods, groups = await _read(admin)
    members = defaultdict(list)
    for each in filter(is_live, pods):
        assert each["spec"].get("nodeName"), f"{name_of(each)} is not bound"
        assert group_name(each) in groups, f"{name_of(each)} has no group"
        members[group_name(each)].append(each)
    assert not (strays := groups.keys() - set(map(group_name, pods))), f"stray groups: {strays}"
    for life in lives:
        assert life.pods(), f"{life.name} has no pods to check"
        for name in set(map(group_name, life.pods())):
            _check_group(life, groups[name], members[name])


def _check_group(life, group, members):
    name, view = name_of(group), SchedulersView(group, members)
    assert "podmuster.io/provisional" not in annotations_of(group), f"{name} is still provisional"
    assert not view.set_aside, f"the scheduler ignores {view.set_aside}"
    asked = {leaf: minimum for leaf, minimum in view.minimums.items() if minimum}
    assert asked == view.bound, f"{name} asks for {asked}, and {dict(view.bound)} run"
    assert len(life.stages) == 1 or not view.never_evicts, f"{name} has started, and is still spared from eviction"
    owners = {each["uid"] for each in group["metadata"]["ownerReferences"]}
    near = {uid for each in members for uid in (uid_of(each), each["metadata"]["ownerReferences"][0]["uid"])}
    assert owners <= near | set(map(uid_of, life.created)), f"{name} belongs to another workload"


async def check_empty(admin):
    pods, groups = await _read(admin)
    assert not pods and not groups, f"deleted workloads left {[*map(name_of, pods), *groups]}"
