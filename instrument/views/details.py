"""What modules recorded beyond calls and times, as each lays it out."""

from collections.abc import Iterator
from dataclasses import replace

from instrument.base.errors import MALFORMED_DATA
from instrument.base.formatting import align, clipped, plural, printable
from instrument.modules.api import Section
from instrument.profile.merge import merged_tree
from instrument.profile.model import Profile
from instrument.profile.totals import Row, flat_rows
from instrument.registry import all_modules
from instrument.views.text import Layout


def _checked(section: Section) -> Section:
    rows = [[*map(str, row)] for row in section.rows]
    if any(len(row) != len(section.heading) for row in rows):
        raise ValueError("a row does not fit its heading")
    owners = [{*keys} for keys in section.row_frames]
    return replace(section, title=str(section.title), rows=rows, row_frames=owners)


def sections_of(profile: Profile, rows: list[Row]) -> Iterator[Section]:
    """Details may come from a stored report that somebody changed."""
    modules = [module for module in all_modules() if module.name in profile.details]
    frames = {row.frame.id: row for row in rows} if modules else {}
    for module in modules:
        try:
            sections = [*map(_checked, module.sections(profile.details[module.name], frames))]
        except MALFORMED_DATA:
            title = f"The details of the module '{module.name}' are damaged, and left out"
            sections = [Section(title, (), ())]
        yield from sections


def section_lines(section: Section, layout: Layout) -> Iterator[str]:
    shown, room = section.rows[: layout.top or None], layout.room(0)
    if section.title or shown:
        yield ""
    if section.title:
        yield layout.bold(clipped(printable(section.title), room))
    if shown:
        columns = range(len(section.heading))[-section.text_columns :]
        cells = [[printable(cell) for cell in row] for row in (section.heading, *shown)]
        heading, *lines = (clipped(line.rstrip(), room) for line in align(cells, left=columns))
        yield from (layout.bold(heading), *lines)
    if left_out := len(section.rows) - len(shown):
        yield layout.faint(f"... and {plural(left_out, 'more row')} in --format details")


def details_view(profile: Profile, layout: Layout) -> str:
    sections = sections_of(profile, flat_rows(profile, merged_tree(profile)))
    layout = replace(layout, full_names=True)
    lines = [line for section in sections for line in section_lines(section, layout)]
    return "\n".join(lines[1:] or ["no module recorded any details"]) + "\n"
