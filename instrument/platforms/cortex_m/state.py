"""The runtime's state, from a log or from memory: see runtime_modules/cortex_m/cortex_m.h."""

import struct
from typing import NamedTuple

from instrument.formats.device_log import numbers_in

MAGIC = b"ICM1"
NO_CLOCK, CYCLES, SYSTICK, COUNTER = range(4)
_HEAD = struct.Struct("<4sII8xIIIIIIIQII")
_NODE = struct.Struct("<IH4xHIq")  # ticks may dip below zero: see detour_for() in tree.c
_LINK_STEP = 8
_TRIAL_CALLS = 16


class RawNode(NamedTuple):
    address: int
    parent: int  # 0 for a lane
    calls: int
    ticks: int


class State(NamedTuple):
    size: int
    dumps_size: int
    fingerprint: int
    is_final: bool
    doubts: int
    clock: int
    hertz: int
    systick_period: int
    overhead: int
    cost_to_callee: float  # of the hooks, in ticks for each call
    cost_to_caller: float
    nodes: dict[int, RawNode]  # by link; a parent comes before its children


def parse_memory(data: bytes, size: int | None = None) -> State:
    """Raises ValueError if it is damaged."""
    if len(data) < _HEAD.size:
        raise ValueError("it ends early")
    magic, stated, start, dumps_size, fingerprint, *rest = _HEAD.unpack_from(data)
    size = stated if size is None else size
    if magic != MAGIC or not _HEAD.size <= start <= size or (size - start) % _NODE.size:
        raise ValueError("it is from another release, or damaged")
    if size > len(data):
        raise ValueError("it ends early")
    nodes: dict[int, RawNode] = {}
    for at in range(start, size, _NODE.size):
        address, parent, calls_high, calls, ticks = _NODE.unpack_from(data, at)
        if parent and parent not in nodes:
            raise ValueError("its tree is damaged; something may have overwritten the buffer")
        nodes[at // _LINK_STEP] = RawNode(address, parent, calls_high << 32 | calls, ticks)
    is_final, doubts, clock, hertz, period, overhead, *costs = rest
    to_callee, to_caller = (cost / _TRIAL_CALLS for cost in costs)
    return State(
        size,
        dumps_size,
        fingerprint,
        bool(is_final),
        doubts,
        clock,
        hertz,
        period,
        overhead,
        to_callee,
        to_caller,
        nodes,
    )


def parse_snapshot(data: bytes) -> State:
    """The state's words, and then the fingerprint as it was after the last of them."""
    *words, fingerprint = numbers_in(data)
    if any(word >> 32 for word in words):
        raise ValueError("a number is too long")
    memory = struct.pack(f"<{len(words)}I", *words)
    return parse_memory(memory, len(memory))._replace(fingerprint=fingerprint)
