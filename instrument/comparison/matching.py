"""Gives a function the same frame id in two profiles, whatever a rebuild did to it.

A rebuild may change a library's version, the suffix of a compiler's clone, the address of code
without a name, or the file or binary that a function is in. instructions.py does the same for the
operators of a model that was exported again.
"""

import re
from dataclasses import replace

from instrument.comparison.instructions import counterparts
from instrument.profile.merge import add_tree
from instrument.profile.model import MERGED, Frame, Node, Profile, Thread
from instrument.profile.names import without_clone

_LIBRARY_VERSION = re.compile(r"(?<=\.so)(\.\d+)+$")
_ADDRESS = re.compile(r".*\+0x[0-9a-f]+")

_Renaming = dict[str, Frame]  # the frame that takes the place of each id


def _without_clone_number(name: str) -> str:
    """Turns `f.constprop.3` into `f`, and `f.part.7` into `f.part`."""
    function, piece = without_clone(name)
    return function + piece


def _canonical(frame: Frame) -> Frame:
    """Returns the frame without the parts of its names that differ from build to build."""
    if frame.kind != "function":
        return frame
    module = _LIBRARY_VERSION.sub("", frame.module)
    name = _without_clone_number(frame.name)
    linkage_name = _without_clone_number(frame.linkage_name)
    if not linkage_name and _ADDRESS.fullmatch(name):
        name = f"[unnamed code in {module}]"
    if (name, linkage_name, module) == (frame.name, frame.linkage_name, frame.module):
        return frame
    return replace(frame, name=name, linkage_name=linkage_name, module=module)


def _unmatched_by_name(side: _Renaming, other_side: _Renaming) -> dict[tuple[str, ...], Frame]:
    """Returns the frames that the other side lacks, except any that share their name."""
    other_ids = {frame.id for frame in other_side.values()}
    namesakes: dict[tuple[str, ...], dict[str, Frame]] = {}
    for frame in side.values():
        if frame.id not in other_ids:
            key = (frame.kind, frame.linkage_name or frame.name, frame.unit)
            namesakes.setdefault(key, {})[frame.id] = frame
    unique = {}
    for name, frames in namesakes.items():
        if len(frames) == 1:
            (unique[name],) = frames.values()
    return unique


def _follow_moves(before: _Renaming, after: _Renaming) -> None:
    """Gives a function that moved to another file or binary its new place in `before` too."""
    arrived = _unmatched_by_name(after, before)
    moves = {}
    for name, frame in _unmatched_by_name(before, after).items():
        if name in arrived:
            moves[frame.id] = arrived[name]
    for key, frame in before.items():
        if frame.id in moves:
            before[key] = replace(moves[frame.id], timing=frame.timing, clock=frame.clock)


def _renamed_thread(thread: Thread, renaming: _Renaming) -> Thread:
    root = Node()
    add_tree(root, thread.root, lambda old_id: renaming[old_id].id)
    calls: dict[str, int] = {}
    for old_id, count in thread.calls.items():
        new_id = renaming[old_id].id
        calls[new_id] = calls.get(new_id, 0) + count
    return replace(thread, root=root, calls=calls, callers={})


def _renamed(profile: Profile, renaming: _Renaming) -> Profile:
    threads = [_renamed_thread(thread, renaming) for thread in profile.threads]
    result = replace(profile, frames={}, threads=threads)
    # Where several frames become one, it holds all that was inlined in any of them.
    inlined: dict[str, set[str]] = {}
    for old_id, frame in renaming.items():
        result.add_frame(frame)
        inlined.setdefault(frame.id, set()).update(profile.frames[old_id].inlined)
    for key, marks in inlined.items():
        if marks != set(result.frames[key].inlined):
            result.frames[key] = replace(result.frames[key], inlined=tuple(sorted(marks)))
    return result


def _merge_as_in(profile: Profile, other: Profile) -> None:
    """Where `other` counts a small part of a pipeline in its parent, does the same in `profile`.

    Otherwise a loop that became too fast to time would make its parent look slower.
    """
    keys = set()
    for key, frame in other.frames.items():
        is_timed_here = key in profile.frames and profile.frames[key].timing != MERGED
        if frame.timing == MERGED and frame.within and is_timed_here:
            keys.add(key)
            profile.frames[key] = replace(profile.frames[key], timing=MERGED)
    if not keys:
        return
    for thread in profile.threads:
        holders: dict[Node, Node] = {}  # for each merged node, the one that has its time
        for parent, node in thread.root.descendants():
            if parent.frame and profile.frames[node.frame].timing == MERGED:
                holders[node] = holders.get(parent, parent)
            if node.frame in keys and node in holders:
                holders[node].add(Node(self_time=node.self_time, samples=node.samples))
                node.self_time = node.samples = 0


def matched(before: Profile, after: Profile) -> tuple[Profile, Profile]:
    """Returns copies of both profiles, in which the same function has the same id."""
    renaming_before = {key: _canonical(frame) for key, frame in before.frames.items()}
    renaming_after = {key: _canonical(frame) for key, frame in after.frames.items()}
    _follow_moves(renaming_before, renaming_after)
    renaming_before |= counterparts(before.frames.values(), after.frames.values())
    before, after = _renamed(before, renaming_before), _renamed(after, renaming_after)
    _merge_as_in(before, after)
    _merge_as_in(after, before)
    return before, after
