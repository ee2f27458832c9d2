import json
import logging
import sys
import warnings

import pytest
import structlog
from rich.table import Table

from kubeio.errors import ApiError
from podmuster import cli
from podmuster.logs import configure
from podmuster.terminal import Text, console

HOSTILE = "\x1b[2J\x9b1m\x07\r\u202e\u2066\u2028[bold]x:smile:\nforged"
SPELT = r"\x1b[2J\x9b1m\x07\r\u202e\u2066\u2028[bold]x:smile:\nforged"
ORDINARY = "größe\u00a0学習\u3000می\u200cخواهم👩\u200d🔬"


@pytest.fixture
def podmuster(monkeypatch, capsys):
    monkeypatch.setattr(sys, "excepthook", sys.excepthook)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["podmuster", *map(str, arguments)])
        with pytest.raises(SystemExit):
            cli.main()
        return capsys.readouterr()

    return run


@pytest.fixture
def manifest(tmp_path):
    notes = {"kai.scheduler/topology": HOSTILE + ORDINARY, "kai.scheduler/topology-required-placement": "rack"}
    spec = {"schedulerName": "kai-scheduler", "containers": [{"name": "main", "image": "none"}]}
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a", "annotations": notes}, "spec": spec}
    (tmp_path / "pod.json").write_text(json.dumps(pod))
    return tmp_path / "pod.json"


@pytest.fixture
def log_in(monkeypatch):
    monkeypatch.setattr(logging.root, "handlers", [])
    before = structlog.get_config()
    yield lambda style: configure(style) or structlog.get_logger()
    structlog.configure(**before)
    logging.captureWarnings(False)


def test_explain_spells_out_controls_and_pads_no_line(podmuster, manifest):
    shown = podmuster("explain", "-f", manifest).out
    assert SPELT + ORDINARY in shown
    assert " \n" not in shown
    as_json = podmuster("explain", "-f", manifest, "-o", "json").out
    assert json.dumps(HOSTILE + ORDINARY)[1:-1] in as_json


def test_columns_line_up_however_a_cell_is_made(capsys):
    table = Table.grid(padding=(0, 1))
    for cell in (HOSTILE, Text(HOSTILE, "red"), Text.assemble((HOSTILE, "bold"))):
        table.add_row(cell, "next")
    console().print(table)
    assert capsys.readouterr().out == f"{SPELT} next\n" * 3


def test_an_error_is_one_line_of_text(podmuster, monkeypatch):
    def refuse(**_):
        raise ApiError(403, HOSTILE)

    monkeypatch.setattr(cli.podmuster, "main", refuse)
    said = podmuster().err
    assert said.removesuffix("\n").isprintable()
    assert r"\x1b[2J" in said


def test_a_crash_is_text_too(podmuster, capsys):
    podmuster("--version")
    sys.excepthook(ValueError, ValueError(HOSTILE), None)
    assert capsys.readouterr().err == "  | ValueError: " + SPELT.replace(r"\n", "\n  | ") + "\n"


def test_no_field_or_exception_forges_a_line_of_the_text_log(capsys, log_in):
    class Owner:
        def __repr__(self):
            return HOSTILE

    log = log_in("text")
    log.info("seen", bare="\x1b[2J\u202e", quoted=HOSTILE, owner=Owner(), name="größe学習")
    log.error("failed", exc_info=ValueError(HOSTILE))
    with warnings.catch_warnings(action="always"):
        warnings.warn(HOSTILE, stacklevel=1)
    seen, _, *traceback, warned = lines = capsys.readouterr().err.removesuffix("\n").split("\n")
    assert all(line.isprintable() for line in lines)
    assert seen.endswith(rf"bare=\x1b[2J\u202e quoted='{SPELT}' owner={SPELT} name=größe学習")
    assert [line[:4] for line in traceback] == ["  | "] * 2
    assert "library.message" in warned


def test_the_json_log_escapes_controls_and_loses_nothing(capsys, log_in):
    log_in("json").error("failed", name=HOSTILE + ORDINARY, exc_info=ValueError("cause"))
    line = capsys.readouterr().err.removesuffix("\n")
    assert line.replace(ORDINARY, "").isascii()
    assert ORDINARY in line
    assert (json.loads(line)["name"], json.loads(line)["exception"]) == (HOSTILE + ORDINARY, "ValueError: cause")
