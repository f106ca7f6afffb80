"""Shows what leaked, what was held at the peak, and which call paths allocate most."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from instrument.base.formatting import amount, plural, printable, share
from instrument.profile.heap import (
    ALLOCATED_BYTES,
    ALLOCATIONS,
    LIBRARY_BYTES,
    LIVE_BLOCKS,
    LIVE_BYTES,
    PEAK_BYTES,
    SHORT_LIVED,
    AllocationSite,
)
from instrument.profile.lines import common_line
from instrument.profile.model import Metric, Node, Profile
from instrument.profile.names import short_name
from instrument.profile.totals import Summary, summarise, whole_of_metric
from instrument.views.heading import title_of
from instrument.views.text import Layout
from instrument.views.waits import Where, path_table

_DEFAULT_ROWS = 10
_NOT_RECORDED = "This profile has no heap figures. Record them with `instrument run --heap`"


class _Row(NamedTuple):
    """A call path that allocates."""

    node: Node
    where: Where

    def value(self, metric: Metric) -> float:
        return self.node.metrics.get(metric.name, 0)


def _where(node: Node, parents: dict[Node, Node]) -> Where:
    """The line is given only if the function allocates on no other."""
    lines = [key.line for key in node.tallies if isinstance(key, AllocationSite) and key.line]
    path = []
    while node in parents:
        path.append(node.frame)
        node = parents[node]
    return Where(tuple(reversed(path)), common_line(lines))


class _Tables:
    """Makes the tables of one profile."""

    def __init__(self, summary: Summary, layout: Layout) -> None:
        self._summary = summary
        self._layout = layout
        self._parents = {node: parent for parent, node in summary.root.descendants()}

    def whole(self, metric: Metric) -> float:
        return whole_of_metric(self._summary.rows, metric)

    def _shortened(self, rows: Sequence[_Row]) -> Profile:
        """A container's method has a name that would leave no room for its callers."""
        profile = self._summary.profile
        frames = dict(profile.frames)
        for row in () if self._layout.full_names else rows:
            frame = profile.frames[row.node.frame]
            frames[frame.id] = replace(frame, name=short_name(frame.name))
        return replace(profile, frames=frames)

    def lines(self, title: str, columns: Sequence[tuple[str, Metric]]) -> list[str]:
        """Returns a table of the paths that have most of the first column's metric."""
        layout = self._layout
        (heading, metric), *others = columns
        names = [each.name for _, each in columns]  # A block of no bytes is a leak too.
        nodes = [node for node in self._parents if any(map(node.metrics.get, names))]
        nodes.sort(key=lambda node: -node.metrics.get(metric.name, 0))
        top = _DEFAULT_ROWS if layout.top is None else layout.top
        rows = [_Row(node, _where(node, self._parents)) for node in nodes[: top or None]]
        lines = ["", layout.bold(title)]
        if not rows:
            return lines
        whole = self.whole(metric)
        cells = [[heading, "%", *(name for name, _ in others), "where"]]
        for row in rows:
            figures = [amount(row.value(each), each.unit) for _, each in columns]
            cells.append([figures[0], share(row.value(metric), whole), *figures[1:]])
        lines += path_table(self._shortened(rows), cells, 0, [row.where for row in rows], layout)
        if len(rows) < len(nodes):
            left_out = plural(len(nodes) - len(rows), "more path")
            lines.append(layout.faint(f"... and {left_out} with --top 0"))
        return lines


def _process_count(profile: Profile) -> int:
    earlier = sum(thread.earlier_processes for thread in profile.threads)
    return len({thread.pid for thread in profile.threads}) + earlier


def _live_lines(profile: Profile, tables: _Tables, layout: Layout) -> list[str]:
    """Memory that is not freed is a leak only if the program has had its chance to free it."""
    size, blocks = tables.whole(LIVE_BYTES), round(tables.whole(LIVE_BLOCKS))
    figures = f"{amount(size, 'bytes')} in {plural(blocks, 'block')}"
    if (processes := _process_count(profile)) > 1:
        figures += f", in {processes:,} processes together"
    if not profile.complete:
        heading, title = "live", f"Live when last recorded, and so not all leaked: {figures}"
    else:
        heading, title = "leaked", f"Leaked: {figures}" if size or blocks else "No leaks"
    lines = tables.lines(title, [(heading, LIVE_BYTES), ("blocks", LIVE_BLOCKS)])
    kept = tables.whole(LIBRARY_BYTES)
    if kept:
        note = f"System libraries keep {amount(kept, 'bytes')} for themselves, which is not counted"
        lines.append(layout.faint(note))
    return lines


def _peak_title(profile: Profile, peak: float) -> str:
    processes = _process_count(profile)
    figure = amount(peak, "bytes")
    if sum(thread.members for thread in profile.threads) > processes:
        figure = f"about {figure} (an estimate, because of threads)"
    if processes > 1:
        return f"Peaks of {processes:,} processes, added up: {figure}"
    return f"Peak: {figure}"


def heap_view(profile: Profile, layout: Layout) -> str:
    """Returns all that a profile says about the heap."""
    recorded = profile.metrics().values()
    lines = [layout.bold(printable(title_of(profile)))]
    if ALLOCATIONS not in recorded:
        return "\n".join([*lines, "", _NOT_RECORDED]) + "\n"
    tables = _Tables(summarise(profile), layout)
    if LIVE_BYTES in recorded:
        lines += _live_lines(profile, tables, layout)
    if PEAK_BYTES in recorded:
        title = _peak_title(profile, tables.whole(PEAK_BYTES))
        lines += tables.lines(title, [("at peak", PEAK_BYTES)])

    columns = [("allocations", ALLOCATIONS), ("bytes", ALLOCATED_BYTES)]
    title = f"Allocated: {amount(tables.whole(ALLOCATED_BYTES), 'bytes')} in "
    title += plural(round(tables.whole(ALLOCATIONS)), "allocation")
    if SHORT_LIVED in recorded:
        columns.append(("short-lived", SHORT_LIVED))
        title += f", {amount(tables.whole(SHORT_LIVED), 'count')} of them short-lived"
    return "\n".join([*lines, *tables.lines(title, columns)]) + "\n"
