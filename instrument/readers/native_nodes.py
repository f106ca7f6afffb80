"""Finds the recorded nodes and frames that no tree shows.

Those are libc's start-up code, and the paths of calls that might have waited but never did.
"""

from collections.abc import Iterable

from instrument.formats.recording import RawThread, Recording
from instrument.profile.model import Frame

ROOT = 0  # the number of each thread's root node
UNKNOWN_CALLERS = "[unknown callers]"  # the runtime's frame for where a stack walk gave up

_START_UP_MODULES = ("libc.so", "libc-2.", "libpthread", "ld-linux", "ld-musl", "libstdc++")
_START_UP_FUNCTIONS = ("__libc_start_", "start_thread", "libc_start_main")
_MUSL_THREAD_STARTS = ("start", "start_c11")
SYSTEM_MODULES = (*_START_UP_MODULES, "libc++", "libgomp", "libomp")


def is_start_up_code(frame: Frame) -> bool:
    """Says whether a frame, if it is at the root of a thread, only starts that thread."""
    return (
        frame.module.startswith(_START_UP_MODULES)
        or frame.name.startswith(_START_UP_FUNCTIONS)
        or frame.name in _MUSL_THREAD_STARTS
    )


def unused_nodes(recording: Recording, thread: RawThread, in_use: Iterable[int]) -> set[int]:
    """Returns the nodes with nothing in them or beneath them. `in_use` count as having something.

    The runtime makes the path of each call that may wait, before it knows whether the call will.
    """
    empty, parents_of_others = thread.empty_nodes
    kept = [*in_use, *(empty.keys() & parents_of_others)]
    kept += [leaf for _, leaf, _ in thread.samples()]
    for number, (_, frame) in empty.items():
        raw = recording.frames.get(frame)
        if raw and not raw.object and raw.name != UNKNOWN_CALLERS:
            kept.append(number)  # a module has its figures
    unused = set(empty)
    for number in kept:
        while number in unused:
            unused.remove(number)
            number = empty[number][0]
    return unused


def _nodes_that_waited(thread: RawThread) -> list[int]:
    nodes = [wait.place.leaf for wait in thread.waits()]
    if thread.position and thread.position.is_in_wait:
        nodes.append(thread.position.wait.leaf)
    return nodes


def start_up_frames(recording: Recording) -> set[int]:
    """Returns the numbers of libc's frames that no tree will show.

    They need no names, which spares a short run the reading of libc's large debug file.
    """
    libraries = set()
    for number, binary in recording.objects.items():
        if binary.path.rpartition("/")[2].startswith(_START_UP_MODULES):
            libraries.add(number)
    candidates = set()
    for number, raw in recording.frames.items():
        if raw.object in libraries and not raw.is_counted:
            candidates.add(number)

    at_start = set()
    callers: set[int] = set()
    for thread in recording.threads.values():
        sampled_nodes = {leaf for _, leaf, _ in thread.samples()}
        unused = unused_nodes(recording, thread, _nodes_that_waited(thread))
        start_up_nodes = {ROOT}
        for index, (parent, frame) in thread.empty_nodes.parent_and_frame.items():
            if frame not in candidates or index in unused:
                continue
            if parent in start_up_nodes and index not in sampled_nodes:
                start_up_nodes.add(index)
                at_start.add(frame)
            else:
                candidates.remove(frame)
        callers.update(caller for _, caller, _, _ in thread.callers())
    # A function of libc may be known only as the caller of one that was demoted already.
    callers.update(caller for _, caller in recording.caller_counters.values())
    return candidates - (callers - at_start)
