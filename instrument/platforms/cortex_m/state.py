"""Parses the state of the board's runtime: its call trees, and a header about them.

The state comes as the board's memory, which GDB saved, or as a snapshot that the board printed to
its log. runtime_modules/cortex_m/cortex_m.h has the layout.
"""

import struct
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import NamedTuple

from instrument.formats.device_log import numbers_in
from instrument.modules.etdump.settings import Unit
from instrument.platforms.cortex_m.inputs import MAGIC

_HEADER = struct.Struct("<4sII8xIIIIIIIQII")
_NODE = struct.Struct("<IH4xHIq")  # the ticks are signed, because they may dip below zero
_BYTES_PER_REFERENCE = 8  # nodes refer to each other by their offsets, in this unit
_CALIBRATION_CALLS = 16  # the runtime measures the cost of its hooks over this many calls

# A root node has its thread's id for an address. That is one of these, or an exception's number.
MAIN_THREAD = 0
UNKNOWN_TASK = 1  # stands for all tasks of an RTOS that the hooks cannot tell apart
SYSTICK_EXCEPTION = 15
FIRST_IRQ = 16
FIRST_TASK = 512  # from here on, an id is the address of a task's control block
# This is the address of the node that takes new call paths, once the buffer is nearly full.
FURTHER_PATHS = 0


class Clock(IntEnum):
    """The clocks that the runtime can read, with the numbers that its records use."""

    NONE = 0
    CYCLES = 1
    SYSTICK = 2
    COUNTER = 3  # one of the board's own, at an address that the user gave


def unit_of(clock: int, hertz: float | None) -> Unit:
    """Returns how to show a clock's ticks, which is as time if their rate is known."""
    if hertz:
        return Unit("s", 1 / hertz)
    if clock == Clock.COUNTER:
        return Unit("ticks", 1)
    return Unit("cycles", 1)


class _Header(NamedTuple):
    magic: bytes
    size: int
    nodes_offset: int
    dumps_size: int
    fingerprint: int
    is_final: int
    warnings: int
    clock: int
    hertz: int
    systick_period: int
    overhead: int
    cost_to_callee: int
    cost_to_caller: int


class StateNode(NamedTuple):
    """One call path, or the root of a thread's tree."""

    address: int  # of its function, with the Thumb bit; in a root, the thread's id
    parent: int  # a key of State.nodes; 0 in a root
    calls: int
    self_ticks: int

    @property
    def is_root(self) -> bool:
        """Whether it stands for a thread: the main program, a task or an exception's handler."""
        return self.parent == 0

    @property
    def is_function(self) -> bool:
        """Whether its address is that of a function."""
        return not self.is_root and self.address != FURTHER_PATHS


@dataclass(frozen=True)
class State:
    """What the runtime had recorded at one moment."""

    size: int  # in bytes; in saved memory, ETDumps follow
    fingerprint: int  # a hash of the recorded functions' code: see images.py
    is_final: bool  # whether the program had ended
    warnings: int  # bits: see warnings.py
    clock: int  # a Clock
    hertz: int  # 0 if the build did not say
    systick_period: int
    overhead: int  # the ticks spent in hooks and in printing
    # A hook cannot time its own first and last instructions. Each call adds these ticks to the
    # function that is called, and to its caller.
    cost_to_callee: float
    cost_to_caller: float
    nodes: dict[int, StateNode]  # by the number that refers to each; parents come first


def _parse_nodes(data: bytes, start: int, end: int) -> dict[int, StateNode]:
    nodes: dict[int, StateNode] = {}
    for offset in range(start, end, _NODE.size):
        address, parent, calls_high, calls_low, ticks = _NODE.unpack_from(data, offset)
        if parent and parent not in nodes:
            raise ValueError("its tree is damaged; something may have overwritten the buffer")
        calls = calls_high << 32 | calls_low
        nodes[offset // _BYTES_PER_REFERENCE] = StateNode(address, parent, calls, ticks)
    return nodes


def parse_memory(data: bytes, size: int | None = None) -> State:
    """Parses the state at the start of `data`. Raises ValueError if it is damaged.

    If `size` is given, it counts in place of the size that the header states.
    """
    if len(data) < _HEADER.size:
        raise ValueError("it ends early")
    header = _Header(*_HEADER.unpack_from(data))
    if size is None:
        size = header.size
    has_whole_nodes = (size - header.nodes_offset) % _NODE.size == 0
    has_nodes_inside = _HEADER.size <= header.nodes_offset <= size
    if header.magic != MAGIC or not has_nodes_inside or not has_whole_nodes:
        raise ValueError("it is from another release, or damaged")
    if size > len(data):
        raise ValueError("it ends early")
    return State(
        size=size,
        fingerprint=header.fingerprint,
        is_final=bool(header.is_final),
        warnings=header.warnings,
        clock=header.clock,
        hertz=header.hertz,
        systick_period=header.systick_period,
        overhead=header.overhead,
        cost_to_callee=header.cost_to_callee / _CALIBRATION_CALLS,
        cost_to_caller=header.cost_to_caller / _CALIBRATION_CALLS,
        nodes=_parse_nodes(data, header.nodes_offset, size),
    )


def parse_snapshot(data: bytes) -> State:
    """Parses a snapshot from a log. Raises ValueError if it is damaged.

    A snapshot is the state's 32-bit words, and then the fingerprint once more. Interrupts may add
    nodes while it is printed, so the size and the fingerprint in its header may be out of date.
    """
    *words, fingerprint = numbers_in(data)
    if any(word >= 2**32 for word in words):
        raise ValueError("a number is too long")
    memory = struct.pack(f"<{len(words)}I", *words)
    return replace(parse_memory(memory, len(memory)), fingerprint=fingerprint)
