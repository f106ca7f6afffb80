"""Makes the frames of two profiles the same frames, whatever a rebuild did to them."""

import re
from collections import Counter
from dataclasses import replace

from instrument.profile.merge import add_tree
from instrument.profile.model import Frame, Node, Profile
from instrument.profile.names import without_clone

_LIBRARY_VERSION = re.compile(r"(?<=\.so)(\.\d+)+$")
_ADDRESS = re.compile(r".*\+0x[0-9a-f]+")


def _canonical(frame: Frame) -> Frame:
    """Clones that replace a function are that function. Nameless code is one frame a binary."""
    if frame.kind != "function":
        return frame
    module = _LIBRARY_VERSION.sub("", frame.module)
    name, linkage_name = ("".join(without_clone(n)) for n in (frame.name, frame.linkage_name))
    if not linkage_name and _ADDRESS.fullmatch(name):
        name = f"[unnamed code in {module}]"
    if (name, linkage_name, module) == (frame.name, frame.linkage_name, frame.module):
        return frame
    return replace(frame, name=name, linkage_name=linkage_name, module=module)


def _by_name(frames: dict[str, Frame], others: dict[str, Frame]) -> dict[tuple[str, ...], Frame]:
    """Those that the other side lacks, if their names tell them apart."""
    taken = {frame.id for frame in others.values()}
    left = {frame.id: frame for frame in frames.values() if frame.id not in taken}.values()
    keyed = [((f.kind, f.linkage_name or f.name, f.unit), f) for f in left]
    uses = Counter(key for key, _ in keyed)
    return {key: frame for key, frame in keyed if uses[key] == 1}


def _renamed(profile: Profile, frames: dict[str, Frame]) -> Profile:
    result = replace(profile, frames={}, threads=[])
    inlined: dict[str, set[str]] = {}
    for old, frame in frames.items():
        result.add_frame(frame)
        inlined.setdefault(frame.id, set()).update(profile.frames[old].inlined)
    for key, marks in inlined.items():
        if marks != set(result.frames[key].inlined):
            result.frames[key] = replace(result.frames[key], inlined=tuple(sorted(marks)))
    for thread in profile.threads:
        root = Node()
        add_tree(root, thread.root, lambda old: frames[old].id)
        calls: Counter[str] = Counter()
        for old, count in thread.calls.items():
            calls[frames[old].id] += count
        result.threads.append(replace(thread, root=root, calls=dict(calls)))
    return result


def matched(before: Profile, after: Profile) -> tuple[Profile, Profile]:
    """A function that moved to another file or binary is matched by its name."""
    old, new = ({key: _canonical(f) for key, f in side.frames.items()} for side in (before, after))
    arrivals = _by_name(new, old)
    moves = {f.id: arrivals[key] for key, f in _by_name(old, new).items() if key in arrivals}
    for key, frame in old.items():
        if moved := moves.get(frame.id):
            old[key] = replace(moved, timing=frame.timing, clock=frame.clock)
    return _renamed(before, old), _renamed(after, new)
