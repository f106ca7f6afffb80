"""What `report --during` and `top` share: lengths of time, and waiting for a window to pass."""

from __future__ import annotations

import re
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click

from instrument.base.errors import InstrumentError
from instrument.base.formatting import amount, plural
from instrument.cli.options import say

if TYPE_CHECKING:  # Every report imports this file, and few need snapshots.
    from instrument.formats.snapshots import Snapshot

_DURATION = re.compile(r"(?P<number>[0-9]+\.?[0-9]*|\.[0-9]+) ?(?P<unit>ms|s|m|min|h|)")
_SECONDS_IN = {"ms": 0.001, "s": 1, "": 1, "m": 60, "min": 60, "h": 3600}
_LONGEST_SECONDS = 365 * 24 * 3600


def parse_duration(
    context: click.Context, option: click.Parameter, text: str | None
) -> float | None:
    """Is the callback of an option that takes a length of time. It returns seconds."""
    if text is None:
        return None
    match = _DURATION.fullmatch(text.strip().lower())
    seconds = float(match["number"]) * _SECONDS_IN[match["unit"]] if match else 0
    if not 0 < seconds <= _LONGEST_SECONDS:
        cause = f"{option.opts[-1]} needs a length of time, and '{text}' is none that it can wait"
        raise InstrumentError(cause, "write it as 10s, 500ms, 5m or 1h")
    return seconds


def _programs_text(snapshot: Snapshot) -> str:
    names = []
    for name, processes in Counter(snapshot.programs()).items():
        names.append(name if processes == 1 else f"{name} ({plural(processes, 'process')})")
    return ", ".join(names)


def snapshots_around(paths: Sequence[Path], seconds: float) -> tuple[Snapshot, Snapshot]:
    """Waits for the next `seconds`, or until Ctrl-C, and returns a snapshot of each end."""
    from instrument.formats.snapshots import watch

    watcher = watch(paths)
    start = watcher.latest
    with suppress(KeyboardInterrupt):
        say(f"watching {_programs_text(start)} for {amount(seconds, 's')}, or until Ctrl-C")
        time.sleep(start.seconds_left(seconds))
    return start, watcher.take()
