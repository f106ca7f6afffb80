"""Gives a recording's samples, calls and waits their source lines.

code_addresses() says what to look up. native_frames.py does that for all recordings at once, and
then makes a LineFinder for each.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping
from functools import lru_cache

from instrument.formats.reader import LinesOf
from instrument.formats.recording import RawThread, Recording, address_in
from instrument.profile.lines import CallSite, SourceLine, common_line
from instrument.profile.model import Node, NodeExtras, Tally
from instrument.readers.native_code import BinaryCode

_RECENT_CALLERS = 256
_EMPTY_TALLY = Tally()

_Calls = tuple[int, int, int]  # the caller's frame number, and the lowest and highest code offset


def _all_calls(thread: RawThread) -> Iterator[tuple[int, int, _Calls]]:
    """Yields each node whose calls are known, with its parent and those calls."""
    frame_of = lru_cache(_RECENT_CALLERS)(thread.frame_of)
    for node, (parent, first, last) in thread.call_sites():
        if first and last:
            yield node, parent, (frame_of(parent), first, last)


def _code_of_calls(calls: _Calls) -> list[tuple[int, int]]:
    """Returns the frame number and the code offset of each call."""
    caller, first, last = calls
    if first == last:
        return [(caller, first)]
    return [(caller, first), (caller, last)]


def _calls_of(thread: RawThread, node: int) -> list[tuple[int, int]]:
    """Returns the frame number and the code offset of each known call of a node."""
    offsets = thread.call_sites_of(node)
    if not offsets:
        return []
    return _code_of_calls((thread.frame_of(thread.parent_of(node)), *offsets))


def _code_of_waits(thread: RawThread) -> Iterator[tuple[int, int]]:
    """A wait inside a system library is put on a caller, so this goes up through sampled code."""
    places = [wait.place for wait in thread.waits()]
    if thread.position and thread.position.is_in_wait:
        places.append(thread.position.wait)
    seen = set()
    for place in places:
        node = place.leaf
        yield thread.frame_of(node), place.call_site
        while node in thread.empty_nodes.parent_and_frame and node not in seen:
            seen.add(node)
            yield from _calls_of(thread, node)
            node = thread.parent_of(node)


def _wanted_code(thread: RawThread, wanted: LinesOf) -> Iterator[tuple[int, int]]:
    if LinesOf.SAMPLES in wanted:
        for node, offset, _ in thread.addresses():
            yield thread.frame_of(node), offset
    if LinesOf.CALLS in wanted:
        for calls in {calls for _, _, calls in _all_calls(thread)}:
            yield from _code_of_calls(calls)
    if LinesOf.WAITS in wanted:
        yield from _code_of_waits(thread)


def code_addresses(
    recording: Recording, wanted: LinesOf, never_shown: Collection[int]
) -> dict[int, set[int]]:
    """Returns the addresses that need lines, by object. `never_shown` are frames that need none."""
    addresses: dict[int, set[int]] = defaultdict(set)
    if not wanted:
        return addresses
    for thread in recording.threads.values():
        for number, offset in _wanted_code(thread, wanted):
            frame = recording.frames.get(number)
            if frame and offset and number not in never_shown:
                addresses[frame.object].add(address_in(frame, offset))
    return addresses


class LineFinder:
    """Finds the source lines of one recording's code. It knows those that the report asked for."""

    def __init__(
        self,
        recording: Recording,
        wanted: LinesOf,
        binaries: Mapping[int, BinaryCode],
    ) -> None:
        """`binaries` are by their numbers in the file."""
        self._recording = recording
        self._wanted = wanted
        self._binaries = binaries
        self._call_sites: dict[_Calls, NodeExtras] = {}

    def line_at(self, frame_number: int, code_offset: int) -> SourceLine | None:
        """Returns the line at a code offset in a frame's function."""
        frame = self._recording.frames.get(frame_number)
        binary = self._binaries.get(frame.object) if frame else None
        if not frame or not binary or not code_offset:
            return None
        return binary.line_at(address_in(frame, code_offset))

    def _lines_at(self, calls: list[tuple[int, int]]) -> list[SourceLine]:
        lines = [self.line_at(*call) for call in calls]
        return [line for line in lines if line]

    def line_of_wait(
        self, thread: RawThread, leaf: int, call_site: int, node: int
    ) -> SourceLine | None:
        """Returns the line of a wait in `node`, which is the WaitPlace's `leaf` or is above it."""
        if LinesOf.WAITS not in self._wanted:
            return None
        if node == leaf:
            return self.line_at(thread.frame_of(leaf), call_site)
        child = leaf
        while node < thread.parent_of(child):  # a parent has a lower number
            child = thread.parent_of(child)
        if not thread.frame_of(child) or thread.parent_of(child) != node:
            return None
        return common_line(self._lines_at(_calls_of(thread, child)))

    def _add_samples(self, thread: RawThread, nodes: Mapping[int, Node]) -> None:
        samples: dict[Node, Counter[SourceLine]] = defaultdict(Counter)
        for number, offset, count in thread.addresses():
            line = self.line_at(thread.frame_of(number), offset)
            if line and number in nodes and nodes[number].frame:
                samples[nodes[number]][line] += count
        for node, counts in samples.items():
            seconds_each = node.self_time / counts.total()
            for line, count in counts.items():
                node.add_tally(line, Tally(count, count * seconds_each))

    def _new_call_sites(self, calls: _Calls) -> NodeExtras:
        """Most nodes have only call sites, and the same as many others, so they share them."""
        extras = self._call_sites[calls] = NodeExtras(is_shared=True)
        for caller, offset in _code_of_calls(calls):
            line = self.line_at(caller, offset)
            if line:
                extras.tallies[CallSite(line)] = _EMPTY_TALLY
        return extras

    def _add_call_sites(self, thread: RawThread, nodes: Mapping[int, Node]) -> None:
        for number, parent_number, calls in _all_calls(thread):
            node, parent = nodes.get(number), nodes.get(parent_number)
            if not (node and parent and parent.frame):
                continue
            call_sites = self._call_sites.get(calls) or self._new_call_sites(calls)
            if node.extras:
                for key, tally in call_sites.tallies.items():
                    node.add_tally(key, tally)
            elif call_sites.tallies:
                node.extras = call_sites

    def add_to(self, thread: RawThread, nodes: Mapping[int, Node]) -> None:
        """Gives a thread's nodes their lines and call sites. Their self times must be final."""
        if LinesOf.SAMPLES in self._wanted:
            self._add_samples(thread, nodes)
        if LinesOf.CALLS in self._wanted:
            self._add_call_sites(thread, nodes)
