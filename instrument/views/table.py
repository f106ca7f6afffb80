"""The flat table: one row for each frame, largest self time first."""

from instrument.base.formatting import align, amount, count, plural, share
from instrument.profile.merge import merged_tree
from instrument.profile.model import Profile
from instrument.profile.totals import Row, flat_rows, sorted_rows, whole_by_unit
from instrument.views.text import Layout, describe


def table_lines(
    rows: list[Row], layout: Layout, whole: dict[str, float] | None = None
) -> list[str]:
    whole, is_wide = whole or whole_by_unit(rows), not layout.is_narrow
    shown = sorted_rows(rows, layout.sort)[: layout.top or None]
    cells = [("self", "%", "total", *["%"] * is_wide, "calls", "timing" * is_wide)]
    for row in shown:
        frame = row.frame
        unit, part = frame.unit, whole[frame.unit]
        own = amount(row.self_time, unit), share(row.self_time, part)
        is_leaf = row.total == row.self_time
        total = own if is_leaf else (amount(row.total, unit), share(row.total, part))
        if is_wide:
            cells.append((*own, *total, count(row.calls), frame.timing))
        else:
            cells.append((*own, total[0], count(row.calls), layout.timing(frame)))
    heading, *figures = align(cells, left=[len(cells[0]) - 1])
    room = layout.room(len(heading) + 2)
    lines = [layout.bold(f"{heading}  name{'' if is_wide else ' (~ sampled, ^ merged)'}")]
    for text, row in zip(figures, shown, strict=True):
        if layout.has_colour:
            text = layout.heated(text, row.self_time, whole[row.frame.unit])
        lines.append(f"{text}  {describe(row.frame, room)}")
    if len(shown) < len(rows):
        lines.append(layout.faint(f"... and {plural(len(rows) - len(shown), 'more frame')}"))
    return lines


def table_view(profile: Profile, layout: Layout) -> str:
    return "\n".join(table_lines(flat_rows(profile, merged_tree(profile)), layout)) + "\n"
