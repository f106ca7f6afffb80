import click

from instrument.host import entry_folder


@click.command()
@click.option("--folder", is_flag=True, help="Print its folder instead, for Instrument_DIR.")
def command(folder: bool) -> None:
    """Print the file for CMAKE_PROJECT_TOP_LEVEL_INCLUDES."""
    click.echo(entry_folder() if folder else entry_folder() / "instrument.cmake")
