"""Chooses the paths of a tree that fit in a few rows."""

import heapq
from dataclasses import dataclass, field
from itertools import count

from instrument.profile.model import Node, Profile

_PASSED_ON = 0.98  # of its total to one child, by a frame that only leads there
_SHORTEST_SKIP = 2
_HOT_PATH_SHARE = 0.7  # of the rows
_LEAST_OPENED = 0.02  # of the whole, for the hot path to go on


def ranks(
    profile: Profile, totals: dict[Node, float], whole: dict[str, float]
) -> dict[Node, float]:
    """Shares of the whole. A node ranks no lower than any beneath it, whatever their units."""
    scale = {key: 1 / (whole.get(frame.unit) or 1) for key, frame in profile.frames.items()}
    rank = {node: total * scale[node.frame] for node, total in totals.items()}
    for node in reversed(totals) if len(whole) > 1 else ():
        rank[node] = max(rank[node], *(rank[child] for child in node.children.values()), 0)
    return rank


def largest_nodes(
    profile: Profile, totals: dict[Node, float], whole: dict[str, float], top: int | None
) -> set[Node]:
    """They form a tree: the sort is stable, and parents come first."""
    if not top:
        return set(totals)
    return set(heapq.nlargest(top, totals, key=ranks(profile, totals, whole).__getitem__))


@dataclass
class Outline:
    shown: set[Node] = field(default_factory=set)
    # For a node whose next row is further down one chain: that row's node, and the frames between.
    skips: dict[Node, tuple[Node, int]] = field(default_factory=dict)


def _chain(profile: Profile, node: Node, rank: dict[Node, float]) -> list[Node]:
    """The functions that pass nearly all of `node`'s time down, and the one that gets it."""
    chain: list[Node] = []
    least = _PASSED_ON * rank[node]
    while node.children and least:
        node = max(node.children.values(), key=rank.__getitem__)
        if rank[node] < least:
            break
        chain.append(node)
        if profile.frames[node.frame].kind != "function":
            break
    return chain


def outline(
    profile: Profile, root: Node, rank: dict[Node, float], rows: int, may_skip: bool
) -> Outline:
    """The hottest path is opened first. The other rows go to the largest paths."""
    result, order = Outline(), count()
    waiting: list[tuple[float, int, Node]] = []

    def reveal(node: Node) -> list[Node]:
        below = list(node.children.values())
        if node is not root:
            result.shown.add(node)
            if may_skip and len(chain := _chain(profile, node, rank)) > _SHORTEST_SKIP:
                result.skips[node], below = (chain[-1], len(chain) - 1), chain[-1:]
        for child in below:
            heapq.heappush(waiting, (-rank[child], next(order), child))
        return below

    below = reveal(root)
    while below and len(result.shown) < int(_HOT_PATH_SHARE * rows):
        hottest = max(below, key=rank.__getitem__)
        below = reveal(hottest) if rank[hottest] >= _LEAST_OPENED else []
    while waiting and len(result.shown) < rows:
        if (node := heapq.heappop(waiting)[2]) not in result.shown:
            reveal(node)
    return result
