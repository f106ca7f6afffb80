"""What a profile file holds, as the runtime wrote it: numbers, addresses and clock ticks.

iprof.py parses a file into a Recording, and the reader in readers/native.py makes a Profile of it.
"""

import struct
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import IntEnum, IntFlag
from functools import cached_property
from itertools import chain
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

from instrument.profile.model import Job

# A frame's flags. A counted function has hooks. A demoted one is too small to time, so its hooks
# only count. A watched one is never demoted.
COUNTED = 1
DEMOTED = 2
WATCHED = 4

_MODES = {1: "adaptive", 2: "exact", 3: "callers"}  # by Header.mode

FIRST_VERSION_WITH_WAITS = 3  # and with addresses and call sites
_CALL_SITES = struct.Struct("<I28xii")  # of a node, after its parent
LISTED_CALL = struct.Struct("<II")
LATENCY_ROW = struct.Struct("<IIQQ16I")
SLOW_CALL = struct.Struct("<QQII" + 6 * "QIIII")
SPAN = struct.Struct("<QQIIII")


class RecordType(IntEnum):
    """The types of record in a profile file."""

    PROPERTY = 2
    OBJECT = 3
    FRAME = 4
    THREAD = 5
    NODES = 6
    SAMPLES = 7
    COUNTERS = 8
    MODULE = 9
    COUNTS = 10
    FORK = 11
    FORK_MODULE = 12
    ADDRESSES = 14
    WAITS = 15
    LOCK = 16
    LATENCIES = 17
    SLOW_CALLS = 18
    TIMELINE_PAGES = 20
    LISTED_CALLS = 21
    CALLERS = 22
    CALLER_COUNTER = 23


class State(IntEnum):
    """How far a process had come when it last wrote."""

    RUNNING = 0
    EXITED = 1
    REPLACED = 2  # by exec


class WarningFlag(IntFlag):
    """What the runtime could not do. readers/native_warnings.py has the words for each."""

    RECORDS_LOST = 1
    PATHS_FOLDED = 2
    NO_SAMPLER = 4
    NO_PATCHING = 8
    NO_HOOKS = 16
    SANDBOXED = 32  # version 1's way to say StopCause.SECCOMP
    OLD_KERNEL = 64
    DEBUGGED = 128
    OTHER_RELEASE = 256
    NO_LIBC = 512
    TIMELINE_FULL = 1024


class StopCause(IntEnum):
    """Why a process stopped recording before its end."""

    FILE_CANNOT_GROW = 1
    FILE_EMPTIED = 2
    OUT_OF_MEMORY = 3
    SECCOMP = 4
    GS_TAKEN = 5
    CLOCK_TAKEN = 6
    OTHER_RELEASE = 7
    GUARDED_STACK = 8


class Header(NamedTuple):
    """The start of a profile file."""

    magic: bytes
    version: int
    header_size: int
    file_size: int
    state: int  # a State
    warnings: int  # WarningFlags
    mode: int
    pid: int
    started_ns: int  # since 1970
    tick_ns_q32: int  # the nanoseconds in a clock tick, times 2**32
    sample_period: int  # in nanoseconds
    # Version 2 added these.
    used: int = 0  # the bytes that hold records
    stop_cause: int = 0  # a StopCause, or 0
    stop_error: int = 0  # an errno
    stopped_after_ns: int = 0
    forked: int = 0  # processes
    # Version 3 added these. The first two are one moment near the start, on two clocks.
    first_tick: int = 0
    first_ns: int = 0  # on the monotonic clock
    inode: int = 0  # of the file that the process wrote to


class Fork(NamedTuple):
    """A forked process, or the last of several that used one record in turn."""

    pid: int
    state: int
    killed: int  # how many of the earlier ones
    started_ns: int  # since the machine booted
    members: int  # how many processes have used the record


class RawObject(NamedTuple):
    """A program or a shared library that was loaded."""

    path: str
    build_id: str


class RawFrame(NamedTuple):
    """A function, by its address in an object; or a module's frame, by its kind and name."""

    object: int
    address: int
    flags: int
    counters: tuple[int, ...]  # the numbers of the counters that were patched into its code
    shared_calls: int  # calls that belong to no known thread
    kind: str
    name: str

    @property
    def is_counted(self) -> bool:
        return bool(self.flags & COUNTED)

    @property
    def is_timed(self) -> bool:
        return self.flags & (COUNTED | DEMOTED) == COUNTED


class RawLock(NamedTuple):
    """A lock, or another object that threads have waited on."""

    object: int  # whose data holds it, or 0
    address: int  # in that object's file, or else in memory. 0 stands for many locks


class WaitPlace(NamedTuple):
    """Where a thread waits, and for what."""

    timed: int  # the node of its innermost timed call
    leaf: int  # the node of the function that makes the call
    call_site: int  # a code offset in that function: see address_in()
    call: int  # the frame that names the function called, or 0 if none was seen
    lock: int
    is_holder: int  # the call releases the lock, and it is others that have waited


class RawWait(NamedTuple):
    """All of a thread's waits in one place. Times are in ticks."""

    place: WaitPlace
    calls: int  # those that did wait
    blocked: int  # asleep, and then in the run queue
    elapsed: int  # for a lock: in those calls, or for its holder in the calls of others
    weight: int  # its share of the thread's delays in waking


class RawPosition(NamedTuple):
    """Where a thread stood when the file was read. Times are in ticks."""

    moved_at: int  # when `node` last changed
    node: int  # of its innermost timed call
    sampled: int  # the node of its last sample
    sampled_at: int
    charged_at: int
    wait_started_at: int  # 0 unless it is in a call that may wait
    wait: WaitPlace
    wait_argument: int  # that call's lock, descriptor or process
    released_lock: int  # the mutex that a wait on a condition has let go of
    has_ended: bool
    held: tuple[int, ...]  # the addresses of the locks that it holds

    @property
    def last_event(self) -> int:
        """The tick up to which its tree has its time."""
        return max(self.moved_at, self.charged_at)

    @property
    def is_in_wait(self) -> bool:
        """Whether its innermost call is one that may wait."""
        return bool(self.wait_started_at) and self.wait.timed == self.node


class EmptyNodes(NamedTuple):
    """A thread's nodes that have neither calls nor ticks: those that only stack walks have made."""

    parent_and_frame: dict[int, tuple[int, int]]  # by the node's number
    parents_of_others: set[int]


def address_in(function: RawFrame, code_offset: int) -> int:
    """Returns the address in a binary of a code offset, which must not be 0: that is none."""
    return function.address + code_offset - 1


class Block(NamedTuple):
    """A run of a thread's nodes, samples, waits or counts, still packed."""

    first: int  # the number of its first entry
    layout: struct.Struct  # of one entry
    entries: bytes


_FIRST_ENTRY = attrgetter("first")  # of a Block


class TimelinePage(NamedTuple):
    """Some of the latest calls and waits of one thread, still packed."""

    pid: int
    tid: int
    sequence: int  # among the pages that the thread has filled, from 1. 0 has its calls in progress
    entries: bytes

    def spans(self) -> Iterator[tuple[int, ...]]:
        """Yields (tick of the start, tick of the end, kind, node, call, lock) for each span."""
        return SPAN.iter_unpack(self.entries)


@dataclass
class RawThread:
    """A thread, or several that ran in turn. Its entries are plain tuples, for speed."""

    tid: int = 0
    members: int = 0  # how many threads it stands for
    name: str = ""
    fork: int = 0
    blocks: dict[int, list[Block]] = field(default_factory=dict)  # by RecordType
    position: RawPosition | None = None
    # It spent `wake_delay` ticks in the run queue after waits of this total weight.
    wake_delay: int = 0
    wake_weight: int = 0
    # The sum of this many timings of a fixed loop, which say how fast the processor ran.
    speed_ticks: int = 0
    speed_loops: int = 0
    pages: list[TimelinePage] = field(default_factory=list)

    def _entries(self, kind: RecordType) -> Iterator[tuple[int, tuple[int, ...]]]:
        blocks = sorted(self.blocks.get(kind, ()), key=_FIRST_ENTRY)
        return chain.from_iterable(
            enumerate(block.layout.iter_unpack(block.entries), block.first) for block in blocks
        )

    def _sums(self, kind: RecordType) -> dict[int, int]:
        sums: dict[int, int] = {}
        for number, (count,) in self._entries(kind):
            if count:
                sums[number] = sums.get(number, 0) + count
        return sums

    def nodes(self) -> Iterator[tuple[int, tuple[int, ...]]]:
        """Yields each node's number with (parent, frame, calls, ticks, ticks spent waiting).

        The frame is 0 if the node is unused.
        """
        return self._entries(RecordType.NODES)

    @cached_property
    def _node_blocks(self) -> list[Block]:
        return sorted(self.blocks.get(RecordType.NODES, ()), key=_FIRST_ENTRY)

    def _block_of(self, node: int) -> tuple[Block, int] | None:
        """Returns the block that has a node, and the node's offset in its entries."""
        index = bisect_right(self._node_blocks, node, key=_FIRST_ENTRY)
        if index == 0:
            return None
        block = self._node_blocks[index - 1]
        offset = (node - block.first) * block.layout.size
        return (block, offset) if offset < len(block.entries) else None

    def _parent_and_frame(self, node: int) -> tuple[int, ...]:
        found = self._block_of(node)
        if not found:
            return 0, 0
        block, offset = found
        return block.layout.unpack_from(block.entries, offset)[:2]

    def parent_of(self, node: int) -> int:
        """Returns the number of a node's parent, which is lower. It is 0 if that is unknown."""
        parent, _ = self._parent_and_frame(node)
        return parent if parent < node else 0

    def frame_of(self, node: int) -> int:
        """Returns the number of a node's frame. It is 0 for the root, and for an unknown node."""
        _, frame = self._parent_and_frame(node)
        return frame if node else 0

    def samples(self) -> list[tuple[int, int, int]]:
        """Returns (innermost timed node, sampled node, count) for each place that has samples."""
        entries = self._entries(RecordType.SAMPLES)
        return [(timed, leaf, count) for _, (timed, leaf, count) in entries if count]

    def addresses(self) -> list[tuple[int, int, int]]:
        """Returns (node, code offset in its function, count) for each sampled instruction."""
        entries = self._entries(RecordType.ADDRESSES)
        return [(node, offset, count) for _, (node, offset, count) in entries if count]

    def callers(self) -> list[tuple[int, ...]]:
        """Returns (callee, frame to return to, tail caller or 0, calls) for each counted pair."""
        return [entry for _, entry in self._entries(RecordType.CALLERS) if entry[-1]]

    def call_sites(self) -> Iterator[tuple[int, tuple[int, ...]]]:
        """Yields each node with (parent, lowest code offset, highest) of the calls that made it.

        The offsets are in the parent's function. They are not known unless both are other than 0.
        """
        blocks = [block for block in self._node_blocks if block.layout.size == _CALL_SITES.size]
        return chain.from_iterable(
            enumerate(_CALL_SITES.iter_unpack(block.entries), block.first) for block in blocks
        )

    def call_sites_of(self, node: int) -> tuple[int, int] | None:
        """Returns one node's offsets, as call_sites() does, or None if they are not known."""
        found = self._block_of(node)
        if not found or found[0].layout.size != _CALL_SITES.size:
            return None
        block, offset = found
        _, first, last = _CALL_SITES.unpack_from(block.entries, offset)
        return (first, last) if first and last else None

    def waits(self) -> list[RawWait]:
        """Returns the places in which it has waited, or has made others wait."""
        waits = []
        for _, (*place, calls, blocked, elapsed, weight) in self._entries(RecordType.WAITS):
            if calls or blocked:
                waits.append(RawWait(WaitPlace(*place), calls, blocked, elapsed, weight))
        return waits

    @cached_property
    def empty_nodes(self) -> EmptyNodes:
        """The nodes that have no figures of their own."""
        empty = {}
        parents_of_others = set()
        for number, (parent, frame, calls, ticks, _) in self.nodes():
            if calls or ticks:
                parents_of_others.add(parent)
            elif frame:
                empty[number] = parent, frame
        return EmptyNodes(empty, parents_of_others)

    def counters(self) -> dict[int, int]:
        """Returns the calls that counters in the code took, by the counter's number."""
        return self._sums(RecordType.COUNTERS)

    def counts(self) -> dict[int, int]:
        """Returns the calls of demoted functions that the hooks took, by the frame's number."""
        return self._sums(RecordType.COUNTS)


@dataclass
class Recording:
    """One profile file: a process, and all that it forked. Its tables are by their numbers."""

    path: Path
    header: Header
    properties: dict[str, list[str]] = field(default_factory=dict)
    objects: dict[int, RawObject] = field(default_factory=dict)
    frames: dict[int, RawFrame] = field(default_factory=dict)
    # Number 0 is shared by the threads that the runtime has no state for.
    threads: dict[int, RawThread] = field(default_factory=dict)
    forks: dict[int, Fork] = field(default_factory=dict)  # the first process is 0, and has none
    locks: dict[int, RawLock] = field(default_factory=dict)
    # The frames of the callee and the caller, by the number of the counter that has their calls.
    caller_counters: dict[int, tuple[int, int]] = field(default_factory=dict)
    read_at_ns: int = 0  # on the monotonic clock
    # When the file was last changed, since 1970. It is 0 for a copy, whose time means nothing.
    modified_ns: int = 0
    # By fork, and then by module.
    module_records: dict[int, dict[str, list[bytes]]] = field(default_factory=dict)

    def pid_of(self, fork: int) -> int:
        """Returns the process id of a fork."""
        if fork in self.forks:
            return self.forks[fork].pid
        return self.header.pid

    def state_of(self, fork: int) -> int:
        """Returns the State of a fork."""
        if fork in self.forks:
            return self.forks[fork].state
        return self.header.state

    def property(self, key: str) -> str:
        """Returns the first value of a property, or an empty string."""
        return self.properties.get(key, [""])[0]

    def job(self) -> Job:
        """Returns the work that the process did."""
        return Job(self.property("label"), self.property("test"))

    def modes(self) -> frozenset[str]:
        """Returns the name of the mode that it was recorded in, if this release knows it."""
        name = _MODES.get(self.header.mode)
        return frozenset([name] if name else [])

    def has_watched_frames(self) -> bool:
        """Says whether any function that ran was named to --watch."""
        return any(frame.flags & WATCHED for frame in self.frames.values())

    def profiled_objects(self) -> frozenset[RawObject]:
        """Returns the objects that have counted functions."""
        numbers = {frame.object for frame in self.frames.values() if frame.flags & COUNTED}
        return frozenset(binary for number, binary in self.objects.items() if number in numbers)
