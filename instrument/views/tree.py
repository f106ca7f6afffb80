"""The call tree over all threads, largest total first."""

from collections.abc import Iterator

from instrument.profile.merge import merged_tree
from instrument.profile.model import Node, Profile
from instrument.profile.totals import flat_rows, node_totals, whole_by_unit
from instrument.views.text import Layout, align, amount, count, describe, plural, share


def _branches(
    root: Node, totals: dict[Node, float], shown: set[Node]
) -> Iterator[tuple[int, Node]]:
    pending = [(-1, root)]
    while pending:
        depth, node = pending.pop()
        if node is not root:
            yield depth, node
        children = (child for child in node.children.values() if child in shown)
        pending += ((depth + 1, child) for child in sorted(children, key=totals.__getitem__))


def largest_nodes(
    profile: Profile, totals: dict[Node, float], whole: dict[str, float], top: int | None
) -> set[Node]:
    """They form a tree: a node ranks no lower than any beneath it, whatever their units."""
    rank = {
        node: total / (whole[profile.frames[node.frame].unit] or 1)
        for node, total in totals.items()
    }
    for node in reversed(totals) if len(whole) > 1 else ():
        rank[node] = max(rank[node], *(rank[child] for child in node.children.values()), 0)
    # The sort is stable, and parents come first.
    return set(sorted(totals, key=rank.__getitem__, reverse=True)[: top or None])


def tree_lines(profile: Profile, root: Node, whole: dict[str, float], layout: Layout) -> list[str]:
    totals = node_totals(profile, root)
    branches = list(_branches(root, totals, largest_nodes(profile, totals, whole, layout.top)))
    cells = [("total", "%", "self", "calls", "timing")]
    for _, node in branches:
        frame = profile.frames[node.frame]
        total = amount(totals[node], frame.unit), share(totals[node], whole[frame.unit])
        cells.append((*total, amount(node.self_time, frame.unit), count(node.calls), frame.timing))
    heading, *figures = align(cells, left=[4])
    lines = [f"{heading}  call tree"]
    for figure, (depth, node) in zip(figures, branches, strict=True):
        start = f"{figure}  {'  ' * depth}"
        room = layout.width - len(start) if layout.width else None
        lines.append(start + describe(profile.frames[node.frame], room))
    if len(branches) < len(totals):
        lines.append(f"... and {plural(len(totals) - len(branches), 'smaller path')}")
    return lines


def tree_view(profile: Profile, layout: Layout) -> str:
    root = merged_tree(profile)
    return (
        "\n".join(tree_lines(profile, root, whole_by_unit(flat_rows(profile, root)), layout)) + "\n"
    )
