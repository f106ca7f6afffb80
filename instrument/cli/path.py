import click

from instrument.host import entry_folder
from instrument.locations import RUNTIME_MODULES


@click.command()
@click.option("--folder", is_flag=True, help="Print its folder instead, for Instrument_DIR.")
@click.option("--gdb", is_flag=True, help="Print the file of GDB commands for Cortex-M instead.")
def command(folder: bool, gdb: bool) -> None:
    """Print the file for CMAKE_PROJECT_TOP_LEVEL_INCLUDES."""
    if gdb:
        click.echo(RUNTIME_MODULES / "cortex_m" / "instrument.gdb")
    else:
        click.echo(entry_folder() if folder else entry_folder() / "instrument.cmake")
