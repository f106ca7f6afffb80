"""Parses a snapshot: all of one pipeline's figures so far, as the DSP printed them.

runtime_modules/hexagon/snapshots.c writes it, as a series of numbers.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum

from instrument.formats.device_log import numbers_in


class Clock(Enum):
    """What the DSP's ticks are. The values are those of the runtime."""

    CYCLES = 1
    TIMER = 2  # the system's timer, which runs at a fixed rate
    PACKETS = 3  # of instructions; only QEMU counts these


@dataclass(frozen=True)
class Context:
    """The counters that one of the DSP's threads kept for one call path of the host."""

    thread_slot: int  # the N of the thread's name, "DSP N"
    link: int  # the host's profile has the same number for that call path
    words: dict[int, int]  # the counters that are not zero, by index


@dataclass(frozen=True)
class Snapshot:
    """One pipeline's figures since the DSP loaded it."""

    is_final: bool  # whether it was sent as the pipeline was unloaded
    clock: Clock
    tasks_lost: int  # not recorded, for want of memory or thread slots
    contexts: list[Context]  # in the order of their thread slots


def _take(numbers: Iterator[int]) -> int:
    number = next(numbers, None)
    if number is None:
        raise ValueError("a snapshot ends early")
    return number


def _take_words(numbers: Iterator[int]) -> dict[int, int]:
    """Each word is its distance from the one before, and its value. A distance of 0 ends them."""
    words: dict[int, int] = {}
    index = -1
    while True:
        distance = _take(numbers)
        if distance == 0:
            return words
        index += distance
        words[index] = _take(numbers)


def parse_snapshot(data: bytes) -> Snapshot:
    """Parses a snapshot. Raises ValueError if it is damaged."""
    numbers = numbers_in(data)
    is_final = bool(_take(numbers))
    clock_number = _take(numbers)
    tasks_lost = _take(numbers)
    contexts = []
    for thread_slot in numbers:
        link = _take(numbers)
        contexts.append(Context(thread_slot, link, _take_words(numbers)))
    contexts.sort(key=lambda context: context.thread_slot)
    try:
        clock = Clock(clock_number)
    except ValueError:
        raise ValueError("its clock is unknown") from None
    return Snapshot(is_final, clock, tasks_lost, contexts)
