"""`report --lines`: a function's source, with each line's share of its own CPU time.

The time of inlined code is on the line that it was inlined at. A table after the source says which
lines of the inlined functions that time went to.
"""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from instrument.base.formatting import align, clipped, first_of, plural, printable
from instrument.profile.function_lines import FunctionLines, functions_named
from instrument.profile.line_totals import summed, total_of
from instrument.profile.lines import Place
from instrument.profile.model import Frame, Profile, Tally
from instrument.profile.names import short_name, without_clone
from instrument.profile.totals import Summary, summarise
from instrument.views.hot_lines import FEW_SAMPLES, hot_line, hot_line_rows, rough_share, rough_time
from instrument.views.source_files import read_source
from instrument.views.text import COLUMN_GAP, Layout, describe

_DEFAULT_HOT_LINES = 20  # of one function. Cooler ones are folded away
_DEFAULT_INLINED_LINES = 10
_MOST_FUNCTIONS = 5
_MOST_NAMED_HOSTS = 3
_CONTEXT = 2  # lines before and after a hot one
_SHORTEST_FOLD = 4  # lines
_TAB_WIDTH = 4
_LONGEST_ROW = 200  # where there is no terminal


@dataclass
class Listing:
    """The text of `report --lines`, and warnings about it."""

    rows: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def _is_newer(path: str, than: float | None) -> bool:
    try:
        return than is not None and os.stat(path).st_mtime > than
    except OSError:
        return False


def source_of(
    file: Place,
    last_line: int,
    frame: Frame,
    listing: Listing,
    read: Callable[[str], list[str]] = read_source,
) -> list[str]:
    """Returns a file's lines, or none if it cannot be the file that was compiled."""
    fix = "give --source-root the folder of the sources that were built"
    name = file.path or file.file or ""
    source = read(name)
    if not source and file.file:
        name = file.file
        source = read(name)
    if not source:
        listing.warnings.append(f"cannot read {file.path or name}, so it has only numbers; {fix}")
    elif last_line > len(source):
        listing.warnings.append(f"{name} has changed, and has no line {last_line} now; {fix}")
        return []
    elif _is_newer(name, frame.built_at):
        listing.warnings.append(
            f"{name} is newer than the build, so the figures may be beside the wrong lines; "
            "if you have changed it, build and run again"
        )
    return source


def likely_end(source: list[str], start: int | None, last_hot: int) -> int:
    """Returns the first line from `last_hot` on that closes a brace at the function's indent."""
    if start and 1 <= start <= last_hot:
        closing = source[start - 1].removesuffix(source[start - 1].lstrip()) + "}"
        for number in range(last_hot, len(source) + 1):
            if source[number - 1].startswith(closing):
                return number
    return len(source)


def shown_numbers(hot: list[int], start: int | None, source: list[str]) -> list[int]:
    """Returns the hot lines with their context, the function's first line, and short gaps."""
    end = likely_end(source, start, max(hot))
    wanted: set[int] = set()
    for number in hot:
        first = max(number - _CONTEXT, start if start and start <= number else 1)
        wanted.update(range(first, min(number + _CONTEXT, end) + 1))
    if start and 1 <= start <= end:
        wanted.add(start)
    shown: list[int] = []
    for number in sorted(wanted):
        if shown and number - shown[-1] <= _SHORTEST_FOLD:
            shown += range(shown[-1] + 1, number)
        shown.append(number)
    return shown


def _figures(tally: Tally | None, whole: Tally) -> list[str]:
    if not tally:
        return ["", ""]
    return [rough_time(tally), rough_share(tally.seconds, whole)]


def _file_rows(
    file: Place,
    by_number: Mapping[int | None, Tally],
    function: FunctionLines,
    layout: Layout,
    listing: Listing,
) -> list[str]:
    """Lists a function's lines in one file. `by_number` starts with the hottest."""
    frame, whole = function.frame, function.total
    numbers = [number for number in by_number if number]
    source = source_of(file, max(numbers), frame, listing) if numbers else []
    hot = numbers[: _DEFAULT_HOT_LINES if layout.top is None else layout.top or None]
    shown = sorted(hot)
    if source:
        shown = shown_numbers(hot, frame.line if file.file == frame.file else None, source)

    entries: list[tuple[Tally | None, str, str]] = []  # each with its number and its text
    for previous, number in zip([None, *shown], shown, strict=False):
        if source and previous and number > previous + 1:
            entries.append((None, "...", ""))
        text = source[number - 1].expandtabs(_TAB_WIDTH).rstrip() if source else ""
        entries.append((by_number.get(number), str(number), text))
    folded = [by_number[number] for number in set(numbers) - set(shown)]
    if folded:
        note = f"({plural(len(folded), 'cooler line')}, which --top 0 shows)"
        entries.append((total_of(folded), "", note))
    if None in by_number:
        entries.append((by_number[None], "?", "(code that has no line of its own)"))

    cells = [["self cpu", "%", "line"]]
    cells += [[*_figures(tally, whole), number] for tally, number, _ in entries]
    heading, *figures = align(cells)
    room = layout.room_after(len(heading) + COLUMN_GAP)
    if not layout.width and not layout.full_names:
        room = _LONGEST_ROW
    rows = [layout.bold(f"{heading}  {clipped(printable(file.file or '?'), room)}")]
    for figure, (tally, _, text) in zip(figures, entries, strict=True):
        row = f"{figure}  {clipped(printable(text), room)}".rstrip()
        rows.append(
            layout.red_if_hot(row, tally.seconds, whole.seconds) if tally else layout.faint(row)
        )
    return rows


def _inlined_rows(function: FunctionLines, layout: Layout) -> list[str]:
    inlined = [(line, tally) for line, tally in function.lines.items() if line.inlined]
    if not inlined:
        return []
    sums = list(summed((hot_line(function.frame, line), tally) for line, tally in inlined).items())
    shown = sums[: _DEFAULT_INLINED_LINES if layout.top is None else layout.top or None]
    rows = ["", *hot_line_rows(shown, function.total, "of that, in inlined code", layout)]
    if len(shown) < len(sums):
        rows.append(layout.faint(f"... and {plural(len(sums) - len(shown), 'more line')}"))
    return rows


def _why_no_lines(function: FunctionLines, summary: Summary) -> str:
    frame = function.frame
    samples = sum(row.samples for row in summary.rows if row.frame.id in function.frames)
    if frame.kind != "function":
        return "It has no lines, because only the code of C and C++ functions is sampled by line."
    if not frame.file:
        return (
            "It has no lines, because its binary has no debug information for it. "
            "Give --symbols a folder with the debug file."
        )
    if not samples:
        return (
            "No sample fell in its own code, so its lines have no shares. "
            "Run for longer, or see what it calls with --focus."
        )
    return (
        "This profile has no lines for it. Older releases did not record them, "
        "so build and run the program again."
    )


def facts_text(function: FunctionLines, everything: Tally) -> str:
    """Gives a function's own time, its share of `everything`, and its samples."""
    total = function.total
    facts = f"{rough_time(total)} self cpu, {rough_share(total.seconds, everything)} of the run, "
    return facts + plural(total.times, "sample")


def hosts_text(function: FunctionLines) -> str:
    """Says where a function is inlined. It is empty if that is nowhere."""
    hosts = list(dict.fromkeys(short_name(host.name) for host in function.hosts.values()))
    if not hosts:
        return ""
    text = "inlined in " if function.frame.is_inlined else "with its copies inlined in "
    return text + first_of(hosts[:_MOST_NAMED_HOSTS], len(hosts))


def _heading(function: FunctionLines, summary: Summary, layout: Layout) -> list[str]:
    room = layout.room_after(0)
    rows = [layout.bold(describe(function.frame, room))]
    names = {
        without_clone(frame.name)[0] for frame in function.frames.values() if not frame.is_inlined
    }
    if len(names) > 1:
        others = plural(len(names) - 1, "other function")
        rows.append(clipped(f"together with {others} of that name", room))
    if function.hosts:
        rows.append(clipped(printable(hosts_text(function)), room))
    if not function.lines:
        return [*rows, _why_no_lines(function, summary)]
    everything = Tally(sum(row.samples for row in summary.rows), summary.wholes.get("s", 0))
    return [*rows, facts_text(function, everything)]


def tallies_by_file(function: FunctionLines) -> dict[Place, dict[int | None, Tally]]:
    """Returns a function's own lines, by file and then by number, hottest first."""
    by_file: dict[Place, dict[int | None, Tally]] = {}
    by_place = summed((line.outermost, tally) for line, tally in function.lines.items())
    for place, tally in by_place.items():
        by_file.setdefault(place._replace(line=None), {})[place.line] = tally
    return by_file


def _add_function(
    function: FunctionLines, summary: Summary, layout: Layout, listing: Listing
) -> None:
    listing.rows += _heading(function, summary, layout)
    for file, by_number in tallies_by_file(function).items():
        listing.rows += ["", *_file_rows(file, by_number, function, layout, listing)]
    listing.rows += _inlined_rows(function, layout)
    samples = function.total.times
    if 0 < samples < FEW_SAMPLES:
        listing.warnings.append(
            f"the shares in {short_name(function.frame.name)} are rough, because they rest on "
            f"{plural(samples, 'sample')}; a longer run is more exact"
        )


def source_listing(profile: Profile, layout: Layout, name: str) -> Listing:
    """Returns the source of the functions that match a pattern, hottest first."""
    summary = summarise(profile)
    functions = functions_named(summary, name)
    with_lines = [function for function in functions if function.lines]
    shown = (with_lines or functions)[: None if layout.top == 0 else _MOST_FUNCTIONS]
    listing = Listing()
    for function in shown:
        if listing.rows:
            listing.rows.append("")
        _add_function(function, summary, layout, listing)
    if len(shown) < len(functions):
        more = plural(len(functions) - len(shown), "more function")
        listing.rows += ["", layout.faint(f"... and {more} of that name, with less time or none")]
    listing.warnings = list(dict.fromkeys(listing.warnings))
    return listing
