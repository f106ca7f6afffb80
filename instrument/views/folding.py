"""Chooses which paths of a large call tree to show in a few rows. The others are folded away."""

import heapq
import itertools
from dataclasses import dataclass, field

from instrument.profile.model import Node, Profile

_PASS_THROUGH_SHARE = 0.98  # a frame that gives one child this much of its total only leads there
_FEWEST_SKIPPED = 2  # frames
_HOT_PATH_ROWS = 0.7  # the share of the rows that the hottest path may take
_HOT_PATH_END = 0.02  # the hottest path ends at a node with less than this share of the whole


def ranks(
    profile: Profile, totals: dict[Node, float], wholes: dict[str, float]
) -> dict[Node, float]:
    """Returns how important each node is: its total, as a share of the whole in its unit.

    A node ranks no lower than any node beneath it, even if that has another unit.
    """
    scales = {key: 1 / (wholes.get(frame.unit) or 1) for key, frame in profile.frames.items()}
    rank = {node: total * scales[node.frame] for node, total in totals.items()}
    if len(wholes) > 1:
        for node in reversed(totals):  # so children come first
            for child in node.children.values():
                rank[node] = max(rank[node], rank[child])
    return rank


def largest_nodes(
    profile: Profile, totals: dict[Node, float], wholes: dict[str, float], top: int | None
) -> set[Node]:
    """Returns the `top` nodes that rank highest, or all if `top` is 0 or None.

    Each one's parent is among them, because the sort is stable and parents come first.
    """
    if not top:
        return set(totals)
    return set(heapq.nlargest(top, totals, key=ranks(profile, totals, wholes).__getitem__))


@dataclass(frozen=True)
class Skip:
    """A chain of frames that only pass time down, and that are left out."""

    end: Node  # the node that gets the time, and is shown next
    frame_count: int


@dataclass
class Outline:
    """The part of a tree that is shown."""

    shown: set[Node] = field(default_factory=set)
    skips: dict[Node, Skip] = field(default_factory=dict)  # by the node above the chain


def _skip_below(profile: Profile, node: Node, rank: dict[Node, float]) -> Skip | None:
    """Follows the functions that pass nearly all of a node's time down, if there are enough."""
    chain: list[Node] = []
    least = _PASS_THROUGH_SHARE * rank[node]
    while node.children and least:
        node = max(node.children.values(), key=rank.__getitem__)
        if rank[node] < least:
            break
        chain.append(node)
        if profile.frames[node.frame].kind != "function":
            break
    if len(chain) - 1 < _FEWEST_SKIPPED:
        return None
    return Skip(chain[-1], len(chain) - 1)


def outline(
    profile: Profile, root: Node, rank: dict[Node, float], rows: int, may_skip: bool
) -> Outline:
    """Chooses up to `rows` nodes: first along the hottest path, then the largest of the others."""
    result = Outline()
    # A heap of the nodes whose caller is shown. The number keeps equal ranks in their order.
    candidates: list[tuple[float, int, Node]] = []
    numbers = itertools.count()

    def offer(nodes: list[Node]) -> list[Node]:
        for node in nodes:
            heapq.heappush(candidates, (-rank[node], next(numbers), node))
        return nodes

    def show(node: Node) -> list[Node]:
        """Returns the nodes that may now be shown beneath it."""
        result.shown.add(node)
        skip = _skip_below(profile, node, rank) if may_skip else None
        if skip:
            result.skips[node] = skip
            return offer([skip.end])
        return offer(list(node.children.values()))

    below = offer(list(root.children.values()))
    while below and len(result.shown) < int(_HOT_PATH_ROWS * rows):
        hottest = max(below, key=rank.__getitem__)
        if rank[hottest] < _HOT_PATH_END:
            break
        below = show(hottest)
    while candidates and len(result.shown) < rows:
        _, _, node = heapq.heappop(candidates)
        if node not in result.shown:
            show(node)
    return result
