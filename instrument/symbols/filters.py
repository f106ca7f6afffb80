"""Runs a tool that answers each line of its input, such as a symbolizer, on a large batch.

The tools flush each line, and a pipe would wake us for every one. So their input and output are
files in memory, and the output is read now and then while the tool is still writing it.
"""

import os
import subprocess
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import IO

_BLOCK_BYTES = 1 << 16  # With long C++ names, the whole output may be 100 MB.
_PAUSE_SECONDS = 0.005


def _memory_file() -> IO[bytes]:
    if hasattr(os, "memfd_create"):
        return open(os.memfd_create("instrument"), "w+b")
    import tempfile

    return tempfile.TemporaryFile()


def _blocks(writer: subprocess.Popen[bytes], file: IO[bytes]) -> Iterator[bytes]:
    """Yields all that a process writes to a file."""
    offset = 0  # The file's own offset is the writer's too, so it must not move.
    while True:
        has_ended = writer.poll() is not None
        block = os.pread(file.fileno(), _BLOCK_BYTES, offset)
        if has_ended and not block:
            return
        offset += len(block)
        yield block
        if len(block) < _BLOCK_BYTES:
            with suppress(subprocess.TimeoutExpired):
                writer.wait(_PAUSE_SECONDS)


def _lines_in(blocks: Iterable[bytes]) -> Iterator[str]:
    rest = b""
    for block in blocks:
        data = rest + block
        end = data.rfind(b"\n") + 1
        yield from data[:end].decode(errors="replace").splitlines()
        rest = data[end:]
    yield from rest.decode(errors="replace").splitlines()


def run_filter(command: Sequence[str], lines: Iterable[str]) -> Iterator[str]:
    """Gives a program lines as its input, and yields its lines, or none if it cannot run."""
    text = os.fsencode("\n".join([*lines, ""]))
    # With these set, the tools would look for debug files on the network, or print differently.
    environment = {**os.environ, "DEBUGINFOD_URLS": "", "LLVM_SYMBOLIZER_OPTS": ""}
    with suppress(OSError), _memory_file() as questions, _memory_file() as answers:
        questions.write(text)
        questions.seek(0)
        with subprocess.Popen(
            command, stdin=questions, stdout=answers, stderr=subprocess.DEVNULL, env=environment
        ) as process:
            yield from _lines_in(_blocks(process, answers))
