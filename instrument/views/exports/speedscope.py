"""speedscope's evented format. The order of its events is the tree's, not that of the run."""

import json
from typing import Any

from instrument import __version__
from instrument.base.formatting import printable
from instrument.profile.merge import merged_tree
from instrument.profile.model import Node, Profile
from instrument.views.exports import thread_title, unit_name, units_of, whole_number
from instrument.views.text import Layout


def _evented(profile: Profile, numbers: dict[str, int], root: Node, unit: str) -> dict[str, Any]:
    events: list[dict[str, Any]] = []
    path, now = [root], 0

    def close_up_to(node: Node) -> None:
        while path[-1] is not node:
            frame = numbers[path.pop().frame]
            if events[-1] == {"type": "O", "frame": frame, "at": now}:
                events.pop()  # nothing in this unit is beneath it
            else:
                events.append({"type": "C", "frame": frame, "at": now})

    for parent, node in root.descendants():
        close_up_to(parent)
        path.append(node)
        events.append({"type": "O", "frame": numbers[node.frame], "at": now})
        frame = profile.frames[node.frame]
        now += whole_number(node.self_time, frame) if frame.unit == unit else 0
    close_up_to(root)
    shown = unit_name(unit) if unit == "s" else "none"
    return {"type": "evented", "unit": shown, "startValue": 0, "endValue": now, "events": events}


def speedscope_view(profile: Profile, layout: Layout) -> str:
    numbers = {key: number for number, key in enumerate(profile.frames)}
    trees = [(thread_title(thread), thread.root) for thread in profile.threads]
    if len(trees) != 1:
        trees.insert(0, ("all threads", merged_tree(profile)))
    profiles = [
        {"name": title + f", in {unit_name(unit)}" * (unit != "s"), **evented}
        for unit in units_of(profile)
        for number, (title, root) in enumerate(trees)
        if (evented := _evented(profile, numbers, root, unit))["events"] or not number
    ]
    frames = [
        {"name": printable(frame.name)}
        | ({"file": printable(frame.file)} if frame.file else {})
        | ({"line": frame.line} if frame.line else {})
        for frame in profile.frames.values()
    ]
    document = {
        "$schema": "https://www.speedscope.app/file-format-schema.json",
        "exporter": f"cmake-instrument {__version__}",
        "name": printable(", ".join(dict.fromkeys(thread.program for thread in profile.threads))),
        "shared": {"frames": frames},
        "profiles": profiles,
    }
    return json.dumps(document, separators=(",", ":")) + "\n"
