"""Published settings are read whole, whichever release wrote them, and what cannot be read is named."""

import json
from pathlib import Path

import pytest
import yaml

from kubeio.options import values_in
from podmuster import binder_config, grouper_config
from podmuster.commands.binder import binder
from podmuster.commands.grouper import grouper
from podmuster.flags import settings_from
from podmuster.published import PluginRecord, from_data, to_data

STORED = yaml.safe_load(Path(__file__).with_name("published-0.1.0.yaml").read_text())
DAEMONS = {"grouper": (grouper, grouper_config.DEFAULTS), "binder": (binder, binder_config.DEFAULTS)}


def given(name, *arguments):
    command, defaults = DAEMONS[name]
    return settings_from(command.make_context(name, list(arguments)), defaults)


def read(name, data):
    return from_data(name, data, DAEMONS[name][1])


@pytest.mark.parametrize("stored", STORED)
def test_what_0_1_published_gives_the_settings_that_its_flags_give(stored):
    name = stored["command"][0]
    old_defaults = ["--gang-failure-policy=Ignore"] if name == "grouper" else []
    published, expected = read(name, stored["data"]), given(name, *old_defaults, *stored["command"][1:])
    assert (published.problem, published.version) == ("", "0.1.0")
    if name == "binder":  # 0.1 stored the steps that --plugins came to, and not its text
        assert published.settings.binder == expected.binder
    else:
        assert published.settings == expected
        assert "Job.batch" in {kind for plugin in published.plugins for kind in plugin.kinds}


@pytest.mark.parametrize("stored", STORED)
def test_what_is_published_now_is_read_back_unchanged(stored):
    name, settings = stored["command"][0], given(*(each for each in stored["command"] if "plugin-setting" not in each))
    plugins = (PluginRecord("fancy", "acme", ("Job.batch",)),)
    published = read(name, to_data(settings, plugins))
    assert (published.settings, published.plugins, published.problem) == (settings, plugins, "")


def test_settings_are_published_by_flag_as_they_are_typed_but_no_plugins_value():
    settings = given("grouper", "--pod-label-selector=a=b,c=d", "--plugin-setting=sizes=1,2", "--drain-seconds=0.25")
    flags = json.loads((data := to_data(settings))["flags"])
    assert flags.keys() == {option.flag for option, _ in values_in(settings)} - {"--plugin-setting", "--plugin-file"}
    assert flags.items() >= {"--pod-label-selector": "a=b,c=d", "--drain-seconds": "0.25"}.items()
    assert flags["--generic-karta-fallback"] == "true"
    assert read("grouper", data).withheld == ("sizes",) and "1,2" not in str(data)


@pytest.mark.parametrize(
    ("flag", "text"),
    [
        ("--from-the-future", "7"),
        ("--queue-check", "strict"),
        ("--exempt-namespaces", ["a"]),
        ("--plugin-setting", "a"),
    ],
)
def test_an_unknown_flag_or_value_is_named_and_the_rest_is_used(flag, text):
    flags = json.dumps({flag: text, "--queue-label-key": "team"})
    published = read("grouper", {"version": "9.0.0", "flags": flags, "plugins": "[]"})
    assert published.settings == given("grouper", "--queue-label-key=team")
    assert published.is_misread and f"{flag}={text}; use podmuster 9.0.0" in published.problem


def test_a_field_that_0_1_did_not_have_is_named():
    settings = json.dumps({"target_options": {"toy": {"scheduler_name": "toy"}}})
    published = read("grouper", {"version": "0.1.0", "settings": settings, "plugins": "[]"})
    assert "target_options.toy.scheduler_name=toy" in published.problem
