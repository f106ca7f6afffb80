"""The reader of the runtime's own profile files: one Profile for each file."""

import struct
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from instrument.base.errors import InstrumentError
from instrument.base.selection import Selection, parse_patterns
from instrument.formats.iprof import MAGIC, Doubt, RawThread, Recording, parse_recording
from instrument.formats.reader import Reader, Reading
from instrument.modules.api import Records
from instrument.profile.model import WAITING, Frame, Job, Profile, Thread
from instrument.readers.native_frames import FrameNamer
from instrument.readers.native_tree import TreeBuilder
from instrument.readers.native_warnings import note_doubts
from instrument.registry import all_modules

_KEPT_RECORDINGS = 8


def _recorded_lists(profile: Profile, recording: Recording) -> Selection:
    selection = Selection()
    for stage in ("build", "run"):
        try:
            allow, block = (
                recording.properties.get(f"{stage}.{name}", []) for name in ("allow", "block")
            )
            selection = selection.then(Selection(parse_patterns(*allow), parse_patterns(*block)))
        except InstrumentError as error:
            profile.warn(f"the lists in the program's environment are ignored: {error}")
    return selection


def _unattributed_calls(
    profile: Profile, recording: Recording, builder: TreeBuilder, frames: Mapping[int, Frame]
) -> Thread:
    """Calls that no thread's tree could take."""
    thread, _ = builder.build(recording.threads.get(0, RawThread()))
    thread.name = "[any thread]"
    if thread.calls:
        profile.complete = False
        profile.warn(
            f"{thread.program} has threads that began unseen and ran counted code before any hook; "
            "if two did so at once, some calls are missing (INSTRUMENT_MODE=exact avoids that)"
        )
    for number, facts in recording.frames.items():
        if facts.shared_calls:
            frame_id = frames[number].id
            thread.calls[frame_id] = thread.calls.get(frame_id, 0) + facts.shared_calls
    return thread


def _open_records(
    profile: Profile, recording: Recording, fork: int, reading: Reading
) -> dict[str, Records]:
    modules = {module.name: module for module in all_modules()}
    can_sample = recording.header.sample_period and not recording.header.doubts & Doubt.NO_SAMPLER
    opened = {}
    for name, records in recording.module_records.get(fork, {}).items():
        skipped = f"records of the module '{name}' are skipped, because"
        if name not in modules:
            profile.warn(f"{skipped} it is not installed")
            continue
        try:
            opened[name] = modules[name].open_records(records, reading, bool(can_sample))
        except (ValueError, struct.error) as error:
            profile.warn(f"{skipped} they are damaged or from a later release ({error})")
            profile.complete = False
    return opened


def _add_process(
    profile: Profile,
    raw_threads: Mapping[int, RawThread],
    builder: TreeBuilder,
    opened: Mapping[str, Records],
) -> None:
    for number, raw_thread in raw_threads.items():
        thread, nodes = builder.build(raw_thread)
        profile.threads.append(thread)
        for records in opened.values():
            profile.threads += records.threads(number, thread, nodes)
        for records in opened.values():
            records.count(number, thread, nodes)
    for name, records in opened.items():
        profile.details.setdefault(name, []).extend(records.details())
        for warning in records.warnings:
            profile.warn(warning)


def _threads_by_fork(recording: Recording) -> dict[int, dict[int, RawThread]]:
    found: dict[int, dict[int, RawThread]] = {fork: {} for fork in recording.module_records}
    for number, thread in recording.threads.items():
        if number:
            found.setdefault(thread.fork, {})[number] = thread
    return dict(sorted(found.items()))


def _profile_of(recording: Recording, namer: FrameNamer, reading: Reading) -> Profile:
    profile = Profile(
        warnings=namer.warnings(recording), labels=recording.properties.get("label", [])
    )
    note_doubts(profile, recording)
    profile.selection = _recorded_lists(profile, recording)
    frames = first_frames = namer.frames(recording)
    known = [*frames.values(), WAITING]
    plain_builder = TreeBuilder(recording, frames)
    for fork, raw_threads in _threads_by_fork(recording).items():
        # Each process numbers its modules' frames by itself.
        opened = _open_records(profile, recording, fork, reading)
        own = {(kind, name): f for kind, r in opened.items() for name, f in r.frames().items()}
        known += own.values()
        builder = plain_builder
        if own:
            named = {n: own.get((f.kind, f.name), frames[n]) for n, f in recording.frames.items()}
            builder = TreeBuilder(recording, named)
            if fork == 0:
                first_frames = named
        first_thread = len(profile.threads)
        _add_process(profile, raw_threads, builder, opened)
        if fork in recording.forks and raw_threads:
            profile.threads[first_thread].earlier_processes = max(
                recording.forks[fork].members - 1, 0
            )
    profile.threads.append(_unattributed_calls(profile, recording, plain_builder, first_frames))
    profile.threads = [thread for thread in profile.threads if thread.calls or thread.root.children]

    job = Job(recording.property("label"), recording.property("test"))
    repeats = frozenset([recording.property("run") or str(recording.path.parent)])
    used: set[str] = set()
    for thread in profile.threads:
        thread.job, thread.repeats = job, repeats
        used |= thread.frame_ids()
    for frame in known:
        if frame.id in used:
            profile.add_frame(frame)
    for module in all_modules():
        for warning in module.warnings_about(profile):
            profile.warn(warning)
    return profile


def _recordings(
    paths: Sequence[Path], reading: Reading, kept: dict[Path, Recording]
) -> Iterator[Recording]:
    for path in reading.progress([p for p in paths if p not in reading.failures], "profiles"):
        try:
            recording = kept.get(path) or parse_recording(path)
        except InstrumentError as error:
            reading.failures[path] = error
            continue
        if len(kept) < _KEPT_RECORDINGS:
            kept[path] = recording
        yield recording


def _read(paths: Sequence[Path], reading: Reading) -> Iterator[Profile]:
    """In two passes, so that each binary is read once and the recordings need not all be held."""
    kept: dict[Path, Recording] = {}
    namer = FrameNamer(_recordings(paths, reading, kept), reading)
    # A stale binary among good ones is a warning. Alone, it is an error.
    refusals = namer.refusals()
    if len(refusals) == sum(path not in reading.failures for path in paths):
        reading.failures |= refusals
        return
    for recording in _recordings(paths, reading, kept):
        yield _profile_of(recording, namer, reading)


NATIVE = Reader("profile", lambda head: MAGIC.startswith(head[: len(MAGIC)]), _read)
