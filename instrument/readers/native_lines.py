"""Gives a recording's samples, calls and waits their source lines.

code_addresses() says what to look up. native_frames.py does that for all recordings at once, and
then makes a LineFinder for each.
"""

from array import array
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping

from instrument.formats.reader import LinesOf
from instrument.formats.recording import RawThread, Recording, address_in
from instrument.profile.lines import CallSite, SourceLine, common_line
from instrument.profile.model import Node, NodeExtras, Tally
from instrument.readers.native_code import BinaryCode
from instrument.readers.native_nodes import ROOT

_MOST_NODES = 1 << 22  # far more than the runtime makes. Only a damaged file has higher numbers

_Calls = tuple[int, int, int]  # the caller's frame number, and the lowest and highest code offset


class _ThreadCode:
    """What one thread's nodes say about code: each one's parent and frame.

    They are in arrays by the node's number, because dictionaries would take ten times the memory.
    """

    def __init__(self, thread: RawThread) -> None:
        self._thread = thread
        self._parents = array("I")
        self._frames = array("I")
        for number, (parent, frame, _, _, _) in thread.nodes():
            if frame and ROOT < number < _MOST_NODES:
                if number >= len(self._frames):
                    room = [0] * (number + 1)
                    self._parents.extend(room)
                    self._frames.extend(room)
                self._parents[number] = parent
                self._frames[number] = frame

    def parent(self, node: int) -> int:
        """Returns the number of a node's parent, or ROOT for an unknown node."""
        return self._parents[node] if node < len(self._parents) else ROOT

    def frame(self, node: int) -> int:
        """Returns the number of a node's frame, or 0 for an unknown node."""
        return self._frames[node] if node < len(self._frames) else 0

    def all_calls(self) -> Iterator[tuple[int, _Calls]]:
        """Yields each node whose calls are known, with those."""
        for node, (first, last) in self._thread.call_sites():
            yield node, (self.frame(self.parent(node)), first, last)

    def calls_of(self, node: int) -> list[tuple[int, int]]:
        """Returns the frame number and the code offset of each known call of a node."""
        offsets = self._thread.call_sites_of(node)
        if not offsets:
            return []
        return _code_of_calls((self.frame(self.parent(node)), *offsets))


def _code_of_calls(calls: _Calls) -> list[tuple[int, int]]:
    """Returns the frame number and the code offset of each call."""
    caller, *offsets = calls
    return [(caller, offset) for offset in dict.fromkeys(offsets)]


def _code_of_waits(thread: RawThread, code: _ThreadCode) -> Iterator[tuple[int, int]]:
    """A wait inside a system library is put on a caller, so this goes up through sampled code."""
    places = [wait.place for wait in thread.waits()]
    if thread.position and thread.position.is_in_wait:
        places.append(thread.position.wait)
    seen = set()
    for place in places:
        node = place.leaf
        yield code.frame(node), place.call_site
        while node in thread.empty_nodes.parent_and_frame and node not in seen:
            seen.add(node)
            yield from code.calls_of(node)
            node = code.parent(node)


def _wanted_code(thread: RawThread, wanted: LinesOf) -> Iterator[tuple[int, int]]:
    code = _ThreadCode(thread)
    if LinesOf.SAMPLES in wanted:
        for node, offset, _ in thread.addresses():
            yield code.frame(node), offset
    if LinesOf.CALLS in wanted:
        for calls in {calls for _, calls in code.all_calls()}:
            yield from _code_of_calls(calls)
    if LinesOf.WAITS in wanted:
        yield from _code_of_waits(thread, code)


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
        self._latest: tuple[RawThread, _ThreadCode] | None = None

    def _code(self, thread: RawThread) -> _ThreadCode:
        if self._latest is None or self._latest[0] is not thread:
            self._latest = thread, _ThreadCode(thread)
        return self._latest[1]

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
        code = self._code(thread)
        if node == leaf:
            return self.line_at(code.frame(leaf), call_site)
        child = leaf
        while node < code.parent(child) < child:  # a parent has a lower number
            child = code.parent(child)
        if not code.frame(child) or code.parent(child) != node:
            return None
        return common_line(self._lines_at(code.calls_of(child)))

    def _add_samples(self, thread: RawThread, nodes: Mapping[int, Node]) -> None:
        samples: dict[Node, Counter[SourceLine]] = defaultdict(Counter)
        for number, offset, count in thread.addresses():
            line = self.line_at(self._code(thread).frame(number), offset)
            if line and number in nodes and nodes[number].frame:
                samples[nodes[number]][line] += count
        for node, counts in samples.items():
            seconds_each = node.self_time / counts.total()
            for line, count in counts.items():
                node.add_tally(line, Tally(count, count * seconds_each))

    def _call_sites_of(self, calls: _Calls) -> NodeExtras:
        """Most nodes have only call sites, and the same as many others, so they share them."""
        if calls not in self._call_sites:
            extras = self._call_sites[calls] = NodeExtras(is_shared=True)
            for line in self._lines_at(_code_of_calls(calls)):
                extras.tallies[CallSite(line)] = Tally()
        return self._call_sites[calls]

    def _add_call_sites(self, thread: RawThread, nodes: Mapping[int, Node]) -> None:
        code = self._code(thread)
        for number, calls in code.all_calls():
            node, parent = nodes.get(number), nodes.get(code.parent(number))
            if not (node and parent and parent.frame):
                continue
            call_sites = self._call_sites_of(calls)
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
