"""`instrument path`: prints where the files are that CMake and other tools load."""

import click

from instrument.cli.options import Command
from instrument.generate.entry import entry_folder
from instrument.platforms.api import SupportFile
from instrument.registry import PLATFORMS


def _support_files() -> list[SupportFile]:
    files: list[SupportFile] = []
    for platform in PLATFORMS:
        files += platform.support_files
    return files


def _support_file_options(command: Command) -> Command:
    for file in _support_files():
        command = click.option(f"--{file.option}", is_flag=True, help=file.help)(command)
    return command


@click.command()
@click.option("--folder", is_flag=True, help="Print its folder instead, for Instrument_DIR.")
@_support_file_options
def command(folder: bool, **wanted: bool) -> None:
    """Print the file for CMAKE_PROJECT_TOP_LEVEL_INCLUDES."""
    for file in _support_files():
        if wanted[file.option]:
            click.echo(file.path)
            return
    if folder:
        click.echo(entry_folder())
    else:
        click.echo(entry_folder() / "instrument.cmake")
