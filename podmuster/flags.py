"""Flags that fill typed settings.

Each flag names a field of a frozen dataclass, and shows that field's default as its own, so a default is written once.
A command turns its flags into settings with `settings_from`, and nothing below the command sees a flag.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import click
from click.core import ParameterSource

from podmuster.flag_types import Address

S = TypeVar("S")
Decorator = Callable[[Any], Any]


class SettingOption(click.Option):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        self.fields: dict[type, str] = kwargs.pop("fields")
        """The dotted path that it sets, in each class of settings that the command builds."""
        super().__init__(*args, **kwargs)


@dataclass(frozen=True)
class FlagsFor:
    """Makes the flags for one class of settings."""

    defaults: object

    def __call__(self, name: str, path: str, kind: Any = None, *, help: str, **more: Any) -> Decorator:  # noqa: A002
        """`kind` is the click type. A boolean needs none: as in Go programs, it stands alone or takes `=false`."""
        default = value_at(self.defaults, path)
        if isinstance(default, bool):
            more |= {"type": click.BOOL, "is_flag": False, "flag_value": "true", "metavar": "[=BOOL]"}
        options = {"type": kind, "default": _as_typed(default), "help": help} | more

        def decorate(command: Any) -> Any:
            # `doctor` builds the settings of both daemons, and a flag that they share must fill both.
            for other in getattr(command, "__click_params__", ()):
                if name in other.opts:
                    other.fields[type(self.defaults)] = path
                    return command
            return click.option(name, cls=SettingOption, fields={type(self.defaults): path}, **options)(command)

        return decorate


def settings_from(context: click.Context, base: S) -> S:
    """`base`, with the flags that were given on the command line. If two set one field, the later declared one wins."""
    for option in context.command.params:
        is_given = option.name and context.get_parameter_source(option.name) is ParameterSource.COMMANDLINE
        if is_given and isinstance(option, SettingOption) and (path := option.fields.get(type(base))):
            base = _with_value(base, path.split("."), context.params[str(option.name)])
    return base


def value_at(settings: Any, path: str) -> Any:
    for part in path.split("."):
        settings = settings[part] if isinstance(settings, Mapping) else getattr(settings, part)
    return settings


def _with_value(settings: Any, path: list[str], value: object) -> Any:
    if not path:
        return value
    if isinstance(settings, Mapping):
        return {**settings, path[0]: _with_value(settings.get(path[0], {}), path[1:], value)}
    return replace(settings, **{path[0]: _with_value(getattr(settings, path[0]), path[1:], value)})


def _as_typed(value: object) -> object:
    """A default as a user would type it, for `--help`. An empty one is not shown."""
    if isinstance(value, tuple):
        return ",".join(value) or None
    if isinstance(value, float):
        return f"{value:g}"
    if isinstance(value, Address):
        return str(value)
    return None if value in ({}, "") else value


class CommandWithArguments(click.Command):
    """A boolean flag may take its value as the next word. This keeps it from taking an argument such as pod/NAME."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        booleans = {name for each in self.params if each.metavar == "[=BOOL]" for name in each.opts}
        following = [*args[1:], ""] if args else []
        return super().parse_args(
            ctx,
            [
                f"{word}=true"
                if word in booleans and click.types.BoolParamType.str_to_bool(after or "?") is None
                else word
                for word, after in zip(args, following, strict=True)
            ],
        )


def ignored(*names: str) -> Decorator:
    """Flags that KAI's operator may pass, and that mean nothing here."""
    return several(
        *(click.option(name, is_flag=False, flag_value="", hidden=True, expose_value=False) for name in names)
    )


def several(*options: Decorator) -> Decorator:
    def decorate(command: Any) -> Any:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


KUBECONFIG_HELP = "The kubeconfig to use. Without it: $KUBECONFIG, then the pod's service account, then ~/.kube/config."
CONTEXT_HELP = "The context of the kubeconfig to use. By default the one that is current when the command starts."
NAMESPACE_HELP = "The namespace of podmuster's Secret and Leases. By default the one that it runs in, else podmuster."
GPU_RESOURCE_HELP = "The name of the resource that stands for a whole GPU."
SHARING_MODE_HELP = (
    "How GPUs are shared: NonMemoryEnforced, HamiCore, NvFractions or Disabled. Give both daemons the scheduler's "
    "mode. It wins over --gpu-sharing-enabled, --hami-core-enabled and the sharing steps in --plugins."
)


@dataclass(frozen=True)
class KubeconfigFlags:
    """`--kubeconfig` and `--context`. A command gets them as one value, so that it cannot pass on only the first."""

    path: str | None = None
    context: str | None = None


def _with_context(context: click.Context, _: click.Parameter, path: str | None) -> KubeconfigFlags:
    return KubeconfigFlags(path, context.meta["--context"])


def _keep_context(context: click.Context, _: click.Parameter, name: str | None) -> None:
    context.meta["--context"] = name


kubeconfig = several(
    click.option("--kubeconfig", metavar="FILE", help=KUBECONFIG_HELP, callback=_with_context),
    click.option(
        "--context", metavar="NAME", help=CONTEXT_HELP, callback=_keep_context, is_eager=True, expose_value=False
    ),
)
output = click.option(
    "-o", "--output", type=click.Choice(["text", "json"]), default="text", help="The format of the result."
)
