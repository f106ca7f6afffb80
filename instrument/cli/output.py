"""Where a command's result goes, and signs of progress on the way."""

import os
import shutil
import sys
import time
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import TypeVar

import click

from instrument.errors import InstrumentError
from instrument.readers.records import SUFFIX

T = TypeVar("T")
_PATIENCE = 0.5  # seconds before progress is shown, and between signs of it


def format_for(output: Path | None, names: Collection[str], endings: Mapping[str, str]) -> str:
    """By the file's name. The first of `names` is the default."""
    name = output.name.lower() if output else ""
    if name.endswith(SUFFIX):
        raise InstrumentError(
            f"-o {output} would pass a report off as a recording; choose another name"
        )
    known = {**endings, **{f".{each}": each for each in names}}
    fitting = (known[ending] for ending in known if name.endswith(ending))
    return next(fitting, next(iter(names)))


def terminal_size(output: Path | None) -> os.terminal_size | None:
    return shutil.get_terminal_size() if not output and sys.stdout.isatty() else None


def deliver(data: str | bytes, output: Path | None) -> None:
    if isinstance(data, bytes) and terminal_size(output) and not data.startswith(b"<"):
        raise InstrumentError("a terminal cannot show that format; name a file with -o")
    data = data.encode(errors="backslashreplace") if isinstance(data, str) else data
    if output:
        output.parent.mkdir(parents=True, exist_ok=True)
        output.write_bytes(data)
    else:
        click.echo(data, nl=False)


def progress(things: Collection[T], name: str) -> Iterator[T]:
    """On a terminal, once the work has taken a while."""
    shown_at = started_at = time.monotonic()
    try:
        for done, thing in enumerate(things):
            if time.monotonic() > shown_at + _PATIENCE and sys.stderr.isatty():
                shown_at = time.monotonic()
                sys.stderr.write(f"\r\033[Kinstrument: read {done:,} of {len(things):,} {name}")
                sys.stderr.flush()
            yield thing
    finally:
        if shown_at != started_at:
            sys.stderr.write("\r\033[K")
