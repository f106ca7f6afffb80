"""Adds call trees together, and makes one profile of many."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from instrument.base.errors import InstrumentError
from instrument.profile.callers import add_callers
from instrument.profile.latency import add_latencies
from instrument.profile.model import Metric, Node, Profile, Thread

# How many inputs keep their threads apart. Alike threads of later inputs are added together
# ("folded"), so that memory does not grow with the number of inputs.
SEPARATE_INPUTS = 200


def add_tree(into: Node, tree: Node, rename: Callable[[str], str] | None = None) -> None:
    """Adds a tree to another, path by path. `rename` gives the new id for each frame's id."""
    into.add(tree)
    pending = [(into, tree)]
    while pending:
        parent, source = pending.pop()
        for frame, node in source.children.items():
            if rename:
                frame = rename(frame)
            destination = parent.children.get(frame) or parent.child(frame)  # get() is quicker
            destination.add(node)
            if node.children:
                pending.append((destination, node))


def merged_tree(profile: Profile) -> Node:
    """Returns one tree over all threads. Do not change it: it may be a thread's own."""
    if len(profile.threads) == 1:
        return profile.threads[0].root
    root = Node()
    for thread in profile.threads:
        add_tree(root, thread.root)
    return root


def _add_thread(into: Thread, thread: Thread) -> None:
    add_tree(into.root, thread.root)
    for frame, calls in thread.calls.items():
        into.calls[frame] = into.calls.get(frame, 0) + calls
    into.members += thread.members
    into.earlier_processes += thread.earlier_processes
    into.repeats |= thread.repeats
    into.positions += thread.positions
    into.started = min(into.started, thread.started)
    into.binaries |= thread.binaries
    into.modes |= thread.modes
    into.speed_loop = into.speed_loop.plus(thread.speed_loop)
    add_callers(into.callers, thread.callers)
    add_latencies(into.latencies, thread.latencies)
    into.timelines += thread.timelines


class Merger:
    """Merges profiles into `result`, one at a time.

    Their allow and block lists must be applied already, or be the same. After `separate_inputs`
    profiles, threads are folded; None means never. With `keeps_repeats`, threads from different
    runs of a job are not folded together, nor is a main thread with others: a comparison needs to
    know that there were others.
    """

    def __init__(self, separate_inputs: int | None = None, keeps_repeats: bool = False) -> None:
        self.result = Profile()
        self._separate_inputs = separate_inputs
        self._keeps_repeats = keeps_repeats
        self._input_count = 0
        self._folded: dict[tuple[object, ...], Thread] = {}
        self._metrics: dict[str, Metric] = {}

    def _fold(self, thread: Thread) -> None:
        repeats = (thread.repeats, thread.tid == thread.pid) if self._keeps_repeats else None
        origin = (thread.job, repeats, thread.program, thread.run, thread.link)
        key = (*origin, thread.name, frozenset(thread.metrics))
        if key in self._folded:
            _add_thread(self._folded[key], thread)
        else:
            self._folded[key] = thread
            self.result.threads.append(thread)

    def _require_same_units(self, thread: Thread) -> None:
        for metric in thread.metrics:
            known = self._metrics.setdefault(metric.name, metric)
            if known.unit != metric.unit:
                raise InstrumentError(
                    f"the metric '{metric.name}' has the unit '{known.unit}' in one input "
                    f"and '{metric.unit}' in another",
                    "report on each by itself",
                )

    def add(self, profile: Profile) -> None:
        """Adds a profile. Its threads become the result's, and may be changed."""
        result = self.result
        if not result.frames:
            result.frames.update(profile.frames)
        else:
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

        # Several inputs are of one window only if they all are.
        if self._input_count == 0:
            result.window = profile.window
        elif result.window != profile.window:
            result.window = None

        self._input_count += 1
        folds = self._separate_inputs is not None and self._input_count > self._separate_inputs
        for thread in profile.threads:
            self._require_same_units(thread)
            if folds:
                self._fold(thread)
            else:
                result.threads.append(thread)


def merge(profiles: Iterable[Profile]) -> Profile:
    """Returns one profile with all the threads of the given ones."""
    merger = Merger()
    for profile in profiles:
        merger.add(profile)
    return merger.result


def only_threads(profile: Profile, threads: list[Thread]) -> Profile:
    """Returns the profile with only some of its threads.

    Modules' details are not kept by thread, so they stay only if all threads do.
    """
    if len(threads) == len(profile.threads):
        return profile
    used_labels = {thread.job.label for thread in threads}
    return replace(
        profile,
        frames=profile.frames_used_by(threads),
        threads=threads,
        labels=[label for label in profile.labels if label in used_labels],
        details={},
    )
