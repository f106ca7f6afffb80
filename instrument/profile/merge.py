"""Adds profiles, and trees, together."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from instrument.profile.model import Node, Profile, Thread

# The threads of later inputs are folded, so that memory does not grow with their number.
SEPARATE_INPUTS = 200


def add_tree(into: Node, tree: Node, rename: Callable[[str], str] | None = None) -> None:
    into.add(tree)
    pending = [(into, tree)]
    while pending:
        parent, source = pending.pop()
        for frame, node in source.children.items():
            name = rename(frame) if rename else frame
            place = parent.children.get(name) or parent.child(name)
            place.add(node)
            if node.children:
                pending.append((place, node))


def merged_tree(profile: Profile) -> Node:
    """One tree over all threads and processes, to be read only."""
    if len(profile.threads) == 1:
        return profile.threads[0].root
    root = Node()
    for thread in profile.threads:
        add_tree(root, thread.root)
    return root


def add_thread(into: Thread, thread: Thread) -> None:
    add_tree(into.root, thread.root)
    for frame, calls in thread.calls.items():
        into.calls[frame] = into.calls.get(frame, 0) + calls
    into.members += thread.members
    into.earlier_processes += thread.earlier_processes
    into.repeats |= thread.repeats


class Merger:
    """Takes profiles one at a time. Their pending selections must be applied, or be alike."""

    def __init__(self, separate_inputs: int | None = None, keeps_repeats: bool = False) -> None:
        self.result = Profile()
        self._room = separate_inputs
        self._keeps_repeats = keeps_repeats
        self._folded: dict[tuple[object, ...], Thread] = {}

    def _fold(self, thread: Thread) -> None:
        repeats = thread.repeats if self._keeps_repeats else None
        key = (thread.job, repeats, thread.program, thread.name, thread.run, thread.link)
        if key in self._folded:
            add_thread(self._folded[key], thread)
        else:
            self._folded[key] = thread
            self.result.threads.append(thread)

    def add(self, profile: Profile) -> None:
        """It takes the profile's threads over."""
        result = self.result
        for frame in profile.frames.values():
            if result.frames.get(frame.id) is not frame:
                result.add_frame(frame)
        for warning in profile.warnings:
            result.warn(warning)
        for module, records in profile.details.items():
            result.details.setdefault(module, []).extend(records)
        result.complete &= profile.complete
        result.labels += [label for label in profile.labels if label not in result.labels]
        result.selection = profile.selection
        if self._room == 0:
            for thread in profile.threads:
                self._fold(thread)
        else:
            result.threads += profile.threads
            self._room = self._room and self._room - 1


def merge(profiles: Iterable[Profile]) -> Profile:
    """Threads stay apart."""
    merger = Merger()
    for profile in profiles:
        merger.add(profile)
    return merger.result


def only_threads(profile: Profile, threads: list[Thread]) -> Profile:
    """Modules' details are not by thread, so they stay only if all threads do."""
    if len(threads) == len(profile.threads):
        return profile
    used = {frame for thread in threads for frame in thread.frame_ids()}
    return replace(
        profile,
        frames={key: frame for key, frame in profile.frames.items() if key in used},
        threads=threads,
        labels=[label for label in profile.labels if any(t.job.label == label for t in threads)],
        details={},
    )
