"""Folded stacks, as flamegraph.pl reads them: a line for each call path, with its self time.

The format holds one number for each path, so it has the time in one unit, or one metric.
"""

import re

from instrument.base.errors import unknown
from instrument.base.formatting import printable
from instrument.profile.merge import merged_tree
from instrument.profile.metrics import measured_by
from instrument.profile.model import Profile
from instrument.views.exports import unit_name, units_of, whole_number
from instrument.views.text import Layout

# A semicolon would split a name, and a number at its end would pass for the first of two counts.
_SYNTAX = re.compile(r";|\s(?=[\d.]+$)")


def _chosen_unit(profile: Profile, layout: Layout) -> str:
    units = [layout.metric.unit] if layout.metric else units_of(profile)
    if layout.unit and layout.unit not in units:
        raise unknown("unit", layout.unit, units)
    return layout.unit or units[0]


def _escaped(name: str) -> str:
    return _SYNTAX.sub(lambda match: f"\\x{ord(match[0]):02x}", printable(name))


def explain_figures(profile: Profile, layout: Layout) -> str:
    """Says what the numbers of folded_view() are, because the format itself cannot."""
    unit = _chosen_unit(profile, layout)
    if layout.metric:
        return f"the figures are {layout.metric.name} ({unit_name(unit)})"
    text = f"the figures are {unit_name(unit)}"
    for other in units_of(profile):
        if other != unit:
            text += f"; --unit {other} gives the rest"
    return text


def folded_view(profile: Profile, layout: Layout) -> str:
    """Returns the folded stacks."""
    unit = _chosen_unit(profile, layout)
    profile = measured_by(profile, layout.metric)
    frames = profile.frames
    names = {key: _escaped(frame.name) for key, frame in frames.items()}
    root = merged_tree(profile)
    prefixes = {root: ""}  # for each node with children, the start of their lines
    lines = []
    for parent, node in root.descendants():
        stack = prefixes[parent] + names[node.frame]
        if node.children:
            prefixes[node] = f"{stack};"
        if frames[node.frame].unit != unit:
            continue
        value = whole_number(node.self_time, unit)
        if value:
            lines.append(f"{stack} {value}\n")
    return "".join(lines)
