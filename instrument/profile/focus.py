"""Finds the frames that a user names, and narrows a profile to them and what they call."""

from collections.abc import Collection
from dataclasses import replace
from functools import partial
from itertools import dropwhile

from instrument.base.errors import InstrumentError, nearest
from instrument.base.selection import KINDS
from instrument.profile.merge import add_tree
from instrument.profile.model import Frame, Node, Profile, Thread
from instrument.profile.names import matches_glob, short_name, spellings
from instrument.profile.timeline import tracks_within

_ANY_SCOPE = "*::"


def _names_of(frame: Frame, pattern_kind: str | None) -> list[str]:
    """Returns the names of a frame that a pattern of some kind, or of no kind, may match."""
    if pattern_kind == "file":
        return [frame.file or ""]
    if pattern_kind == "target":
        return list(frame.targets)
    names = [*spellings(frame.name), short_name(frame.name), frame.linkage_name]
    for kind, name in frame.within:
        if kind == pattern_kind:
            names.append(name)
    return names


def names_frame(pattern: str, frame: Frame) -> bool:
    """Says whether a pattern matches a frame. It is a name in any spelling, a glob or KIND:GLOB."""
    kind, _, glob = pattern.partition(":")
    if kind in KINDS and not glob.startswith(":"):  # file::open is a name, and has no kind
        names = _names_of(frame, kind)
    else:
        names = _names_of(frame, None)
        glob = pattern
    return any(name and matches_glob(name, glob) for name in names)


def no_such_frame(name: str, frames: Collection[Frame], fix: str) -> InstrumentError:
    """Returns the error for a name that no frame has. It says `fix` if no name is close."""
    guess = nearest(name, {spellings(frame.name)[-1] for frame in frames})
    if guess:
        fix = f"did you mean {guess!r}?"
    return InstrumentError(f"no frame is named '{name}'", fix)


def names_frame_in_any_scope(pattern: str, frame: Frame) -> bool:
    """Says whether a pattern matches a frame as it is, or inside any namespace or class."""
    return names_frame(pattern, frame) or names_frame(_ANY_SCOPE + pattern, frame)


def best_matches(pattern: str, frames: Collection[Frame]) -> set[str]:
    """Returns the ids of the frames that match a pattern.

    If none does as it is, it matches inside any namespace or class.
    """
    # Parsing every long C++ name would be most of the work.
    if pattern.replace("::", "_").isidentifier():
        unqualified = pattern.rpartition("::")[2]
        frames = [each for each in frames if unqualified in each.name + each.linkage_name]
    found = {frame.id for frame in frames if names_frame(pattern, frame)}
    return found or {frame.id for frame in frames if names_frame(_ANY_SCOPE + pattern, frame)}


def frames_named(profile: Profile, name: str) -> set[str]:
    """Returns the best_matches() in a profile, of which there must be some."""
    found = best_matches(name, profile.frames.values())
    if not found:
        fix = "see them all with --format table, and add --inlined for inlined functions"
        raise no_such_frame(name, profile.frames.values(), fix)
    return found


def check_is_in_focus(name: str, whole: Profile, narrowed: Profile) -> None:
    """Raises an error if --focus has left out all the frames with this name."""
    if best_matches(name, narrowed.frames.values()):
        return
    if best_matches(name, whole.frames.values()):
        raise InstrumentError(
            f"'{name}' ran, but the call tree does not have it under the frames of --focus",
            "drop --focus. A function that is too small to time is in the tree only where samples "
            "found it",
        )


def _focused_thread(thread: Thread, frames: Collection[str]) -> Thread:
    root = Node()
    pending = [thread.root]
    while pending:
        for node in pending.pop().children.values():
            if node.frame in frames:
                add_tree(root.child(node.frame), node)
            else:
                pending.append(node)
    calls = {key: count for key, count in thread.calls.items() if key in frames}
    for _, node in root.descendants():
        if node.frame not in frames and node.frame in thread.calls:
            calls[node.frame] = calls.get(node.frame, 0) + (node.calls or 0)
    positions = []
    for position in thread.positions:
        path = tuple(dropwhile(lambda frame: frame not in frames, position.path))
        if path:
            positions.append(replace(position, path=path))
    # A histogram is of all of a frame's calls, so it stays only if they are all in the focus.
    latencies = {}
    for frame, latency in thread.latencies.items():
        if frame in frames or calls.get(frame) == thread.calls.get(frame):
            latencies[frame] = latency
    timelines = tuple(partial(tracks_within, frames, timeline) for timeline in thread.timelines)
    # Counts by caller do not say which of a caller's calls were in the focus.
    thread = replace(thread, latencies=latencies, timelines=timelines, callers={})
    return replace(thread, root=root, calls=calls, positions=tuple(positions))


def _drop_unknown_counts(threads: list[Thread], frames: Collection[str]) -> None:
    """Drops the count of each callee whose calls are not known by caller.

    That is so for a function that the runtime stopped timing and only counts. Nobody knows how
    many of its calls came from `frames`.
    """
    unknown = set()
    for thread in threads:
        for _, node in thread.root.descendants():
            if node.calls is None and node.frame not in frames:
                unknown.add(node.frame)
    for thread in threads:
        thread.calls = {key: count for key, count in thread.calls.items() if key not in unknown}


def focused(profile: Profile, frames: Collection[str]) -> Profile:
    """Returns a profile whose trees start at the frames with the given ids."""
    threads = []
    for whole_thread in profile.threads:
        thread = _focused_thread(whole_thread, frames)
        if thread.calls or thread.root.children:
            threads.append(thread)
    _drop_unknown_counts(threads, frames)
    used = profile.frames_used_by(threads)
    return replace(profile, frames=used, threads=threads, details={}, focus=frozenset(frames))
