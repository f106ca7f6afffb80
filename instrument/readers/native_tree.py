"""Turns one thread's recorded clock ticks and samples into a call tree of times.

The hooks measure how long each timed function was the innermost timed one. Beneath it there may be
code without timing, such as demoted functions and libc. So its time, less what the thread spent
waiting, is divided among the places where samples found the thread meanwhile. A timed function's
total is therefore measured, and its children never exceed it. native_waits.py places the waiting.

The frames in libc that only start a program or a thread are left out, so trees begin at `main`.
"""

from collections import Counter
from collections.abc import Mapping, Sequence

from instrument.base.settings import names
from instrument.formats.recording import RawThread, Recording
from instrument.profile.model import WAITING, Frame, Node, Tally, Thread
from instrument.readers.native_callers import read_callers
from instrument.readers.native_latency import LatencyReader
from instrument.readers.native_nodes import ROOT, UNKNOWN_CALLERS, is_start_up_code, unused_nodes
from instrument.readers.native_timeline import TimelineReader
from instrument.readers.native_waits import ThreadWaits, WaitReader

_Samples = Sequence[tuple[int, int, int]]  # as RawThread.samples() returns them


class TreeBuilder:
    """Builds the threads of one recording."""

    def __init__(
        self,
        recording: Recording,
        frames: Mapping[int, Frame],
        wait_reader: WaitReader,
        reads_latencies: bool,
    ) -> None:
        """`frames` are by their numbers in the file."""
        self._recording = recording
        self._frames = frames
        self._wait_reader = wait_reader
        self._reads_latencies = reads_latencies
        self._seconds_per_tick = recording.header.tick_ns_q32 / 2**32 / 1e9
        # What the loop over nodes needs of each frame: its id, and whether it is counted and timed.
        self._frame_facts: dict[int, tuple[str, bool, bool]] = {}
        self._frame_of_counter: dict[int, int] = {}
        for number, raw in recording.frames.items():
            self._frame_facts[number] = frames[number].id, raw.is_counted, raw.is_timed
            for counter in raw.counters:
                self._frame_of_counter[counter] = number
        for counter, (callee, _) in recording.caller_counters.items():
            self._frame_of_counter[counter] = callee

    def _is_start_up(self, raw: RawThread, index: int, frame: Frame) -> bool:
        """Says whether a node without hooks, directly under the root, only starts the thread."""
        if frame.name != UNKNOWN_CALLERS:
            return is_start_up_code(frame)
        # musl has no unwind tables, so stack walks give up in its start-up code.
        for _, (parent, number, _, _, _) in raw.nodes():
            child = self._frames.get(number)
            if parent == index and child and is_start_up_code(child):
                return True
        return False

    def _add_nodes(
        self, thread: Thread, raw: RawThread, samples: _Samples, waits: ThreadWaits | None
    ) -> tuple[dict[int, Node], dict[int, float], dict[int, float]]:
        """Returns three things by number: nodes, time for samples to divide, and time off the CPU.

        A running process may have added entries while it was read. A node whose frame or parent
        is not there yet is skipped.
        """
        root = thread.root
        tick = self._seconds_per_tick
        timed_with_samples = {timed for timed, _, _ in samples}
        sampled_nodes = {leaf for _, leaf, _ in samples}
        nodes = {ROOT: root}
        time_to_divide = {}
        time_off = {}
        start_up_nodes = set()
        unused = unused_nodes(self._recording, raw, waits.nodes()) if waits else set()
        for index, (parent_index, number, calls, ticks, waiting) in raw.nodes():
            if waiting:
                waiting = min(waiting, ticks)
                time_off[index] = waiting * tick
            facts = self._frame_facts.get(number)
            if facts is None or index == ROOT:
                continue
            frame, is_counted, is_timed = facts
            if is_counted:
                thread.calls[frame] = thread.calls.get(frame, 0) + calls
            parent = root if parent_index in start_up_nodes else nodes.get(parent_index)
            if parent is None or index in unused:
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

            if index in timed_with_samples:
                time_to_divide[index] = (ticks - waiting) * tick
            else:
                node.self_time += (ticks - waiting) * tick
        return nodes, time_to_divide, time_off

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
        time_to_divide[ROOT] = samples_under[ROOT] * self._recording.header.sample_period / 1e9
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

    def _add_single_calls(
        self, thread: Thread, raw: RawThread, nodes: Mapping[int, Node], waits: ThreadWaits
    ) -> None:
        recording, frames = self._recording, self._frames
        thread.watches = names(recording.property("run.watch"))
        if self._reads_latencies:
            thread.latencies = LatencyReader(recording, frames, waits.namer, raw, nodes).read()
        if raw.pages:
            thread.timelines = (TimelineReader(recording, frames, waits, raw, nodes).tracks,)

    def build(self, raw: RawThread) -> tuple[Thread, dict[int, Node]]:
        """Returns the thread, and its nodes by their numbers in the file."""
        program = self._recording.property("program")
        thread = Thread(raw.name, program, self._recording.pid_of(raw.fork), raw.tid, raw.members)
        thread.modes = self._recording.modes()
        thread.speed_loop = Tally(raw.speed_loops, raw.speed_ticks * self._seconds_per_tick)
        samples = raw.samples()
        waits = self._wait_reader.read(raw)
        nodes, time_to_divide, time_off = self._add_nodes(thread, raw, samples, waits)
        self._divide_time(samples, nodes, time_to_divide)
        if waits:
            waits.add_to(thread, nodes, time_off)
            self._add_single_calls(thread, raw, nodes, waits)
        else:  # Older releases did not say why a thread was off the processor.
            for index in (time_off.keys() & nodes.keys()) - {ROOT}:
                nodes[index].child(WAITING.id).add(Node(calls=None, self_time=time_off[index]))
        self._add_demoted_calls(thread, raw)
        thread.callers = read_callers(self._recording, raw, self._frames, nodes)
        return thread, nodes
