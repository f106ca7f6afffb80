"""Where a command's result goes, and signs of progress on the way."""

import os
import shutil
import sys
import threading
import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from fnmatch import fnmatchcase
from pathlib import Path
from typing import TypeVar

import click

from instrument.base.errors import InstrumentError
from instrument.cli.options import say
from instrument.formats.iprof import SUFFIX

T = TypeVar("T")
_PATIENCE = 0.5  # seconds before progress is shown, and between signs of it


def format_for(output: Path | None, names: Collection[str], endings: Mapping[str, str]) -> str:
    """By the file's name. The first of `names` is the default."""
    name = output.name.lower() if output else ""
    if name.endswith(SUFFIX):
        raise InstrumentError(
            f"-o {output} would pass a report off as a recording", "choose another name"
        )
    known = {**endings, **{f"*.{each}": each for each in names}}
    fitting = (known[glob] for glob in known if fnmatchcase(name, glob))
    return next(fitting, next(iter(names)))


def terminal_size(output: Path | None) -> os.terminal_size | None:
    return shutil.get_terminal_size() if not output and sys.stdout.isatty() else None


def wants_colour(output: Path | None) -> bool:
    is_plain = os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb"
    return bool(terminal_size(output)) and not is_plain


def page_to_open(output: Path | None, view: str | None) -> Path:
    """For --open: the file that was named, or a new one."""
    import tempfile

    if view not in (None, "html"):
        raise InstrumentError(f"--open shows the page, not {view}", f"drop --format {view}")
    return output or Path(tempfile.mkdtemp(prefix="instrument-"), "report.html")


def open_page(page: Path) -> None:
    import webbrowser

    is_open = webbrowser.open(page.resolve().as_uri())
    say(f"opened {page}" if is_open else f"found no browser; open {page} yourself, or set BROWSER")


def deliver(data: str | bytes, output: Path | None) -> None:
    if isinstance(data, bytes) and terminal_size(output) and not data.startswith(b"<"):
        raise InstrumentError("a terminal cannot show that format", "name a file with -o")
    data = data.encode(errors="backslashreplace") if isinstance(data, str) else data
    if output:
        output.parent.mkdir(parents=True, exist_ok=True)
        output.write_bytes(data)
    else:
        click.echo(data, nl=False)


def _show(activity: str) -> None:
    sys.stderr.write(f"\r\033[K{activity and f'instrument: {activity}'}")
    sys.stderr.flush()


@contextmanager
def working(activity: str) -> Iterator[None]:
    """On a terminal, says what is going on once it has taken a while."""
    if not sys.stderr.isatty():
        yield
        return
    timer = threading.Timer(_PATIENCE, _show, [f"{activity} ..."])
    timer.start()
    try:
        yield
    finally:
        was_shown = timer.finished.is_set()
        timer.cancel()
        timer.join()
        if was_shown:
            _show("")


def progress(things: Collection[T], name: str) -> Iterator[T]:
    shown_at = started_at = time.monotonic()
    try:
        for done, thing in enumerate(things):
            if time.monotonic() > shown_at + _PATIENCE and sys.stderr.isatty():
                shown_at = time.monotonic()
                _show(f"read {done:,} of {len(things):,} {name}")
            yield thing
    finally:
        if shown_at != started_at:
            _show("")
