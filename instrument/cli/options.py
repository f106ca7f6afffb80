"""Options and messages that several commands share."""

from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import Any

import click

from instrument.base.errors import InstrumentError, unknown
from instrument.base.formatting import printable
from instrument.base.selection import Selection, parse_patterns
from instrument.formats.reader import ReadingOption
from instrument.registry import all_extensions
from instrument.views import VIEWS

CHECK_FAILED = 1
PATH = click.Path(path_type=Path, readable=False)
Command = Callable[..., Any]
_LONGEST_METAVAR = 24


def say(message: str) -> None:
    """Progress and warnings, on standard error."""
    click.echo(printable(f"instrument: {message}"), err=True)


def warn(warning: str) -> None:
    say(f"warning: {warning}" + ("" if warning.endswith("?") else "."))


def list_options(command: Command) -> Command:
    for name, text in (("--block", "Leave out"), ("--allow", "Show only")):
        explanation = f"{text} what the pattern matches. May be repeated."
        command = click.option(name, multiple=True, metavar="KIND:GLOB", help=explanation)(command)
    return command


def selection_from(allow: Sequence[str], block: Sequence[str]) -> Selection:
    return Selection(parse_patterns(*allow), parse_patterns(*block))


def reading_option(option: ReadingOption) -> Callable[[Command], Command]:
    flag = "--" + option.name.replace("_", "-")

    def parse(context: click.Context, parameter: click.Parameter, texts: Sequence[str]) -> Any:
        try:
            values = [*map(option.parse, texts if option.adds_up else texts[-1:])]
        except InstrumentError as error:
            raise error.with_prefix(f"in {flag}, ") from None
        return sum(values[1:], values[0]) if values else None

    text = option.help + " May be repeated." * option.adds_up
    return click.option(flag, metavar=option.metavar, help=text, callback=parse, multiple=True)


def reading_options(command: Command) -> Command:
    for option in (option for each in all_extensions() for option in each.reading_options):
        command = reading_option(option)(command)
    return command


def choice(
    flag: str, words: Collection[str], text: str, *names: str
) -> Callable[[Command], Command]:
    """An option that takes one of `words`, in any letter case."""

    def check(context: click.Context, option: click.Parameter, word: str | None) -> str | None:
        if word is not None and word.lower() not in words:
            raise unknown(flag.lstrip("-"), word, words)
        return word and word.lower()

    def complete(context: click.Context, option: click.Parameter, start: str) -> list[str]:
        return [word for word in words if word.startswith(start)]

    shown = "|".join(words)
    if len(shown) > _LONGEST_METAVAR:
        shown, text = flag.lstrip("-").upper(), f"{', '.join(words)}. {text}"
    return click.option(
        flag, *names, metavar=shown, help=text, callback=check, shell_complete=complete
    )


def output_options(
    formats: Collection[str], default: str, several: bool = False
) -> Callable[[Command], Command]:
    text = "Write to FILE." + " May be repeated." * several

    def decorate(command: Command) -> Command:
        for option in (
            click.option(
                "--top", type=click.IntRange(0), metavar="N", help="Show N rows; 0 for all."
            ),
            click.option("-o", "--output", type=PATH, metavar="FILE", help=text, multiple=several),
            choice(
                "--format", formats, f"Default: by FILE's extension, else {default}.", "-f", "view"
            ),
        ):
            command = option(command)
        return command

    return decorate


view_options = output_options(VIEWS, "overview")
open_option = click.option("--open", "opens", is_flag=True, help="Show the page in a browser.")
