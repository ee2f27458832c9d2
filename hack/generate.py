"""Writes the files that are derived from the code. `make generate` runs this, and a test keeps them in step."""

import asyncio
import subprocess
from pathlib import Path

from hack import chart, dashboard, queue_access, reference, values
from hack.chart import CHART, NOTICE
from podmuster.sandbox.programs import fetched

ROOT = Path(__file__).parent.parent


async def helm_program():
    return await fetched(["kubernetes-helm 4.*"]) / "helm"


def plain_manifests(helm):
    """The chart, rendered. Its users turn sharing on by editing a flag, so the share-gpu webhook is registered."""
    command = [
        helm,
        "template",
        "podmuster",
        CHART,
        "-n",
        "podmuster",
        "--no-hooks",
        "--set=gpuSharing.alwaysRegister=true",
    ]
    rendered = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    return f"# {NOTICE}\napiVersion: v1\nkind: Namespace\nmetadata:\n  name: podmuster\n{rendered}"


def generated(helm):
    """Each path with its content. The plain manifests come last, as they are rendered from the chart."""
    yield CHART / "generated/rules.yaml", chart.rules()
    yield CHART / "generated/conditions.yaml", chart.match_conditions()
    yield CHART / "generated/targets.yaml", chart.targets()
    yield CHART / "generated/arguments.yaml", chart.as_yaml(values.arguments())
    yield CHART / "generated/queue-access.yaml", chart.as_yaml(queue_access.described())
    yield CHART / "generated/dashboard.json", dashboard.as_json()
    yield CHART / "values.yaml", values.defaults()
    yield CHART / "values.schema.json", values.schema()
    yield ROOT / "docs/reference.md", reference.page()
    yield ROOT / "manifests/podmuster.yaml", plain_manifests(helm)


if __name__ == "__main__":
    for path, content in generated(asyncio.run(helm_program())):
        path.write_text(content)
