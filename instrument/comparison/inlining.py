"""Tells a change in the compiler's inlining from a change in the program.

A function that is no longer inlined shows up as a new frame with many calls, although the program
does the same work. Each frame lists the functions that are inlined in it, as marks of the form
`name@file`, and that is how such a frame is recognised.
"""

from collections import defaultdict
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

from instrument.profile.model import Frame, Profile
from instrument.profile.names import inline_mark, without_clone


def _callers_by_frame(profile: Profile) -> dict[str, set[str]]:
    callers: dict[str, set[str]] = {}
    for thread in profile.threads:
        for parent, node in thread.root.descendants():
            callers.setdefault(node.frame, set()).add(parent.frame)
    return callers


def mark_of(frame: Frame) -> str:
    """Returns the mark that a frame's function has where it is inlined."""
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
    mark = mark_of(frame)
    return any(key in first.frames and mark in first.frames[key].inlined for key in callers)


def _no_longer_inlined(first: Profile, second: Profile) -> set[str]:
    """Returns the ids of the functions that `second` calls where `first` had them inlined."""
    lost_marks = _lost_marks(first, second)
    found = set()
    new_functions = []
    for key, frame in second.frames.items():
        if frame.kind != "function" or not frame.file:
            continue
        if lost_marks and mark_of(frame) in lost_marks:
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


def _frames_by_mark(first: Profile, second: Profile) -> dict[str, set[str]]:
    """Gives each mark its own frames in `first`, and those that have it inlined only there."""
    frames: dict[str, set[str]] = defaultdict(set)
    for key, frame in first.frames.items():
        kept = second.frames[key].inlined if key in second.frames else ()
        for mark in {mark_of(frame), *set(frame.inlined).difference(kept)}:
            frames[mark].add(key)
    return frames


def _links(moved: set[str], first: Profile, second: Profile) -> Iterator[set[str]]:
    """Yields each function of `moved` with the frames that may have had its code in `first`."""
    if not moved:
        return
    callers, by_mark = _callers_by_frame(second), _frames_by_mark(first, second)
    for key in moved:
        yield {key, *callers.get(key, ()), *by_mark[mark_of(second.frames[key])]} - {""}


class Inlining(NamedTuple):
    """How the inlining differs between two profiles. Frames are given by their ids."""

    changed: set[str]  # the frames whose calls came or went because of it
    groups: list[set[str]]  # Code has moved only between the frames of one group.


def inlining_changes(before: Profile, after: Profile) -> Inlining:
    """Finds the functions that are inlined differently, and the frames that they moved between."""
    moved_out, moved_in = _no_longer_inlined(before, after), _no_longer_inlined(after, before)
    groups: list[set[str]] = []
    for link in chain(_links(moved_out, before, after), _links(moved_in, after, before)):
        joined = link.union(*(group for group in groups if not group.isdisjoint(link)))
        groups = [group for group in groups if group.isdisjoint(link)] + [joined]
    return Inlining(moved_out | (moved_in - after.frames.keys()), groups)
