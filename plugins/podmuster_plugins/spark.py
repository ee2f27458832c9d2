"""SparkApplication: one group with a minimum of 1.

The driver creates the executors, so a minimum that counted them would keep the driver from ever starting. Spark also
asks for executors in batches and lets idle ones go, so the minimum cannot rise later.
"""

from collections.abc import Iterator

from grouper.api import Fields, Gang, Kind, Sample, Workload, plugin


@plugin(
    Kind("sparkoperator.k8s.io", "v1beta2", "SparkApplication", plural="sparkapplications", fields=()),
    whole_chain=True,
    default_group=True,
)
def spark(_: Workload) -> Gang:
    return Gang()


@spark.samples
def _driver_and_executor(workload: Workload) -> Iterator[Sample]:
    for role in ("driver", "executor"):
        settings = workload.owner.part(f"spec.{role}")
        template = settings.part("template")
        metadata = {
            field: {**template.strings(f"metadata.{field}"), **settings.strings(field)}
            for field in ("labels", "annotations")
        }
        scheduler = settings.text("schedulerName") or template.text("spec.schedulerName")
        spec = template.part("spec").data | {"schedulerName": scheduler}
        yield Sample(Fields({"metadata": metadata, "spec": spec}), {"spark-role": role})
