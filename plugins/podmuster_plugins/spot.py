"""NVIDIA SPOTRequest."""

from grouper.api import Gang, Kind, Workload, plugin


@plugin(Kind("egx.nvidia.io", "v1", "SPOTRequest", plural="spotrequests", fields=()), gang_by_annotation=True)
def spot_request(_: Workload) -> Gang:
    return Gang(default_priority="inference")
