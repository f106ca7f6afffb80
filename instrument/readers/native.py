"""The reader of the runtime's own profile files: one Profile for each process."""

import struct
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path

from instrument import settings
from instrument.errors import InstrumentError
from instrument.modules import all_modules
from instrument.modules.interface import Records
from instrument.profile.model import WAITING, Frame, Job, Profile, Thread
from instrument.readers.interface import Reader, Reading
from instrument.readers.native_frames import FrameNamer
from instrument.readers.native_tree import TreeBuilder
from instrument.readers.records import MAGIC, Doubt, RawThread, Recording, State, parse_recording
from instrument.runs import is_alive
from instrument.selection import Selection, parse_patterns

_KEPT_RECORDINGS = 8
_DOUBTS = {
    Doubt.RECORDS_LOST: "lost records, for want of disk space or memory",
    Doubt.PATHS_FOLDED: "had too many call paths; the rest are counted under [further paths]",
    Doubt.NO_SAMPLER: "could not be sampled, so the time of untimed code is in its timed caller",
    Doubt.NO_PATCHING: "was not allowed to change its code, so it ran slower; counts are exact",
    Doubt.NO_HOOKS: "was not allowed to change its code, so what Clang compiled has no counts; "
    "configure with -DINSTRUMENT_PATCHING=OFF",
    Doubt.SANDBOXED: "installed a seccomp filter that would have killed it for recording; its "
    "times, and all but its hottest counts, end there",
}


def _note_doubts(profile: Profile, recording: Recording) -> None:
    program = recording.property("program") or "a process"
    header = recording.header
    if header.state == State.RUNNING:
        running = is_alive(recording.property("process"))
        fate = "is still running" if running else "was killed or crashed"
        profile.warn(f"{program} {fate}; the profile holds what it had done by then")
        profile.complete = False
    for doubt, warning in _DOUBTS.items():
        if header.doubts & doubt:
            profile.warn(f"{program} {warning}")
    profile.complete &= not header.doubts & (Doubt.RECORDS_LOST | Doubt.SANDBOXED)
    try:
        settings.MODE.read(
            settings.MODE.environment, {"INSTRUMENT_MODE": recording.property("mode")}
        )
    except InstrumentError as error:
        profile.warn(f"{program} ran in its default mode: {error}")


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
        profile.warn(
            f"{thread.program} has threads that began unseen and ran counted code before any hook; "
            "if two did so at once, some calls are missing (INSTRUMENT_MODE=exact avoids that)"
        )
    for number, facts in recording.frames.items():
        if facts.shared_calls:
            frame_id = frames[number].id
            thread.calls[frame_id] = thread.calls.get(frame_id, 0) + facts.shared_calls
    return thread


def _open_records(profile: Profile, recording: Recording, reading: Reading) -> dict[str, Records]:
    modules = {module.name: module for module in all_modules()}
    can_sample = recording.header.sample_period and not recording.header.doubts & Doubt.NO_SAMPLER
    opened = {}
    for name, records in recording.module_records.items():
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


def _profile_of(recording: Recording, namer: FrameNamer, reading: Reading) -> Profile:
    profile = Profile(
        warnings=namer.warnings(recording), labels=recording.properties.get("label", [])
    )
    _note_doubts(profile, recording)
    profile.selection = _recorded_lists(profile, recording)
    opened = _open_records(profile, recording, reading)
    own = {(kind, name): f for kind, r in opened.items() for name, f in r.frames().items()}
    frames = namer.frames(recording)
    for number, raw in recording.frames.items() if own else ():
        frames[number] = own.get((raw.kind, raw.name), frames[number])
    builder = TreeBuilder(recording, frames)
    threads = []
    for number, raw_thread in recording.threads.items():
        if number:
            thread, nodes = builder.build(raw_thread)
            threads.append(thread)
            threads += (t for r in opened.values() for t in r.threads(number, thread, nodes))
            for records in opened.values():
                records.count(number, thread, nodes)
    threads.append(_unattributed_calls(profile, recording, builder, frames))
    profile.threads = [thread for thread in threads if thread.calls or thread.root.children]

    job = Job(recording.property("label"), recording.property("test"))
    repeats = frozenset([recording.property("run") or str(recording.path.parent)])
    used: set[str] = set()
    for thread in profile.threads:
        thread.job, thread.repeats = job, repeats
        used |= thread.frame_ids()
    for frame in (*frames.values(), *own.values(), WAITING):
        if frame.id in used:
            profile.add_frame(frame)
    profile.details = {name: records.details() for name, records in opened.items()}
    doubts = [module.doubts(profile) for module in all_modules()]
    for warning in chain(*(records.warnings for records in opened.values()), *doubts):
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
