"""Azure Machine Learning AmlJob."""

from grouper.api import Gang, Kind, Workload, plugin

NODE_COUNT = "spec.job.options.envs.AZUREML_NODE_COUNT"


@plugin(Kind("amlarc.azureml.com", "v1alpha1", "AmlJob", plural="amljobs", fields=[NODE_COUNT]))
def aml_job(workload: Workload) -> Gang:
    return Gang(workload.owner.integer(NODE_COUNT))
