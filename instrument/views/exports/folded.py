"""Folded stacks, as flamegraph.pl reads them: a line for each path, with its self time."""

import re

from instrument.base.errors import unknown
from instrument.base.formatting import printable
from instrument.profile.merge import merged_tree
from instrument.profile.model import Profile
from instrument.views.exports import units_of, whole_number
from instrument.views.text import Layout

# What would part a stack, or pass for the first of two counts.
_SYNTAX = re.compile(r";|\s(?=[\d.]+$)")


def folded_unit(profile: Profile, layout: Layout) -> str:
    units = units_of(profile)
    if layout.unit and layout.unit not in units:
        raise unknown("unit", layout.unit, units)
    return layout.unit or units[0]


def folded_view(profile: Profile, layout: Layout) -> str:
    root, unit, frames = merged_tree(profile), folded_unit(profile, layout), profile.frames
    names = {
        key: _SYNTAX.sub(lambda match: f"\\x{ord(match[0]):02x}", printable(frame.name))
        for key, frame in frames.items()
    }
    lines, above = [], {root: ""}
    for parent, node in root.descendants():
        stack, frame = above[parent] + names[node.frame], frames[node.frame]
        if node.children:
            above[node] = f"{stack};"
        if frame.unit == unit and (value := whole_number(node.self_time, frame)):
            lines.append(f"{stack} {value}\n")
    return "".join(lines)
