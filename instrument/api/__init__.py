"""The public Python API. `instrument.load` and `instrument.compare` are defined here.

Their results hold what `report --format json` and `diff --format json` write, as objects whose
attributes are named as the JSON's keys.
"""

import math
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from instrument.api.diffs import (
    Delta,
    Diff,
    DiffRow,
    FuncRow,
    FuncValues,
    Job,
    MetricDeltas,
    MissingJob,
    Verdict,
    diff_of,
)
from instrument.api.reports import FrameRow, LineRow, MetricValues, Report, TreeNode, report_of
from instrument.base.errors import InstrumentError
from instrument.comparison import changes
from instrument.comparison.gate_syntax import parse_gate
from instrument.comparison.gates import apply_gates
from instrument.comparison.limits import Minimums
from instrument.formats.reader import LinesOf, Reading
from instrument.formats.run_search import build_trees_for, choose_inputs
from instrument.formats.snapshots import watch
from instrument.modules.api import Advice
from instrument.profile.model import Metric, Profile, Window
from instrument.readers.latest_build import read_latest_build
from instrument.readers.window import WindowReader
from instrument.registry import declared_metrics

__all__ = [
    "Advice",
    "Delta",
    "Diff",
    "DiffRow",
    "FrameRow",
    "FuncRow",
    "FuncValues",
    "InstrumentError",
    "Job",
    "LineRow",
    "Metric",
    "MetricDeltas",
    "MetricValues",
    "MissingJob",
    "Report",
    "TreeNode",
    "Verdict",
    "Window",
    "compare",
    "load",
]

PathName = str | os.PathLike[str]


@contextmanager
def _wording_file_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InstrumentError(
            f"cannot use {error.filename or 'a file'} ({error.strerror})",
            "check the path and its permissions",
        ) from error


def _reading(paths: Sequence[Path], lines_of: LinesOf) -> Reading:
    return Reading(build_trees=build_trees_for(paths), wants_inlined=True, lines_of=lines_of)


def _read(names: Sequence[PathName], by_repeat: bool, lines_of: LinesOf) -> Profile:
    paths = [Path(name) for name in names]
    with _wording_file_errors():
        inputs = choose_inputs(paths)
        reading = _reading(paths, lines_of)
        return read_latest_build(inputs, reading, by_repeat=by_repeat, keeps_repeats=True)


def _read_window(names: Sequence[PathName], seconds: float) -> Profile:
    if not isinstance(seconds, int | float) or not 0 < seconds < math.inf:
        raise InstrumentError(f"during={seconds!r} is no length of time", "give it in seconds")
    paths = [Path(name) for name in names]
    with _wording_file_errors():
        watcher = watch(paths)
        start = watcher.latest
        time.sleep(start.seconds_left(seconds))
        end = watcher.take()
        return WindowReader(_reading(paths, LinesOf.EVERYTHING)).read(start, end)


def load(*paths: PathName, during: float | None = None) -> Report:
    """Reads profiles, and merges them into one report.

    The paths mean what they mean to `instrument report`. A build tree stands for its latest run,
    and another folder for every profile beneath it. A file may be a profile, a device's log or a
    JSON report. With no path, it reads the latest run near the current folder. Where a job
    has runs of several builds, only the latest build is read, and a warning says so.

    With `during`, it waits so many seconds, and has only what running programs did meanwhile.

    Raises InstrumentError if there is nothing there that can be read.
    """
    if during is not None:
        return report_of(_read_window(paths, during))
    return report_of(_read(paths, by_repeat=False, lines_of=LinesOf.EVERYTHING))


def _side(side: PathName | Report) -> Profile:
    if isinstance(side, Report):
        return side._profile
    return _read([side], by_repeat=True, lines_of=LinesOf.NOTHING)


def compare(
    before: PathName | Report, after: PathName | Report, *, fail_on: str | Sequence[str] = ()
) -> Diff:
    """Compares two profiles, as `instrument diff` does.

    Each side is a path, or a report from load(). `fail_on` has gates, such as "calls:+5%". A gate
    that fails raises nothing: see the result's `passes`, and the `fails` of its frames.

    Raises InstrumentError if a side cannot be read, or a gate is not understood.
    """
    comparison = changes.compare(_side(before), _side(after))
    metrics = declared_metrics() | comparison.recorded_metrics()
    texts = [fail_on] if isinstance(fail_on, str) else fail_on
    apply_gates(comparison, [parse_gate(text, metrics.values()) for text in texts], Minimums())
    return diff_of(comparison)
