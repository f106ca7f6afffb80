"""The default view: what ran, the large branches of the tree, and the top of each table."""

from instrument.profile.merge import merged_tree
from instrument.profile.model import Profile
from instrument.profile.totals import Row, flat_rows, whole_by_unit
from instrument.views.details import section_lines, sections_of
from instrument.views.table import table_lines
from instrument.views.text import Layout, amount, plural, printable
from instrument.views.tree import tree_lines

_TOP = 25
_WIDTH = 160
_NAMED_PROGRAMS = 3


def heading(profile: Profile, rows: list[Row]) -> str:
    programs = list(dict.fromkeys(thread.program for thread in profile.threads))
    title = ", ".join(programs[:_NAMED_PROGRAMS]) + (", ..." if programs[_NAMED_PROGRAMS:] else "")
    title += f" [{', '.join(profile.labels)}]" if profile.labels else ""
    facts = [
        *(amount(whole, unit) for unit, whole in whole_by_unit(rows).items()),
        plural(sum(row.calls or 0 for row in rows), "call"),
        plural(sum(row.samples for row in rows), "sample"),
        plural(sum(thread.members for thread in profile.threads), "thread"),
        plural(len({thread.pid for thread in profile.threads}), "process"),
    ]
    return printable(
        f"{title or 'nothing'}: {', '.join(facts)}{'' if profile.complete else ' (incomplete)'}"
    )


def overview(profile: Profile, layout: Layout) -> str:
    root = merged_tree(profile)
    rows = flat_rows(profile, root)
    layout = Layout(layout.width or _WIDTH, _TOP if layout.top is None else layout.top)
    tree = tree_lines(profile, root, whole_by_unit(rows), layout)
    lines = [heading(profile, rows), "", *tree, "", *table_lines(rows, layout)]
    for section in sections_of(profile, rows):
        lines += section_lines(section, layout.top) if section.is_brief else ()
    return "\n".join(lines) + "\n"
