"""Tells a change in the compiler's inlining from a change in the program.

A function that is no longer inlined shows up as a new frame with many calls, although the program
does the same work. Each frame lists the functions that are inlined in it, as marks of the form
`name@file`, and that is how such a frame is recognised.
"""

from collections.abc import Collection

from instrument.profile.model import Frame, Profile
from instrument.profile.names import inline_mark, without_clone


def _callers_by_frame(profile: Profile) -> dict[str, set[str]]:
    callers: dict[str, set[str]] = {}
    for thread in profile.threads:
        for parent, node in thread.root.descendants():
            callers.setdefault(node.frame, set()).add(parent.frame)
    return callers


def _mark_of(frame: Frame) -> str:
    name, _ = without_clone(frame.name)
    return inline_mark(name, frame.file)


def _lost_marks(first: Profile, second: Profile) -> set[str]:
    """Returns the marks that some frame has in `first`, but not in `second`."""
    lost: set[str] = set()
    for key, frame in first.frames.items():
        if frame.inlined and key in second.frames:
            lost |= set(frame.inlined) - set(second.frames[key].inlined)
    return lost


def _was_inlined_in_a_caller(frame: Frame, callers: set[str], first: Profile) -> bool:
    mark = _mark_of(frame)
    return any(key in first.frames and mark in first.frames[key].inlined for key in callers)


def _no_longer_inlined(first: Profile, second: Profile) -> set[str]:
    """Returns the ids of the functions that `second` calls where `first` had them inlined."""
    lost_marks = _lost_marks(first, second)
    found = set()
    new_functions = []
    for key, frame in second.frames.items():
        if frame.kind != "function" or not frame.file:
            continue
        if lost_marks and _mark_of(frame) in lost_marks:
            found.add(key)
        elif key not in first.frames:
            new_functions.append(frame)
    if not new_functions:
        return found

    callers = _callers_by_frame(second)
    earlier_names = {(frame.module, frame.name) for frame in first.frames.values()}
    for frame in new_functions:
        name, piece = without_clone(frame.name)
        was_split_off = bool(piece) and (frame.module, name) in earlier_names
        if was_split_off or _was_inlined_in_a_caller(frame, callers.get(frame.id, set()), first):
            found.add(frame.id)
    return found


def frames_changed_by_inlining(before: Profile, after: Profile) -> set[str]:
    """Returns the ids of the frames whose calls came or went because of inlining."""
    now_inlined_everywhere = _no_longer_inlined(after, before) - after.frames.keys()
    return _no_longer_inlined(before, after) | now_inlined_everywhere


def former_hosts(frame_ids: Collection[str], before: Profile, after: Profile) -> set[str]:
    """Returns the ids of the frames that may have held the code of these functions of `after`.

    Those are their callers, the frames that had them inlined, and those that they were split from.
    """
    callers = _callers_by_frame(after)
    hosts: set[str] = set()
    for key in frame_ids:
        hosts |= callers.get(key, set())
    marks = {_mark_of(after.frames[key]) for key in frame_ids}
    for key, frame in before.frames.items():
        if not marks.isdisjoint(frame.inlined) or (frame.file and _mark_of(frame) in marks):
            hosts.add(key)
    return hosts
