"""The chart, as Helm renders it."""

import json

import yaml

from hack.chart import CHART
from tests.support.cluster import name_of
from tests.support.commands import run

ACCESS_POLICIES = yaml.safe_load((CHART / "generated/queue-access.yaml").read_text())["policies"]


async def rendered(helm, values):
    result = await run(
        helm,
        "template",
        "podmuster",
        CHART,
        "-n",
        "podmuster",
        "--no-hooks",
        "-f",
        "-",
        stdin=json.dumps(values),
        check=True,
    )
    return [each for each in yaml.load_all(result.stdout, yaml.CSafeLoader) if each]


def is_of_access(obj):
    return name_of(obj).startswith(("podmuster-queue:", *ACCESS_POLICIES))
