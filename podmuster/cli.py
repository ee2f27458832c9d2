"""The `podmuster` command. It reports an error that the user can correct in one line, with no traceback."""

from __future__ import annotations

import atexit
import gc
import importlib
import sys
from typing import NoReturn

import click

from kubeio.errors import ApiError, ConfigurationError, Forbidden
from podmuster.plain_text import printable_traceback, warn

INSPECTIONS = "explain", "gangs", "queues", "doctor", "gpus"
COMMANDS = "demo", "sandbox", *INSPECTIONS, "plugins", "rbac", "release", "grouper", "binder", "agent"


class _Commands(click.Group):
    """Imports a command only when it is run, so that an agent or a binder spends no memory on the others."""

    def list_commands(self, ctx: click.Context) -> list[str]:  # noqa: ARG002
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:  # noqa: ARG002
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = getattr(importlib.import_module(f"podmuster.commands.{cmd_name}"), cmd_name)
        return command


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "show_default": True, "max_content_width": 110},
)
@click.version_option(package_name="podmuster")
def podmuster() -> None:
    """Puts pods into gangs as they are created, and binds pods to shares of a GPU."""


def kubectl_plugin() -> NoReturn:
    main("kubectl podmuster")


def main(name: str = "podmuster") -> NoReturn:
    if sys.argv[1:] and sys.argv[1] in INSPECTIONS:
        # In a large cluster the garbage collector would take a third of the time, to scan objects that are all in use.
        gc.disable()
        atexit.register(gc.freeze)
    sys.excepthook = lambda _type, error, _traceback: click.echo(printable_traceback(error), err=True)
    try:
        sys.exit(podmuster.main(prog_name=name, standalone_mode=False) or 0)
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        sys.exit(2)
    except click.ClickException as error:
        _fail(error.format_message(), error.exit_code)
    except Forbidden as error:
        _fail(f"{error}; ask for a role that allows it", 1)
    except (ConfigurationError, ApiError) as error:
        _fail(str(error), 1)
    except click.Abort:
        sys.exit(130)


def _fail(message: str, status: int) -> NoReturn:
    warn(" ".join(message.split()))
    sys.exit(status)
