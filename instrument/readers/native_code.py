"""Makes frames and source lines of the addresses that were looked up in a binary."""

from typing import NamedTuple

from instrument.formats.origin import Origin
from instrument.formats.recording import RawFrame, RawObject
from instrument.profile.lines import Place, SourceLine
from instrument.profile.model import MEASURED, SAMPLED, Frame
from instrument.symbols.resolve import Resolved, Symbol


class _Source(NamedTuple):
    file: str | None
    path: str | None
    targets: tuple[str, ...]


def _timing_and_clock(raw: RawFrame) -> tuple[str, str]:
    if raw.is_timed:
        return MEASURED, "wall"
    return SAMPLED, "cpu"


def _module_of(binary: RawObject) -> str:
    return binary.path.rpartition("/")[2]


def frame_without_symbols(raw: RawFrame, binary: RawObject | None) -> Frame:
    """Returns a frame that a module or the runtime named itself, or that is in no file."""
    timing, clock = _timing_and_clock(raw)
    if binary is None:
        return Frame(raw.name or "[unknown]", raw.kind or "marker", clock=clock, timing=timing)
    module = _module_of(binary)
    return Frame(module or "[generated code]", "function", module, clock=clock, timing=timing)


class BinaryCode:
    """The frames and lines of one binary. Each is made once, and all recordings share it."""

    def __init__(
        self, binary: RawObject, resolved: Resolved, origin: Origin, built_at: float
    ) -> None:
        self._module = _module_of(binary)
        self._resolved = resolved
        self._origin = origin
        self._built_at = built_at
        self._frames: dict[tuple[int, int], Frame] = {}  # by address and flags
        self._lines: dict[int, SourceLine] = {}  # by address
        self._sources: dict[tuple[str | None, bool], _Source] = {}

    def _source(self, named: str | None, has_hooks: bool) -> _Source:
        """`named` is the file as the binary names it."""
        source = self._sources.get((named, has_hooks))
        if source is None:
            file, path = self._origin.paths_of(named)
            source = _Source(file, path, self._origin.targets_of(named, has_hooks))
            self._sources[named, has_hooks] = source
        return source

    def function(self, raw: RawFrame) -> Frame:
        """Returns the frame of a function."""
        key = raw.address, raw.flags
        frame = self._frames.get(key)
        if frame is not None:
            return frame
        symbol = self._resolved.symbols.get(raw.address)
        if symbol is None:
            symbol = Symbol(f"{self._module}+{raw.address:#x}")
        file, path, targets = self._source(symbol.file, raw.is_counted)
        # With keyword arguments this call takes twice as long. None of the rest goes into the id.
        frame = Frame(symbol.name, "function", self._module, file, symbol.line, symbol.linkage_name)
        frame.timing, frame.clock = _timing_and_clock(raw)
        frame.path = path
        frame.targets = targets
        frame.inlined = symbol.inlined
        frame.built_at = self._built_at
        self._frames[key] = frame
        return frame

    def line_at(self, address: int) -> SourceLine | None:
        """Returns the line of an instruction, if it was looked up and has one."""
        line = self._lines.get(address)
        if line is None and address in self._resolved.places:
            places = []
            for named, number, _, function, linkage_name in self._resolved.places[address]:
                file, path, _ = self._source(named, False)
                places.append(Place(file, number, path, function, linkage_name))
            line = self._lines[address] = SourceLine(tuple(places))
        return line
