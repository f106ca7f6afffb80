"""Builds what joins a generator, and what joins the files that it writes."""

import os
import shutil
import tempfile
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from instrument.base.cache import cached, compiler_key, sources_key
from instrument.base.folders import RUNTIME_MODULES
from instrument.base.tools import is_clang, require_tool, run_tool
from instrument.modules.halide.installation import Installation
from instrument.plan.model import RuntimePart
from instrument.plan.runtime import runtime_object

FOLDER = RUNTIME_MODULES / "halide"
PASS = FOLDER / "pass"

_PASS_FLAGS = ("-std=c++17", "-O0", "-g0", "-fPIC", "-fvisibility=hidden", "-w")
# Without unwind tables, a sample there counts as the pipeline's.
_LINK_FLAGS = ("-O2", "-g0", "-fPIC", "-fno-asynchronous-unwind-tables", "-fno-stack-protector")


def runtime_part(threshold: int, exports_jit: bool = False) -> RuntimePart:
    defines = {
        "HALIDE_JIT_THRESHOLD": str(threshold),
        "HALIDE_JIT_VISIBILITY": '"default"' if exports_jit else '"hidden"',
    }
    return RuntimePart(FOLDER, unit="halide.c", prefix="halide", defines=defines)


@dataclass(frozen=True)
class Workshop:
    """Makes things for this machine, whatever the project is built for."""

    cache: Path
    named_compiler: tuple[str, ...] = ()  # of C++

    @cached_property
    def compiler(self) -> tuple[str, ...]:
        return self.named_compiler or (require_tool("c++", "g++", "clang++"),)

    def _key(self, *more: object) -> object:
        return compiler_key(self.compiler), sources_key(FOLDER, PASS), more

    def pass_object(self, halide: Installation) -> Path:
        def make(output: Path) -> None:
            has_types = b"_ZTIN6Halide8Internal9IRMutatorE" in halide.library.read_bytes()
            flags = [*_PASS_FLAGS, "-frtti" if has_types else "-fno-rtti"]
            # objcopy leaves unique symbols global, and they would clash with the program's.
            flags += [] if is_clang(self.compiler) else ["-fno-gnu-unique"]
            includes = f"-I{halide.header.parent}"
            run_tool(*self.compiler, *flags, includes, "-c", PASS / "pass.cpp", "-o", output)
            # Its copies of inline functions must not replace the program's, or the other way.
            listing = run_tool(require_tool("nm", "llvm-nm"), "-P", output).splitlines()
            own = [f"-G{name}" for name, kind, *_ in map(str.split, listing) if kind == "T"]
            run_tool(require_tool("objcopy", "llvm-objcopy"), "-R.group", *own, output)

        status = halide.library.stat()
        key = self._key(str(halide.library), status.st_size, status.st_mtime)
        return cached(self.cache, "pass.o", key, make)

    def _library(self, name: str, source: Path, *more: str | Path) -> Path:
        def make(output: Path) -> None:
            run_tool(*self.compiler, "-shared", *more, "-o", output)

        return cached(self.cache, name, self._key(str(source)), make)

    def pass_library(self, halide: Installation) -> Path:
        code = self.pass_object(halide)
        return self._library("pass.so", code, code, halide.library, "-ldl")

    def preload_library(self) -> Path:
        source = PASS / "preload.c"
        flags = ("-O1", "-fPIC", "-fexceptions", "-D_GNU_SOURCE", "-Wl,--as-needed")
        return self._library("preload.so", source, *flags, "-xc", source, "-ldl", "-pthread")

    def _runtime_object(self, threshold: int, exports_jit: bool) -> Path:
        part = runtime_part(threshold, exports_jit)
        return runtime_object(self.compiler, self.cache, "halide", part)

    def runtime_library(self, threshold: int) -> Path:
        code = self._runtime_object(threshold, exports_jit=True)
        return self._library("runtime.so", code, "-Wl,--as-needed,--build-id", code)

    def companion(self, with_runtime: bool) -> Path:
        """The object that goes with each pipeline."""
        runtime = [self._runtime_object(0, exports_jit=False)] if with_runtime else []

        def make(output: Path) -> None:
            flags = (*_LINK_FLAGS, "-r", "-nostdlib", "-Wl,--build-id=none")
            run_tool(*self.compiler, *flags, *runtime, "-xc", FOLDER / "link.c", "-o", output)

        return cached(self.cache, "companion.o", self._key(*map(str, runtime)), make)


def merge_object(file: Path, companion: Path, linker: str) -> None:
    merged = file.with_name(f"{file.name}.{os.getpid()}")
    run_tool(linker, "-r", file, companion, "-o", merged)
    merged.replace(file)


def add_to_archive(file: Path, companion: Path, archiver: str) -> None:
    """Under a name of its own, so that the archive is the same wherever the cache is."""
    with tempfile.TemporaryDirectory() as scratch:
        member = shutil.copy(companion, Path(scratch, "instrument_hooks.o"))
        run_tool(archiver, "rsD", file, member)


def append_to_source(file: Path, module: str) -> None:
    """For a DSP, the hooks that this leaves in Halide's C do nothing."""
    text = b"".join((FOLDER / name).read_bytes() for name in ("task.h", "link.c"))
    if module == "hexagon":
        text = text.replace(b"int site, int word) {", b"int site, int word, int) {")
    with file.open("ab") as stream:
        stream.write(text.replace(b"instrument_halide_", f"instrument_{module}_".encode()))
