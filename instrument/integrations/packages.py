"""Finds the ELF files in folders and in packages, however those are nested."""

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
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from instrument.base.errors import InstrumentError

Stream = IO[bytes]
Members = Iterator[tuple[str, Stream]]

DEEPEST_NESTING = 12
LARGEST_MEMBER = 16 << 30
_ELF = b"\x7fELF"
_HEAD = 512
_CHUNK = 1 << 20
_AR_HEADER = struct.Struct("16s32x10s2s")
_CPIO_HEADER = 110
_RPM_LEAD = 96
_DAMAGE = (
    *(zipfile.BadZipFile, tarfile.TarError, lzma.LZMAError, zlib.error, struct.error),
    *(OSError, EOFError, ValueError, RuntimeError, NotImplementedError),
)


@contextmanager
def _copy_of(stream: Stream, size: int | None = None) -> Iterator[Stream]:
    """Of the next `size` bytes or all the rest, as a file that can be searched."""
    with tempfile.TemporaryFile() as copy:
        left = LARGEST_MEMBER if size is None else size
        while left > 0 and (chunk := stream.read(min(left, _CHUNK))):
            left -= copy.write(chunk)
        if size is None and not left:
            raise ValueError(f"it holds a file of over {LARGEST_MEMBER >> 30} GiB")
        if size is not None and left:
            raise EOFError("it is truncated")
        copy.seek(0)
        yield copy


def _part(name: str, stream: Stream, size: int | None = None) -> Members:
    with _copy_of(stream, size) as copy:
        yield name, copy


def _zip_members(stream: Stream) -> Members:
    with zipfile.ZipFile(stream) as archive:
        for member in archive.infolist():
            with archive.open(member) as content:
                yield from _part(member.filename, content)


def _tar_members(stream: Stream) -> Members:
    with tarfile.open(fileobj=stream, mode="r:") as archive:
        for member in archive:
            if member.isfile() and (content := archive.extractfile(member)):
                yield from _part(member.name.removeprefix("./"), content)
        stream.seek(archive.offset)
        if stream.read(_HEAD) != bytes(_HEAD):  # tarfile takes a cut or bad header for the end
            raise EOFError("it is truncated")


def _ar_members(stream: Stream) -> Members:
    """Static libraries, and .deb files."""
    stream.seek(len(b"!<arch>\n"))
    long_names = b""
    while header := stream.read(_AR_HEADER.size):
        name, digits, _ = _AR_HEADER.unpack(header)
        name, size = name.rstrip(), int(digits)
        if size < 0:
            raise ValueError("a member has an impossible size")
        end = stream.tell() + size + size % 2
        if name == b"//":
            long_names = stream.read(size)
        elif name.startswith(b"#1/"):  # BSD's form, with the name before the data
            name = stream.read(int(name[3:]))
            yield from _part(os.fsdecode(name.rstrip(b"\0")), stream, size - len(name))
        else:
            if name[1:].isdigit():
                name = long_names[int(name[1:]) :].partition(b"\n")[0]
            yield from _part(os.fsdecode(name.rstrip(b"/")), stream, size)
        stream.seek(end)


def _cpio_members(stream: Stream) -> Members:
    while True:
        header = stream.read(_CPIO_HEADER)
        if not header.startswith((b"070701", b"070702")):
            raise ValueError("its cpio archive is truncated or of an unknown kind")
        size, name_size = int(header[54:62], 16), int(header[94:102], 16)
        name = stream.read(name_size).rstrip(b"\0")
        if name == b"TRAILER!!!":
            return
        stream.read(-stream.tell() % 4)
        yield from _part(os.fsdecode(name).removeprefix("./"), stream, size)
        stream.read(-stream.tell() % 4)


def _rpm_members(stream: Stream) -> Members:
    stream.seek(_RPM_LEAD)
    for alignment in (8, 1):  # the signature, then the header
        entries, size = struct.unpack(">8xII", stream.read(16))
        stream.seek(16 * entries + size + -size % alignment, os.SEEK_CUR)
    with _copy_of(stream) as payload:
        if not _opener_for(payload.read(_HEAD)):
            raise ValueError("its payload is missing or compressed in an unknown way")
        yield "", payload


def _decompressed(opener: Callable[[Stream], Any]) -> Callable[[Stream], Members]:
    def members(stream: Stream) -> Members:
        with opener(stream) as content:
            yield from _part("", content)

    return members


def _zstd_members(stream: Stream) -> Members:
    if not (tool := shutil.which("zstd")):
        raise ValueError("it needs the program zstd, which is not installed")
    os.lseek(stream.fileno(), 0, os.SEEK_SET)
    pipe, nothing = subprocess.PIPE, subprocess.DEVNULL
    with subprocess.Popen([tool, "-dcq"], stdin=stream, stdout=pipe, stderr=nothing) as process:
        yield from _part("", process.stdout) if process.stdout else ()
    if process.returncode:
        raise ValueError("zstd cannot unpack it")


_OPENERS: tuple[tuple[int, bytes, Callable[[Stream], Members]], ...] = (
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


def _opener_for(head: bytes) -> Callable[[Stream], Members] | None:
    return next((opener for at, magic, opener in _OPENERS if head.startswith(magic, at)), None)


def _search(name: str, stream: Stream, depth: int) -> Members:
    stream.seek(0)
    head = stream.read(_HEAD)
    stream.seek(0)
    if head.startswith(_ELF):
        yield name, stream
    elif opener := _opener_for(head):
        try:
            if depth == DEEPEST_NESTING:
                raise ValueError(f"archives are nested {depth} deep")
            for inner, content in opener(stream):
                yield from _search(f"{name}!{inner}" if inner else name, content, depth + 1)
        except _DAMAGE as error:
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
        for file in (Path(above, name) for name in sorted(names, key=lambda n: (-len(n), n))):
            if file.is_file() and (real := file.resolve()) not in seen:
                seen.add(real)
                yield file


def elf_files(path: Path) -> Members:
    """Each is named like `app.deb!data.tar.xz!usr/bin/app`, and is open until the next."""
    for file in _files_under(path) if path.is_dir() else [path]:
        with file.open("rb") as stream:
            yield from _search(str(file), stream, 0)
