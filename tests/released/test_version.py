"""The version is written once, in Chart.yaml. Helm and the wheel's build each read that line in their own way."""

import sys

import yaml
from packaging.version import Version

from hack.chart import CHART
from hack.generate import helm_program
from tests.support.commands import ROOT, run


async def test_the_chart_the_image_tag_and_the_wheel_have_one_version():
    chart = yaml.safe_load((await run(await helm_program(), "show", "chart", CHART, check=True)).stdout)
    wheel = await run(sys.executable, "-m", "hatchling", "version", cwd=ROOT, check=True)
    assert chart["appVersion"] == chart["version"]
    assert Version(wheel.stdout) == Version(chart["version"])
