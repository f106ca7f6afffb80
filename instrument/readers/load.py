"""Gives each file to the reader that knows its content."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from instrument.base.errors import Code, InstrumentError
from instrument.base.selection import Selection
from instrument.formats.iprof import AGAIN, SUFFIX
from instrument.formats.kept_binaries import kept_folders
from instrument.formats.reader import HEAD_SIZE, Reader, Reading
from instrument.profile.model import Profile
from instrument.readers.combine import combine
from instrument.readers.logs import LOG
from instrument.readers.native import NATIVE
from instrument.readers.stored_json import SCHEMA, STORED_JSON
from instrument.registry import PLATFORMS, all_modules

_SEARCH_CHUNK = 2 << 20
LARGEST_INPUT = 2 << 30  # of those that are read whole. A DSP's log is read line by line


def _readers() -> list[Reader]:
    """Platforms come before modules, because they read special cases of the modules' inputs."""
    readers = [NATIVE, STORED_JSON]
    for extension in (*PLATFORMS, *all_modules()):
        readers += extension.readers
    return [*readers, LOG]


def _reader_by_mark(path: Path) -> Reader | None:
    readers = [reader for reader in _readers() if reader.marks]
    with path.open("rb") as stream:
        text = b""
        while chunk := stream.read(_SEARCH_CHUNK):
            text = text[-HEAD_SIZE:] + chunk.replace(b"\0", b"")  # which leaves ASCII of any UTF-16
            for reader in readers:
                has_mark = any(mark in text for mark in reader.marks)
                if has_mark and (reader.confirms is None or reader.confirms(path)):
                    return reader
    return None


def _what_it_is(head: bytes) -> str:
    if head[4:6] == b"ET" and head[6:8].isdigit():
        return ", but an ExecuTorch program"
    if b"ETRECORD" in head[:64]:
        return ", but an ETRecord, which belongs after --etrecord"
    return (
        "" if b"\0" in head[:2] or b"\0\0" in head else ", and has no records from a DSP or a board"
    )


def _reader_for(path: Path, is_named: bool) -> Reader | None:
    """None for a stray file in a folder. A file that the user named must be a profile."""
    is_expected = is_named or path.suffix == SUFFIX
    try:
        with path.open("rb") as stream:
            head = stream.read(HEAD_SIZE)
    except OSError as error:
        if is_expected:
            raise InstrumentError(
                f"cannot read {path} ({error.strerror})", "check its permissions"
            ) from None
        return None
    if not head and is_expected:
        raise InstrumentError(f"{path} is empty", AGAIN)
    reader = next((reader for reader in _readers() if head and reader.recognises(head)), None)
    if reader is STORED_JSON and SCHEMA.encode() not in head.replace(b"\0", b""):
        # Android Studio saves a log as JSON. In a folder, other JSON is none of our business.
        reader = _reader_by_mark(path) or (reader if is_named else None)
    elif (reader is None or reader.is_for_any_log) and not head.startswith(b"\x7fELF"):
        reader = _reader_by_mark(path) or (reader if is_named else None)
    if reader and not reader.is_for_any_log and path.stat().st_size > LARGEST_INPUT:
        raise InstrumentError(
            f"{path} is over {LARGEST_INPUT >> 30} GiB, the most that can be read",
            "record a shorter run, or store each job's report by itself",
        )
    if reader is None and is_expected:
        raise InstrumentError(
            f"{path} is not a profile{_what_it_is(head)}",
            f"name a {SUFFIX} file, a folder of them, a build tree, an ETDump, a log that "
            "has a DSP's records or an ETDump in it, or what `instrument report --format "
            "json` wrote",
        )
    return reader


def _files(paths: Sequence[Path]) -> Iterator[tuple[Path, bool]]:
    for path in paths:
        if path.is_dir():
            yield from ((file, False) for file in sorted(path.rglob("*")) if file.is_file())
        else:
            yield path, True


def read_all(paths: Sequence[Path], reading: Reading) -> Iterator[Profile]:
    """One at a time, so that they need not all be held."""
    batches: dict[Reader, dict[Path, Path]] = {}
    for file, is_named in _files(paths):
        try:
            if reader := _reader_for(file, is_named):
                batches.setdefault(reader, {}).setdefault(file.resolve(), file)  # each only once
        except InstrumentError as error:
            reading.failures[file] = error
    reading.files.update(file for files in batches.values() for file in files.values())
    reading.symbol_folders = [*reading.symbol_folders, *kept_folders(batches.get(NATIVE, ()))]
    found_any = False
    for reader, files in batches.items():
        for profile in reader.read([*files.values()], reading):
            found_any = True
            yield profile
    for file, failure in reading.failures.items():
        if file in paths or not found_any:
            raise failure
    if not found_any:
        raise InstrumentError(
            f"no profile in {', '.join(map(str, paths))}",
            "run a program that was built with -DENABLE_PROFILING=ON, with "
            "INSTRUMENT_OUTPUT set to that folder",
            Code.NO_DATA,
        )
    if reading.failures:
        yield Profile(complete=False, warnings=[*map(str, reading.failures.values())])


def load(
    paths: Sequence[Path],
    selection: Selection | None = None,
    symbol_folders: Sequence[Path] = (),
    build_trees: Sequence[Path] = (),
    options: Mapping[str, Any] | None = None,
) -> Profile:
    """One profile from files and whole folders."""
    return combine(read_all(paths, Reading(symbol_folders, build_trees, options or {})), selection)
