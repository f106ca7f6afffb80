"""The call tree over all threads, largest total first."""

from collections.abc import Iterator

from instrument.base.formatting import align, amount, count, plural, share
from instrument.profile.merge import merged_tree
from instrument.profile.model import Node, Profile
from instrument.profile.totals import flat_rows, node_totals, whole_by_unit
from instrument.views.folding import Outline, outline, ranks
from instrument.views.text import Layout, describe

_DEEPEST_INDENT = 100  # levels. A deeper row gives its depth as a number


def _branches(
    root: Node, totals: dict[Node, float], chosen: Outline
) -> Iterator[tuple[int, int, Node, bool]]:
    """Each row's depth, the frames skipped above it, its node, and whether it is folded."""
    pending = [(-1, 0, root)]
    while pending:
        depth, skipped, node = pending.pop()
        end, between = chosen.skips.get(node, (None, 0))
        below = [
            child for child in ([end] if end else node.children.values()) if child in chosen.shown
        ]
        if node is not root:
            yield depth, skipped, node, bool(node.children) and not below
        pending += ((depth + 1, between, child) for child in sorted(below, key=totals.__getitem__))


def _indent(depth: int, room: int | None, step: int) -> str:
    most = _DEEPEST_INDENT if room is None else max(room // 2 // step, 1)
    return " " * step * depth if depth <= most else f"[{depth}] ".rjust(step * most)


def tree_lines(
    profile: Profile, root: Node, whole: dict[str, float], layout: Layout, is_inverted: bool = False
) -> list[str]:
    totals, is_wide = node_totals(profile, root), not layout.is_narrow
    if layout.top:
        may_skip = len(totals) > layout.top and not is_inverted
        chosen = outline(profile, root, ranks(profile, totals, whole), layout.top, may_skip)
    else:
        chosen = Outline(set(totals))
    branches = list(_branches(root, totals, chosen))
    has_self = is_wide and not is_inverted
    cells = [("total", "%", *["self"] * has_self, "calls", "timing" * is_wide)]
    for _, _, node, _ in branches:
        frame = profile.frames[node.frame]
        total = amount(totals[node], frame.unit), share(totals[node], whole[frame.unit])
        own = [amount(node.self_time, frame.unit)] * has_self
        cells.append((*total, *own, count(node.calls), layout.timing(frame)))
    heading, *figures = align(cells, left=[len(cells[0]) - 1])
    lines = [layout.bold(f"{heading}  {'called by' if is_inverted else 'call tree'}")]
    for text, (depth, skipped, node, is_folded) in zip(figures, branches, strict=True):
        frame = profile.frames[node.frame]
        start = _indent(depth, layout.room(len(text) + 2), 1 + is_wide)
        start += f"({skipped} more) " * bool(skipped) + "+ " * is_folded
        name = describe(frame, layout.room(len(text) + 2 + len(start)))
        heated = layout.heated(text, totals[node], whole[frame.unit])
        lines.append(f"{heated}  {layout.faint(start)}{name}")
    if len(branches) < len(totals):
        lines.append(layout.faint(f"... and {plural(len(totals) - len(branches), 'folded path')}"))
    return lines


def tree_view(profile: Profile, layout: Layout) -> str:
    root = merged_tree(profile)
    whole = whole_by_unit(flat_rows(profile, root))
    return "\n".join(tree_lines(profile, root, whole, layout)) + "\n"
