"""Turns one thread's recorded ticks and samples into a tree of times.

The hooks measure how long each timed frame was the innermost one. What the thread did not spend
waiting is divided among the places where samples found it meanwhile. So a timed frame's total is
measured, and its children never exceed it.
"""

from collections import Counter
from collections.abc import Mapping

from instrument.profile.model import WAITING, Frame, Node, Thread
from instrument.readers.records import RawThread, Recording

_ROOT = 0
_START_UP_MODULES = ("libc.so", "libc-2.", "libpthread", "ld-linux", "ld-musl", "libstdc++")
_START_UP_FUNCTIONS = ("__libc_start_", "start_thread")


def _only_starts_things(frame: Frame) -> bool:
    return frame.module.startswith(_START_UP_MODULES) or frame.name.startswith(_START_UP_FUNCTIONS)


def _build_nodes(
    recording: Recording, raw: RawThread, frames: Mapping[int, Frame], root: Node
) -> dict[int, Node]:
    """A running process may have added entries while it was read: those without a place wait."""
    sampled = {leaf for _, leaf, _ in raw.samples}
    nodes = {_ROOT: root}
    for index, entry in sorted(raw.nodes.items()):
        parent, frame = nodes.get(entry.parent), frames.get(entry.frame)
        if index == _ROOT or parent is None or frame is None:
            continue
        facts = recording.frames[entry.frame]
        if (
            parent is root
            and not facts.is_counted
            and index not in sampled
            and _only_starts_things(frame)
        ):
            nodes[index] = root
        else:
            nodes[index] = parent.child(frame.id)
            is_timed = facts.is_counted and not facts.is_demoted
            nodes[index].add(Node(calls=entry.calls if is_timed else None))
    return nodes


def _divide_time(recording: Recording, raw: RawThread, nodes: Mapping[int, Node]) -> None:
    tick = recording.header.tick_ns_q32 / 2**32 / 1e9
    samples = [
        (timed, leaf, n) for timed, leaf, n in raw.samples if timed in nodes and leaf in nodes
    ]
    taken: Counter[int] = Counter()
    for timed, _, count in samples:
        taken[timed] += count

    # Outside any timed frame nothing measures a short thread, so a sample stands for its period.
    busy = {_ROOT: taken[_ROOT] * recording.header.sample_period / 1e9}
    for index, entry in raw.nodes.items():
        if index == _ROOT or index not in nodes:
            continue
        waiting = min(entry.waiting, entry.ticks)
        busy[index] = (entry.ticks - waiting) * tick
        if waiting:
            nodes[index].child(WAITING.id).add(Node(calls=None, self_time=waiting * tick))
        if not taken[index]:
            nodes[index].self_time += busy[index]
    for timed, leaf, count in samples:
        nodes[leaf].self_time += busy[timed] * count / taken[timed]
        nodes[leaf].samples += count


def _count_calls(
    recording: Recording, raw: RawThread, frames: Mapping[int, Frame]
) -> dict[str, int]:
    calls: Counter[str] = Counter()
    for entry in raw.nodes.values():
        if entry.frame in frames and recording.frames[entry.frame].is_counted:
            calls[frames[entry.frame].id] += entry.calls
    for number, facts in recording.frames.items() if raw.counters else ():
        if facts.is_demoted and facts.counter in raw.counters:
            calls[frames[number].id] += raw.counters[facts.counter]
    return dict(calls)


def build_thread(
    recording: Recording, raw: RawThread, frames: Mapping[int, Frame]
) -> tuple[Thread, dict[int, Node]]:
    """With its nodes, by their numbers in the file."""
    thread = Thread(
        raw.name, recording.property("program"), recording.header.pid, raw.tid, raw.members
    )
    nodes = _build_nodes(recording, raw, frames, thread.root)
    _divide_time(recording, raw, nodes)
    thread.calls = _count_calls(recording, raw, frames)
    return thread, nodes
