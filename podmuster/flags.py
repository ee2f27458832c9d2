"""Gives commands their flags, and turns the flags that were given into settings.

Settings are declared with `kubeio.options.option`. Code below a command sees only settings, never flags.
"""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any, TypeVar

import click
from click.core import ParameterSource

from kubeio.options import Option, values_in, with_values

S = TypeVar("S")
Decorator = Callable[[Any], Any]

_BOOLEAN_METAVAR = "[=BOOL]"


class SettingFlag(click.Option):
    """The flag of a declared setting, under its own name or its older one."""

    def __init__(self, *args: Any, setting: Option, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.setting = setting


def of(settings: object, *, without: Collection[str] = ()) -> Decorator:
    """Gives a command the flags that `settings` declares."""
    return several(*(_flag(each) for each, _ in values_in(settings) if each.flag not in without))


def picked(settings: object, *names: str) -> Decorator:
    """Gives a command only these of the flags that `settings` declares."""
    declared = {each.flag: each for each, _ in values_in(settings)}
    return several(*(_flag(declared[name]) for name in names))


def _flag(setting: Option) -> Decorator:
    options: dict[str, Any] = {"cls": SettingFlag, "setting": setting, "type": setting.type, "help": setting.help}
    if setting.type is click.BOOL:  # as in Go programs, it stands alone or takes =false
        options |= {"is_flag": False, "flag_value": "true", "metavar": _BOOLEAN_METAVAR}
    if setting.is_repeatable:
        options |= {"multiple": True, "callback": lambda _context, _flag, values: setting.collect(values)}
    if setting.show_default and setting.default not in (None, "", (), {}):
        options["default"] = setting.write(setting.default)

    def decorate(command: Any) -> Any:
        # `doctor` takes flags of both daemons, and some of those have the same name.
        if any(setting.flag in other.opts for other in getattr(command, "__click_params__", ())):
            return command
        command = click.option(setting.flag, hidden=not setting.help, **options)(command)
        return click.option(setting.older_flag, hidden=True, **options)(command) if setting.older_flag else command

    return decorate


def settings_from(context: click.Context, base: S) -> S:
    """`base`, changed by the flags that were given on the command line."""
    given = {
        each.setting.flag: context.params[each.name]
        for each in context.command.params  # an older name comes first, so the present one overwrites it
        if isinstance(each, SettingFlag) and context.get_parameter_source(each.name) is ParameterSource.COMMANDLINE
    }
    return with_values(base, given)


class CommandWithArguments(click.Command):
    """A command that has both boolean flags and arguments.

    A boolean flag may take its value from the next word, so it would swallow an argument such as pod/NAME. Here a
    boolean flag gets `=true` unless the next word is a boolean.
    """

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        booleans = {name for each in self.params if each.metavar == _BOOLEAN_METAVAR for name in each.opts}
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
    """Accepts flags that KAI's operator may pass, and that mean nothing here."""
    return several(
        *(click.option(name, is_flag=False, flag_value="", hidden=True, expose_value=False) for name in names)
    )


def several(*options: Decorator) -> Decorator:
    """Joins decorators into one. `--help` lists their flags in this order."""

    def decorate(command: Any) -> Any:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


@dataclass(frozen=True)
class KubeconfigFlags:
    """`--kubeconfig` and `--context`. A command gets them as one value, so that it cannot forget the second."""

    path: str | None = None
    context: str | None = None


def _with_context(context: click.Context, _: click.Parameter, path: str | None) -> KubeconfigFlags:
    return KubeconfigFlags(path, context.meta["--context"])


def _keep_context(context: click.Context, _: click.Parameter, name: str | None) -> None:
    context.meta["--context"] = name


kubeconfig = several(
    click.option(
        "--kubeconfig",
        metavar="FILE",
        help="The kubeconfig to use. Without it: $KUBECONFIG, then the pod's service account, then ~/.kube/config.",
        callback=_with_context,
    ),
    click.option(
        "--context",
        metavar="NAME",
        help="The context of the kubeconfig to use. By default the one that is current when the command starts.",
        callback=_keep_context,
        is_eager=True,
        expose_value=False,
    ),
)


def _output(*formats: str) -> Decorator:
    choices = click.Choice(["text", *formats, "json", "yaml"])
    return click.option("-o", "--output", type=choices, default="text", help="The format of the result.")


output, list_output = _output(), _output("wide")


def selector(what: str) -> Decorator:
    return click.option(
        "-l", "--selector", default="", metavar="LABELS", help=f"Only {what} with these labels, as in kubectl."
    )
