"""The reader of the runtime's own profile files. It makes one Profile of each file.

The other native_ files here name the frames, build the trees, place the waits and word warnings.
"""

import struct
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from instrument.base.errors import InstrumentError
from instrument.base.selection import Selection, parse_patterns
from instrument.formats.iprof import MAGIC, parse_recording
from instrument.formats.reader import Reader, Reading
from instrument.formats.recording import RawThread, Recording, WarningFlag
from instrument.modules.api import Module, Records
from instrument.profile.builds import BuildHistory, RunKey
from instrument.profile.metrics import NO_FRAME, move_root_values
from instrument.profile.model import WAITING, Frame, Profile
from instrument.readers.generated_sources import locate_generated_sources
from instrument.readers.native_frames import FrameNamer
from instrument.readers.native_tree import TreeBuilder
from instrument.readers.native_waits import WaitReader
from instrument.readers.native_warnings import add_warnings
from instrument.registry import all_modules

_CACHED_RECORDINGS = 8  # so that a small run is parsed once, though it is gone through twice
_FIRST_PROCESS = 0  # as a fork's number
_ANY_THREAD = 0  # as a thread's number: see Recording.threads


def _threads_by_fork(recording: Recording) -> dict[int, dict[int, RawThread]]:
    found: dict[int, dict[int, RawThread]] = {fork: {} for fork in recording.module_records}
    for number, thread in recording.threads.items():
        if number != _ANY_THREAD:
            found.setdefault(thread.fork, {})[number] = thread
    return dict(sorted(found.items()))


def _run_of(recording: Recording) -> RunKey:
    return recording.job(), frozenset([recording.property("run") or str(recording.path.parent)])


class ProfileBuilder:
    """Makes the profile of one recording."""

    def __init__(self, recording: Recording, namer: FrameNamer, reading: Reading) -> None:
        self._recording = recording
        self._reading = reading
        self._profile = Profile(
            warnings=namer.warnings(recording), labels=recording.properties.get("label", [])
        )
        self._frames = namer.frames(recording)
        self._frames_of_first_process = self._frames
        self._known_frames = [*self._frames.values(), WAITING, NO_FRAME]
        self._debug_files = namer.debug_files(recording)
        self._lines = namer.lines(recording)
        self._wait_reader = WaitReader(recording, self._frames, namer.locks(recording), self._lines)
        self._reads_latencies = reading.wants_latencies or recording.has_watched_frames()
        self._tree_builder = self._tree_builder_with(self._frames)

    def _tree_builder_with(self, frames: Mapping[int, Frame]) -> TreeBuilder:
        return TreeBuilder(self._recording, frames, self._wait_reader, self._reads_latencies)

    def build(self) -> Profile:
        profile = self._profile
        add_warnings(profile, self._recording)
        profile.selection = self._recorded_lists()
        for fork, raw_threads in _threads_by_fork(self._recording).items():
            self._add_process(fork, raw_threads)
        self._add_calls_of_any_thread()
        profile.threads = [each for each in profile.threads if each.calls or each.root.children]
        self._set_job()
        self._add_used_frames()
        binaries = [Path(each.path) for each in self._recording.objects.values()]
        locate_generated_sources(profile, [*binaries, self._recording.path], self._reading)
        for module in all_modules():
            module.finish_reading(profile, self._debug_files)
            for warning in module.warnings_about(profile):
                profile.warn(warning)
        return profile

    def _recorded_lists(self) -> Selection:
        properties = self._recording.properties
        selection = Selection()
        for stage in ("build", "run"):
            try:
                allow = parse_patterns(*properties.get(f"{stage}.allow", ()))
                block = parse_patterns(*properties.get(f"{stage}.block", ()))
            except InstrumentError as error:
                self._profile.warn(f"the lists in the program's environment are ignored: {error}")
            else:
                selection = selection.then(Selection(allow, block))
        return selection

    def open_module(
        self, module: Module, fork: int, records: Sequence[bytes], can_sample: bool
    ) -> Records:
        """Parses one module's records of one process. window.py overrides it."""
        return module.open_records(records, self._reading, can_sample)

    def _open_records(self, fork: int) -> dict[str, Records]:
        """Returns what each module stored in one process."""
        header = self._recording.header
        can_sample = bool(header.sample_period) and not header.warnings & WarningFlag.NO_SAMPLER
        modules = {module.name: module for module in all_modules()}
        opened = {}
        for name, records in self._recording.module_records.get(fork, {}).items():
            skipped = f"records of the module '{name}' are skipped, because"
            if name not in modules:
                self._profile.warn(f"{skipped} it is not installed")
                continue
            try:
                opened[name] = self.open_module(modules[name], fork, records, can_sample)
            except (ValueError, struct.error) as error:
                self._profile.warn(f"{skipped} they are damaged or from a later release ({error})")
                self._profile.complete = False
        return opened

    def _tree_builder_for(self, fork: int, opened: Mapping[str, Records]) -> TreeBuilder:
        """Each process numbers its modules' frames by itself, so it may need its own builder."""
        described: dict[tuple[str, str], Frame] = {}
        for module, records in opened.items():
            for name, frame in records.frames().items():
                described[module, name] = frame
        if not described:
            return self._tree_builder
        self._known_frames += described.values()
        frames = {}
        for number, raw in self._recording.frames.items():
            frames[number] = described.get((raw.kind, raw.name), self._frames[number])
        if fork == _FIRST_PROCESS:
            self._frames_of_first_process = frames
        return self._tree_builder_with(frames)

    def _add_process(self, fork: int, raw_threads: Mapping[int, RawThread]) -> None:
        profile = self._profile
        opened = self._open_records(fork)
        tree_builder = self._tree_builder_for(fork, opened)
        first_thread = len(profile.threads)
        for number, raw_thread in raw_threads.items():
            thread, nodes = tree_builder.build(raw_thread)
            profile.threads.append(thread)
            for records in opened.values():
                profile.threads += records.threads(number, thread, nodes)
            for records in opened.values():
                records.count(number, thread, nodes)
            self._lines.add_to(raw_thread, nodes)
            move_root_values(thread)
        self._wait_reader.finish_process()
        if raw_threads and fork in self._recording.forks:
            processes = self._recording.forks[fork].members
            profile.threads[first_thread].earlier_processes = max(processes - 1, 0)
        for module, records in opened.items():
            profile.details.setdefault(module, []).extend(records.details())
            for warning in records.warnings:
                profile.warn(warning)

    def _add_calls_of_any_thread(self) -> None:
        """Adds the calls that no thread's own tree could take."""
        thread, _ = self._tree_builder.build(self._recording.threads.get(_ANY_THREAD, RawThread()))
        thread.name = "[any thread]"
        if thread.calls:
            self._profile.complete = False
            self._profile.warn(
                f"{thread.program} has threads that began unseen and ran counted code before any "
                "hook; if two did so at once, some calls are missing (INSTRUMENT_MODE=exact "
                "avoids that)"
            )
        for number, raw in self._recording.frames.items():
            if raw.shared_calls:
                frame = self._frames_of_first_process[number].id
                thread.calls[frame] = thread.calls.get(frame, 0) + raw.shared_calls
        self._profile.threads.append(thread)

    def _set_job(self) -> None:
        recording = self._recording
        job, repeats = _run_of(recording)
        binaries = frozenset((each.path, each.build_id) for each in recording.profiled_objects())
        for thread in self._profile.threads:
            thread.started = recording.header.started_ns / 1e9
            thread.binaries = binaries
            thread.job = job
            thread.repeats = repeats

    def _add_used_frames(self) -> None:
        used: set[str] = set()
        for thread in self._profile.threads:
            used |= thread.frame_ids()
        frames = self._profile.frames
        for frame in self._known_frames:
            if frame.id in used and frames.setdefault(frame.id, frame) is not frame:
                self._profile.add_frame(frame)


def _recordings(
    paths: Sequence[Path], reading: Reading, cache: dict[Path, Recording]
) -> Iterator[Recording]:
    readable = [path for path in paths if path not in reading.failures]
    for path in reading.progress(readable, "profiles"):
        try:
            recording = cache.get(path) or parse_recording(path)
        except InstrumentError as error:
            reading.failures[path] = error
            continue
        if len(cache) < _CACHED_RECORDINGS:
            cache[path] = recording
        yield recording


def _of_latest_builds(
    paths: Sequence[Path], reading: Reading, cache: dict[Path, Recording]
) -> Sequence[Path]:
    """Leaves out the runs of earlier builds, whose names would be looked up for nothing."""
    if len({path.parent for path in paths}) == 1:  # most likely one run
        return paths
    history = BuildHistory()
    runs = {}
    for recording in _recordings(paths, reading, cache):
        run = runs[recording.path] = _run_of(recording)
        history.add(run, recording.header.started_ns / 1e9, recording.profiled_objects())
    reading.outdated |= history.outdated()
    return [path for path in paths if runs.get(path) not in reading.outdated]


def _read(paths: Sequence[Path], reading: Reading) -> Iterator[Profile]:
    """Two passes let each binary be read once, without all the recordings in memory."""
    cache: dict[Path, Recording] = {}
    paths = _of_latest_builds(paths, reading, cache)
    namer = FrameNamer(_recordings(paths, reading, cache), reading)
    # A file whose binary has changed is a warning among good files, and an error by itself.
    nameless = namer.nameless_files()
    if all(path in nameless or path in reading.failures for path in paths):
        reading.failures |= nameless
        return
    for recording in _recordings(paths, reading, cache):
        yield ProfileBuilder(recording, namer, reading).build()


def _recognises(head: bytes) -> bool:
    """Also takes a file that is cut off inside the magic number, to report it as truncated."""
    return MAGIC.startswith(head[: len(MAGIC)])


NATIVE = Reader("profile", _recognises, _read)
