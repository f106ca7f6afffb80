"""Applies allow and block lists to a profile."""

from collections.abc import Container, Mapping
from dataclasses import replace

from instrument.base.selection import Chooser, Selection
from instrument.profile.model import WAITING, Frame, Node, Profile
from instrument.profile.names import spellings


def _is_chosen(frame: Frame, chooser: Chooser, pattern_kinds: Mapping[str, str]) -> bool:
    if frame.kind not in pattern_kinds:
        return frame == WAITING or all(p.kind == "delegate" for p in chooser.selection.allow)
    names = {pattern_kinds[frame.kind]: [*spellings(frame.name), frame.linkage_name]}
    for kind, name in frame.within:
        names.setdefault(kind, []).append(name)
    # Every list sees every frame, so that none is wrongly said to match nothing.
    verdicts = [chooser.chooses(kind, spelt) for kind, spelt in names.items()]
    if not frame.within:
        files = [frame.file, frame.path or frame.file] if frame.file else []
        targets = [chooser.chooses("target", [name]) for name in frame.targets]
        verdicts.append(chooser.chooses("file", files))
        verdicts.append(any(targets) if targets else chooser.chooses("target", []))
    return all(verdicts)


def _pruned(tree: Node, frames: Mapping[str, Frame], kept: Container[str]) -> Node:
    """A frame that goes gives its time to its parent, if that has its unit. Its children stay."""
    root = Node()
    root.add(tree)
    places = {tree: root}
    for parent, node in tree.descendants():
        place = places[parent]
        if node.frame in kept:
            place = place.child(node.frame)
            place.add(node)
        elif place is root or frames[place.frame].unit == frames[node.frame].unit:
            place.self_time += node.self_time
            place.samples += node.samples
        places[node] = place
    return root


def apply_lists(profile: Profile, chooser: Chooser, pattern_kinds: Mapping[str, str]) -> Profile:
    """`pattern_kinds` gives the kind of pattern that selects each kind of frame."""
    if not chooser.selection:
        return profile
    frames = {
        frame_id: frame
        for frame_id, frame in profile.frames.items()
        if _is_chosen(frame, chooser, pattern_kinds)
    }
    threads = []
    for thread in profile.threads:
        root = _pruned(thread.root, profile.frames, frames)
        if waiting := root.children.pop(WAITING.id, None):
            root.self_time += waiting.self_time  # whoever waited is not shown
        calls = {frame_id: count for frame_id, count in thread.calls.items() if frame_id in frames}
        threads.append(replace(thread, root=root, calls=calls))
    if not any(node.frame == WAITING.id for t in threads for _, node in t.root.descendants()):
        frames.pop(WAITING.id, None)
    return replace(profile, frames=frames, threads=threads, selection=Selection())
