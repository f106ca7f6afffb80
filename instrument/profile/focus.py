"""Finds the frames that a user names, and narrows a profile to what is beneath them."""

from collections.abc import Collection
from dataclasses import replace
from fnmatch import fnmatchcase

from instrument.base.errors import InstrumentError, nearest
from instrument.base.selection import KINDS
from instrument.profile.merge import add_tree
from instrument.profile.model import Frame, Node, Profile, Thread
from instrument.profile.names import short_name, spellings


def names_frame(pattern: str, frame: Frame) -> bool:
    """`pattern` is a name in any spelling, a glob, or KIND:GLOB."""
    kind, _, glob = pattern.partition(":")
    names = [*spellings(frame.name), short_name(frame.name), frame.linkage_name]
    if kind not in KINDS or glob.startswith(":"):
        glob = pattern
    elif kind in ("file", "target"):
        names = [frame.file or ""] if kind == "file" else list(frame.targets)
    else:
        names += [name for within, name in frame.within if within == kind]
    return any(name == glob or fnmatchcase(name, glob) for name in names if name)


def no_such_frame(name: str, frames: Collection[Frame], fix: str) -> InstrumentError:
    guess = nearest(name, {spellings(frame.name)[-1] for frame in frames})
    return InstrumentError(
        f"no frame is named '{name}'", f"{f'did you mean {guess!r}?' if guess else fix}"
    )


def frames_named(profile: Profile, name: str) -> set[str]:
    """A name without its namespace or class will do, if nothing has just that name."""
    frames = profile.frames.values()
    for pattern in (name, f"*::{name}"):
        if found := {frame.id for frame in frames if names_frame(pattern, frame)}:
            return found
    raise no_such_frame(name, frames, "see them all with --format table")


def _beneath(thread: Thread, frames: Collection[str]) -> Thread:
    root, pending = Node(), [thread.root]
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
    return replace(thread, root=root, calls=calls)


def focused(profile: Profile, frames: Collection[str]) -> Profile:
    threads = [_beneath(thread, frames) for thread in profile.threads]
    threads = [thread for thread in threads if thread.calls or thread.root.children]
    # A demoted function's count knows no caller, so the part of it that is beneath is unknown.
    unknown = {n.frame for t in threads for _, n in t.root.descendants() if n.calls is None}
    for thread in threads:
        thread.calls = {k: n for k, n in thread.calls.items() if k in frames or k not in unknown}
    used = {frame for thread in threads for frame in thread.frame_ids()}
    kept = {key: frame for key, frame in profile.frames.items() if key in used}
    return replace(profile, frames=kept, threads=threads, details={})
