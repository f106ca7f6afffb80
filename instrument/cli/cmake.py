"""`instrument cmake`. main() normally starts it sooner; this gives it its line in --help."""

import click

from instrument.base.shim import become_cmake


@click.command(context_settings={"ignore_unknown_options": True}, add_help_option=False)
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
def command(arguments: tuple[str, ...]) -> None:
    """Run cmake so that -DENABLE_PROFILING=ON works."""
    become_cmake(list(arguments))
