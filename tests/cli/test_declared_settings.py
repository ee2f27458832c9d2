"""One field gives a setting its flag, its chart value, its schema and its argument, and they all agree."""

import json
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import click
import pytest
import yaml

from hack import values
from hack.chart import CHART, as_yaml
from hack.generate import helm_program
from kubeio.flag_types import ADDRESS, COUNT, Address, json_object
from kubeio.options import option
from podmuster import flags
from tests.support.commands import run


@dataclass(frozen=True)
class Nested:
    pods: int = option(5, "--toy-pods", "binder.reservation.toy.pods", "A count.")


@dataclass(frozen=True)
class Toy:
    stall: float = option(600.0, "--toy-stall", "grouper.toyStall", "A duration.")
    is_on: bool = option(True, "--toy-on", "toy.enabled", "A switch.")
    name: str = option("toy", "--toy-name", "toyName", "A name.")
    kinds: tuple[str, ...] = option(("a",), "--toy-kinds", "toy.kinds", "A list.")
    labels: Mapping[str, str] = option({}, "--toy-labels", "toy.labels", "Labels.")
    patch: dict = option({}, "--toy-patch", "toy.patch", "Any JSON.", json_object())
    limit: int | None = option(None, "--toy-limit", "toy.limit", "A count that may be unset.", COUNT)
    address: Address | None = option(Address("", 1), "--toy-address", "toy.address", "An address.", ADDRESS)
    nested: Nested = field(default_factory=Nested)


@click.command(context_settings={"ignore_unknown_options": True, "allow_extra_args": True})
@flags.of(Toy())
def toy(**_):
    pass


@pytest.fixture(scope="module")
async def render(tmp_path_factory):
    """Renders the chart as `make generate` would leave it if the grouper had Toy's settings too."""
    chart = shutil.copytree(CHART, tmp_path_factory.mktemp("toy") / "chart")
    daemons = {**values.DAEMONS, "grouper": [*values.DAEMONS["grouper"], *values.in_chart(Toy())]}
    (chart / "values.yaml").write_text(values.defaults(daemons))
    (chart / "values.schema.json").write_text(values.schema(daemons))
    (chart / "generated/arguments.yaml").write_text(as_yaml(values.arguments(daemons)))
    command = await helm_program(), "template", chart, "-s", "templates/grouper.yaml", "-f", "-"
    return lambda given: run(*command, stdin=json.dumps(given))


@pytest.mark.parametrize(
    ("given", "changes"),
    [
        ({}, {}),
        ({"grouper": {"toyStall": 0.5}}, {"stall": 0.5}),
        ({"binder": {"reservation": {"toy": {"pods": 20_000_000}}}}, {"nested": Nested(20_000_000)}),
        ({"toyName": "", "toy": {"enabled": False, "kinds": []}}, {"name": "", "is_on": False, "kinds": ()}),
        (
            {"toy": {"kinds": ["b", "c"], "labels": {"a": "b", "c": "d"}, "patch": {"a": [1]}, "limit": 3}},
            {"kinds": ("b", "c"), "labels": {"a": "b", "c": "d"}, "patch": {"a": [1]}, "limit": 3},
        ),
        ({"toy": {"address": "0"}}, {"address": None}),
        ({"toy": None}, {}),  # as after `helm upgrade --reuse-values` from a release without that section
    ],
)
async def test_a_chart_value_reaches_its_field(render, given, changes):
    result = await render(given)
    assert result.returncode == 0, result.stderr
    deployment = next(each for each in yaml.safe_load_all(result.stdout) if each["kind"] == "Deployment")
    arguments = deployment["spec"]["template"]["spec"]["containers"][0]["args"]
    assert flags.settings_from(toy.make_context("toy", arguments), Toy()) == replace(Toy(), **changes)


@pytest.mark.parametrize(
    ("given", "words"),
    [({"grouper": {"toyStall": 0}}, "toyStall"), ({"toy": {"kinds": "a"}}, "kinds"), ({"toy": {"kind": []}}, "kind")],
)
async def test_helm_refuses_what_the_flag_would(render, given, words):
    result = await render(given)
    assert result.returncode and "schema" in result.stderr and words in result.stderr


def test_a_setting_cannot_shadow_a_value_of_the_template():
    @dataclass(frozen=True)
    class Clash:
        replicas: int = option(1, "--replicas", "grouper.replicas", "A count.")

    with pytest.raises(ValueError, match=r"has grouper\.replicas too"):
        values.defaults({"grouper": values.in_chart(Clash())})
