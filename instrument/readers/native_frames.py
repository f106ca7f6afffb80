"""Names the frames of recordings, reading each binary once."""

import os
from collections.abc import Sequence
from pathlib import Path

from instrument.errors import InstrumentError
from instrument.locations import build_tree_above
from instrument.modules import missed_in
from instrument.profile.model import MEASURED, SAMPLED, Frame
from instrument.readers.interface import Reading
from instrument.readers.records import RawFrame, RawObject, Recording
from instrument.symbols.project import Origin, origin_of
from instrument.symbols.resolve import Fate, Resolved, Symbol, resolve

_FIX = "run the program again, or give --symbols a folder with the binary that ran"


def _profiled_objects(recording: Recording) -> set[RawObject]:
    numbers = {frame.object for frame in recording.frames.values() if frame.is_counted}
    return {binary for number, binary in recording.objects.items() if number in numbers}


class FrameNamer:
    def __init__(self, recordings: Sequence[Recording], reading: Reading) -> None:
        addresses: dict[RawObject, set[int]] = {}
        first_seen: dict[RawObject, Recording] = {}
        for recording in recordings:
            for frame in recording.frames.values():
                if (binary := recording.objects.get(frame.object)) and os.path.isabs(binary.path):
                    addresses.setdefault(binary, set()).add(frame.address)
                    first_seen.setdefault(binary, recording)
        self._resolved: dict[RawObject, Resolved] = {}
        self._origins: dict[RawObject, Origin] = {}
        for binary, recording in first_seen.items():
            path = Path(binary.path)
            ran_at = recording.header.started_ns / 1e9
            self._resolved[binary] = resolve(
                path, binary.build_id, ran_at, addresses[binary], reading.symbol_folders
            )
            own_tree = build_tree_above(recording.path.absolute().parent)
            self._origins[binary] = origin_of(
                path, [*filter(None, [own_tree]), *reading.build_trees]
            )
        self._missed = {
            binary: [f"in {os.path.basename(binary.path)}, {m}" for m in missed_in(resolved.binary)]
            for binary, resolved in self._resolved.items()
            if resolved.binary
        }
        self._frames: dict[tuple[RawObject, int, int], Frame] = {}

    def _fate(self, binary: RawObject) -> Fate:
        return self._resolved[binary].fate if binary in self._resolved else Fate.FOUND

    def refusal(self, recording: Recording) -> InstrumentError | None:
        """Why the recording is not worth a report by itself."""
        fates = {binary.path: self._fate(binary) for binary in sorted(_profiled_objects(recording))}
        for path, fate in fates.items():
            if fate == Fate.REBUILT or Fate.FOUND not in fates.values():
                return InstrumentError(f"{path} {fate.value}, so its names are unknown; {_FIX}")
        return None

    def warnings(self, recording: Recording) -> list[str]:
        profiled = _profiled_objects(recording)
        warnings: list[str] = []
        for binary in recording.objects.values():
            warnings += self._missed.get(binary, ())
            resolved = self._resolved.get(binary)
            if resolved and resolved.fate != Fate.FOUND:
                warnings.append(
                    f"{binary.path} {resolved.fate.value}, so it shows addresses; {_FIX}"
                )
            elif resolved and binary in profiled and not resolved.has_lines:
                lacks = "lines" if resolved.has_symbols else "symbols"
                warnings.append(
                    f"{binary.path} has no readable {lacks}; give --symbols a folder with its "
                    "unstripped or debug file, and see `instrument doctor`"
                )
        return warnings

    def frame(self, recording: Recording, raw: RawFrame) -> Frame:
        binary = recording.objects.get(raw.object)
        is_timed = raw.is_counted and not raw.is_demoted
        timing, clock = (MEASURED, "wall") if is_timed else (SAMPLED, "cpu")
        if binary is None:
            return Frame(raw.name or "[unknown]", raw.kind or "marker", clock=clock, timing=timing)
        key = (binary, raw.address, raw.flags)
        if key not in self._frames:
            self._frames[key] = self._function(binary, raw, timing, clock)
        return self._frames[key]

    def _function(self, binary: RawObject, raw: RawFrame, timing: str, clock: str) -> Frame:
        module = os.path.basename(binary.path)
        if binary not in self._resolved:
            return Frame(
                module or "[generated code]", "function", module, clock=clock, timing=timing
            )
        symbol = self._resolved[binary].symbols.get(raw.address) or Symbol(
            f"{module}+{raw.address:#x}"
        )
        origin = self._origins[binary]
        path = origin.full_path(symbol.file) if symbol.file else None
        return Frame(
            symbol.name,
            "function",
            module,
            origin.relative(path) if path else None,
            symbol.line,
            symbol.linkage_name,
            clock=clock,
            timing=timing,
            path=path,
            targets=origin.targets_of(path, raw.is_counted),
        )
