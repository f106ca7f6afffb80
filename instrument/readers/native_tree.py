"""Turns one thread's recorded ticks and samples into a tree of times.

The hooks measure how long each timed frame was the innermost one. What the thread did not spend
waiting is divided among the places where samples found it meanwhile. So a timed frame's total is
measured, and its children never exceed it.
"""

from collections import Counter
from collections.abc import Mapping, Sequence

from instrument.formats.iprof import COUNTED, DEMOTED, RawThread, Recording
from instrument.profile.model import WAITING, Frame, Node, Thread

_ROOT = 0
_BOTH = COUNTED | DEMOTED
_START_UP_MODULES = ("libc.so", "libc-2.", "libpthread", "ld-linux", "ld-musl", "libstdc++")
_START_UP_FUNCTIONS = ("__libc_start_", "start_thread", "libc_start_main")
_MUSL_THREAD_STARTS = ("start", "start_c11")
_UNKNOWN_CALLERS = "[unknown callers]"


def _only_starts_things(frame: Frame) -> bool:
    return (
        frame.module.startswith(_START_UP_MODULES)
        or frame.name.startswith(_START_UP_FUNCTIONS)
        or frame.name in _MUSL_THREAD_STARTS
    )


def unseen_frames(recording: Recording) -> set[int]:
    """Those in libc that only start threads. The tree drops them, so they need no names, and a
    short run is spared libc's large debug file."""
    libraries = {
        number
        for number, binary in recording.objects.items()
        if binary.path.rpartition("/")[2].startswith(_START_UP_MODULES)
    }
    frames = recording.frames.items()
    unseen = {number for number, raw in frames if raw.object in libraries and not raw.is_counted}
    for thread in recording.threads.values():
        leaves, start_up = {sample[1] for sample in thread.samples()}, {_ROOT}
        for index, node in thread.nodes():
            if node[1] in unseen:
                if node[0] in start_up and index not in leaves:
                    start_up.add(index)
                else:
                    unseen.remove(node[1])
    return unseen


class TreeBuilder:
    """For the threads of one recording. `frames` are by their numbers in the file."""

    def __init__(self, recording: Recording, frames: Mapping[int, Frame]) -> None:
        self._recording = recording
        self._frames = frames
        self._tick = recording.header.tick_ns_q32 / 2**32 / 1e9
        self._facts = {
            number: (frames[number].id, raw.flags & COUNTED, raw.flags & _BOTH == COUNTED)
            for number, raw in recording.frames.items()
        }
        self._by_counter = {
            counter: number for number, raw in recording.frames.items() for counter in raw.counters
        }

    def _is_start_up(self, raw: RawThread, index: int, frame: Frame) -> bool:
        """For a node under the root. musl has no unwind tables, so walks end in its start-up."""
        if frame.name != _UNKNOWN_CALLERS:
            return _only_starts_things(frame)
        below = (self._frames.get(node[1]) for _, node in raw.nodes() if node[0] == index)
        return any(child and _only_starts_things(child) for child in below)

    def _add_nodes(
        self, thread: Thread, raw: RawThread, samples: Sequence[tuple[int, ...]]
    ) -> tuple[dict[int, Node], dict[int, float]]:
        """With the busy time of those that samples will divide.

        A running process may have added entries while it was read: those without a place wait.
        """
        root, counts, tick = thread.root, thread.calls, self._tick
        timed, leaves = {sample[0] for sample in samples}, {sample[1] for sample in samples}
        nodes, busy, start_up = {_ROOT: root}, {}, set()
        for index, (above, number, calls, ticks, waiting) in raw.nodes():
            facts = self._facts.get(number)
            if facts is None or index == _ROOT:
                continue
            frame, is_counted, is_timed = facts
            if is_counted:
                counts[frame] = counts.get(frame, 0) + calls
            parent = root if above in start_up else nodes.get(above)
            if parent is None:
                continue
            if (
                parent is root
                and not is_counted
                and self._is_start_up(raw, index, self._frames[number])
            ):
                start_up.add(index)
            if index in start_up and index not in leaves:
                node = root
            elif (known := parent.children.get(frame)) is None:
                node = parent.children[frame] = Node(frame, calls if is_timed else None, 0.0, 0, {})
            else:
                node = known
                node.add(Node(calls=calls if is_timed else None))
            nodes[index] = node
            if waiting:
                waiting = min(waiting, ticks)
                node.child(WAITING.id).add(Node(calls=None, self_time=waiting * tick))
            if index in timed:
                busy[index] = (ticks - waiting) * tick
            else:
                node.self_time += (ticks - waiting) * tick
        return nodes, busy

    def _divide_time(
        self, samples: Sequence[tuple[int, ...]], nodes: Mapping[int, Node], busy: dict[int, float]
    ) -> None:
        samples = [sample for sample in samples if sample[0] in nodes and sample[1] in nodes]
        taken: Counter[int] = Counter()
        for timed, _, count in samples:
            taken[timed] += count
        for timed in busy.keys() - taken.keys():
            nodes[timed].self_time += busy[timed]
        # Outside any timed frame nothing measures a short thread: a sample stands for its period.
        busy[_ROOT] = taken[_ROOT] * self._recording.header.sample_period / 1e9
        for timed, leaf, count in samples:
            nodes[leaf].self_time += busy[timed] * count / taken[timed]
            nodes[leaf].samples += count

    def build(self, raw: RawThread) -> tuple[Thread, dict[int, Node]]:
        """With its nodes, by their numbers in the file."""
        recording = self._recording
        pid = recording.pid_of(raw.fork)
        thread = Thread(raw.name, recording.property("program"), pid, raw.tid, raw.members)
        samples = raw.samples()
        nodes, busy = self._add_nodes(thread, raw, samples)
        self._divide_time(samples, nodes, busy)
        inline = [(self._by_counter.get(n, 0), calls) for n, calls in raw.counters().items()]
        for number, calls in (*raw.counts().items(), *inline):
            if number in self._frames:
                frame = self._frames[number].id
                thread.calls[frame] = thread.calls.get(frame, 0) + calls
        return thread, nodes
