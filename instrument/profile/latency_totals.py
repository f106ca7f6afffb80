"""Adds up latencies over threads, and says what became of the names that were to be watched."""

from collections.abc import Container, Iterable, Sequence
from dataclasses import replace

from instrument.base.errors import nearest
from instrument.profile.focus import names_frame_in_any_scope
from instrument.profile.latency import Latency, SlowCall, add_latencies
from instrument.profile.model import MEASURED, Frame, Profile, Thread
from instrument.profile.names import spellings


def _known(path: Iterable[str], frames: Container[str]) -> tuple[str, ...]:
    return tuple(frame for frame in path if frame in frames)


def _without_hidden_frames(call: SlowCall, frames: Container[str]) -> SlowCall:
    parts = tuple(replace(part, path=_known(part.path, frames)) for part in call.parts)
    return replace(call, callers=_known(call.callers, frames), parts=parts)


def latencies_of(profile: Profile, threads: Sequence[Thread]) -> dict[str, Latency]:
    """Returns some threads' latencies by frame id, naming only frames that the profile has.

    A frame that any run stopped timing is left out, because many of its calls would be missing.
    """
    added: dict[str, Latency] = {}
    for thread in threads:
        add_latencies(added, thread.latencies)
    frames = profile.frames
    latencies = {}
    for frame_id, latency in added.items():
        if frame_id not in frames or frames[frame_id].timing != MEASURED:
            continue
        if latency.slowest:
            slowest = tuple(_without_hidden_frames(call, frames) for call in latency.slowest)
            latency = replace(latency, slowest=slowest)
        latencies[frame_id] = latency
    return latencies


def latencies_by_frame(profile: Profile) -> dict[str, Latency]:
    """Returns the latencies that can be trusted, over all threads, by frame id."""
    latencies = latencies_of(profile, profile.threads)
    return {frame: latency for frame, latency in latencies.items() if latency.is_reliable}


def _warning_about(name: str, called: Sequence[Frame]) -> str | None:
    matches = [each for each in called if names_frame_in_any_scope(name, each)]
    if not matches:
        guess = nearest(name, {spellings(frame.name)[-1] for frame in called})
        fix = f"did you mean {guess!r}?" if guess else "see the names with --format table"
        return (
            f"'{name}' was to be watched, but no function of that name was called; one that is "
            f"always inlined or was built without profiling cannot be watched; {fix}"
        )
    for frame in matches:
        if frame.timing != MEASURED:
            fix = "set INSTRUMENT_MODE=exact"
            if frame.linkage_name and frame.linkage_name != name:
                fix = f"watch its symbol {frame.linkage_name}, or {fix}"
            return (
                f"'{name}' was to be watched, but {frame.name} was not found by that name among "
                f"the symbols of the binary that ran, and was too small to stay timed; {fix}"
            )
    return None


def watch_warnings(profiles: Iterable[Profile]) -> list[str]:
    """Warns of each name that was given to --watch in vain. No list may have hidden frames yet."""
    names: dict[str, None] = {}
    called: dict[str, Frame] = {}
    for profile in profiles:
        for thread in profile.threads:
            if thread.watches:
                names |= dict.fromkeys(thread.watches)
                called |= {frame: profile.frames[frame] for frame in thread.calls}
    warnings = []
    for name in names:
        # An address is for a binary without symbols, and a report may know the name.
        warning = None if "+0x" in name else _warning_about(name, list(called.values()))
        if warning:
            warnings.append(warning)
    return warnings
