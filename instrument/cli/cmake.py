import os
import signal

import click

from instrument.host import shim_command, shim_environment


class _Verbatim(click.Command):
    """Every argument is cmake's, `--` and `--help` too."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.args = args
        return args


@click.command(cls=_Verbatim, add_help_option=False)
@click.pass_context
def command(context: click.Context) -> None:
    """Run cmake so that -DENABLE_PROFILING=ON works."""
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)  # Python ignores them, which cmake would inherit
    shim = shim_command()
    os.execve(shim[0], [*shim, *context.args], shim_environment())
