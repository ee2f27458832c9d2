"""Every kind gets the gang that KAI gives it, on the real API server."""

from kubeio.resources import NAMESPACES, PODS
from podmuster.sandbox.simulation import POD_GROUPS
from tests.support.cases import CASES, pruned, recorded_form, substituted
from tests.support.cluster import Space, name_of, uid_of
from tests.support.grouping import group_name, leaf, sweep

# Their pods come before their PodGang, or are created with the opt-out.
NOT_AT_ADMISSION = {"grove-podgang-after-pods", "grove-podgangset-priority", "knative-legacy-per-pod"}


async def play(case, space, grouper):
    """Returns what each token stands for, and each pod as its creation returned it."""
    real, made, admitted = {"NAMESPACE": space.namespace}, {}, {}
    for document in case.documents:
        key, token = (document["kind"], name_of(document)), document["metadata"].get("uid")
        body = substituted(document, real)
        body["metadata"].pop("uid", None)
        if key in made:
            await grouper.rest(only={NAMESPACES, *space.used})
            await space.patch(made[key], body)
            await grouper.rest(only={NAMESPACES, *space.used})
            continue
        if "generateName" in body["metadata"]:
            del body["metadata"]["name"]
        made[key] = await space.create(body)
        real |= {token or f"uid-{key[1]}": uid_of(made[key])} | (
            {} if "name" in body["metadata"] else {key[1]: name_of(made[key])}
        )
        if key[0] == "Pod":
            admitted[name_of(made[key])] = made[key]
    await grouper.rest(only={NAMESPACES, *space.used})
    return real, admitted


def place(pod):
    return pruned({"podGroup": group_name(pod), "subGroup": leaf(pod)})


async def test_every_recorded_case(admin, start_grouper, subtests):
    spaces = []
    async with start_grouper() as grouper:
        for case in CASES:
            spaces.append(space := await Space.fresh(admin))
            real, admitted = await play(case, space, grouper)
            pods, groups = await space.list(PODS), await space.list(POD_GROUPS)
            await sweep(space)
            # A group of a pod's own gets a generated name, as the pod has no uid at admission.
            generated = {
                name_of(group): f"pg-{owner['name']}-{owner['uid']}"
                for group in groups
                for owner in group["metadata"].get("ownerReferences", ())
                if owner["kind"] == "Pod" and name_of(group).startswith("pg-")
            }
            seen = {
                "pods": {name_of(pod): place(pod) for pod in pods},
                "podGroups": {name_of(group): recorded_form(group) for group in groups},
            }
            with subtests.test(case.name):
                assert substituted(seen, generated | {"NAMESPACE": "NAMESPACE"}) == substituted(case.expected, real)
                if case.name not in NOT_AT_ADMISSION:
                    assert {name: place(pod) for name, pod in admitted.items()} == seen["pods"]
    for space in spaces:
        await space.remove()
