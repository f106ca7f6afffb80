"""Finds the ELF files in folders and in packages, however those are nested.

Each kind of archive has a function that yields its members. A file's kind is told by its magic
number, and each member is searched in the same way.
"""

import bz2
import gzip
import lzma
import os
import shutil
import struct
import subprocess
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from instrument.base.errors import InstrumentError
from instrument.integrations import debian_changes

Stream = IO[bytes]
Members = Iterator[tuple[str, Stream]]  # each stream is open until the next is yielded
Unpacker = Callable[[Stream], Members]

DEEPEST_NESTING = 12
LARGEST_MEMBER = 16 << 30
_ELF = b"\x7fELF"
_HEAD_SIZE = 512  # which is also the size of a tar block
_CHUNK_SIZE = 1 << 20
_AR_HEADER = struct.Struct("16s32x10s2s")  # the name, the size in decimal, and an end mark
_CPIO_HEADER_SIZE = 110
_CPIO_FILE_SIZE = slice(54, 62)  # in the header, in hexadecimal
_CPIO_NAME_SIZE = slice(94, 102)
_RPM_LEAD_SIZE = 96
_RPM_INDEX_ENTRY_SIZE = 16
_UNPACKING_ERRORS = (
    *(zipfile.BadZipFile, tarfile.TarError, lzma.LZMAError, zlib.error, struct.error),
    *(OSError, EOFError, ValueError, RuntimeError, NotImplementedError),
)


@contextmanager
def _copy_of(stream: Stream, size: int | None = None) -> Iterator[Stream]:
    """Copies the next `size` bytes, or all the rest, to a temporary file that can be searched."""
    with tempfile.TemporaryFile() as copy:
        left = LARGEST_MEMBER if size is None else size
        while left > 0 and (chunk := stream.read(min(left, _CHUNK_SIZE))):
            left -= copy.write(chunk)
        if size is None and not left:
            raise ValueError(f"it holds a file of over {LARGEST_MEMBER >> 30} GiB")
        if size is not None and left:
            raise EOFError("it is truncated")
        copy.seek(0)
        yield copy


def _member(name: str, stream: Stream, size: int | None = None) -> Members:
    with _copy_of(stream, size) as copy:
        yield name, copy


def _zip_members(stream: Stream) -> Members:
    with zipfile.ZipFile(stream) as archive:
        for member in archive.infolist():
            with archive.open(member) as content:
                yield from _member(member.filename, content)


def _tar_members(stream: Stream) -> Members:
    with tarfile.open(fileobj=stream, mode="r:") as archive:
        for member in archive:
            if member.isfile() and (content := archive.extractfile(member)):
                yield from _member(member.name.removeprefix("./"), content)
        stream.seek(archive.offset)
        if stream.read(_HEAD_SIZE) != bytes(
            _HEAD_SIZE
        ):  # tarfile takes a cut or bad header for the end
            raise EOFError("it is truncated")


def _ar_members(stream: Stream) -> Members:
    """Unpacks static libraries and .deb files."""
    stream.seek(len(b"!<arch>\n"))
    long_names = b""
    while header := stream.read(_AR_HEADER.size):
        name, digits, _ = _AR_HEADER.unpack(header)
        name, size = name.rstrip(), int(digits)
        if size < 0:
            raise ValueError("a member has an impossible size")
        end = stream.tell() + size + size % 2
        if name == b"//":  # GNU's table of long names, which later members give offsets into
            long_names = stream.read(size)
        elif name.startswith(b"#1/"):  # BSD's form, with the name before the data
            name = stream.read(int(name[3:]))
            yield from _member(os.fsdecode(name.rstrip(b"\0")), stream, size - len(name))
        else:
            if name[1:].isdigit():
                name = long_names[int(name[1:]) :].partition(b"\n")[0]
            yield from _member(os.fsdecode(name.rstrip(b"/")), stream, size)
        stream.seek(end)


def _cpio_members(stream: Stream) -> Members:
    while True:
        header = stream.read(_CPIO_HEADER_SIZE)
        if not header.startswith((b"070701", b"070702")):
            raise ValueError("its cpio archive is truncated or of an unknown kind")
        size = int(header[_CPIO_FILE_SIZE], 16)
        name = stream.read(int(header[_CPIO_NAME_SIZE], 16)).rstrip(b"\0")
        if name == b"TRAILER!!!":
            return
        stream.read(-stream.tell() % 4)  # the data and the next header are aligned
        yield from _member(os.fsdecode(name).removeprefix("./"), stream, size)
        stream.read(-stream.tell() % 4)


def _rpm_members(stream: Stream) -> Members:
    stream.seek(_RPM_LEAD_SIZE)
    for alignment in (8, 1):  # the signature, then the header
        entries, size = struct.unpack(">8xII", stream.read(16))
        stream.seek(_RPM_INDEX_ENTRY_SIZE * entries + size + -size % alignment, os.SEEK_CUR)
    with _copy_of(stream) as payload:
        if not _unpacker_for(payload.read(_HEAD_SIZE)):
            raise ValueError("its payload is missing or compressed in an unknown way")
        yield "", payload


def _decompressed(opener: Callable[[Stream], Any]) -> Unpacker:
    def members(stream: Stream) -> Members:
        with opener(stream) as content:
            yield from _member("", content)

    return members


def _zstd_members(stream: Stream) -> Members:
    tool = shutil.which("zstd")
    if not tool:
        raise ValueError("it needs the program zstd, which is not installed")
    os.lseek(stream.fileno(), 0, os.SEEK_SET)
    pipe, nothing = subprocess.PIPE, subprocess.DEVNULL
    with subprocess.Popen([tool, "-dcq"], stdin=stream, stdout=pipe, stderr=nothing) as process:
        assert process.stdout
        yield from _member("", process.stdout)
    if process.returncode:
        raise ValueError("zstd cannot unpack it")


# The offset of each kind's magic number, the number, and the function for its members.
_UNPACKERS: tuple[tuple[int, bytes, Unpacker], ...] = (
    (0, b"PK\3\4", _zip_members),
    (0, b"!<arch>\n", _ar_members),
    (0, b"\xed\xab\xee\xdb", _rpm_members),
    (0, b"07070", _cpio_members),
    (0, b"\x1f\x8b\x08", _decompressed(gzip.open)),
    (0, b"\xfd7zXZ\0", _decompressed(lzma.open)),
    (0, b"\x5d\0\0\x80\0", _decompressed(lzma.open)),
    (4, b"1AY&SY", _decompressed(bz2.open)),
    (0, b"\x28\xb5\x2f\xfd", _zstd_members),
    (257, b"ustar", _tar_members),
)


def _unpacker_for(head: bytes) -> Unpacker | None:
    for offset, magic, unpacker in _UNPACKERS:
        if head.startswith(magic, offset):
            return unpacker
    return None


def _search(name: str, stream: Stream, depth: int) -> Members:
    stream.seek(0)
    head = stream.read(_HEAD_SIZE)
    stream.seek(0)
    if head.startswith(_ELF):
        yield name, stream
        return
    unpacker = _unpacker_for(head)
    if unpacker:
        try:
            if depth == DEEPEST_NESTING:
                raise ValueError(f"archives are nested {depth} deep")
            for inner, content in unpacker(stream):
                # A compressed file's one member has no name.
                yield from _search(f"{name}!{inner}" if inner else name, content, depth + 1)
        except _UNPACKING_ERRORS as error:
            raise InstrumentError(
                f"cannot look into {name} ({error}), so nothing is known of it",
                "copy or build it again",
            ) from None


def _files_under(folder: Path) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        raise error

    seen = set()
    for above, folders, names in os.walk(folder, onerror=refuse):
        folders.sort()
        # The longest name is first, so that libz.so.1.3 is listed and not its link libz.so.
        for name in sorted(names, key=lambda name: (-len(name), name)):
            file = Path(above, name)
            if file.is_file() and file.resolve() not in seen:
                seen.add(file.resolve())
                yield file


def _files_for(path: Path) -> Iterable[Path]:
    if path.is_dir():
        return _files_under(path)
    if path.suffix == debian_changes.SUFFIX:
        return debian_changes.listed_packages(path)
    return [path]


def elf_files(path: Path) -> Members:
    """Yields the ELF files at `path`, each named like `app.deb!data.tar.xz!usr/bin/app`."""
    for file in _files_for(path):
        with file.open("rb") as stream:
            yield from _search(str(file), stream, 0)
