"""The list of subcommands, and the one place that turns errors into messages.

Each subcommand is the `command` of the file with its name, which is imported only when needed.
"""

import gc
import importlib
import os
import sys
from typing import NoReturn

import click

from instrument import __version__
from instrument.base.errors import Code, InstrumentError, nearest, unknown

COMMANDS = (
    "profile",
    "cmake",
    "env",
    "path",
    "run",
    "report",
    "top",
    "diff",
    "verify",
    "ci",
    "matrix",
    "bisect",
    "explain",
    "clean",
    "doctor",
)
HELP_OPTIONS = {"help_option_names": ["-h", "--help"]}
# Exit statuses.
BAD_INPUT = 2
INTERRUPTED = 130
# While one thread computes, another waits this long after each system call. With Python's 5 ms, a
# thread that only starts a symbolizer would not get to it before the other was done.
_THREAD_TURN_SECONDS = 0.0002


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
    """Profile an untouched CMake project: configure it with -DENABLE_PROFILING=ON.

    Configure with `instrument cmake -B build -DENABLE_PROFILING=ON`, build and run as you always
    do, and then use `instrument report`.
    """
    if context.invoked_subcommand is None:
        click.echo(context.get_help())


def _nearest_option(name: str, context: click.Context) -> str | None:
    long_names = []
    for parameter in context.command.get_params(context):
        long_names += [each for each in parameter.opts if each.startswith("--")]
    return nearest(name, long_names)


def _usage_error(error: click.UsageError) -> InstrumentError:
    """Rewords click's error as one sentence with a fix."""
    context = error.ctx
    fix = f"see `{context.command_path if context else 'instrument'} --help`"
    if isinstance(error, click.NoSuchOption) and context:
        guess = _nearest_option(error.option_name, context)
        if guess:
            fix = f"did you mean {guess}?"
        return InstrumentError(f"unknown option {error.option_name}", fix, Code.UNKNOWN_NAME)
    message = error.format_message().rstrip(".")
    return InstrumentError(message[:1].lower() + message[1:], fix)


def _file_error(error: OSError) -> InstrumentError:
    cause = f"cannot use ({error.strerror})"
    if error.filename:
        cause = f"cannot use {os.fsdecode(error.filename)} ({error.strerror})"
    return InstrumentError(cause, "check the path and its permissions")


def _fail(error: InstrumentError) -> NoReturn:
    from instrument.base.formatting import printable

    click.echo(printable(error.sentence()), err=True)
    sys.exit(BAD_INPUT)


def dispatch(command: click.Command = instrument, name: str = "instrument") -> NoReturn:
    """Runs a command, and ends the process with its exit status."""
    gc.disable()  # a large tree is millions of objects and no garbage
    sys.setswitchinterval(_THREAD_TURN_SECONDS)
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
        _fail(_file_error(error))
