"""Options and messages that several commands share."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click

from instrument.errors import InstrumentError, unknown
from instrument.modules import all_modules
from instrument.readers.interface import ReadingOption
from instrument.selection import Selection, parse_patterns
from instrument.views import VIEWS
from instrument.views.text import printable

PATH = click.Path(path_type=Path, readable=False)
Command = Callable[..., Any]


def say(message: str) -> None:
    """Progress and warnings, on standard error."""
    click.echo(printable(f"instrument: {message}"), err=True)


def list_options(command: Command) -> Command:
    for name, text in (("--block", "Leave out"), ("--allow", "Show only")):
        explanation = f"{text} what the pattern matches. May be repeated."
        command = click.option(name, multiple=True, metavar="KIND:GLOB", help=explanation)(command)
    return command


def selection_from(allow: Sequence[str], block: Sequence[str]) -> Selection:
    return Selection(parse_patterns(*allow), parse_patterns(*block))


def reading_option(option: ReadingOption) -> Callable[[Command], Command]:
    flag = "--" + option.name.replace("_", "-")

    def parse(context: click.Context, parameter: click.Parameter, text: str | None) -> Any:
        try:
            return None if text is None else option.parse(text)
        except InstrumentError as error:
            raise InstrumentError(f"in {flag}, {error}") from None

    return click.option(flag, metavar=option.metavar, help=option.help, callback=parse)


def reading_options(command: Command) -> Command:
    for option in (option for module in all_modules() for option in module.reading_options):
        command = reading_option(option)(command)
    return command


def _check_format(context: click.Context, option: click.Parameter, name: str | None) -> str | None:
    if name is not None and name.lower() not in VIEWS:
        raise unknown("format", name, VIEWS)
    return name and name.lower()


def view_options(command: Command) -> Command:
    for option in (
        click.option("--top", type=click.IntRange(0), metavar="N", help="Show N rows; 0 for all."),
        click.option("-o", "--output", type=PATH, metavar="FILE", help="Write the report to FILE."),
        click.option(
            "-f",
            "--format",
            "view",
            metavar="FORMAT",
            callback=_check_format,
            help=f"{', '.join(VIEWS)}. Default: by FILE's extension, else overview.",
        ),
    ):
        command = option(command)
    return command
