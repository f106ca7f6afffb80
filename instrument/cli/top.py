"""`instrument top`, which shows what running programs do, in a table that renews itself."""

import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import count as count_from
from pathlib import Path
from typing import Any

import click

from instrument.base.errors import InstrumentError, unknown
from instrument.base.formatting import plural, printable
from instrument.cli.inputs import Inputs, live_input_options
from instrument.cli.options import PATH, say, warn
from instrument.cli.output import deliver, terminal_size
from instrument.cli.top_windows import Windows
from instrument.cli.watching import parse_duration
from instrument.profile.focus import names_frame_in_any_scope
from instrument.profile.metrics import recorded_metric
from instrument.profile.model import CPU, Profile
from instrument.profile.names import short_name
from instrument.registry import declared_metrics
from instrument.views.live.browser import Browser
from instrument.views.live.columns import BUILT_IN_KEYS, NAME, has_column
from instrument.views.live.table import LiveTable

_PRINTED_ROWS = 20
_PRINTED_WIDTH = 160


def _sort_key(word: str) -> str:
    keys = [*BUILT_IN_KEYS, NAME]
    for metric in declared_metrics().values():
        if has_column(metric):
            keys.append(metric.name)
    key = CPU.name if word.lower() == "self" else word.lower()  # as `report --sort` names it
    if key not in keys:
        raise unknown("sort", word, dict.fromkeys(keys))
    return key


def _rows_text(table: LiveTable, chain: Sequence[str], sort: str, top: int) -> list[str]:
    size = terminal_size(None)
    rows = table.rows(sort, chain)
    shown = rows[: top or None]
    lines = table.lines(shown, sort, size.columns if size else _PRINTED_WIDTH, bool(chain))
    if len(shown) < len(rows):
        lines.append(f"... and {plural(len(rows) - len(shown), 'more frame')}")
    return lines


def _table_text(table: LiveTable, sort: str, top: int, callers: str | None) -> str:
    lines = [table.title(), table.sums()]
    if callers is None:
        return "\n".join([*lines, "", *_rows_text(table, (), sort, top)]) + "\n"
    frames = []
    for frame in table.profile.frames.values():
        if names_frame_in_any_scope(callers, frame):
            frames.append(frame)
    for frame in frames:
        lines += ["", printable(f"Callers of {short_name(frame.name)}")]
        lines += _rows_text(table, [frame.id], sort, top)
    if not frames:
        lines += ["", printable(f"No frame named '{callers}' ran in this window")]
    return "\n".join(lines) + "\n"


def _profiles(windows: Windows, count: int) -> Iterator[Profile]:
    """With a `count` of 0, it goes on until no program is running."""
    for number in count_from(1):
        time.sleep(windows.seconds_left())
        try:
            yield windows.next()
        except InstrumentError as error:
            if number == 1:
                raise
            warn(str(error))  # as when --thread matches none in this window
        if number == count:
            return
        if not windows.programs():
            say("no profiled program is running any more")
            return


def _print_tables(profiles: Iterable[Profile], sort: str, top: int, callers: str | None) -> None:
    warned = set()
    for number, profile in enumerate(profiles):
        if number:
            deliver("\n", None)
        elif sort not in (*BUILT_IN_KEYS, NAME):
            recorded_metric(profile, sort, declared_metrics().values())
        deliver(_table_text(LiveTable(profile), sort, top, callers), None)
        for warning in profile.warnings:
            if warning not in warned:
                warned.add(warning)
                warn(warning)


def _has_screen() -> bool:
    if not (sys.stdin and sys.stdin.isatty() and sys.stdout.isatty()):
        return False
    try:
        from instrument.cli.top_screen import can_draw
    except ImportError:  # Python can be built without curses
        return False
    return can_draw()


@click.command()
@click.argument("paths", nargs=-1, type=PATH)
@click.option(
    "-d",
    "--interval",
    default="1s",
    metavar="TIME",
    callback=parse_duration,
    help="The time that each table is of. Default: 1s.",
)
@click.option(
    "--sort",
    default=CPU.name,
    metavar="COLUMN",
    help="cpu (the default), total, calls, blocked, waits, name, or a module's metric.",
)
@click.option(
    "-n",
    "--count",
    type=click.IntRange(0),
    metavar="N",
    help="Print N tables, one below the other; 0 for as long as a program runs.",
)
@click.option("--top", type=click.IntRange(0), metavar="N", help="Show N rows; 0 for all.")
@click.option("--callers", metavar="FRAME", help="Print who calls FRAME, a name or glob.")
@live_input_options
def command(
    paths: tuple[Path, ...],
    interval: float,
    sort: str,
    count: int | None,
    top: int | None,
    callers: str | None,
    **for_inputs: Any,
) -> None:
    """Show what running programs are doing now.

    The paths are build trees, folders or profiles that the programs write to. In a terminal, the
    arrow keys choose a row, Enter opens its callers, Esc goes back, < and > change the order, p
    pauses and q quits. Anywhere else, it prints one table.
    """
    sort = _sort_key(sort)
    windows = Windows(paths, Inputs(for_inputs), interval)
    if count is None and callers is None and _has_screen():
        from instrument.cli.top_screen import run_screen

        status = f"watching {', '.join(dict.fromkeys(windows.programs()))} ..."
        run_screen(Browser(sort, top or 0, status=status), windows)
        return
    with suppress(KeyboardInterrupt):
        rows = _PRINTED_ROWS if top is None else top
        _print_tables(_profiles(windows, 1 if count is None else count), sort, rows, callers)
