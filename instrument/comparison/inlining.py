"""Tells a change in the compiler's inlining from a change in the program."""

from instrument.profile.model import Frame, Profile
from instrument.profile.names import inline_mark, without_clone


def _callers(profile: Profile) -> dict[str, set[str]]:
    callers: dict[str, set[str]] = {}
    for thread in profile.threads:
        for parent, node in thread.root.descendants():
            callers.setdefault(node.frame, set()).add(parent.frame)
    return callers


def _mark(frame: Frame) -> str:
    return inline_mark(without_clone(frame.name)[0], frame.file)


def _set_free(first: Profile, second: Profile) -> set[str]:
    """The functions that are called in `second` where `first` had them inlined."""
    released: set[str] = set()
    for key, frame in first.frames.items():
        if frame.inlined and key in second.frames:
            released |= set(frame.inlined).difference(second.frames[key].inlined)
    functions = {key: f for key, f in second.frames.items() if f.kind == "function" and f.file}
    found = {key for key, frame in functions.items() if released and _mark(frame) in released}
    fresh = functions.keys() - first.frames.keys() - found
    callers = _callers(second) if fresh else {}
    names = {(frame.module, frame.name) for frame in first.frames.values()}
    for key in fresh:
        whole, piece = without_clone(functions[key].name)
        above = (first.frames[caller] for caller in callers.get(key, ()) if caller in first.frames)
        if (piece and (functions[key].module, whole) in names) or any(
            _mark(functions[key]) in caller.inlined for caller in above
        ):
            found.add(key)
    return found


def inlining_notes(before: Profile, after: Profile) -> set[str]:
    """The frames whose calls came or went with inlining."""
    return _set_free(before, after) | (_set_free(after, before) - after.frames.keys())
