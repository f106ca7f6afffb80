"""Names the frames of many recordings together, so that each binary is read only once."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from instrument.base.errors import InstrumentError
from instrument.base.folders import SYMBOLS, build_tree_above
from instrument.base.known_trees import known_trees
from instrument.base.settings import KEPT_MEGABYTES
from instrument.formats.origin import Origin, origin_of
from instrument.formats.reader import Reading
from instrument.formats.recording import RawFrame, RawObject, Recording
from instrument.profile.model import Frame
from instrument.profile.waits import Lock
from instrument.readers.native_code import BinaryCode, frame_without_symbols
from instrument.readers.native_lines import LineFinder, code_addresses
from instrument.readers.native_nodes import start_up_frames
from instrument.readers.native_optimisation import OptimisationCheck
from instrument.registry import missed_in
from instrument.symbols.debuginfod import Debuginfod
from instrument.symbols.resolve import BinaryStatus, Resolved, resolve

_BINARIES_AT_ONCE = 4  # threads help, because much of the work is in other programs


@dataclass
class _Wanted:
    """The addresses to look up in one binary."""

    ran_at: float
    profile: Path  # the first that names the binary
    is_profiled: bool = False
    addresses: set[int] = field(default_factory=set)
    looked_into: set[int] = field(default_factory=set)  # for the functions inlined into them
    variables: set[int] = field(default_factory=set)
    instructions: set[int] = field(default_factory=set)


def _add_wanted(wanted: dict[RawObject, _Wanted], recording: Recording, reading: Reading) -> None:
    frames_by_object: dict[int, list[RawFrame]] = defaultdict(list)
    never_shown = start_up_frames(recording)
    for number, frame in recording.frames.items():
        if number not in never_shown:
            frames_by_object[frame.object].append(frame)
    locks_by_object: dict[int, list[int]] = defaultdict(list)
    for lock in recording.locks.values():
        locks_by_object[lock.object].append(lock.address)
    instructions_by_object = code_addresses(recording, reading.lines_of, never_shown)

    for number, binary in recording.objects.items():
        frames = frames_by_object[number]
        if not (frames or locks_by_object[number]) or not os.path.isabs(binary.path):
            continue
        if binary not in wanted:
            wanted[binary] = _Wanted(recording.header.started_ns / 1e9, recording.path)
        wanted[binary].is_profiled |= any(frame.is_counted for frame in frames)
        wanted[binary].addresses.update([frame.address for frame in frames])
        wanted[binary].variables.update(locks_by_object[number])
        wanted[binary].instructions.update(instructions_by_object.get(number, ()))
        if reading.wants_inlined:
            wanted[binary].looked_into.update([f.address for f in frames if f.is_counted])


def _build_trees(profile: Path, reading: Reading) -> list[Path]:
    """Returns the trees that may have built a binary of the profile, the likeliest first."""
    profile_tree = build_tree_above(profile.absolute().parent)
    if profile_tree:
        return [profile_tree, *reading.build_trees]
    return list(reading.build_trees)


def _symbol_folders(binary: RawObject, wanted: _Wanted, reading: Reading) -> list[Path]:
    """Returns the user's folders, and those in which build trees keep what they have linked."""
    own_tree = build_tree_above(Path(binary.path).parent)
    trees = [own_tree, *_build_trees(wanted.profile, reading)]
    if wanted.is_profiled:  # it may be a copy, which any tree may have built
        trees += known_trees()
    folders = list(reading.symbol_folders)
    for tree in trees:
        if tree and tree / SYMBOLS not in folders and os.path.isdir(tree / SYMBOLS):
            folders.append(tree / SYMBOLS)
    return folders


def _resolve_all(
    wanted: dict[RawObject, _Wanted],
    reading: Reading,
    debuginfod: Debuginfod,
    look_up: Callable[..., Resolved],
) -> dict[RawObject, Resolved]:
    with ThreadPoolExecutor(_BINARIES_AT_ONCE) as pool:
        jobs = {}
        for binary, entry in wanted.items():
            jobs[binary] = pool.submit(
                look_up,
                Path(binary.path),
                binary.build_id,
                entry.ran_at,
                entry.addresses,
                _symbol_folders(binary, entry, reading),
                entry.looked_into,
                debuginfod,
                entry.variables,
                entry.instructions,
            )
        return {binary: job.result() for binary, job in reading.progress(jobs.items(), "binaries")}


def _origin(binary: RawObject, resolved: Resolved, profile: Path, reading: Reading) -> Origin:
    path = Path(binary.path)
    if resolved.binary:
        found = resolved.binary.path.absolute()
        tree = build_tree_above(found.parent)
        if tree and not found.is_relative_to(tree / SYMBOLS):
            path = found  # it ran on a device, but was built here
        elif tree and any(tree.is_relative_to(each.absolute()) for each in reading.symbol_folders):
            return origin_of(path, [tree])  # the same, for an earlier build
    return origin_of(path, _build_trees(profile, reading))


def _built_at(resolved: Resolved, ran_at: float) -> float:
    """A binary may have been copied since it was linked, but it was linked before it ran."""
    try:
        return min(resolved.binary.path.stat().st_mtime, ran_at) if resolved.binary else ran_at
    except OSError:
        return ran_at


class FrameNamer:
    """Looks up the addresses of all `recordings` at once, and then gives each one's frames."""

    def __init__(
        self,
        recordings: Iterable[Recording],
        reading: Reading,
        look_up: Callable[..., Resolved] = resolve,
    ) -> None:
        self._fix = "run the program again, or give --symbols a folder with the binary that ran"
        if reading.symbol_folders:
            self._fix += " (none there has its build id)"

        wanted: dict[RawObject, _Wanted] = {}
        # The profile files, grouped by the set of profiled binaries in each.
        self._files: dict[frozenset[RawObject], list[Path]] = {}
        for recording in recordings:
            self._files.setdefault(recording.profiled_objects(), []).append(recording.path)
            _add_wanted(wanted, recording, reading)

        self._lines_of = reading.lines_of
        self._debuginfod = Debuginfod()
        self._resolved = _resolve_all(wanted, reading, self._debuginfod, look_up)
        self._optimisation = OptimisationCheck(self._resolved)
        self._missed: dict[RawObject, list[str]] = defaultdict(list)
        self._code: dict[RawObject, BinaryCode] = {}
        for binary, resolved in self._resolved.items():
            origin = _origin(binary, resolved, wanted[binary].profile, reading)
            built_at = _built_at(resolved, wanted[binary].ran_at)
            self._code[binary] = BinaryCode(binary, resolved, origin, built_at)
            if resolved.binary:
                for problem in missed_in(resolved.binary):
                    self._missed[binary].append(f"in {os.path.basename(binary.path)}, {problem}")

    def _status(self, binary: RawObject) -> BinaryStatus:
        if binary in self._resolved:
            return self._resolved[binary].status
        return BinaryStatus.FOUND

    def _fix_for(self, path: str) -> str:
        if not build_tree_above(Path(path).parent):
            return self._fix
        return f"{self._fix}; its build tree keeps earlier builds only up to {KEPT_MEGABYTES.cmake}"

    def _error_for(self, binaries: frozenset[RawObject]) -> InstrumentError | None:
        statuses = {binary.path: self._status(binary) for binary in sorted(binaries)}
        is_any_found = BinaryStatus.FOUND in statuses.values()
        for path, status in statuses.items():
            if status is BinaryStatus.REBUILT or not is_any_found:
                cause = f"{path} {status.value}, so its names are unknown"
                if self._debuginfod.problem:
                    cause += f" ({self._debuginfod.problem.cause})"
                return InstrumentError(cause, self._fix_for(path))
        return None

    def nameless_files(self) -> dict[Path, InstrumentError]:
        """Returns the profile files that lack too many names to be worth a report by themselves."""
        errors: dict[Path, InstrumentError] = {}
        for binaries, files in self._files.items():
            error = self._error_for(binaries)
            if error:
                errors |= dict.fromkeys(files, error)
        return errors

    def warnings(self, recording: Recording) -> list[str]:
        """Returns warnings about the names and lines that a recording lacks."""
        profiled = recording.profiled_objects()
        warnings: list[str] = []
        for binary in recording.objects.values():
            resolved = self._resolved.get(binary)
            if not resolved:
                continue
            warnings += self._missed[binary]
            if resolved.status is not BinaryStatus.FOUND:
                warnings.append(
                    f"{binary.path} {resolved.status.value}, so it shows addresses; "
                    + self._fix_for(binary.path)
                )
            elif binary in profiled and not resolved.has_lines:
                lacks = "lines" if resolved.has_symbols else "symbols"
                warnings.append(
                    f"{binary.path} has no readable {lacks}; give --symbols a folder with its "
                    "unstripped or debug file, and see `instrument doctor`"
                )
            elif binary in profiled and resolved.lines_may_be_wrong:
                warnings.append(
                    f"addr2line misreads what dwz made of {binary.path}, so some lines are missing "
                    "or wrong; install llvm-symbolizer"
                )
        if self._debuginfod.problem:
            warnings.append(str(self._debuginfod.problem))
        return warnings + self._optimisation.warnings(recording)

    def debug_files(self, recording: Recording) -> dict[str, Path]:
        """Returns the file that has each profiled binary's lines, by the binary's name."""
        files = {}
        for binary in recording.profiled_objects() & self._resolved.keys():
            file = self._resolved[binary].debug_file
            if file:
                files[os.path.basename(binary.path)] = file
        return files

    def frames(self, recording: Recording) -> dict[int, Frame]:
        """Returns a recording's frames, by their numbers in its file."""
        code = self._code_in(recording)
        frames = {}
        for number, raw in recording.frames.items():
            of_binary = code.get(raw.object)
            if of_binary:
                frames[number] = of_binary.function(raw)
            else:
                frames[number] = frame_without_symbols(raw, recording.objects.get(raw.object))
        return frames

    def locks(self, recording: Recording) -> dict[int, Lock]:
        """Returns a recording's locks, by their numbers in its file."""
        locks = {}
        for number, raw in recording.locks.items():
            binary = recording.objects.get(raw.object)
            resolved = self._resolved.get(binary) if binary else None
            name = resolved.variables.get(raw.address, "") if resolved else ""
            module = binary.path.rpartition("/")[2] if binary else ""
            locks[number] = Lock(name, module, raw.address)
        return locks

    def lines(self, recording: Recording) -> LineFinder:
        """Returns what finds the source lines of a recording's code."""
        return LineFinder(recording, self._lines_of, self._code_in(recording))

    def _code_in(self, recording: Recording) -> dict[int, BinaryCode]:
        """Returns a recording's binaries that were looked into, by their numbers in its file."""
        code = {}
        for number, binary in recording.objects.items():
            if binary in self._code:
                code[number] = self._code[binary]
        return code
