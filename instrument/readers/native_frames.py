"""Names the frames of recordings, reading each binary once."""

import os
from collections import defaultdict
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from instrument.base.errors import InstrumentError
from instrument.base.folders import build_tree_above
from instrument.formats.iprof import COUNTED, DEMOTED, RawFrame, RawObject, Recording
from instrument.formats.origin import Origin, origin_of
from instrument.formats.reader import Reading
from instrument.profile.model import MEASURED, SAMPLED, Frame
from instrument.readers.native_tree import unseen_frames
from instrument.registry import missed_in
from instrument.symbols.resolve import Fate, Resolved, Symbol, resolve

_Place = tuple[str | None, str | None, tuple[str, ...]]  # a frame's file, path and targets
_BINARIES_AT_ONCE = 4
_FIX = "run the program again, or give --symbols a folder with the binary that ran"


def _timing(raw: RawFrame) -> tuple[str, str]:
    """With the clock."""
    return (MEASURED, "wall") if raw.flags & (COUNTED | DEMOTED) == COUNTED else (SAMPLED, "cpu")


@dataclass
class _Wanted:
    """Of one binary."""

    ran_at: float
    profile: Path  # the first that names it
    addresses: set[int] = field(default_factory=set)
    counted: set[int] = field(default_factory=set)


def _resolve(binary: RawObject, wanted: _Wanted, reading: Reading) -> Resolved:
    identity = Path(binary.path), binary.build_id, wanted.ran_at
    return resolve(*identity, wanted.addresses, reading.symbol_folders, wanted.counted)


class FrameNamer:
    def __init__(self, recordings: Iterable[Recording], reading: Reading) -> None:
        self._fix = _FIX + " (none there has its build id)" * bool(reading.symbol_folders)
        wanted: dict[RawObject, _Wanted] = {}
        self._files: dict[frozenset[RawObject], list[Path]] = {}
        for recording in recordings:
            self._files.setdefault(recording.profiled_objects(), []).append(recording.path)
            by_object: dict[int, list[RawFrame]] = defaultdict(list)
            unseen = unseen_frames(recording)
            for number, frame in recording.frames.items():
                if number not in unseen:
                    by_object[frame.object].append(frame)
            for number, binary in recording.objects.items():
                if (frames := by_object.get(number)) and os.path.isabs(binary.path):
                    first = _Wanted(recording.header.started_ns / 1e9, recording.path)
                    entry = wanted.setdefault(binary, first)
                    entry.addresses.update([frame.address for frame in frames])
                    if reading.wants_inlined:
                        entry.counted.update(f.address for f in frames if f.flags & COUNTED)
        self._resolved: dict[RawObject, Resolved] = {}
        self._origins: dict[RawObject, Origin] = {}
        with ThreadPoolExecutor(_BINARIES_AT_ONCE) as pool:  # much of the work is other programs'
            jobs = {b: pool.submit(_resolve, b, entry, reading) for b, entry in wanted.items()}
            for binary, job in reading.progress(jobs.items(), "binaries"):
                self._resolved[binary] = job.result()
        for binary, entry in wanted.items():
            path = Path(binary.path)
            own_tree = build_tree_above(entry.profile.absolute().parent)
            found = self._resolved[binary].binary  # a device's binary is found in its build tree
            is_built = found and build_tree_above(found.path.absolute().parent)
            self._origins[binary] = origin_of(
                found.path.absolute() if found and is_built else path,
                [*filter(None, [own_tree]), *reading.build_trees],
            )
        self._missed = {
            binary: [f"in {os.path.basename(binary.path)}, {m}" for m in missed_in(resolved.binary)]
            for binary, resolved in self._resolved.items()
            if resolved.binary
        }
        self._frames: dict[RawObject, dict[tuple[int, int], Frame]] = defaultdict(dict)
        self._places: dict[tuple[RawObject, str | None, bool], _Place] = {}

    def _fate(self, binary: RawObject) -> Fate:
        return self._resolved[binary].fate if binary in self._resolved else Fate.FOUND

    def refusals(self) -> dict[Path, InstrumentError]:
        """The recordings that are not worth a report by themselves."""
        found: dict[Path, InstrumentError] = {}
        for binaries, files in self._files.items():
            fates = {binary.path: self._fate(binary) for binary in sorted(binaries)}
            for path, fate in fates.items():
                if fate == Fate.REBUILT or Fate.FOUND not in fates.values():
                    reason = f"{path} {fate.value}, so its names are unknown; {self._fix}"
                    found |= dict.fromkeys(files, InstrumentError(reason))
                    break
        return found

    def warnings(self, recording: Recording) -> list[str]:
        profiled = recording.profiled_objects()
        warnings: list[str] = []
        for binary in recording.objects.values():
            warnings += self._missed.get(binary, ())
            resolved = self._resolved.get(binary)
            if resolved and resolved.fate != Fate.FOUND:
                warnings.append(
                    f"{binary.path} {resolved.fate.value}, so it shows addresses; {self._fix}"
                )
            elif resolved and binary in profiled and not resolved.has_lines:
                lacks = "lines" if resolved.has_symbols else "symbols"
                warnings.append(
                    f"{binary.path} has no readable {lacks}; give --symbols a folder with its "
                    "unstripped or debug file, and see `instrument doctor`"
                )
        return warnings

    def frames(self, recording: Recording) -> dict[int, Frame]:
        """By their numbers in the file."""
        known = {number: self._frames[binary] for number, binary in recording.objects.items()}
        frames = {}
        for number, raw in recording.frames.items():
            named, key = known.get(raw.object), (raw.address, raw.flags)
            if named is None:
                timing, clock = _timing(raw)
                name, kind = raw.name or "[unknown]", raw.kind or "marker"
                frames[number] = Frame(name, kind, clock=clock, timing=timing)
            elif key in named:
                frames[number] = named[key]
            else:
                frames[number] = named[key] = self._function(recording.objects[raw.object], raw)
        return frames

    def _place(self, binary: RawObject, file: str | None, has_hooks: bool) -> _Place:
        key = binary, file, has_hooks
        if key not in self._places:
            origin = self._origins[binary]
            self._places[key] = (*origin.paths_of(file), origin.targets_of(file, has_hooks))
        return self._places[key]

    def _function(self, binary: RawObject, raw: RawFrame) -> Frame:
        timing, clock = _timing(raw)
        module = binary.path.rpartition("/")[2]
        resolved = self._resolved.get(binary)
        if resolved is None:
            return Frame(
                module or "[generated code]", "function", module, clock=clock, timing=timing
            )
        symbol = resolved.symbols.get(raw.address) or Symbol(f"{module}+{raw.address:#x}")
        file, path, targets = self._place(binary, symbol.file, raw.is_counted)
        return Frame(
            symbol.name,
            "function",
            module,
            file,
            symbol.line,
            symbol.linkage_name,
            clock=clock,
            timing=timing,
            path=path,
            targets=targets,
            inlined=symbol.inlined,
        )
