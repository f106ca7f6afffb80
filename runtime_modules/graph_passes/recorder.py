"""The call tree, and the profile file. docs/profile-format.md specifies both.

Each record holds what happened since the one before, so a killed script loses about a second.
"""

import json
import os
import struct
import sys
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

Key = tuple[str, str, str, str, int]  # a frame's kind, name, Python module, file and line

_HEADER = struct.Struct("<8sIIQIIIIQQQ")
_PROPERTY, _THREAD, _MODULE = 2, 5, 9
_RUNNING, _EXITED = 0, 1
_SECONDS_BETWEEN_RECORDS = 1.0
_FILE_MODE, _FOLDER_MODE = 0o600, 0o700
_OFF_WORDS = ("", "0", "false", "off", "no")
_PROPERTIES = {
    "label": "INSTRUMENT_LABEL",
    "test": "INSTRUMENT_TEST",
    "build.allow": "_INSTRUMENT_BUILD_ALLOW",
    "build.block": "_INSTRUMENT_BUILD_BLOCK",
    "run.allow": "INSTRUMENT_ALLOW",
    "run.block": "INSTRUMENT_BLOCK",
}


def complain(sentence: str) -> None:
    print(f"instrument: {sentence}.", file=sys.stderr)


def _record(kind: int, payload: bytes) -> bytes:
    payload += bytes(-len(payload) % 8)
    return struct.pack("<II", kind, 8 + len(payload)) + payload


def _process_key() -> str:
    try:
        with open("/proc/sys/kernel/random/boot_id") as boot, open("/proc/self/stat", "rb") as stat:
            start = int(stat.read().rpartition(b")")[2].split()[19])
            return f"{boot.read(8)}-{start}-{os.getpid()}"
    except OSError:
        return f"-{time.time_ns()}-{os.getpid()}"


def _folder() -> str:
    state = os.environ.get("XDG_STATE_HOME", "")
    state = state if os.path.isabs(state) else os.path.expanduser("~/.local/state")
    named = os.environ.get("INSTRUMENT_OUTPUT") or os.environ.get("_INSTRUMENT_BUILD_OUTPUT")
    return os.path.abspath(named or os.path.join(state, "instrument"))


def _create(path: str, is_folder: bool) -> None:
    """Makes a file or a folder, and its missing parents, by instrument/permissions.py's rule."""
    above, name = os.path.split(path)
    if not os.path.isdir(above):
        with suppress(FileExistsError):  # another process was first
            _create(above, is_folder=True)
    parent = os.open(above, os.O_PATH | os.O_DIRECTORY)
    try:
        if is_folder:
            os.mkdir(name, _FOLDER_MODE, dir_fd=parent)
            flags = os.O_DIRECTORY | os.O_NOFOLLOW
        else:
            flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
        status = os.fstat(parent)
        made = os.open(name, flags, _FILE_MODE, dir_fd=parent)
        if os.geteuid() == 0 and status.st_uid != 0:
            with suppress(OSError):  # some file systems and containers do not let root do it
                os.fchown(made, status.st_uid, status.st_gid)
        os.close(made)
    finally:
        os.close(parent)


class _File:
    """It is open only while it is written: a script may close descriptors that are not its own."""

    def __init__(self) -> None:
        program = os.path.basename(getattr(sys, "argv", [""])[0]).lstrip("-") or "python"
        key = _process_key()
        run = os.environ.get("INSTRUMENT_RUN") or key
        self._started = time.time_ns()
        self._size = _HEADER.size
        folder = os.path.join(_folder(), run.replace("/", "_"))
        self.path = os.path.join(folder, f"{program[:40]}-{os.getpid()}-{self._started:x}.iprof")
        _create(self.path, is_folder=False)
        properties = {name: os.environ.get(variable) for name, variable in _PROPERTIES.items()}
        properties |= {"program": program, "process": key, "run": run}
        texts = (os.fsencode(f"{name}\0{value}\0") for name, value in properties.items() if value)
        thread = _record(_THREAD, struct.pack("<IIQ16s", 1, os.getpid(), 1, b"python"))
        self.append(b"".join(_record(_PROPERTY, text) for text in texts) + thread, _RUNNING)

    def append(self, records: bytes, state: int) -> None:
        size = self._size + len(records)
        facts = (1, _HEADER.size, size, state, 0, 2, os.getpid(), self._started, 1 << 32, 0)
        with open(os.open(self.path, os.O_WRONLY | os.O_NOFOLLOW), "wb") as stream:
            stream.seek(self._size)
            stream.write(records)
            stream.seek(0)
            stream.write(_HEADER.pack(b"INSTPROF", *facts))
        self._size = size


class _Stack(threading.local):
    path: tuple[Key, ...] = ()
    charged_at = 0.0


class Recorder:
    def __init__(self) -> None:
        self._stack = _Stack()
        self._start_afresh()
        os.register_at_fork(after_in_child=self._start_afresh)

    def _start_afresh(self) -> None:
        mode = os.environ.get("INSTRUMENT_MODE") or os.environ.get("_INSTRUMENT_BUILD_MODE", "on")
        self.is_on = mode.strip().lower() not in _OFF_WORDS
        self._lock = threading.RLock()
        self._file: _File | None = None
        self._figures: dict[tuple[Key, ...], Counter[str]] = defaultdict(Counter)
        self._notes: list[dict[str, Any]] = []
        self._open_trees = 0
        self._written_at = 0.0

    def _charge(self) -> None:
        """The time since the last event goes to the innermost frame."""
        if self._stack.path:
            elapsed = int((time.perf_counter() - self._stack.charged_at) * 1e9)
            self._figures[self._stack.path]["nanoseconds"] += elapsed

    def enter(self, key: Key) -> None:
        with self._lock:
            self._charge()
            self._stack.path += (key,)
            self._figures[self._stack.path]["calls"] += 1
            if len(self._stack.path) == 1:
                self._open_trees += 1
                self._write()
        self._stack.charged_at = time.perf_counter()

    def leave(self, measure: Callable[[], Mapping[str, int]] = dict) -> None:
        """The time that `measure` takes belongs to no frame."""
        with self._lock:
            self._charge()
            self._figures[self._stack.path].update(measure())
            self._stack.path = self._stack.path[:-1]
            self._open_trees = max(self._open_trees - (not self._stack.path), 0)
            is_due = time.monotonic() > self._written_at + _SECONDS_BETWEEN_RECORDS
            if is_due or not self._stack.path:
                self._write()
        self._stack.charged_at = time.perf_counter()

    def note(self, note: dict[str, Any]) -> None:
        with self._lock:
            self._notes.append(note)
            self._write()

    def _write(self) -> None:
        """Outside every frame the file is complete, whichever way the process then ends."""
        content = {"paths": list(self._figures.items()), "notes": self._notes}
        self._figures, self._notes = defaultdict(Counter), []
        self._written_at = time.monotonic()
        if not self.is_on:
            return
        data = json.dumps(content).encode()
        record = _record(_MODULE, struct.pack("<I", len(data)) + b"graph_passes\0" + data)
        try:
            self._file = self._file or _File()
            self._file.append(record, _RUNNING if self._open_trees else _EXITED)
        except OSError as error:
            self.is_on = False
            complain(f"cannot write a profile ({error}); set INSTRUMENT_OUTPUT to another folder")


RECORDER = Recorder()
