"""Subtracts an earlier copy of a profile file from a later one, which leaves a window of time.

It works on the raw counts, before samples divide any time. So a timed call that lasts through the
window is divided by the window's samples alone, and a function that was demoted meanwhile has its
timed and its counted calls added up as usual. window_edges.py handles what was open at either end.
"""

from array import array
from collections.abc import Iterable, Sequence
from dataclasses import replace
from operator import sub

from instrument.formats.latency_records import latencies_since
from instrument.formats.live_recording import LiveRecording, WindowRecording
from instrument.formats.recording import Block, RawThread, RecordType, State, StopCause
from instrument.formats.window_edges import cut_holds, settle_edges

_WORD_BYTES = 8
_ANY_THREAD = 0
# For entries that keep their numbers: which of an entry's 64-bit words only grow.
_GROWING_WORDS: dict[int, tuple[int, ...]] = {
    RecordType.NODES: (1, 2, 3),
    RecordType.COUNTERS: (0,),
    RecordType.COUNTS: (0,),
}
# For the others: how many of an entry's fields say what it is about. The rest only grow.
_KEY_FIELDS: dict[int, int] = {
    RecordType.SAMPLES: 2,
    RecordType.ADDRESSES: 2,
    RecordType.WAITS: 6,
    RecordType.CALLERS: 3,
}


def _minus(later: Iterable[int], earlier: Iterable[int]) -> list[int]:
    """A count that was copied while it was being written may seem to have shrunk."""
    return [max(difference, 0) for difference in map(sub, later, earlier)]


def _numbered_since(
    earlier: Sequence[Block], later: Sequence[Block], growing: Sequence[int]
) -> list[Block]:
    before = {(block.first, len(block.entries)): block for block in earlier}
    blocks = []
    for block in later:
        old = before.pop((block.first, len(block.entries)), None)
        if old is None:
            blocks.append(block)
            continue
        step = block.layout.size // _WORD_BYTES
        words, old_words = array("Q", block.entries), array("Q", old.entries)
        for word in growing:
            column, old_column = words[word::step], old_words[word::step]
            if column == old_column:  # as in most of a large tree
                words[word::step] = array("Q", bytes(len(column) * _WORD_BYTES))
            else:
                words[word::step] = array("Q", _minus(column, old_column))
        blocks.append(block._replace(entries=words.tobytes()))
    return blocks


def _by_key(blocks: Iterable[Block], key_fields: int) -> dict[tuple[int, ...], Sequence[int]]:
    found: dict[tuple[int, ...], Sequence[int]] = {}
    for block in blocks:
        for entry in block.layout.iter_unpack(block.entries):
            key, values = entry[:key_fields], entry[key_fields:]
            if key in found:
                values = tuple(map(sum, zip(found[key], values, strict=True)))
            found[key] = values
    return found


def _keyed_since(earlier: Sequence[Block], later: Sequence[Block], key_fields: int) -> list[Block]:
    before = _by_key(earlier, key_fields)
    layout = later[0].layout
    entries = []
    for key, values in _by_key(later, key_fields).items():
        if values == before.get(key):
            continue
        if key in before:
            values = _minus(values, before[key])
        entries.append(layout.pack(*key, *values))
    return [Block(0, layout, b"".join(entries))]


def _thread_since(earlier: RawThread, later: RawThread, was_running: bool) -> RawThread:
    thread = replace(later, blocks={})
    for kind, blocks in later.blocks.items():
        before = earlier.blocks.get(kind, [])
        if kind in _GROWING_WORDS:
            thread.blocks[kind] = _numbered_since(before, blocks, _GROWING_WORDS[kind])
        elif kind in _KEY_FIELDS:
            thread.blocks[kind] = _keyed_since(before, blocks, _KEY_FIELDS[kind])
    thread.blocks |= latencies_since(earlier, later)
    if later.members:
        thread.members = max(later.members - earlier.members + was_running, 1)
    thread.speed_ticks = max(later.speed_ticks - earlier.speed_ticks, 0)
    thread.speed_loops = max(later.speed_loops - earlier.speed_loops, 0)
    # Without a reading in the window, the delay in waking is taken to be the usual one.
    if later.wake_weight > earlier.wake_weight:
        thread.wake_delay -= earlier.wake_delay
        thread.wake_weight -= earlier.wake_weight
    return thread


def _was_running(earlier: LiveRecording, old: RawThread, thread: RawThread) -> bool:
    """Says whether the thread that had a record at the start of the window may have run in it."""
    if not old.members or old.fork not in earlier.running:
        return False
    # One that was marked as ended may have done so just after the copy was made.
    return old.position is None or not old.position.has_ended or old.members == thread.members


def _keep_active_forks(window: WindowRecording, earlier: LiveRecording) -> set[int]:
    """Leaves out the processes that had ended before, and returns the numbers of the others."""
    forks = {}
    for number, fork in window.forks.items():
        old = earlier.forks.get(number)
        was_running = number in earlier.running
        if old and old.started_ns == fork.started_ns and not was_running:
            continue
        if old:
            # The runtime counts a kill when the next process takes the record over.
            was_killed = old.state == State.RUNNING and not was_running
            killed = max(fork.killed - old.killed - was_killed, 0)
            members = max(fork.members - old.members + was_running, 1)
            fork = fork._replace(members=members, killed=killed)
        forks[number] = fork
    window.forks = forks
    if 0 in earlier.running or 0 in window.running:
        return {0, *forks}
    window.header = window.header._replace(state=State.EXITED)
    return set(forks)


def _subtract_shared_calls(window: WindowRecording, earlier: LiveRecording) -> None:
    window.frames = dict(window.frames)
    for number, old in earlier.frames.items():
        if old.shared_calls and number in window.frames:
            frame = window.frames[number]
            calls = max(frame.shared_calls - old.shared_calls, 0)
            window.frames[number] = frame._replace(shared_calls=calls)


def since(earlier: LiveRecording | None, later: LiveRecording) -> WindowRecording:
    """Returns what was recorded between two copies. With no earlier copy, that is everything."""
    window = WindowRecording(**vars(later))
    if later.header.stop_cause == StopCause.FILE_EMPTIED:
        return window
    active = {0, *later.forks}
    if earlier:
        window.opened_at = later.tick_at(earlier.read_at_ns)
        window.opened_at_ns = earlier.read_at_ns
        window.earlier_module_records = earlier.module_records
        active = _keep_active_forks(window, earlier)
        _subtract_shared_calls(window, earlier)
    window.module_records = {}
    for fork in active & later.module_records.keys():
        window.module_records[fork] = later.module_records[fork]

    window.threads = {}
    for number, thread in later.threads.items():
        if thread.fork not in active and number != _ANY_THREAD:
            continue
        old = earlier.threads.get(number, RawThread()) if earlier else RawThread()
        was_running = earlier is not None and _was_running(earlier, old, thread)
        window.threads[number] = _thread_since(old, thread, was_running)
        settle_edges(window, number, earlier if was_running else None)
    if earlier:
        cut_holds(window, earlier)
    return window
