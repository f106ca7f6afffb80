"""Shows who calls some frames, as a tree that is upside down.

Its top nodes are those frames, and each node's children are its callers. The figures on a line
are the top frame's, for the calls that came by way of that line's callers.

A recursive call has its count, under its callers as far as the outer call of the same frame. Its
time is part of the outermost call's, and shows under that one's callers.

A demoted function's calls are not known by path. The `callers` mode has them for its direct
callers, even for those under which no sample fell.
"""

from collections.abc import Collection, Iterable
from dataclasses import replace

from instrument.base.formatting import plural, printable
from instrument.profile.callers import callers_by_frame
from instrument.profile.metrics import metrics_by_node
from instrument.profile.model import CallsByCaller, Node, Profile
from instrument.profile.names import short_name
from instrument.profile.totals import Row, Summary, node_totals, summarise
from instrument.views.table import table_lines
from instrument.views.text import Layout
from instrument.views.tree import tree_lines

_DEFAULT_ROWS = 25
_FEWEST_ROWS = 3
_MOST_CALLERS = 64  # on one path
_TABLE_ROWS = 5
_OTHER_LINES = 5  # gaps, headings and notes
_HINT = "For counts by caller, record with INSTRUMENT_MODE=callers."


def _add_callers(profile: Profile, root: Node, node: Node, callers: list[Node]) -> Node:
    """Adds a node's calls along the path of its callers, innermost first, and returns the end."""
    unit = profile.frames[node.frame].unit
    end = root
    for step in (node, *callers):
        if profile.frames[step.frame].unit != unit:
            break
        end = end.child(step.frame)
        end.add(Node(calls=node.calls))
        if step is not node and step.frame == node.frame:
            break  # Recursion is folded, so the tree does not say who made this outer call.
    return end


def _inverted_tree(summary: Summary, frames: Collection[str]) -> Node:
    totals = node_totals(summary.profile, summary.root)
    node_metrics = metrics_by_node(summary.profile, summary.root)
    result = Node()
    path: list[Node] = []  # the callers of the current node, outermost first
    for parent, node in summary.root.descendants():
        while path and path[-1] is not parent:
            path.pop()
        if node.frame in frames:
            callers = list(reversed(path[-_MOST_CALLERS:]))
            end = _add_callers(summary.profile, result, node, callers)
            # A recursive call's total is already part of the outer call's.
            if not any(caller.frame == node.frame for caller in path):
                end.self_time += totals[node]
                for name, amounts in node_metrics.get(node, {}).items():
                    end.add_metrics({name: amounts.total})
        path.append(node)
    return result


def _add_counts(tree: Node, rows: Iterable[Row], callers: CallsByCaller) -> list[str]:
    """Puts in the counts that the call tree lacks. Returns notes on those that are unknown."""
    notes = []
    for row in rows:
        if not row.calls:
            continue
        top = tree.child(row.frame.id)
        counts = callers.get(row.frame.id)
        if counts:
            for caller, node in top.children.items():
                if caller not in counts:
                    node.calls = None  # The sampled path lacks a frame that made a tail call.
            for caller in sorted(counts, key=counts.__getitem__):  # Of equal times, the last leads.
                if caller:
                    top.child(caller).calls = counts[caller]
            unknown = row.calls - sum(counts.values())
            if unknown > 0:
                name = printable(short_name(row.frame.name))
                calls = plural(unknown, "call")
                notes.append(f"For {calls} of {name}, the caller is hidden or was not recorded.")
        elif top.calls is None and row.frame.kind == "function" and _HINT not in notes:
            notes.append(_HINT)
        top.calls = row.calls
    return notes


def _tree_rows(layout: Layout, table_height: int) -> int:
    if layout.top is not None:
        return layout.top
    if layout.height:
        return max(layout.height - table_height - _OTHER_LINES, _FEWEST_ROWS)
    return _DEFAULT_ROWS


def callers_view(profile: Profile, layout: Layout, frames: Collection[str]) -> str:
    """Returns the table rows of the frames with the given ids, and the tree of their callers."""
    summary = summarise(profile, layout.metric)
    rows = [row for row in summary.rows if row.frame.id in frames]
    table = table_lines(summary, rows, replace(layout, top=_TABLE_ROWS))
    root = _inverted_tree(summary, frames)
    # With a metric, the tree has only the paths that have some of it.
    notes = [] if layout.metric else _add_counts(root, rows, callers_by_frame(profile))
    tree_layout = replace(layout, top=_tree_rows(layout, len(table) + len(notes)))
    tree = tree_lines(summary, root, tree_layout, is_inverted=True)
    return "\n".join([*table, "", *tree, *map(layout.faint, notes)]) + "\n"
