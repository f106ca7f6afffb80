"""A profile as columns of numbers, which pack small and parse fast. model.js reads them."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from instrument.modules.api import Section
from instrument.profile.model import Frame, Profile, Thread
from instrument.profile.names import short_name, spellings
from instrument.registry import all_modules
from instrument.views.exports import whole_number

# The colours of page.css, by the module that records a frame.
_FAMILIES = {"halide": "halide", "hexagon": "halide", "etdump": "operator", "vgf": "operator"}
_FAMILIES |= {"graph_passes": "pass", "functions": "function"}
_LONGEST_SHORT_NAME = 60


def _indexed(values: Iterable[str]) -> dict[str, list[Any]]:
    known: dict[str, int] = {}
    return {"index": [known.setdefault(value, len(known)) for value in values], "values": [*known]}


def frame_columns(profile: Profile) -> dict[str, Any]:
    frames = profile.frames.values()
    counted = {key for thread in profile.threads for key in thread.calls}
    families = {k: _FAMILIES.get(m.name, "other") for m in all_modules() for k in m.frame_kinds}

    def family(frame: Frame) -> str:
        name = families.get(frame.kind, "other")
        if name == "function" and counted and frame.id not in counted:
            return "library"
        return "dsp" if name == "halide" and frame.clock == "device" else name

    shorts = [
        short_name(frame.name) if frame.kind == "function" else frame.name for frame in frames
    ]
    uses = Counter(shorts)
    for number, frame in enumerate(frames):  # template arguments may be all that tells two apart
        if uses[shorts[number]] > 1 and "<...>" in shorts[number]:
            longer = spellings(frame.name)[-2:][0]
            shorts[number] = longer if len(longer) <= _LONGEST_SHORT_NAME else shorts[number]
    return {
        "name": [frame.name for frame in frames],
        "short": [
            short if short != f.name else "" for short, f in zip(shorts, frames, strict=True)
        ],
        "line": [frame.line or 0 for frame in frames],
        "family": _indexed(map(family, frames)),
        **{
            key: _indexed(getattr(frame, key) or "" for frame in frames)
            for key in ("kind", "module", "file", "timing", "unit")
        },
    }


def thread_columns(thread: Thread, profile: Profile, numbers: Mapping[str, int]) -> dict[str, Any]:
    """Its nodes, depth first. Calls that are not known are -1, and times are nanoseconds."""
    depths, frames = {thread.root: -1}, profile.frames
    for parent, node in thread.root.descendants():
        depths[node] = depths[parent] + 1
    del depths[thread.root]
    return {
        "depth": [*depths.values()],
        "frame": [numbers[node.frame] for node in depths],
        "calls": [-1 if node.calls is None else node.calls for node in depths],
        "self": [whole_number(node.self_time, frames[node.frame]) for node in depths],
        "counted": [numbers[key] for key in thread.calls],
        "counts": [*thread.calls.values()],
    }


def section_data(section: Section, numbers: Mapping[str, int]) -> dict[str, Any]:
    def known(keys: Iterable[str]) -> list[int]:
        return [numbers[key] for key in keys if key in numbers]

    return {
        "title": section.title,
        "heading": section.heading,
        "rows": section.rows,
        "textColumns": section.text_columns,
        "about": known(section.about),
        "rowFrames": [*map(known, section.row_frames)],
    }
