"""Works out who called each function from the pairs that the `callers` mode has counted.

runtime_modules/functions/callers.c says what a pair is, and how tail calls are counted.
"""

from collections import Counter
from collections.abc import Mapping

from instrument.formats.recording import RawThread, Recording
from instrument.profile.model import CallsByCaller, Frame, Node
from instrument.readers.native_nodes import ROOT


def _pairs_of(recording: Recording, raw: RawThread) -> list[tuple[int, ...]]:
    """Returns what RawThread.callers() does, and the same for the pairs with inline counters."""
    pairs = raw.callers()
    if recording.caller_counters:
        for counter, calls in raw.counters().items():
            if counter in recording.caller_counters:
                pairs.append((*recording.caller_counters[counter], 0, calls))
    return pairs


def _start_up_frames(recording: Recording, raw: RawThread, nodes: Mapping[int, Node]) -> set[int]:
    """Returns the numbers of the frames that only start the thread, and so stand for its root."""
    found = set()
    for index, (_, frame) in raw.empty_nodes.parent_and_frame.items():
        # The marker for unknown callers may start a thread too, but it stands for others as well.
        is_function = frame in recording.frames and recording.frames[frame].object
        if is_function and nodes.get(index) is nodes[ROOT]:
            found.add(frame)
    return found


def read_callers(
    recording: Recording, raw: RawThread, frames: Mapping[int, Frame], nodes: Mapping[int, Node]
) -> CallsByCaller:
    """Returns a thread's counts. `frames` and `nodes` are by their numbers in the file."""
    pairs = _pairs_of(recording, raw)
    if not pairs:
        return {}
    start_up = _start_up_frames(recording, raw, nodes)
    returns: Counter[tuple[str, str]] = Counter()  # by the callee, and where it was to return to
    jumps = []
    for callee, caller, tail_caller, calls in pairs:
        if callee not in frames or caller not in frames or not recording.frames[callee].is_counted:
            continue
        pair = frames[callee].id, "" if caller in start_up else frames[caller].id
        if not tail_caller:
            returns[pair] += calls
        elif tail_caller in frames:
            jumps.append((pair, frames[tail_caller].id, calls))

    counts: Counter[tuple[str, str]] = Counter()
    for pair, jumper, calls in jumps:
        moved = min(calls, returns[pair])  # In a running program, the callee may not have begun.
        returns[pair] -= moved
        counts[pair[0], jumper] += moved
    callers: CallsByCaller = {}
    for (callee_id, caller_id), calls in (counts + returns).items():  # The sum has no zeros.
        callers.setdefault(callee_id, {})[caller_id] = calls
    return callers
