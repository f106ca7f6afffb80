"""Applies allow and block lists to a profile.

A frame that the lists hide is taken out of the tree. Its callees stay, under the nearest caller
that is shown, and that caller also gets its self time, its metrics and its tallies. The time goes
to the line of the call.
"""

from collections.abc import Container, Mapping
from dataclasses import replace

from instrument.base.selection import Chooser, Selection
from instrument.profile.callers import callers_among
from instrument.profile.line_totals import call_site_of, lines_of
from instrument.profile.lines import AtLine, CallSite, Place, SourceLine
from instrument.profile.model import WAITING, Frame, Node, Profile, Tally, Thread
from instrument.profile.names import spellings


def _file_is_chosen(frame: Frame, chooser: Chooser) -> bool:
    if not frame.file:
        return chooser.chooses("file", [])
    return chooser.chooses("file", [frame.file, frame.path or frame.file])


def _a_target_is_chosen(frame: Frame, chooser: Chooser) -> bool:
    if not frame.targets:
        return chooser.chooses("target", [])
    answers = [chooser.chooses("target", [name]) for name in frame.targets]
    return any(answers)


def _is_chosen(frame: Frame, chooser: Chooser, pattern_kinds: Mapping[str, str]) -> bool:
    if frame == WAITING:
        return True
    if frame.kind not in pattern_kinds:
        # No pattern can name such a frame, so an allow list of frames leaves it out.
        return all(pattern.kind == "delegate" for pattern in chooser.selection.allow)
    names_by_kind = {pattern_kinds[frame.kind]: [*spellings(frame.name), frame.linkage_name]}
    for kind, name in frame.within:
        names_by_kind.setdefault(kind, []).append(name)
    # Every list is asked, even after one said no, so that none is wrongly said to match nothing.
    answers = [chooser.chooses(kind, names) for kind, names in names_by_kind.items()]
    if not frame.within:
        answers.append(_file_is_chosen(frame, chooser))
        answers.append(_a_target_is_chosen(frame, chooser))
    return all(answers)


def _add_hidden_values(
    destination: Node, frame: Frame | None, node: Node, site: SourceLine | None
) -> None:
    """Gives a hidden node's values to a caller, in whose `frame` they are at the line `site`."""
    destination.add_metrics(node.metrics)
    for key, tally in node.tallies.items():
        if isinstance(key, AtLine):
            destination.add_tally(replace(key, line=site), tally)
        elif not isinstance(key, (SourceLine, CallSite)):
            destination.add_tally(key, tally)
    if frame and node.samples and (site or lines_of(node)):
        site = site or SourceLine((Place(frame.file, None, frame.path),))
        destination.add_tally(site, Tally(node.samples, node.self_time))


def _called_from(node: Node, site: SourceLine | None) -> Node:
    """Returns a node's own figures, with `site` in place of its call sites."""
    if not node.extras and not site:
        return node
    copy = Node(node.frame, node.calls, node.self_time, node.samples)
    copy.links = node.links
    copy.add_metrics(node.metrics)
    for key, tally in node.tallies.items():
        if not isinstance(key, CallSite):
            copy.add_tally(key, tally)
    if site:
        copy.add_tally(CallSite(site), Tally())
    return copy


def _pruned_tree(tree: Node, frames: Mapping[str, Frame], shown: Container[str]) -> Node:
    root = Node()
    root.add(tree)
    destinations = {tree: root}  # for each node, the node of the new tree that took its figures
    sites: dict[Node, SourceLine | None] = {}  # for a hidden node, the line in its destination
    for parent, node in tree.descendants():
        destination = destinations[parent]
        if node.frame in shown:
            destination = destination.child(node.frame)
            destination.add(_called_from(node, sites[parent]) if parent in sites else node)
        else:
            if destination is root or frames[destination.frame].unit == frames[node.frame].unit:
                destination.self_time += node.self_time
                destination.samples += node.samples
            site = sites[node] = sites[parent] if parent in sites else call_site_of(node)
            if node.extras or site:
                _add_hidden_values(destination, frames.get(destination.frame), node, site)
        destinations[node] = destination
    return root


def pruned_thread(thread: Thread, frames: Mapping[str, Frame], shown: Container[str]) -> Thread:
    """Returns a copy of a thread that has only the frames whose ids are in `shown`."""
    root = _pruned_tree(thread.root, frames, shown)
    # A wait is hidden too if none of the frames that waited is shown.
    waiting = root.children.pop(WAITING.id, None)
    if waiting:
        root.self_time += waiting.self_time
        root.add_metrics(waiting.metrics)
    calls = {frame_id: count for frame_id, count in thread.calls.items() if frame_id in shown}
    positions = []
    for position in thread.positions:
        path = tuple(frame_id for frame_id in position.path if frame_id in shown)
        positions.append(replace(position, path=path))
    callers = callers_among(thread.callers, shown)
    return replace(thread, root=root, calls=calls, callers=callers, positions=tuple(positions))


def apply_lists(profile: Profile, chooser: Chooser, pattern_kinds: Mapping[str, str]) -> Profile:
    """Returns the profile without the frames that the chooser's lists hide.

    `pattern_kinds` gives, for each kind of frame, the kind of pattern that selects it.
    """
    if not chooser.selection:
        return profile
    shown = {}
    for frame_id, frame in profile.frames.items():
        if _is_chosen(frame, chooser, pattern_kinds):
            shown[frame_id] = frame
    threads = [pruned_thread(thread, profile.frames, shown) for thread in profile.threads]
    if not any(WAITING.id in thread.frame_ids() for thread in threads):
        shown.pop(WAITING.id, None)
    return replace(profile, frames=shown, threads=threads, selection=Selection())
