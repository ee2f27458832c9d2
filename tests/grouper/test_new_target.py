"""A target that is added to the registry gets its flags, RBAC, webhook, reconciler and `explain` with no other edit."""

import re
import sys
from dataclasses import dataclass

import pytest
import yaml

from grouper.admission.hooks import CONFIGURATIONS
from grouper.decision.decide import Decider
from grouper.settings import GrouperSettings
from grouper.targets.volcano import Volcano
from kubeio.resources import PODS
from podmuster.inspect.explain.previews import from_manifests
from podmuster.sandbox import setup
from podmuster.sandbox.control_plane import control_plane, free_port
from podmuster.sandbox.crds import crd, workload_crds
from tests.support.cluster import Space, eventually, name_of
from tests.support.commands import ROOT, run
from tests.support.deciding import installed
from tests.support.grouping import usual_name
from tests.support.objects import pod, pytorch, role, workload
from tests.support.toy_target import Flocks

TOY = sys.executable, "-m", "tests.support.toy_target"
FLAGS = "--toy-scheduler-name=toy", "--scheduler-name=", "--queue-check=off"


async def test_a_toy_target_sets_a_spec_field_at_creation_under_the_roles_that_it_prints():
    async with control_plane() as (plane, admin):
        space, flocks = Space(admin, "default"), Flocks().resource
        kinds = [kind for each in installed() for kind in each.plugin.kinds if kind.kind == "PyTorchJob"]
        await setup.install_crds(admin, [crd("toy.example", "Flock", "flocks", ["v1"]), *workload_crds(kinds)])
        webhook = setup.webhook_at(free_port())
        roles = yaml.safe_load_all((await run(*TOY, "rbac", *FLAGS, *webhook[1:], cwd=ROOT, check=True)).stdout)
        namespaces = (setup.manifest("v1", "Namespace", name) for name in ("podmuster", "kai-resource-reservation"))
        configurations = (setup.manifest(each.gvk.api_version, each.gvk.kind, name) for each, name in CONFIGURATIONS)
        await setup.create_all(admin, [*namespaces, *roles, *configurations])
        job = await space.create(workload("PyTorchJob", "fit", pytorch(2)))
        missed = await space.create(pod(job, scheduler="toy", labels=role("master")))

        kubeconfig = plane.kubeconfig("toy", await setup.account_token(admin, "podmuster-grouper"))
        launcher = ["env", f"PYTHONPATH={ROOT}", *TOY, "grouper", *FLAGS, *webhook]
        await setup.start_daemon(plane, "grouper", launcher, kubeconfig)
        await eventually(lambda: setup.is_admitting(admin, "toy"))
        member = await space.create(pod(job, scheduler="toy", labels=role("worker")))
        assert member["spec"]["subdomain"] == usual_name(job)
        assert (await space.get(flocks, usual_name(job)))["spec"] == {"birds": 3}

        await space.patch(job, {"spec": pytorch(4)})

        async def has_grown():
            return (await space.get(flocks, usual_name(job)))["spec"] == {"birds": 5}

        await eventually(has_grown)
        assert "create the pod again" in await space.warning(missed, "PodGrouperWarning")
        assert "annotations" not in (await space.get(PODS, name_of(missed)))["metadata"]
        told = await run(*TOY, "explain", f"pod/{name_of(member)}", "--kubeconfig", plane.admin_kubeconfig, cwd=ROOT)
        assert "for Toy, as toy.example/v1 Flock" in told.stdout


def test_the_example_in_the_contributors_guide_is_a_whole_target():
    guide, example = (ROOT / "CONTRIBUTING.md").read_text(), {}
    exec(re.search(r"## Add a target.*?```python\n(.*?)```", guide, re.DOTALL)[1], example)
    toy = example["Toy"](GrouperSettings(), "toy")
    (group,) = from_manifests(
        Decider([toy], installed()), [workload("PyTorchJob", "fit", pytorch(2))], "ml", toy
    ).groups
    assert group.written["spec"] == {"birds": 3}


def test_a_target_with_queues_must_say_where_its_group_names_one():
    @dataclass(frozen=True, eq=False)
    class Forgetful(Volcano):
        groups = Flocks()

    with pytest.raises(TypeError, match=r"set Flocks\.queue_field"):
        Forgetful(GrouperSettings())
