"""A step for the mode NvFractions. It adds the annotations that tell the node's agent a share's GPUs and memory.

They are put on the Binding, and the API server copies them to the pod in the same write. So they cost no API call and
need no undo. A failed attempt leaves no size behind, which could be wrong on another model of GPU.
"""

from __future__ import annotations

from binder import keys
from binder.cdi import DeviceNames
from binder.keys import DEVICES_SUFFIX, LIMIT_SUFFIX, PORTION_LIMIT_SUFFIX, REQUEST_SUFFIX, ContainerKey, parse_fraction
from binder.shares import fraction_asked, gpu_memory, memory_asked
from binder.steps.base import BindFailed, Pass, PermanentBindError, Step
from kubeio.names import is_label_key


class Enforcement(Step):
    name = "nvfractions"

    def __init__(self, devices: DeviceNames) -> None:
        self._devices = devices

    async def apply(self, run: Pass) -> None:
        if not run.request.is_fraction:
            return
        pod = run.pod
        wanted = _sizes(run) | {DEVICES_SUFFIX: await self._devices.joined(run.devices)}
        annotations = {str(ContainerKey(pod.sharing_container, suffix)): value for suffix, value in wanted.items()}
        if not (pod.sharing_container and all(map(is_label_key, annotations))):
            raise PermanentBindError(
                f"no annotation can name the sharing container {pod.sharing_container!r}; create the pod again, "
                "and admission will say what to change"
            )
        run.annotations |= annotations


def _sizes(run: Pass) -> dict[str, str]:
    """The container's memory request and limit by suffix, leaving out those that the pod has already."""
    given = run.pod.annotations

    def of_container(suffix: str) -> str:
        return given.get(str(ContainerKey(run.pod.sharing_container, suffix)), "")

    sizes = {}
    if memory := memory_asked(run.pod):
        sizes[REQUEST_SUFFIX] = f"{memory}Mi"
    else:  # a fraction below 0.005 has the portion 0.00
        sizes[REQUEST_SUFFIX] = _part_of_gpu(run, parse_fraction(run.request.portion) or fraction_asked(run.pod))
    if portion := parse_fraction(of_container(PORTION_LIMIT_SUFFIX) or given.get(keys.FRACTION_LIMIT, "")):
        sizes[LIMIT_SUFFIX] = _part_of_gpu(run, portion)
    elif keys.MEMORY_LIMIT in given:
        sizes[LIMIT_SUFFIX] = given[keys.MEMORY_LIMIT]
    return {suffix: size for suffix, size in sizes.items() if not of_container(suffix)}


def _part_of_gpu(run: Pass, portion: float) -> str:
    """That portion of one of the node's GPUs, as a quantity in MiB."""
    whole = gpu_memory(run.node)
    if not whole:
        raise BindFailed(
            f"the node has no usable label {keys.NODE_GPU_MEMORY}, so the share's memory cannot be enforced; "
            "run GPU Feature Discovery there"
        )
    if not (size := int(whole * portion)):
        raise BindFailed(f"{portion:g} of this node's {whole} MiB is less than 1 MiB; ask for more")
    return f"{size}Mi"
