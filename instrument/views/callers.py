"""Who calls some frames: the tree turned upside down, with their figures by way of each caller."""

from collections.abc import Collection
from dataclasses import replace

from instrument.profile.merge import merged_tree
from instrument.profile.model import Node, Profile
from instrument.profile.totals import flat_rows, node_totals, whole_by_unit
from instrument.views.table import table_lines
from instrument.views.text import Layout
from instrument.views.tree import tree_lines

_TOP = 25
_DEEPEST = 64  # callers, for a path
_OTHER_LINES = 5


def _inverted(profile: Profile, root: Node, frames: Collection[str]) -> Node:
    totals, result = node_totals(profile, root), Node()
    path = [root]
    for parent, node in root.descendants():
        while path[-1] is not parent:
            path.pop()
        if node.frame in frames:
            unit, place = profile.frames[node.frame].unit, result
            for caller in (node, *path[:0:-1][:_DEEPEST]):
                if profile.frames[caller.frame].unit != unit:
                    break
                place = place.child(caller.frame)
                place.add(Node(calls=node.calls))
            if all(caller.frame != node.frame for caller in path):  # recursion is counted once
                place.self_time += totals[node]
        path.append(node)
    return result


def callers_view(profile: Profile, layout: Layout, frames: Collection[str]) -> str:
    root = merged_tree(profile)
    rows = flat_rows(profile, root)
    whole, own = whole_by_unit(rows), [row for row in rows if row.frame.id in frames]
    table = table_lines(own, replace(layout, top=_OTHER_LINES), whole)
    fitting = max(layout.height - len(table) - _OTHER_LINES, 3) if layout.height else _TOP
    layout = replace(layout, top=fitting if layout.top is None else layout.top)
    tree = tree_lines(profile, _inverted(profile, root, frames), whole, layout, is_inverted=True)
    return "\n".join([*table, "", *tree]) + "\n"
