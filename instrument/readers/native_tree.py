"""Turns one thread's recorded clock ticks and samples into a call tree of times.

The hooks measure how long each timed function was the innermost timed one. Beneath it there may be
code without timing, such as demoted functions and libc. So its time, less what the thread spent
waiting, is divided among the places where samples found the thread meanwhile. A timed function's
total is therefore measured, and its children never exceed it.

The frames in libc that only start a program or a thread are left out, so trees begin at `main`.
"""

from collections import Counter
from collections.abc import Mapping, Sequence

from instrument.formats.recording import RawThread, Recording
from instrument.profile.model import WAITING, Frame, Node, Thread

_ROOT = 0  # the number of each thread's root node
_START_UP_MODULES = ("libc.so", "libc-2.", "libpthread", "ld-linux", "ld-musl", "libstdc++")
_START_UP_FUNCTIONS = ("__libc_start_", "start_thread", "libc_start_main")
_MUSL_THREAD_STARTS = ("start", "start_c11")
_UNKNOWN_CALLERS = "[unknown callers]"  # the runtime's frame for where a stack walk gave up

_Samples = Sequence[tuple[int, int, int]]  # as RawThread.samples() returns them


def _is_start_up_code(frame: Frame) -> bool:
    return (
        frame.module.startswith(_START_UP_MODULES)
        or frame.name.startswith(_START_UP_FUNCTIONS)
        or frame.name in _MUSL_THREAD_STARTS
    )


def start_up_frames(recording: Recording) -> set[int]:
    """Returns the numbers of libc's frames that no tree will show, because they only start threads.

    They need no names, which spares a short run the reading of libc's large debug file.
    """
    libraries = set()
    for number, binary in recording.objects.items():
        if binary.path.rpartition("/")[2].startswith(_START_UP_MODULES):
            libraries.add(number)
    candidates = set()
    for number, raw in recording.frames.items():
        if raw.object in libraries and not raw.is_counted:
            candidates.add(number)

    for thread in recording.threads.values():
        sampled_nodes = {leaf for _, leaf, _ in thread.samples()}
        start_up_nodes = {_ROOT}
        for index, (parent, frame, _, _, _) in thread.nodes():
            if frame not in candidates:
                continue
            if parent in start_up_nodes and index not in sampled_nodes:
                start_up_nodes.add(index)
            else:
                candidates.remove(frame)
    return candidates


class TreeBuilder:
    """Builds the threads of one recording."""

    def __init__(self, recording: Recording, frames: Mapping[int, Frame]) -> None:
        """`frames` are by their numbers in the file."""
        self._recording = recording
        self._frames = frames
        self._seconds_per_tick = recording.header.tick_ns_q32 / 2**32 / 1e9
        # What the loop over nodes needs of each frame: its id, and whether it is counted and timed.
        self._frame_facts: dict[int, tuple[str, bool, bool]] = {}
        self._frame_of_counter: dict[int, int] = {}
        for number, raw in recording.frames.items():
            self._frame_facts[number] = frames[number].id, raw.is_counted, raw.is_timed
            for counter in raw.counters:
                self._frame_of_counter[counter] = number

    def _is_start_up(self, raw: RawThread, index: int, frame: Frame) -> bool:
        """Says whether a node without hooks, directly under the root, only starts the thread."""
        if frame.name != _UNKNOWN_CALLERS:
            return _is_start_up_code(frame)
        # musl has no unwind tables, so stack walks give up in its start-up code.
        for _, (parent, number, _, _, _) in raw.nodes():
            child = self._frames.get(number)
            if parent == index and child and _is_start_up_code(child):
                return True
        return False

    def _add_nodes(
        self, thread: Thread, raw: RawThread, samples: _Samples
    ) -> tuple[dict[int, Node], dict[int, float]]:
        """Returns the nodes by number, and the time that the samples must divide for each.

        A running process may have added entries while it was read. A node whose frame or parent
        is not there yet is skipped.
        """
        root = thread.root
        tick = self._seconds_per_tick
        timed_with_samples = {timed for timed, _, _ in samples}
        sampled_nodes = {leaf for _, leaf, _ in samples}
        nodes = {_ROOT: root}
        time_to_divide = {}
        start_up_nodes = set()
        for index, (parent_index, number, calls, ticks, waiting) in raw.nodes():
            facts = self._frame_facts.get(number)
            if facts is None or index == _ROOT:
                continue
            frame, is_counted, is_timed = facts
            if is_counted:
                thread.calls[frame] = thread.calls.get(frame, 0) + calls
            parent = root if parent_index in start_up_nodes else nodes.get(parent_index)
            if parent is None:
                continue

            may_be_start_up = parent is root and not is_counted
            if may_be_start_up and self._is_start_up(raw, index, self._frames[number]):
                start_up_nodes.add(index)
            calls_by_caller = calls if is_timed else None
            if index in start_up_nodes and index not in sampled_nodes:
                node = root
            elif frame in parent.children:
                node = parent.children[frame]
                node.add(Node(calls=calls_by_caller))
            else:
                node = parent.children[frame] = Node(frame, calls_by_caller, 0.0, 0, {})
            nodes[index] = node

            if waiting:
                waiting = min(waiting, ticks)
                node.child(WAITING.id).add(Node(calls=None, self_time=waiting * tick))
            if index in timed_with_samples:
                time_to_divide[index] = (ticks - waiting) * tick
            else:
                node.self_time += (ticks - waiting) * tick
        return nodes, time_to_divide

    def _divide_time(
        self, samples: _Samples, nodes: Mapping[int, Node], time_to_divide: dict[int, float]
    ) -> None:
        usable = []
        samples_under: Counter[int] = Counter()
        for timed, leaf, count in samples:
            if timed in nodes and leaf in nodes:
                usable.append((timed, leaf, count))
                samples_under[timed] += count
        for timed in time_to_divide.keys() - samples_under.keys():
            nodes[timed].self_time += time_to_divide[timed]
        # Outside any timed function nothing is measured, so a sample there stands for its period.
        time_to_divide[_ROOT] = samples_under[_ROOT] * self._recording.header.sample_period / 1e9
        for timed, leaf, count in usable:
            nodes[leaf].self_time += time_to_divide[timed] * count / samples_under[timed]
            nodes[leaf].samples += count

    def _add_demoted_calls(self, thread: Thread, raw: RawThread) -> None:
        counts = list(raw.counts().items())
        for counter, calls in raw.counters().items():
            counts.append((self._frame_of_counter.get(counter, 0), calls))
        for number, calls in counts:
            if number in self._frames:
                frame = self._frames[number].id
                thread.calls[frame] = thread.calls.get(frame, 0) + calls

    def build(self, raw: RawThread) -> tuple[Thread, dict[int, Node]]:
        """Returns the thread, and its nodes by their numbers in the file."""
        program = self._recording.property("program")
        thread = Thread(raw.name, program, self._recording.pid_of(raw.fork), raw.tid, raw.members)
        samples = raw.samples()
        nodes, time_to_divide = self._add_nodes(thread, raw, samples)
        self._divide_time(samples, nodes, time_to_divide)
        self._add_demoted_calls(thread, raw)
        return thread, nodes
