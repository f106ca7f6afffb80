"""Divides each thread's time off the processor into blocked and runnable, and puts it in the tree.

A timed node knows how long the thread was off the processor beneath it. Its wait records say how
much of that was asleep, and where. The rest was runnable, and is divided by samples as CPU time is.
A wait that has not ended counts up to the end of the process, or up to now. In a window, it
counts from the start of the window at the earliest.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from instrument.formats.live_recording import WindowRecording
from instrument.formats.processes import is_running
from instrument.formats.recording import (
    RawPosition,
    RawThread,
    RawWait,
    Recording,
    State,
    WaitPlace,
    WarningFlag,
)
from instrument.profile.metrics import NO_FRAME
from instrument.profile.model import (
    BLOCKED,
    RUNNABLE,
    THREAD_STATES,
    WAITING,
    Frame,
    Metric,
    Node,
    Tally,
    Thread,
)
from instrument.profile.waits import (
    BLOCKED_STATE,
    OTHER,
    RUNNING,
    UNKNOWN_STATE,
    Contention,
    Hold,
    Lock,
    Position,
    Wait,
)
from instrument.readers.native_calls import KINDS_WITH_DESCRIPTOR, LOCK_KINDS, CallNamer
from instrument.readers.native_lines import LineFinder
from instrument.readers.native_nodes import ROOT

# A thread with no sample for this long is not running. A busy machine can keep it off for a while.
_SILENCE_SECONDS = 0.1
# Outside any function, shorter unnamed waits are those of starting and ending the process.
_START_UP_WAIT_SECONDS = 0.05


class _End(NamedTuple):
    """The moment up to which a process's waits in progress count."""

    tick: float
    shows_positions: bool  # the process has not reached its own end
    was_killed: bool = False


def _end_of(recording: Recording, fork: int, last_event: int) -> _End | None:
    """Returns None if recording stopped early, so that positions are out of date."""
    header = recording.header
    if header.stop_cause or not header.tick_ns_q32:
        return None
    if recording.state_of(fork) != State.RUNNING:
        return _End(last_event, False)
    is_alive = is_running(recording, fork)
    if is_alive:
        age_ns = recording.read_at_ns - header.first_ns
    elif header.warnings & WarningFlag.NO_LIBC:
        return _End(last_event, False)  # it may well have exited
    elif fork == 0:
        age_ns = recording.modified_ns - header.started_ns  # see core/death_time.c
    else:
        age_ns = 0
    tick = header.first_tick + age_ns * 2**32 / header.tick_ns_q32
    return _End(max(tick, last_event), True, was_killed=not is_alive)


def _path_to(root: Node, target: Node) -> tuple[str, ...]:
    path = [root]
    for parent, node in root.descendants():
        while path[-1] is not parent:
            path.pop()
        path.append(node)
        if node is target:
            return tuple(step.frame for step in path[1:])
    return ()


def _add_time_off(node: Node, metric: Metric, seconds: float) -> None:
    if seconds > 0:
        node.add_metrics({metric.name: seconds})
        node.child(WAITING.id).add(Node(calls=None, self_time=seconds))


@dataclass
class _Standing:
    """A thread that had not ended, with what is needed to find who waits for whom."""

    thread: Thread
    node: Node
    raw: RawPosition
    position: Position

    def held(self) -> set[int]:
        held = set(self.raw.held)
        if self.raw.is_in_wait:
            held.discard(self.raw.released_lock)
        return held


@dataclass
class _Process:
    """What the threads of one process have in common."""

    end: _End | None
    delay_per_weight: float  # for a thread that has not measured its own
    standings: list[_Standing]
    unassigned: dict[Lock, float]  # the waiting for each lock, less what its holders were charged


class ThreadWaits:
    """The waits of one thread."""

    def __init__(
        self, recording: Recording, raw: RawThread, namer: CallNamer, process: _Process
    ) -> None:
        assert raw.position
        header = recording.header
        self._raw = raw
        self.namer = namer
        self._at = raw.position
        self._process = process
        self._tick = header.tick_ns_q32 / 2**32 / 1e9
        self._opened_at = recording.opened_at if isinstance(recording, WindowRecording) else 0
        self._is_sampled = not header.warnings & WarningFlag.NO_SAMPLER and header.sample_period
        self._waits = [(wait, *namer.describe(raw, wait.place)) for wait in raw.waits()]
        self._state = self._present_state()
        place = self._at.wait
        if not self._at.is_in_wait:
            place = WaitPlace(self._at.node, self._at.node, 0, 0, 0, 0)
        self._present_node, self._present_wait = namer.describe(raw, place)

    @property
    def end_tick(self) -> int:
        """The tick up to which the thread's calls in progress count."""
        return int(self._process.end.tick) if self._process.end else self._at.last_event

    def _seconds_since(self, tick: int) -> float:
        assert self._process.end
        return max(self._process.end.tick - tick, 0) * self._tick

    def _present_state(self) -> str | None:
        at = self._at
        if at.has_ended or not self._process.end:
            return None
        if at.is_in_wait:
            was_sampled_in_it = at.sampled_at > at.wait_started_at
            is_busy = was_sampled_in_it and self._seconds_since(at.sampled_at) < _SILENCE_SECONDS
            return RUNNING if is_busy else BLOCKED_STATE
        if self._seconds_since(at.last_event) < _SILENCE_SECONDS:
            return RUNNING
        return BLOCKED_STATE if self._is_sampled else UNKNOWN_STATE

    def nodes(self) -> list[int]:
        """Returns the numbers of the nodes that add_to() needs."""
        numbers = [node for _, node, _ in self._waits]
        if self._state == BLOCKED_STATE:
            numbers.append(self._present_node)
        return numbers

    def _wake_delay(self, wait: RawWait) -> float:
        """Returns the ticks of a wait that were spent in the run queue: see core/run_queue.c."""
        share = self._process.delay_per_weight
        if self._raw.wake_weight:
            share = self._raw.wake_delay / self._raw.wake_weight
        return min(max(share, 0) * wait.weight, wait.blocked)

    def _add_blocked(self, node: Node, wait: Wait, tally: Tally) -> None:
        _add_time_off(node, BLOCKED, tally.seconds)
        node.add_tally(wait, tally)

    def _add_contention(self, node: Node, wait: Wait, tally: Tally) -> None:
        if wait.lock and wait.kind in LOCK_KINDS:
            node.add_tally(Contention(wait.lock, line=wait.line), tally)
            self._process.unassigned[wait.lock] += tally.seconds

    def _add_ended_waits(self, thread: Thread, nodes: Mapping[int, Node]) -> None:
        for raw, number, wait in self._waits:
            blocked = raw.blocked * self._tick
            is_start_up = number == ROOT and wait.kind == OTHER and blocked < _START_UP_WAIT_SECONDS
            if number not in nodes or is_start_up:
                continue
            node = _shown(thread, nodes[number])
            elapsed = Tally(raw.calls, raw.elapsed * self._tick)
            if not raw.place.is_holder:
                delay = self._wake_delay(raw) * self._tick
                self._add_blocked(node, wait, Tally(raw.calls, blocked - delay))
                _add_time_off(node, RUNNABLE, delay)
                self._add_contention(node, wait, elapsed)
            elif wait.lock:
                node.add_tally(Hold(wait.lock, line=wait.line), elapsed)
                self._process.unassigned[wait.lock] -= elapsed.seconds

    def _add_preemptions(self, nodes: Mapping[int, Node], time_off: Mapping[int, float]) -> None:
        runnable = dict(time_off)
        for raw, _, _ in self._waits:
            if raw.place.timed in runnable:
                runnable[raw.place.timed] -= raw.blocked * self._tick
        samples: dict[int, Counter[int]] = defaultdict(Counter)
        for timed, leaf, count in self._raw.samples():
            if timed in runnable and leaf in nodes:
                samples[timed][leaf] += count
        for timed, seconds in runnable.items():
            if timed not in nodes or seconds < self._tick:
                continue
            all_samples = samples[timed].total()
            for leaf, count in samples[timed].items():
                _add_time_off(nodes[leaf], RUNNABLE, seconds * count / all_samples)
            if not all_samples and timed != ROOT:
                _add_time_off(nodes[timed], RUNNABLE, seconds)

    def _add_wait_in_progress(self, node: Node) -> None:
        at = self._at
        # A call that has waited before is in its record's count already.
        is_counted = at.is_in_wait and (at.last_event > at.wait_started_at or self._is_for_lock())
        times = 0 if is_counted and at.last_event >= self._opened_at else 1
        blocked = self._seconds_since(max(at.last_event, self._opened_at))
        elapsed = self._seconds_since(max(at.wait_started_at, self._opened_at))
        self._add_blocked(node, self._present_wait, Tally(times, blocked))
        self._add_contention(node, self._present_wait, Tally(times, elapsed))

    def _is_for_lock(self) -> bool:
        """The runtime counts a wait for a lock as it begins, unless it could not try the lock."""
        for raw, _, wait in self._waits:
            if raw.place == self._at.wait and wait.kind in LOCK_KINDS:
                return True
        return False

    def _add_position(self, thread: Thread, node: Node) -> None:
        assert self._state
        assert self._process.end
        at = self._at
        position = Position(
            thread.pid,
            thread.tid,
            _path_to(thread.root, node),
            self._state,
            self._seconds_since(at.moved_at),
            self._process.end.was_killed,
        )
        if self._state == BLOCKED_STATE:
            since = at.wait_started_at if at.is_in_wait else at.last_event
            wait = self._present_wait
            position = replace(position, seconds=self._seconds_since(since), wait=wait)
            if wait.kind in KINDS_WITH_DESCRIPTOR:
                position = replace(position, descriptor=at.wait_argument % 2**32)
        self._process.standings.append(_Standing(thread, node, at, position))

    def add_to(
        self, thread: Thread, nodes: Mapping[int, Node], time_off: Mapping[int, float]
    ) -> None:
        """Adds them to the thread's tree. `time_off` has each timed node's seconds off the CPU."""
        thread.metrics += THREAD_STATES
        self._add_ended_waits(thread, nodes)
        self._add_preemptions(nodes, time_off)
        at = self._at
        number = at.sampled if at.sampled_at > at.moved_at and self._state == RUNNING else at.node
        node = nodes.get(self._present_node if self._state == BLOCKED_STATE else number)
        if not self._state or node is None:
            return
        if self._state == BLOCKED_STATE:
            node = _shown(thread, node)
            self._add_wait_in_progress(node)
        if self._process.end and self._process.end.shows_positions:
            self._add_position(thread, node)


def _shown(thread: Thread, node: Node) -> Node:
    """Returns the node itself, or for the root, which no view shows, one that stands for it."""
    if node is thread.root:
        node = node.child(NO_FRAME.id)
        node.calls = None
    return node


class WaitReader:
    """Reads the waits of one recording, one process after another."""

    def __init__(
        self,
        recording: Recording,
        frames: Mapping[int, Frame],
        locks: Mapping[int, Lock],
        lines: LineFinder,
    ) -> None:
        self._recording = recording
        self._namer = CallNamer(recording, frames, locks, lines)
        self._process: _Process | None = None
        self._last_events: dict[int, int] = defaultdict(int)  # by fork
        delay = weight = 0
        for thread in recording.threads.values():
            delay += thread.wake_delay
            weight += thread.wake_weight
            if thread.position:
                latest = max(self._last_events[thread.fork], thread.position.last_event)
                self._last_events[thread.fork] = latest
        self._delay_per_weight = delay / weight if weight else 0

    def read(self, raw: RawThread) -> ThreadWaits | None:
        """Returns a thread's waits, or None if its format has none."""
        if not raw.position:
            return None
        if not self._process:
            end = _end_of(self._recording, raw.fork, self._last_events[raw.fork])
            self._process = _Process(end, self._delay_per_weight, [], defaultdict(float))
        return ThreadWaits(self._recording, raw, self._namer, self._process)

    def finish_process(self) -> None:
        """Gives the threads that were read since the last call their positions."""
        process, self._process = self._process, None
        if not process:
            return
        holders: dict[int, list[_Standing]] = defaultdict(list)  # by the lock's address
        for standing in process.standings:
            for address in standing.held():
                holders[address].append(standing)
        for waiter in process.standings:
            wait = waiter.position.wait
            if wait and wait.lock and wait.kind in LOCK_KINDS:
                _link(waiter, wait.lock, holders[waiter.raw.wait_argument], process)
        for standing in process.standings:
            standing.thread.positions += (standing.position,)


def _link(waiter: _Standing, lock: Lock, holders: list[_Standing], process: _Process) -> None:
    """Notes who holds the lock that a thread waits for, and charges them with the wait so far."""
    waits_for = tuple(holder.position.tid for holder in holders)
    waiter.position = replace(waiter.position, waits_for=waits_for)
    unassigned = max(process.unassigned.pop(lock, 0), 0)
    for holder in holders:
        if lock not in holder.position.holds:
            holder.position = replace(holder.position, holds=(*holder.position.holds, lock))
            tally = Tally(1, unassigned / len(holders))
            _shown(holder.thread, holder.node).add_tally(Hold(lock), tally)
