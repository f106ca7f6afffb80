"""The options of a view, and the helpers that fit figures and names into a terminal."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from instrument.base.formatting import align, printable
from instrument.profile.heap import MINOR_METRICS
from instrument.profile.model import BLOCKED, CPU, MERGED, RUNNABLE, SAMPLED, Frame, Metric
from instrument.profile.names import name_with_template_arguments, short_name, without_clone
from instrument.profile.totals import Summary, whole_of_metric

COLUMN_GAP = 2
_INLINED_MARK = " (inlined)"
_NARROWEST_NAME = 24
_NARROWEST_PATH = 30
_PATH_SEPARATOR = " > "
_LEFT_OUT_CALLERS = "... > "
_NARROWEST_BESIDE_METRICS = 26  # which also leaves room for the heading of the names
_NARROW_WIDTH = 110  # below this, tables drop a column and give the timing as a mark
_TIMING_MARKS = {SAMPLED: "~", MERGED: "^"}
_HOT_SHARE = 0.1
_NOTABLE_BLOCKED_SHARE = 0.02  # of the CPU time
_NOTABLE_BLOCKED_SECONDS = 0.005
_BOLD, _FAINT, _RED = "1", "2", "31"  # ANSI codes


@dataclass(frozen=True)
class Layout:
    """How the user wants a profile shown. Each view uses the options that apply to it."""

    width: int | None = None  # None means that names are never shortened
    top: int | None = None  # the number of rows: 0 for all, None for the view's own choice
    height: int | None = None  # the lines that the overview may fill
    sort: str = "self"
    full_names: bool = False
    has_colour: bool = False
    has_source: bool = False  # whether a page may hold lines of source files
    unit: str | None = None  # for a format that holds only one
    metric: Metric | None = None  # what to rank and draw by, in place of time
    has_waiting: bool = False  # the user wants wall-clock time, with [waiting] frames
    is_cpu: bool = False  # the profile's times leave out waiting

    @cached_property
    def is_narrow(self) -> bool:
        """Whether tables should use fewer columns."""
        return bool(self.width and self.width < _NARROW_WIDTH)

    def room_after(self, used: int) -> int | None:
        """Returns how many characters are left on a line, or None if there is no limit."""
        if not self.width or self.full_names:
            return None
        return self.width - used

    def heading_for(self, figure: str) -> str:
        """Returns the heading for "self" or "total", which names the metric if there is one."""
        if self.metric:
            return f"{figure} {self.metric.name}"
        return f"{figure} {CPU.name}" if self.is_cpu else figure

    def timing_heading(self) -> str:
        """Returns the heading of the column that timing() fills."""
        return "" if self.is_narrow else "timing"

    def timing(self, frame: Frame) -> str:
        """Says how a frame's time was found, with a word or a mark."""
        if self.is_narrow:
            return _TIMING_MARKS.get(frame.timing, "")
        return frame.timing

    def name_of(self, frame: Frame) -> str:
        """Returns a frame's name for a path or a sentence."""
        return printable(frame.name if self.full_names else short_name(frame.name))

    def _styled(self, text: str, code: str) -> str:
        return f"\033[{code}m{text}\033[0m" if self.has_colour else text

    def bold(self, text: str) -> str:
        """Makes text bold, if colour is on."""
        return self._styled(text, _BOLD)

    def faint(self, text: str) -> str:
        """Makes text faint, if colour is on."""
        return self._styled(text, _FAINT)

    def red_if_hot(self, text: str, value: float, whole: float) -> str:
        """Makes text red if colour is on and `value` is a large share of `whole`."""
        if self.has_colour and whole and value / whole >= _HOT_SHARE:
            return self._styled(text, _RED)
        return text


def column_metrics(summary: Summary) -> list[Metric]:
    """Returns the metrics that get a column. Runnable time says nothing about the code."""
    hidden = (CPU, RUNNABLE, *MINOR_METRICS)
    metrics = [each for each in summary.profile.metrics().values() if each not in hidden]
    notable = max(_NOTABLE_BLOCKED_SHARE * summary.wholes.get("s", 0), _NOTABLE_BLOCKED_SECONDS)
    if BLOCKED in metrics and whole_of_metric(summary.rows, BLOCKED) < notable:
        metrics.remove(BLOCKED)
    return metrics


def aligned_figures(rows: list[list[str]], metric_count: int, layout: Layout) -> list[str]:
    """Lines up rows that end with a cell for each metric, and then the timing.

    The last metrics are removed from `rows` until a name fits after them.
    """
    while True:
        lines = align(rows, left=[len(rows[0]) - 1])
        room = layout.room_after(len(lines[0]) + COLUMN_GAP)
        if metric_count == 0 or room is None or room >= _NARROWEST_BESIDE_METRICS:
            return lines
        for row in rows:
            del row[-2]
        metric_count -= 1


def _place_of(frame: Frame) -> str:
    if not frame.file:
        return frame.module
    if frame.line:
        return f"{frame.file}:{frame.line}"
    return frame.file


def describe(frame: Frame, room: int | None) -> str:
    """Returns a frame's name and place, shortened step by step until they fit in `room`."""
    place = _place_of(frame)
    mark = _INLINED_MARK if frame.is_inlined else ""
    # Several operators may come from one source line, and their module tells them apart.
    owner = f"{frame.module} " if frame.file and frame.within else ""
    if room is None:
        return printable(f"{frame.name}{mark}  {owner}{place}").rstrip()
    room = max(room, _NARROWEST_NAME)
    brief_place = owner + place.rpartition("/")[2]
    is_outside_project = place.startswith(("/", "."))
    place = brief_place if is_outside_project else owner + place
    name = short_name(frame.name)

    candidates = [f"{frame.name}{mark}  {place}"]
    if "<...>" in name:
        candidates.append(f"{name_with_template_arguments(frame.name)}{mark}  {brief_place}")
    unsuffixed_name, _ = without_clone(name)
    name += mark
    candidates += [f"{name}  {place}", f"{name}  {brief_place}", name, unsuffixed_name + mark]
    for candidate in candidates:
        text = printable(candidate).rstrip()
        if len(text) <= room:
            return text
    return "..." + text[len("...") - room :]


def room_for_path(room: int | None) -> int | None:
    """Returns the room that a call path may take: a very narrow one would say nothing."""
    return None if room is None else max(room, _NARROWEST_PATH)


def path_text(callers: Sequence[Frame], last: str, room: int | None, layout: Layout) -> str:
    """Returns a call path that ends in `last`. If it is too long, its start is left out."""
    room = room_for_path(room)
    text = last
    for depth in reversed(range(len(callers))):
        longer = layout.name_of(callers[depth]) + _PATH_SEPARATOR + text
        mark = _LEFT_OUT_CALLERS if depth else ""
        if room is not None and len(mark + longer) > room:
            return _LEFT_OUT_CALLERS + text if len(_LEFT_OUT_CALLERS + text) <= room else text
        text = longer
    return text
