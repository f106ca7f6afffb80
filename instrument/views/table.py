"""The flat table: one row for each frame, largest self time first.

Each recorded metric has a column too, with the frame's self value.
"""

from collections.abc import Sequence

from instrument.base.formatting import amount, count, plural, share
from instrument.profile.model import Metric, Profile
from instrument.profile.totals import Row, Summary, sorted_rows, summarise
from instrument.profile.uncertainty import UNCERTAIN_LEGEND, UNCERTAIN_MARK, uncertain_frames
from instrument.views.text import COLUMN_GAP, Layout, aligned_figures, column_metrics, describe


def _headings(layout: Layout, metrics: Sequence[Metric]) -> list[str]:
    cells = [layout.heading_for("self"), "%", "total"]
    if not layout.is_narrow:
        cells.append("%")
    cells.append("calls")
    cells += [metric.name for metric in metrics]
    cells.append(layout.timing_heading())
    return cells


def _cells(row: Row, whole: float, layout: Layout, metrics: Sequence[Metric]) -> list[str]:
    unit = row.frame.unit
    self_time = total = amount(row.self_time, unit)
    self_share = total_share = share(row.self_time, whole)
    if row.total != row.self_time:  # For most frames they are the same, and formatting is slow.
        total, total_share = amount(row.total, unit), share(row.total, whole)
    if layout.is_narrow:
        cells = [self_time, self_share, total, count(row.calls)]
    else:
        cells = [self_time, self_share, total, total_share, count(row.calls)]
    for metric in metrics:
        amounts = row.amounts(metric)
        cells.append(amount(amounts.own, metric.unit) if amounts else "-")
    cells.append(layout.timing(row.frame))
    return cells


def table_lines(summary: Summary, rows: list[Row], layout: Layout) -> list[str]:
    """Returns the lines of a table of `rows`, which are some or all of the summary's."""
    metrics = column_metrics(summary)
    shown = sorted_rows(rows, layout.sort)[: layout.top or None]
    cells = [_headings(layout, metrics)]
    uncertain = uncertain_frames(summary.rows)
    for row in shown:
        cells.append(_cells(row, summary.wholes[row.frame.unit], layout, metrics))
        if uncertain and row.frame.id in uncertain:
            cells[-1][1] += UNCERTAIN_MARK
    heading, *figures = aligned_figures(cells, len(metrics), layout)

    name_heading = "name (~ sampled, ^ merged)" if layout.is_narrow else "name"
    if uncertain and not layout.is_narrow and any(row.frame.id in uncertain for row in shown):
        name_heading += UNCERTAIN_LEGEND
    lines = [layout.bold(f"{heading}  {name_heading}")]
    room = layout.room_after(len(heading) + COLUMN_GAP)
    for text, row in zip(figures, shown, strict=True):
        if layout.has_colour:
            text = layout.red_if_hot(text, row.self_time, summary.wholes[row.frame.unit])
        lines.append(f"{text}  {describe(row.frame, room)}")
    if len(shown) < len(rows):
        lines.append(layout.faint(f"... and {plural(len(rows) - len(shown), 'more frame')}"))
    return lines


def table_view(profile: Profile, layout: Layout) -> str:
    """Returns the flat table."""
    summary = summarise(profile, layout.metric)
    return "\n".join(table_lines(summary, summary.rows, layout)) + "\n"
