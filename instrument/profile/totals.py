"""Figures that follow from the tree: totals, and one row for each frame."""

from collections import Counter
from dataclasses import dataclass

from instrument.profile.model import Frame, Node, Profile


@dataclass
class Row:
    frame: Frame
    calls: int | None = None  # None for code that was only sampled
    self_time: float = 0.0
    total: float = 0.0
    samples: int = 0


def node_totals(profile: Profile, root: Node) -> dict[Node, float]:
    """The total of each node under `root`. Unlike units are never added."""
    pairs = list(root.descendants())
    totals = {node: node.self_time for _, node in pairs}
    for parent, node in reversed(pairs):
        if (
            parent is not root
            and profile.frames[parent.frame].unit == profile.frames[node.frame].unit
        ):
            totals[parent] += totals[node]
    return totals


def flat_rows(profile: Profile, root: Node) -> list[Row]:
    """Largest self time first. `root` is the profile's merged tree."""
    rows = {frame_id: Row(frame) for frame_id, frame in profile.frames.items()}
    for thread in profile.threads:
        for frame_id, calls in thread.calls.items():
            rows[frame_id].calls = (rows[frame_id].calls or 0) + calls

    totals = node_totals(profile, root)
    path = [root]
    on_path: Counter[str] = Counter()
    for parent, node in root.descendants():
        while path[-1] is not parent:
            on_path[path.pop().frame] -= 1
        row = rows[node.frame]
        row.self_time += node.self_time
        row.samples += node.samples
        if not on_path[node.frame]:  # recursion is counted once
            row.total += totals[node]
        on_path[node.frame] += 1
        path.append(node)
    return sorted(
        rows.values(),
        key=lambda row: (-row.self_time, -row.total, -(row.calls or 0), row.frame.name),
    )


def whole_by_unit(rows: list[Row]) -> dict[str, float]:
    """What a share is a share of."""
    whole: dict[str, float] = {}
    for row in rows:
        whole[row.frame.unit] = whole.get(row.frame.unit, 0.0) + row.self_time
    return whole
