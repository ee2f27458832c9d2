"""What programs can depend on, as one line for each fact. `python -m tests.support.surface` prints it at a release."""

import ast
import inspect
from importlib import import_module
from pathlib import Path

import click
import prometheus_client
import yaml

from podmuster import cli

ROOT = Path(cli.__file__).parent.parent
LOG_CALLS = ("log.debug", "log.info", "log.warning", "log.error", "log.exception", "write")  # `write` is one of them


def surface():
    return sorted({*_python_api(), *_flags(), *_chart_values(), *_metrics(), *_log_fields()})


def _python_api():
    for module in map(import_module, ("grouper.api", "grouper.api.keys", "grouper.testing")):
        for name in getattr(module, "__all__", None) or _own_names(module):
            value, path = getattr(module, name), f"api {module.__name__}.{name}"
            yield f"{path} = {value!r}" if isinstance(value, str | int | tuple) else path
            yield from _parameters(path, value)
            if inspect.isclass(value) and not issubclass(value, Exception):
                for attribute in (each for each in dir(value) if not each.startswith("_")):
                    yield f"{path}.{attribute}"
                    yield from _parameters(f"{path}.{attribute}", getattr(value, attribute))


def _own_names(module):
    public = {name: value for name, value in vars(module).items() if not name.startswith("_")}
    return [
        name for name, each in public.items() if name.isupper() or getattr(each, "__module__", "") == module.__name__
    ]


def _parameters(path, value):
    if inspect.isfunction(value) or (inspect.isclass(value) and not issubclass(value, Exception)):
        for position, each in enumerate(inspect.signature(value).parameters.values()):
            place = "keyword" if each.kind is each.KEYWORD_ONLY else position
            yield f"{path}({each.name} at {place}{'' if each.default is each.empty else ', optional'})"


def _flags():
    for name in cli.COMMANDS:
        yield f"command {name}"
        for option in cli.podmuster.get_command(None, name).params:
            for flag in option.opts if isinstance(option, click.Option) else ():
                yield f"flag {name} {flag}"
                yield from (f"flag {name} {flag}={choice}" for choice in getattr(option.type, "choices", ()))


def _chart_values(node=None, path="chart"):
    node = yaml.safe_load((ROOT / "manifests/chart/values.yaml").read_text()) if node is None else node
    for key, value in node.items():
        if isinstance(value, dict) and value:
            yield from _chart_values(value, f"{path} {key}" if path == "chart" else f"{path}.{key}")
        else:
            yield f"{path}{' ' if path == 'chart' else '.'}{key} = {value!r}"


def _metrics():
    for collector in prometheus_client.REGISTRY._collector_to_names:
        if getattr(collector, "_name", "").startswith("podmuster_"):
            yield f"metric {collector._name} {collector._type}"
            yield from (f"metric {collector._name} {label}" for label in collector._labelnames)


def _log_fields():
    for package in ("binder", "grouper", "kubeio", "podmuster", "webhook_certs"):
        for file in (ROOT / package).rglob("*.py"):
            for node in ast.walk(ast.parse(file.read_text())):
                if isinstance(node, ast.Call) and ast.unparse(node.func) in LOG_CALLS:
                    if node.args and isinstance(event := node.args[0], ast.Constant):
                        yield f"log {event.value}"
                        yield from (f"log {event.value} {each.arg}" for each in node.keywords if each.arg)
                elif isinstance(node, ast.FunctionDef) and node.name in ("log_fields", "_fields"):
                    keys = (key for each in ast.walk(node) if isinstance(each, ast.Dict) for key in each.keys)
                    yield from (f"log {package} field {key.value}" for key in keys if isinstance(key, ast.Constant))


if __name__ == "__main__":
    print("\n".join(surface()))
