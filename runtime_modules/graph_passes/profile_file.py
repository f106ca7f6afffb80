"""Writes an export script's profile file, as docs/reference/file-format.md specifies it.

The file is of version 1. It has a few properties, one thread with no nodes, and then records of
the module `graph_passes`, each of which holds JSON.
"""

import json
import os
import struct
import sys
import time
from contextlib import suppress
from typing import Any

_MAGIC = b"INSTPROF"
_VERSION = 1
_HEADER = struct.Struct("<8sIIQIIIIQQQ")
_STATE_RUNNING = 0
_STATE_EXITED = 1
_MODE_EXACT = 2
_ONE_NANOSECOND_PER_TICK = 1 << 32  # the field has 32 bits of fraction

_RECORD_HEADER = struct.Struct("<II")  # the type, and the size with this header
_RECORD_ALIGNMENT = 8
_PROPERTY_RECORD = 2
_THREAD_RECORD = 5
_MODULE_RECORD = 9
_THREAD = struct.Struct("<IIQ16s")  # its id, its kernel id, how many threads used it, its name

_FILE_MODE = 0o600
_FOLDER_MODE = 0o700
_LONGEST_PROGRAM_NAME = 40  # in the file's name
_BOOT_ID_DIGITS = 8
_START_TIME_FIELD = 19  # of /proc/self/stat, counted from the field after the program's name

# The properties that are copied from environment variables.
_PROPERTY_VARIABLES = {
    "label": "INSTRUMENT_LABEL",
    "test": "INSTRUMENT_TEST",
    "build.allow": "_INSTRUMENT_BUILD_ALLOW",
    "build.block": "_INSTRUMENT_BUILD_BLOCK",
    "run.allow": "INSTRUMENT_ALLOW",
    "run.block": "INSTRUMENT_BLOCK",
}


def _record(record_type: int, payload: bytes) -> bytes:
    payload += bytes(-len(payload) % _RECORD_ALIGNMENT)
    return _RECORD_HEADER.pack(record_type, _RECORD_HEADER.size + len(payload)) + payload


def _first_records(program: str, process: str, run: str) -> bytes:
    """Returns the records of the properties and of the one thread."""
    properties = {name: os.environ.get(variable) for name, variable in _PROPERTY_VARIABLES.items()}
    properties.update(program=program, process=process, run=run)
    records = b""
    for name, value in properties.items():
        if value:
            records += _record(_PROPERTY_RECORD, os.fsencode(f"{name}\0{value}\0"))
    return records + _record(_THREAD_RECORD, _THREAD.pack(1, os.getpid(), 1, b"python"))


def _process_key() -> str:
    """Returns a name that no other process has: from the boot, its start time and its id."""
    try:
        with open("/proc/sys/kernel/random/boot_id") as file:
            boot = file.read(_BOOT_ID_DIGITS)
        with open("/proc/self/stat", "rb") as file:
            fields = file.read().rpartition(b")")[2].split()
    except OSError:
        return f"-{time.time_ns()}-{os.getpid()}"
    return f"{boot}-{int(fields[_START_TIME_FIELD])}-{os.getpid()}"


def _output_folder() -> str:
    named = os.environ.get("INSTRUMENT_OUTPUT") or os.environ.get("_INSTRUMENT_BUILD_OUTPUT")
    if named:
        return os.path.abspath(named)
    state = os.environ.get("XDG_STATE_HOME", "")
    if not os.path.isabs(state):
        state = os.path.expanduser("~/.local/state")
    return os.path.abspath(os.path.join(state, "instrument"))


def _create(path: str, is_folder: bool) -> None:
    """Makes a private file or folder, and its missing parents.

    As in instrument/base/permissions.py, what root makes in a user's folder is given to that user.
    """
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
        parent_status = os.fstat(parent)
        made = os.open(name, flags, _FILE_MODE, dir_fd=parent)
        if os.geteuid() == 0 and parent_status.st_uid != 0:
            with suppress(OSError):  # some file systems and containers do not let root do it
                os.fchown(made, parent_status.st_uid, parent_status.st_gid)
        os.close(made)
    finally:
        os.close(parent)


class ProfileFile:
    """This process's profile file, which is created with the object. Any step may raise OSError.

    It is open only while it is written, because a script may close descriptors that are not its
    own.
    """

    def __init__(self) -> None:
        program = os.path.basename(getattr(sys, "argv", [""])[0]).lstrip("-") or "python"
        process = _process_key()
        run = os.environ.get("INSTRUMENT_RUN") or process
        self._started_at = time.time_ns()
        self._size = _HEADER.size
        name = f"{program[:_LONGEST_PROGRAM_NAME]}-{os.getpid()}-{self._started_at:x}.iprof"
        self._path = os.path.join(_output_folder(), run.replace("/", "_"), name)
        _create(self._path, is_folder=False)
        self._append(_first_records(program, process, run), _STATE_RUNNING)

    def add(self, content: Any, is_complete: bool) -> None:
        """Adds a record with `content` as JSON, and marks the profile as complete or not."""
        data = json.dumps(content).encode()
        record = _record(_MODULE_RECORD, struct.pack("<I", len(data)) + b"graph_passes\0" + data)
        self._append(record, _STATE_EXITED if is_complete else _STATE_RUNNING)

    def _header(self, file_size: int, state: int) -> bytes:
        return _HEADER.pack(
            _MAGIC,
            _VERSION,
            _HEADER.size,
            file_size,
            state,
            0,  # no warnings
            _MODE_EXACT,
            os.getpid(),
            self._started_at,
            _ONE_NANOSECOND_PER_TICK,
            0,  # no sampling
        )

    def _append(self, records: bytes, state: int) -> None:
        """The header is written last, so that it never counts bytes which are not there yet."""
        size = self._size + len(records)
        with open(os.open(self._path, os.O_WRONLY | os.O_NOFOLLOW), "wb") as stream:
            stream.seek(self._size)
            stream.write(records)
            stream.seek(0)
            stream.write(self._header(size, state))
        self._size = size
