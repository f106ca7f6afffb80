"""Keeps an export script's call tree of stages and passes, and saves it as the script runs.

Each record in the file holds what happened since the one before. One is written about every
second, so a script that is killed loses little. instrument/modules/graph_passes/reading.py reads
them.
"""

import os
import sys
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from .profile_file import ProfileFile

_SECONDS_BETWEEN_RECORDS = 1.0
_NANOSECONDS_PER_SECOND = 1e9
_WORDS_FOR_OFF = ("", "0", "false", "off", "no")


class Frame(NamedTuple):
    """A stage or a pass. The file holds these fields as a list, in this order."""

    kind: str
    name: str
    module: str  # the Python module that defines it
    file: str
    line: int


CallPath = tuple[Frame, ...]  # outermost first


def print_error(sentence: str) -> None:
    """Tells the user about a problem, on standard error."""
    print(f"instrument: {sentence}.", file=sys.stderr)


def _is_switched_on() -> bool:
    mode = os.environ.get("INSTRUMENT_MODE") or os.environ.get("_INSTRUMENT_BUILD_MODE", "on")
    return mode.strip().lower() not in _WORDS_FOR_OFF


class _ThreadState(threading.local):
    path: CallPath = ()  # the frames that are open
    resumed_at = 0.0  # when the recorder last handed control back to the script


class Recorder:
    """Adds up figures by call path, over all threads. The time that it takes is in no frame."""

    def __init__(self) -> None:
        self._thread = _ThreadState()
        self._reset()
        os.register_at_fork(after_in_child=self._reset)

    def _reset(self) -> None:
        """Starts with nothing recorded. The child of a fork gets a file of its own in this way."""
        self.is_on = _is_switched_on()
        self._lock = threading.RLock()
        self._file: ProfileFile | None = None
        self._figures: dict[CallPath, Counter[str]] = defaultdict(Counter)
        self._notes: list[dict[str, Any]] = []
        self._threads_in_frames = 0
        self._written_at = 0.0

    def enter(self, frame: Frame) -> None:
        """Opens a frame in this thread, and counts a call of it."""
        with self._lock:
            self._add_elapsed_time()
            is_outermost = not self._thread.path
            self._thread.path += (frame,)
            self._figures[self._thread.path]["calls"] += 1
            if is_outermost:
                self._threads_in_frames += 1
                self._write()
        self._thread.resumed_at = time.perf_counter()

    def leave(self, measure: Callable[[], Mapping[str, int]] | None = None) -> None:
        """Closes this thread's innermost frame.

        `measure` returns more figures to add to the frame. It is called once the clock has stopped.
        """
        with self._lock:
            self._add_elapsed_time()
            if measure:
                self._figures[self._thread.path].update(measure())
            self._thread.path = self._thread.path[:-1]
            was_outermost = not self._thread.path
            # The count is 0 already in the child of a fork that was made inside a frame.
            if was_outermost and self._threads_in_frames > 0:
                self._threads_in_frames -= 1
            is_due = time.monotonic() > self._written_at + _SECONDS_BETWEEN_RECORDS
            if was_outermost or is_due:
                self._write()
        self._thread.resumed_at = time.perf_counter()

    def note(self, note: dict[str, Any]) -> None:
        """Saves something that belongs to no frame, such as what a partitioner took."""
        with self._lock:
            self._notes.append(note)
            self._write()

    def _add_elapsed_time(self) -> None:
        """Gives the time since this thread's last event to its innermost frame."""
        if self._thread.path:
            seconds = time.perf_counter() - self._thread.resumed_at
            self._figures[self._thread.path]["nanoseconds"] += int(
                seconds * _NANOSECONDS_PER_SECOND
            )

    def _write(self) -> None:
        """Moves what has been gathered into the file.

        The file is marked complete whenever no frame is open. So nothing needs to be done at exit,
        whichever way the process then ends.
        """
        content = {"paths": list(self._figures.items()), "notes": self._notes}
        self._figures = defaultdict(Counter)
        self._notes = []
        self._written_at = time.monotonic()
        if not self.is_on:
            return
        try:
            if self._file is None:
                self._file = ProfileFile()
            self._file.add(content, is_complete=self._threads_in_frames == 0)
        except OSError as error:
            self.is_on = False
            print_error(
                f"cannot write a profile ({error}); set INSTRUMENT_OUTPUT to another folder"
            )


RECORDER = Recorder()
