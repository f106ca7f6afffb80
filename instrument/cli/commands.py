"""Each subcommand is a file here, imported only when it is needed. Errors end here too."""

import gc
import importlib
import os
import sys
from typing import NoReturn

import click

from instrument import __version__
from instrument.base.errors import InstrumentError, nearest, unknown

COMMANDS = (
    "profile",
    "cmake",
    "env",
    "path",
    "run",
    "report",
    "diff",
    "verify",
    "matrix",
    "bisect",
    "explain",
    "clean",
    "doctor",
)
HELP_OPTIONS = {"help_option_names": ["-h", "--help"]}
BAD_INPUT = 2
INTERRUPTED = 130


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name.startswith("-") or (ctx.resilient_parsing and cmd_name not in COMMANDS):
            return None
        if cmd_name not in COMMANDS:
            raise unknown("command", cmd_name, COMMANDS)
        command: click.Command = importlib.import_module(f"{__package__}.{cmd_name}").command
        return command


@click.group(
    cls=_Commands,
    invoke_without_command=True,
    context_settings=HELP_OPTIONS,
)
@click.version_option(__version__, message="instrument %(version)s")
@click.pass_context
def instrument(context: click.Context) -> None:
    """Profile an untouched CMake project: configure it with -DENABLE_PROFILING=ON."""
    if context.invoked_subcommand is None:
        click.echo(context.get_help())


def _usage_error(error: click.UsageError) -> InstrumentError:
    context = error.ctx
    help_command = f"`{context.command_path if context else 'instrument'} --help`"
    if isinstance(error, click.NoSuchOption) and context:
        names = [name for option in context.command.get_params(context) for name in option.opts]
        guess = nearest(error.option_name, (name for name in names if name.startswith("--")))
        fix = f"did you mean {guess}?" if guess else f"see {help_command}"
        return InstrumentError(f"unknown option {error.option_name}", fix)
    message = error.format_message().rstrip(".")
    return InstrumentError(f"{message[:1].lower()}{message[1:]}", f"see {help_command}")


def _fail(error: InstrumentError) -> NoReturn:
    from instrument.base.formatting import printable

    click.echo(printable(error.sentence()), err=True)
    sys.exit(BAD_INPUT)


def dispatch(command: click.Command = instrument, name: str = "instrument") -> NoReturn:
    gc.disable()  # a large tree is millions of objects and no garbage
    try:
        status = command.main(prog_name=name, standalone_mode=False)
        gc.freeze()  # or the interpreter would search them for garbage as it ends
        sys.exit(status)
    except InstrumentError as error:
        _fail(error)
    except click.UsageError as error:
        _fail(_usage_error(error))
    except click.Abort:
        sys.exit(INTERRUPTED)
    except OSError as error:
        subject = f" {os.fsdecode(error.filename)}" if error.filename else ""
        _fail(
            InstrumentError(
                f"cannot use{subject} ({error.strerror})", "check the path and its permissions"
            )
        )
