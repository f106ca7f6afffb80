"""Finds a compiler for Hexagon, and builds the hooks with it."""

import os
import re
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from glob import escape, glob
from pathlib import Path

from instrument.base.cache import cached, sources_key
from instrument.base.errors import InstrumentError
from instrument.base.folders import RUNTIME_MODULES
from instrument.base.tools import run_tool

FOLDER = RUNTIME_MODULES / "hexagon"
LOG_FOLDER = RUNTIME_MODULES / "log"
_USUAL_PLACES = (
    "~/Qualcomm/Hexagon_SDK/*",
    "/local/mnt/workspace/Qualcomm/Hexagon_SDK/*",
    "/opt/qcom/Hexagon_SDK/*",
    "/opt/Qualcomm/Hexagon_SDK/*",
    "/opt/hexagon-sdk",
)
_FARF_HEADER = Path("incs", "HAP_farf.h")
_FLAGS = ("-std=gnu11", "-O2", "-g0", "-G0", "-fPIC", "-ffreestanding", "-fno-stack-protector")
# What Halide's own linker can take, and nothing that needs a library.
_PLAIN_CODE = ("-fno-builtin", "-fno-addrsig", "-fno-jump-tables", "-fno-unwind-tables")
_OLDEST_PROCESSOR = "62"


def _newest_first(paths: list[str]) -> list[str]:
    return sorted(paths, key=lambda path: [*map(int, re.findall(r"\d+", path))], reverse=True)


def find_sdk(named: str = "") -> str:
    """A folder that is named must be the SDK: no other is tried."""
    named = named or os.environ.get("HEXAGON_SDK_ROOT", "")
    usual = (p for place in _USUAL_PLACES for p in _newest_first(glob(os.path.expanduser(place))))
    places = [os.path.abspath(named)] if named else usual
    return next((place for place in places if os.path.isfile(place / _FARF_HEADER)), "")


def _on_path(pattern: str) -> list[str]:
    """Programs called `pattern`, then those with a version after that, newest first."""
    folders = map(escape, os.get_exec_path())
    numbered = [path for folder in folders for path in glob(f"{folder}/{pattern}-[0-9]*")]
    return [*filter(None, [shutil.which(pattern)]), *_newest_first(numbered)]


@dataclass(frozen=True)
class Toolchain:
    sdk: str
    uses_farf: bool
    clock: str
    memory: int  # in bytes

    def _compilers(self) -> Iterator[str]:
        tools = f"{escape(self.sdk)}/tools/HEXAGON_Tools/*/Tools/bin/hexagon-clang"
        own = [*_newest_first(glob(tools) if self.sdk else []), *_on_path("hexagon-clang")]
        yield from own
        for path in _on_path("clang"):
            if "hexagon" in run_tool(path, "--print-targets"):
                yield path

    @cached_property
    def compiler(self) -> str:
        found = next(self._compilers(), None)
        if not found:
            raise InstrumentError(
                "no compiler here targets Hexagon", "install Clang and lld, or set HEXAGON_SDK_ROOT"
            )
        return found

    def _tool(self, *names: str) -> str:
        beside = (shutil.which(n, path=Path(self.compiler).resolve().parent) for n in names)
        found = next(filter(None, (*beside, *(p for n in names for p in _on_path(n)))), None)
        if not found:
            raise InstrumentError(f"found no {' or '.join(names)} for Hexagon", "install one")
        return found

    @cached_property
    def linker(self) -> str:
        return self._tool("hexagon-link", "ld.lld")

    @cached_property
    def archiver(self) -> str:
        return self._tool("hexagon-ar", "llvm-ar", "ar")

    def command(self, target: str, is_offload: bool) -> list[str]:
        """For a Halide target, such as hexagon-32-noos-hvx-hvx_v66."""
        version = max(re.findall(r"hvx_v(\d+)", target), default=_OLDEST_PROCESSOR)
        # Only FARF's variable arguments tell the two apart.
        triple = "hexagon-unknown-elf" if "-qurt" in target else "hexagon-unknown-linux-musl"
        platform = [] if self.compiler.endswith("hexagon-clang") else [f"--target={triple}"]
        command = [self.compiler, *platform, f"-mv{version}", *_FLAGS, *_PLAIN_CODE]
        command += [f"-DINSTRUMENT_CLOCK=CLOCK_{self.clock.upper()}"]
        command += [f"-DINSTRUMENT_MEMORY={self.memory}"]
        command += ["-DINSTRUMENT_OFFLOAD"] if is_offload else []
        if self.uses_farf:
            command += ["-DINSTRUMENT_FARF", f"-I{self.sdk}/incs", f"-I{self.sdk}/incs/stddef"]
        return [*command, f"-ffile-prefix-map={FOLDER}=instrument", "-c", str(FOLDER / "hexagon.c")]

    def hooks(self, cache: Path, target: str, is_offload: bool) -> Path:
        command = self.command(target, is_offload)
        inputs = [Path(self.compiler), *([self.sdk / _FARF_HEADER] if self.uses_farf else [])]
        stamps = [os.path.getmtime(path) for path in inputs]
        key = command, stamps, sources_key(FOLDER, RUNTIME_MODULES / "halide", LOG_FOLDER)
        return cached(cache, "hexagon.o", key, lambda output: run_tool(*command, "-o", output))
