"""Kubeflow Notebook."""

from grouper.api import Gang, Kind, Workload, plugin


@plugin(
    Kind("kubeflow.org", "v1beta1", "Notebook", plural="notebooks", fields=()),
    through=[Kind("apps", "v1", "StatefulSet", plural="statefulsets", fields=())],
    gang_by_annotation=True,
)
def notebook(_: Workload) -> Gang:
    return Gang(default_priority="build")
