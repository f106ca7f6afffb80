"""Says what a recording lacks: processes that did not end, and what the runtime could not do."""

import errno
import os

from instrument.base import settings
from instrument.base.errors import InstrumentError
from instrument.formats.iprof import Doubt, Header, Recording, State, Stop
from instrument.formats.runs import is_alive, is_fork_alive
from instrument.profile.model import Profile

_DOUBTS = {
    Doubt.RECORDS_LOST: "lost records, for want of disk space or memory",
    Doubt.PATHS_FOLDED: "had too many call paths; the rest are counted under [further paths]",
    Doubt.NO_SAMPLER: "could not be sampled, so the time of untimed code is in its timed caller",
    Doubt.OLD_KERNEL: "ran on a kernel on which a sample can end a sleep with EINTR; set "
    "INSTRUMENT_SAMPLING=1 if the program can bear that, or INSTRUMENT_MODE=exact to time every "
    "call",
    Doubt.DEBUGGED: "ran under a debugger, whose counts of breakpoint hits samples would upset",
    Doubt.NO_PATCHING: "was not allowed to change its code, so it ran slower; counts are exact",
    Doubt.NO_HOOKS: "was not allowed to change its code, so what Clang compiled has no counts; "
    "configure with -DINSTRUMENT_PATCHING=OFF",
    Doubt.SANDBOXED: "installed a seccomp filter that would have killed it for recording; its "
    "times, and all but its hottest counts, end there",
}
_LOSSES = Doubt.RECORDS_LOST | Doubt.SANDBOXED | Doubt.NO_HOOKS
_STOPS: dict[int, str] = {
    Stop.FILE_EMPTIED: "its profile was emptied, with all that it held; keep profiles out of "
    "folders that are rotated or cleaned",
    Stop.OUT_OF_MEMORY: "it had no memory left for the profile",
    Stop.SECCOMP: "a seccomp filter would have killed it for recording",
    Stop.GS_TAKEN: "it took the GS register, which the hooks need",
    Stop.CLOCK_TAKEN: "it turned off the time stamp counter, which the hooks need",
}
_FILE_ERRORS = {
    errno.EFBIG: "the file size limit was reached",
    errno.EACCES: "permission was denied, as after a change of user",
    errno.EMFILE: "it had too many open files",
    errno.ENOENT: "it was no longer at its path",
}


def _stop_reason(header: Header) -> str:
    if header.stop_cause == Stop.FILE_CANNOT_GROW:
        error = header.stop_error
        cause = _FILE_ERRORS.get(error) or os.strerror(error % 2**31).lower()
        return f"its profile could not grow: {cause}"
    return _STOPS.get(header.stop_cause, "of something that a later release can name")


def _unfinished(recording: Recording) -> tuple[bool, bool]:
    """Whether any of the file's processes is still running, and whether any was killed."""
    key = recording.property("process")
    alive = [is_alive(key)] if recording.header.state == State.RUNNING else []
    for fork in recording.forks.values():
        if fork.state == State.RUNNING:
            alive.append(is_fork_alive(key, fork.pid, fork.started_ns))
    return any(alive), not all(alive) or any(fork.killed for fork in recording.forks.values())


def note_doubts(profile: Profile, recording: Recording) -> None:
    """Adds a warning for each thing that the recording lacks, and marks the profile incomplete."""
    header = recording.header
    program = recording.property("program") or "a process"
    if header.stop_cause:
        seconds = header.stopped_after_ns / 1e9
        profile.warn(
            f"{program} stopped recording after {seconds:.3f} s, because {_stop_reason(header)}"
        )
        profile.complete = False
    else:  # a process that has stopped notes no end
        is_running, was_killed = _unfinished(recording)
        for happened, fate in (
            (is_running, "is still running"),
            (was_killed, "was killed or crashed"),
        ):
            if happened:
                profile.warn(f"{program} {fate}; the profile holds what it had done by then")
                profile.complete = False
    explained = Doubt.RECORDS_LOST if header.stop_cause else 0
    for doubt, warning in _DOUBTS.items():
        if header.doubts & doubt and doubt != explained:
            profile.warn(f"{program} {warning}")
    profile.complete &= not header.doubts & _LOSSES
    try:
        settings.MODE.read(
            settings.MODE.environment, {"INSTRUMENT_MODE": recording.property("mode")}
        )
    except InstrumentError as error:
        profile.warn(f"{program} ran in its default mode: {error}")
