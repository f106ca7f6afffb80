"""What a profile file holds, as the runtime wrote it: numbers, addresses and clock ticks.

iprof.py parses a file into a Recording, and the reader in readers/native.py makes a Profile of it.
"""

import struct
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import IntEnum, IntFlag
from itertools import chain
from pathlib import Path
from typing import NamedTuple

# A frame's flags. A counted function has hooks. A demoted one is too small to time, so its hooks
# only count.
COUNTED = 1
DEMOTED = 2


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
    # Version 2 added the rest.
    used: int = 0  # the bytes that hold records
    stop_cause: int = 0  # a StopCause, or 0
    stop_error: int = 0  # an errno
    stopped_after_ns: int = 0
    forked: int = 0  # processes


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


class Block(NamedTuple):
    """A run of a thread's nodes, samples or counts, still packed."""

    first: int  # the number of its first entry
    layout: struct.Struct  # of one entry
    entries: bytes


@dataclass
class RawThread:
    """A thread, or several that ran in turn. Its entries are plain tuples, for speed."""

    tid: int = 0
    members: int = 0  # how many threads it stands for
    name: str = ""
    fork: int = 0
    blocks: dict[int, list[Block]] = field(default_factory=dict)  # by RecordType

    def _entries(self, kind: RecordType) -> Iterator[tuple[int, tuple[int, ...]]]:
        blocks = sorted(self.blocks.get(kind, ()), key=lambda block: block.first)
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

    def samples(self) -> list[tuple[int, int, int]]:
        """Returns (innermost timed node, sampled node, count) for each place that has samples."""
        entries = self._entries(RecordType.SAMPLES)
        return [(timed, leaf, count) for _, (timed, leaf, count) in entries if count]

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
    # By fork, and then by module.
    module_records: dict[int, dict[str, list[bytes]]] = field(default_factory=dict)

    def pid_of(self, fork: int) -> int:
        """Returns the process id of a fork."""
        if fork in self.forks:
            return self.forks[fork].pid
        return self.header.pid

    def property(self, key: str) -> str:
        """Returns the first value of a property, or an empty string."""
        return self.properties.get(key, [""])[0]

    def profiled_objects(self) -> frozenset[RawObject]:
        """Returns the objects that have counted functions."""
        numbers = {frame.object for frame in self.frames.values() if frame.flags & COUNTED}
        return frozenset(binary for number, binary in self.objects.items() if number in numbers)
