"""Callgrind's format, for KCachegrind: self time in each unit and calls, by function and caller."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator

from instrument.base.formatting import printable
from instrument.profile.merge import merged_tree
from instrument.profile.model import Frame, Node, Profile
from instrument.profile.totals import flat_rows, node_totals
from instrument.views.exports import unit_name, units_of, whole_number
from instrument.views.text import Layout

# Readers take a function's total from the calls to it, so every function needs a caller.
_ROOT = Frame("[all]", "marker")


def _edges(profile: Profile, root: Node) -> dict[str, dict[str, list[float]]]:
    """Calls and total time, by caller and callee. Recursion is counted once."""
    totals = node_totals(profile, root)
    edges: dict[str, dict[str, list[float]]] = defaultdict(dict)
    path, open_frames = [root], Counter[str]()
    for parent, node in root.descendants():
        while path[-1] is not parent:
            open_frames[path.pop().frame] -= 1
        edge = edges[parent.frame].setdefault(node.frame, [0, 0.0])
        edge[0] += node.calls or 0
        edge[1] += 0 if open_frames[node.frame] else totals[node]
        open_frames[node.frame] += 1
        path.append(node)
    return edges


class _Names:
    """Each is written once, and by its number after that."""

    def __init__(self) -> None:
        self._numbers: dict[tuple[str, str], int] = {}

    def _named(self, kind: str, name: str) -> str:
        if number := self._numbers.get((kind, name)):
            return f"({number})"
        number = self._numbers[kind, name] = len(self._numbers) + 1
        return f"({number}) {printable(name).strip() or '???'}"

    def lines(self, frame: Frame, *keys: str) -> Iterator[str]:
        names = {"ob": frame.module, "fl": frame.path or frame.file or "", "fn": frame.name}
        for key, (kind, name) in zip(keys, names.items(), strict=True):
            yield f"{key}={self._named(kind, name)}"


def callgrind_view(profile: Profile, layout: Layout) -> str:
    root, units, names = merged_tree(profile), units_of(profile), _Names()
    rows, edges = flat_rows(profile, root), _edges(profile, root)

    def costs(frame: Frame, time: float) -> list[int]:
        return [whole_number(time, frame) * (unit == frame.unit) for unit in units]

    def spelt(line: int | None, *figures: int) -> str:
        return " ".join(map(str, (max(line or 0, 0), *figures)))

    own = [(_ROOT, "", [0] * (len(units) + 1))]
    own += [(r.frame, r.frame.id, [*costs(r.frame, r.self_time), r.calls or 0]) for r in rows]
    events = (re.sub(r"\W", "_", unit_name(unit)).capitalize() for unit in units)
    lines = ["# callgrind format", "version: 1", "creator: cmake-instrument", "positions: line"]
    lines.append(f"events: {' '.join(events)} Calls")
    lines.append(
        f"summary: {' '.join(str(sum(c)) for c in zip(*(c for *_, c in own), strict=True))}"
    )
    for frame, key, figures in own:
        lines += ["", *names.lines(frame, "ob", "fl", "fn"), spelt(frame.line, *figures)]
        for callee_key, (calls, time) in edges[key].items():
            callee = profile.frames[callee_key]
            lines += names.lines(callee, "cob", "cfi", "cfn")
            # After calls=0, readers would add the cost to the caller's own.
            lines.append(f"calls={max(int(calls), 1)} {spelt(callee.line)}")
            lines.append(spelt(frame.line, *costs(callee, time)))
    return "\n".join(lines) + "\n"
