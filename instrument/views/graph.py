"""The call tree for Graphviz: its largest paths, coloured by self time."""

import subprocess
from collections.abc import Iterator
from functools import partial

from instrument.base.errors import InstrumentError
from instrument.base.formatting import amount, plural, printable, share
from instrument.profile.merge import merged_tree
from instrument.profile.model import MEASURED, MERGED, Frame, Node, Profile
from instrument.profile.names import short_name
from instrument.profile.totals import flat_rows, node_totals, whole_by_unit
from instrument.views.folding import largest_nodes
from instrument.views.overview import heading
from instrument.views.text import Layout

_TOP = 40
_LONGEST_NAME = 48
_LEAST_NOTED = 0.005  # of the whole
# From no self time to the largest: pale yellow through orange to red. Black text stays readable.
_RAMP = ((255, 255, 240), (254, 217, 118), (253, 141, 60), (240, 80, 60))
_SHAPES = {"loop": "ellipse", "fork": "hexagon", "offload": "box3d", "waiting": "note"}
_LEGEND = (
    "ellipse: loop    hexagon: parallel loop or fork    dashed: not measured    red: self time"
)


def _quoted(*lines: str) -> str:
    """Graphviz reads backslashes and HTML entities inside quotes."""
    escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})
    return '"' + "\\n".join(printable(line).translate(escapes) for line in lines) + '"'


def _colour(heat: float) -> str:
    place = heat * (len(_RAMP) - 1)
    step = min(int(place), len(_RAMP) - 2)
    pairs = zip(_RAMP[step], _RAMP[step + 1], strict=True)
    return "#" + "".join(f"{round(low + (high - low) * (place - step)):02x}" for low, high in pairs)


def _label(frame: Frame, node: Node, total: float, whole: float, hidden: float) -> list[str]:
    name = short_name(frame.name) if frame.kind == "function" else frame.name
    lines = [name if len(name) <= _LONGEST_NAME else f"...{name[-_LONGEST_NAME:]}"]
    hidden = hidden if hidden >= _LEAST_NOTED * whole else 0
    for what, value in (("total", total), ("self", node.self_time), ("not shown", hidden)):
        if value and (what != "total" or total != node.self_time):
            lines.append(f"{what} {amount(value, frame.unit)} ({share(value, whole)})")
    facts = [plural(node.calls, "call")] if node.calls else []
    facts += [] if frame.timing == MEASURED else [frame.timing]
    return [*lines, ", ".join(facts)] if facts else lines


def _statements(profile: Profile, top: int) -> Iterator[str]:
    root = merged_tree(profile)
    rows = flat_rows(profile, root)
    whole, totals = whole_by_unit(rows), node_totals(profile, root)
    shown = largest_nodes(profile, totals, whole, top)
    numbers = {node: number for number, node in enumerate(totals) if node in shown}
    left_out = len(totals) - len(numbers)
    note = f"{plural(left_out, 'smaller path')} not shown    " if left_out else ""
    yield f"label={_quoted(heading(profile, rows), note + _LEGEND)}"

    def self_share(node: Node) -> float:
        return node.self_time / (whole[profile.frames[node.frame].unit] or 1)

    hottest = max(map(self_share, numbers), default=0) or 1
    for node, number in numbers.items():
        frame = profile.frames[node.frame]
        hidden = sum(
            totals[child]
            for child in node.children.values()
            if child not in shown and profile.frames[child.frame].unit == frame.unit
        )
        label = _label(frame, node, totals[node], whole[frame.unit], hidden)
        shape = _SHAPES.get("fork" if frame.is_parallel else frame.kind, "box")
        style = "filled" if frame.timing == MEASURED else "filled,dashed"
        ink = "gray35" if frame.timing == MERGED else "black"
        yield (
            f"n{number} [label={_quoted(*label)} tooltip={_quoted(frame.name)} shape={shape} "
            f'style="{style}" fontcolor={ink} fillcolor="{_colour(self_share(node) / hottest)}"]'
        )
        for child in (child for child in node.children.values() if child in shown):
            width = 1 + 3 * totals[child] / (whole[profile.frames[child.frame].unit] or 1)
            yield f"n{number} -> n{numbers[child]} [penwidth={width:.1f}]"


def dot_view(profile: Profile, layout: Layout) -> str:
    lines = [
        'graph [rankdir=LR fontname="sans-serif" labelloc=t nodesep=0.15 ranksep=0.35]',
        'node [fontname="sans-serif" fontsize=11]',
        "edge [color=gray45 arrowsize=0.6]",
        *_statements(profile, _TOP if layout.top is None else layout.top),
    ]
    return "digraph profile {\n" + "".join(f"  {line}\n" for line in lines) + "}\n"


def _drawn(kind: str, profile: Profile, layout: Layout) -> bytes:
    source = dot_view(profile, layout).encode(errors="backslashreplace")
    fix = "or write --format dot and draw it elsewhere"
    try:
        result = subprocess.run(["dot", f"-T{kind}"], input=source, capture_output=True)
    except OSError:
        raise InstrumentError(
            f"--format {kind} needs Graphviz's dot", f"install it, {fix}"
        ) from None
    if result.returncode:
        cause = result.stderr.decode(errors="replace").strip()
        raise InstrumentError(f"dot failed ({cause})", f"lower --top, {fix}")
    return result.stdout


svg_view, png_view = partial(_drawn, "svg"), partial(_drawn, "png")
