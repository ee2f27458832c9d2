"""A whole target in one file. Run it as a module, and it is the `podmuster` command with this target added.

Its scheduler is like Kubernetes' own gang scheduling: a pod names its group in a spec field, which cannot be set later.
"""

from dataclasses import dataclass
from functools import cached_property

from grouper.model.flat import flatten
from grouper.model.groups import SHAPE, GroupResource, group_kind
from grouper.model.target import Joining, PodPatch, Target
from grouper.targets import registry
from kubeio.options import option


class Flocks(GroupResource):
    kind = group_kind("toy.example", "v1", "Flock", "flocks")
    managed_fields = {SHAPE: ("birds",)}
    minimum_fields = ("birds",)

    def spec(self, desired):
        return {"birds": flatten(desired.gang).minimum}


@dataclass(frozen=True, eq=False)
class Toy(Target):
    scheduler_name: str = option(
        "", "--toy-scheduler-name", "toy.schedulerName", "The schedulerName of the toy's pods."
    )

    name = "Toy"
    joining = Joining.AT_CREATION
    max_name_length = 63
    pod_fields = ("spec.subdomain",)

    @cached_property
    def groups(self):
        return Flocks()

    def group_of(self, pod):
        return pod.text("spec.subdomain") or None

    def membership(self, decision, leaf):
        return PodPatch(spec={"subdomain": decision.desired.name})


if __name__ == "__main__":
    from podmuster.cli import main

    registry.TARGETS.append(Toy)
    main()
