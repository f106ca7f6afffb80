"""Parses what the heap's runtime stored in one process, as runtime_modules/heap/format.h has it.

The figures go to marker nodes, one under each caller of an allocator. owners.py moves them on.
"""

import struct
from collections.abc import Mapping, Sequence
from enum import IntFlag
from typing import NamedTuple

from instrument.modules.api import Records
from instrument.profile.heap import (
    ALLOCATED_BYTES,
    ALLOCATIONS,
    HEAP_COUNTS,
    HEAP_METRICS,
    LIVE_BLOCKS,
    LIVE_BYTES,
    PEAK_BYTES,
    SHORT_LIVED,
)
from instrument.profile.model import Metric, Node, Thread

_KIND = struct.Struct("<I4x")
_PROCESS = struct.Struct("<4xIQ")
_PATH = struct.Struct("<II9q")
_EARLIER_PROCESSES = struct.Struct("<8x3q")  # before the path of a forked process
_PROCESS_KIND, _PATHS_KIND, _FORK_PATH_KIND = 1, 2, 3


class _Flag(IntFlag):
    """How a process's heap was watched."""

    UNSUPPORTED = 1 << 0
    NO_ALLOCATOR = 1 << 1
    CANNOT_WATCH = 1 << 2
    UNDER_VALGRIND = 1 << 3
    NO_MEMORY = 1 << 4
    MISSES_RELEASES = 1 << 5
    MISSES_NEW = 1 << 6
    MISSES_MAPPINGS = 1 << 7
    MISSES_CALLS = 1 << 8
    LOST_BLOCKS = 1 << 9
    IS_PROFILED = 1 << 10
    SAW_REUSE = 1 << 11


_SHARED_ALLOCATOR = "link the allocator as a shared library"
_MAY_BE_INLINED = (
    "if the compiler has inlined the allocator, then allocations are missing too; give it a "
    "source file of its own, without link-time optimisation"
)
_WHY_NO_FIGURES = {
    _Flag.UNSUPPORTED: "that works only on Linux, on x86-64 and aarch64",
    _Flag.NO_ALLOCATOR: "the program has no malloc that can be found",
    _Flag.CANNOT_WATCH: f"the calls of the program's malloc cannot be watched; {_SHARED_ALLOCATOR}",
    _Flag.UNDER_VALGRIND: "Valgrind has replaced the allocator; run the program without it",
    _Flag.NO_MEMORY: "there was no address space for its tables; raise `ulimit -v`",
}
_WHY_NO_LEVELS = {
    _Flag.MISSES_RELEASES: f"the calls of free or realloc cannot be watched; {_SHARED_ALLOCATOR}",
    _Flag.LOST_BLOCKS: "the process ran out of memory",
    _Flag.SAW_REUSE: f"some blocks were freed without a call of free: {_MAY_BE_INLINED}",
}
_WHAT_IS_MISSING = {
    _Flag.MISSES_NEW: "what the program's operator new does not get from malloc, because its calls "
    "cannot be watched",
    _Flag.MISSES_MAPPINGS: "mappings, because the calls of mmap cannot be watched",
    _Flag.MISSES_CALLS: "some allocations, such as those of a signal handler that interrupted the "
    "runtime",
}


class _Path(NamedTuple):
    """What one thread has allocated on one call path."""

    thread: int
    node: int
    allocations: int
    allocated_bytes: int
    short_lived: int
    freed: int
    freed_bytes: int
    peak: int
    at_peak: int
    freed_elsewhere: int
    freed_elsewhere_bytes: int
    # These are of the earlier forked processes that had the same record.
    freed_after_peaks: int = 0
    left_bytes: int = 0
    left_blocks: int = 0

    @property
    def live_blocks(self) -> int:
        return self.allocations - self.freed - self.freed_elsewhere

    @property
    def live_bytes(self) -> int:
        """A running process may have changed the figures while they were read."""
        return max(self.allocated_bytes - self.freed_bytes - self.freed_elsewhere_bytes, 0)


def _fork_path(data: bytes) -> _Path:
    own = _PATH.unpack_from(data, _EARLIER_PROCESSES.size)
    return _Path._make(own + _EARLIER_PROCESSES.unpack_from(data))


def _reason(flags: int, reasons: Mapping[_Flag, str]) -> str:
    for flag, reason in reasons.items():
        if flags & flag:
            return reason
    return ""


class HeapRecords(Records):
    """The heap of one process."""

    def __init__(self, records: Sequence[bytes]) -> None:
        super().__init__()
        self._flags = 0
        self._peak = 0
        self._has_earlier_leaks = True
        paths: list[_Path] = []
        for data in records:
            (kind,) = _KIND.unpack_from(data)
            if kind == _PROCESS_KIND:
                self._flags, self._peak = _PROCESS.unpack_from(data)
            elif kind == _PATHS_KIND:
                paths += (_Path(*entry) for entry in _PATH.iter_unpack(data[_KIND.size :]))
            elif kind == _FORK_PATH_KIND:
                paths.append(_fork_path(data))
        self._paths: dict[int, list[_Path]] = {}  # by thread
        for path in paths:
            if path.node and path.allocations:
                self._paths.setdefault(path.thread, []).append(path)
        # With threads, the last rise may have been too small to count as a new peak.
        held = sum(path.live_bytes + path.freed_after_peaks for path in paths)
        self._is_at_peak = held > self._peak
        self._metrics = self._choose_metrics(paths) if records else ()

    def _choose_metrics(self, paths: Sequence[_Path]) -> tuple[Metric, ...]:
        """Returns the metrics whose figures can be trusted, and warns about the others."""
        reason = _reason(self._flags, _WHY_NO_FIGURES)
        is_profiled = self._flags & _Flag.IS_PROFILED
        if not reason and is_profiled and not self._paths:
            reason = f"no call of the program's own malloc was seen: {_MAY_BE_INLINED}"
        if reason:
            self.warn(f"the heap was not recorded, because {reason}")
            return ()
        for flag, what in _WHAT_IS_MISSING.items():
            if self._flags & flag:
                self.warn(f"the heap's figures leave out {what}")
        reason = _reason(self._flags, _WHY_NO_LEVELS)
        if not reason and is_profiled and all(p.live_blocks == p.allocations for p in paths):
            reason = f"no call of the program's own free was seen: {_MAY_BE_INLINED}"
        if reason:
            self.warn(f"leaks and the heap's peak are not shown, because {reason}")
            return HEAP_COUNTS
        return HEAP_METRICS

    def keep_levels_of_latest_process(self) -> None:
        self._has_earlier_leaks = False

    def _values(self, path: _Path) -> dict[Metric, int]:
        has_changed_since_peak = path.peak == self._peak and not self._is_at_peak
        at_peak = path.at_peak if has_changed_since_peak else path.live_bytes
        values = {
            ALLOCATIONS: path.allocations,
            ALLOCATED_BYTES: path.allocated_bytes,
            SHORT_LIVED: path.short_lived,
            LIVE_BYTES: path.live_bytes,
            LIVE_BLOCKS: path.live_blocks,
            PEAK_BYTES: at_peak + path.freed_after_peaks,
        }
        if not self._has_earlier_leaks:
            values[LIVE_BYTES] -= path.left_bytes
            values[LIVE_BLOCKS] -= path.left_blocks
        return values

    def count(self, number: int, thread: Thread, nodes: Mapping[int, Node]) -> None:
        for metric in self._metrics:
            thread.add_metric(metric)
        for path in self._paths.get(number, ()):
            node = nodes.get(path.node)  # A running process may have added it during the reading.
            for metric, value in self._values(path).items():
                if node and value > 0 and metric in self._metrics:
                    thread.add_value(metric, node, value)
