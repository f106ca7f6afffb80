"""The flat table: one row for each frame, largest self time first."""

from instrument.profile.merge import merged_tree
from instrument.profile.model import Profile
from instrument.profile.totals import Row, flat_rows, whole_by_unit
from instrument.views.text import Layout, align, amount, count, describe, plural, share


def table_lines(rows: list[Row], layout: Layout) -> list[str]:
    whole = whole_by_unit(rows)
    shown = rows[: layout.top or None]
    cells = [("self", "%", "total", "%", "calls", "timing")]
    for row in shown:
        unit = row.frame.unit
        own = amount(row.self_time, unit), share(row.self_time, whole[unit])
        total = amount(row.total, unit), share(row.total, whole[unit])
        cells.append((*own, *total, count(row.calls), row.frame.timing))
    heading, *figures = align(cells, left=[5])
    room = layout.width - len(heading) - 2 if layout.width else None
    lines = [f"{heading}  name"]
    lines += [f"{f}  {describe(row.frame, room)}" for f, row in zip(figures, shown, strict=True)]
    if len(shown) < len(rows):
        lines.append(f"... and {plural(len(rows) - len(shown), 'more frame')}")
    return lines


def table_view(profile: Profile, layout: Layout) -> str:
    return "\n".join(table_lines(flat_rows(profile, merged_tree(profile)), layout)) + "\n"
