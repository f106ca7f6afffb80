"""The default view: what ran, the large branches of the tree, and the top of each table."""

from dataclasses import replace

from instrument.base.formatting import amount, clipped, plural, printable
from instrument.modules.api import Section
from instrument.profile.merge import merged_tree
from instrument.profile.model import Node, Profile
from instrument.profile.totals import Row, flat_rows, whole_by_unit
from instrument.views.details import section_lines, sections_of
from instrument.views.table import table_lines
from instrument.views.text import Layout
from instrument.views.tree import tree_lines

_TOP = 25
_WIDTH = 160
_FIXED_LINES = 7  # the title, and the gap, heading and last line of the tree and the table
_FEWEST_ROWS = 3
_NAMED_PROGRAMS = 3


def title_of(profile: Profile) -> str:
    programs = list(dict.fromkeys(thread.program for thread in profile.threads))
    title = ", ".join(programs[:_NAMED_PROGRAMS]) + (", ..." if programs[_NAMED_PROGRAMS:] else "")
    return title + (f" [{', '.join(profile.labels)}]" if profile.labels else "") or "nothing"


def facts_of(profile: Profile, rows: list[Row]) -> list[str]:
    earlier = sum(thread.earlier_processes for thread in profile.threads)
    processes = plural(len({thread.pid for thread in profile.threads}) + earlier, "process")
    return [
        *(amount(whole, unit) for unit, whole in whole_by_unit(rows).items()),
        plural(sum(row.calls or 0 for row in rows), "call"),
        plural(sum(row.samples for row in rows), "sample"),
        plural(sum(thread.members for thread in profile.threads), "thread"),
        processes + ("" if profile.complete else " (incomplete)"),
    ]


def heading(profile: Profile, rows: list[Row]) -> str:
    return printable(f"{title_of(profile)}: {', '.join(facts_of(profile, rows))}")


def _module_lines(sections: list[Section], layout: Layout, room: int | None) -> list[str]:
    """With as many rows of each as there is room for."""
    for top in range(layout.top or 0, -1, -1):
        shape = replace(layout, top=top or min(layout.top or 0, 1))
        lines = [line for section in sections for line in section_lines(section, shape)]
        if room is None or len(lines) <= max(room, 0):
            return lines
    return [*lines[: max((room or 0) - 1, 0)], layout.faint("... and more in --format details")]


def overview(profile: Profile, layout: Layout) -> str:
    root = merged_tree(profile)
    return overview_of(profile, root, flat_rows(profile, root), layout)


def overview_of(profile: Profile, root: Node, rows: list[Row], layout: Layout) -> str:
    """For a caller that has the merged tree and its rows."""
    title = layout.bold(clipped(heading(profile, rows), layout.room(0)))
    room = layout.height - _FIXED_LINES if layout.height and layout.top is None else None
    layout = replace(layout, top=_TOP if layout.top is None else layout.top)
    sections = [section for section in sections_of(profile, rows) if section.is_brief]
    modules = _module_lines(sections, layout, None if room is None else room * 2 // 5)
    in_tree = in_table = layout.top
    if room is not None:
        room = max(room - len(modules), 2 * _FEWEST_ROWS)
        in_table = min(room * 2 // 5, len(rows))
        in_tree = room - in_table
    layout = replace(layout, width=layout.width or _WIDTH)
    tree = tree_lines(profile, root, whole_by_unit(rows), replace(layout, top=in_tree))
    table = table_lines(rows, replace(layout, top=in_table))
    return "\n".join([title, "", *tree, "", *table, *modules]) + "\n"
