"""Adds the hooks to the files that a generator wrote, so that they link with no other change."""

import os
import shutil
import tempfile
from pathlib import Path

from instrument.base.tools import run_tool
from instrument.modules.halide.building import HALIDE_SOURCES


def add_to_object(file: Path, hooks: Path, linker: str) -> None:
    """Merges the object file `hooks` into the object file `file`."""
    merged = file.with_name(f"{file.name}.{os.getpid()}")
    run_tool(linker, "-r", file, hooks, "-o", merged)
    merged.replace(file)


def add_to_archive(file: Path, hooks: Path, archiver: str) -> None:
    """Adds the object file `hooks` to a static library."""
    with tempfile.TemporaryDirectory() as scratch:
        # The member has a fixed name, so that the archive is the same wherever the cache is.
        member = shutil.copy(hooks, Path(scratch, "instrument_hooks.o"))
        run_tool(archiver, "rsD", file, member)


def add_to_source(file: Path, is_for_dsp: bool) -> None:
    """Appends the source of the hooks to what Halide's C backend wrote.

    For a DSP they only let the file link, and record nothing.
    """
    text = (HALIDE_SOURCES / "task.h").read_bytes() + (HALIDE_SOURCES / "link.c").read_bytes()
    if is_for_dsp:
        # The DSP's hooks have other names, and its `leave` hook has one more parameter.
        text = text.replace(b"int site, int word) {", b"int site, int word, int) {")
        text = text.replace(b"instrument_halide_", b"instrument_hexagon_")
    with file.open("ab") as stream:
        stream.write(text)
