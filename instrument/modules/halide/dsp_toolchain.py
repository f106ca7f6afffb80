"""Finds the tools for a Hexagon DSP, and builds the DSP's hooks with them.

The tools are those of Qualcomm's Hexagon SDK if it is installed, and otherwise Clang and lld. FARF
is the SDK's logging API, whose lines reach Android's logcat.
"""

import os
import re
import shutil
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from glob import escape, glob
from pathlib import Path

from instrument.base.cache import cached, sources_key
from instrument.base.errors import Code, InstrumentError
from instrument.base.folders import RUNTIME_MODULES
from instrument.base.settings import Settings
from instrument.base.tools import run_tool
from instrument.modules.halide.settings import DSP_CLOCK, DSP_LOG, DSP_MEMORY

HEXAGON_SOURCES = RUNTIME_MODULES / "hexagon"
LOG_SOURCES = RUNTIME_MODULES / "log"
_USUAL_SDK_FOLDERS = (
    "~/Qualcomm/Hexagon_SDK/*",
    "/local/mnt/workspace/Qualcomm/Hexagon_SDK/*",
    "/opt/qcom/Hexagon_SDK/*",
    "/opt/Qualcomm/Hexagon_SDK/*",
    "/opt/hexagon-sdk",
)
_FARF_HEADER = Path("incs", "HAP_farf.h")
_FLAGS = ("-std=gnu11", "-O2", "-g0", "-G0", "-fPIC", "-ffreestanding", "-fno-stack-protector")
# These make code that Halide's own linker can take, and that needs no library.
_PLAIN_CODE_FLAGS = ("-fno-builtin", "-fno-addrsig", "-fno-jump-tables", "-fno-unwind-tables")
_OLDEST_PROCESSOR = "62"


def _numbers_in(path: str) -> list[int]:
    return [int(digits) for digits in re.findall(r"\d+", path)]


def _newest_first(paths: Iterable[str]) -> list[str]:
    return sorted(paths, key=_numbers_in, reverse=True)


def _find_sdk(named: str) -> str:
    """Returns the SDK's folder, or an empty string. If a folder is named, no other is tried."""
    named = named or os.environ.get("HEXAGON_SDK_ROOT", "")
    candidates = []
    if named:
        candidates.append(os.path.abspath(named))
    else:
        for pattern in _USUAL_SDK_FOLDERS:
            candidates += _newest_first(glob(os.path.expanduser(pattern)))
    for folder in candidates:
        if os.path.isfile(folder / _FARF_HEADER):
            return folder
    return ""


def _programs_on_path(name: str) -> list[str]:
    """Returns the program `name`, and then those such as `name-19`, the newest first."""
    versioned = []
    for folder in os.get_exec_path():
        versioned += glob(f"{escape(folder)}/{name}-[0-9]*")
    programs = _newest_first(versioned)
    plain = shutil.which(name)
    if plain:
        programs.insert(0, plain)
    return programs


@dataclass(frozen=True)
class Toolchain:
    """The tools and the options that the DSP's hooks are built with.

    Asking for a tool that is not installed raises InstrumentError.
    """

    sdk: str  # empty if there is none
    uses_farf: bool  # otherwise the hooks log by halide_print
    clock: str
    memory: int  # in bytes

    @cached_property
    def compiler(self) -> str:
        """The path of Qualcomm's compiler, or else of a Clang that can target Hexagon."""
        qualcomms = []
        if self.sdk:
            pattern = f"{escape(self.sdk)}/tools/HEXAGON_Tools/*/Tools/bin/hexagon-clang"
            qualcomms += _newest_first(glob(pattern))
        qualcomms += _programs_on_path("hexagon-clang")
        if qualcomms:
            return qualcomms[0]
        for clang in _programs_on_path("clang"):
            if "hexagon" in run_tool(clang, "--print-targets"):
                return clang
        fix = "install Clang and lld, or set HEXAGON_SDK_ROOT"
        raise InstrumentError("no compiler here targets Hexagon", fix, Code.TOOL_FAILED)

    def _find_tool(self, *names: str) -> str:
        """Returns the first of `names` that is beside the compiler, or else on PATH."""
        compilers_folder = Path(self.compiler).resolve().parent
        for name in names:
            beside_compiler = shutil.which(name, path=compilers_folder)
            if beside_compiler:
                return beside_compiler
        for name in names:
            on_path = _programs_on_path(name)
            if on_path:
                return on_path[0]
        cause = f"found no {' or '.join(names)} for Hexagon"
        raise InstrumentError(cause, "install one", Code.TOOL_FAILED)

    def linker(self) -> str:
        """Returns the path of a linker for Hexagon."""
        return self._find_tool("hexagon-link", "ld.lld")

    def archiver(self) -> str:
        """Returns the path of a program that makes static libraries for Hexagon."""
        return self._find_tool("hexagon-ar", "llvm-ar", "ar")

    def command(self, target: str, is_offload: bool) -> list[str]:
        """Returns the command that compiles the hooks, without its output file.

        `target` is Halide's, such as hexagon-32-noos-hvx-hvx_v66. With `is_offload`, the hooks are
        for code that a host's pipeline sends to the DSP.
        """
        command = [self.compiler]
        if not self.compiler.endswith("hexagon-clang"):
            # The two systems differ only in how they pass FARF's variable arguments.
            system = "elf" if "-qurt" in target else "linux-musl"
            command.append(f"--target=hexagon-unknown-{system}")
        processor = max(re.findall(r"hvx_v(\d+)", target), default=_OLDEST_PROCESSOR)
        command += [f"-mv{processor}", *_FLAGS, *_PLAIN_CODE_FLAGS]
        command.append(f"-DINSTRUMENT_CLOCK=CLOCK_{self.clock.upper()}")
        command.append(f"-DINSTRUMENT_MEMORY={self.memory}")
        if is_offload:
            command.append("-DINSTRUMENT_OFFLOAD")
        if self.uses_farf:
            command += ["-DINSTRUMENT_FARF", f"-I{self.sdk}/incs", f"-I{self.sdk}/incs/stddef"]
        command.append(f"-ffile-prefix-map={HEXAGON_SOURCES}=instrument")
        return [*command, "-c", str(HEXAGON_SOURCES / "hexagon.c")]

    def hooks_object(self, cache: Path, target: str, is_offload: bool) -> Path:
        """Returns the hooks as an object file in `cache`, and compiles them if it is not there."""
        command = self.command(target, is_offload)

        def compile_hooks(output: Path) -> None:
            run_tool(*command, "-o", output)

        modified_times = [os.path.getmtime(self.compiler)]
        if self.uses_farf:
            modified_times.append(os.path.getmtime(self.sdk / _FARF_HEADER))
        sources = sources_key(HEXAGON_SOURCES, RUNTIME_MODULES / "halide", LOG_SOURCES)
        return cached(cache, "hexagon.o", (command, modified_times, sources), compile_hooks)


def toolchain_from_settings(settings: Settings, named_sdk: str = "") -> Toolchain:
    """Returns the toolchain that the settings ask for. `named_sdk` is the project's own choice."""
    sdk = _find_sdk(named_sdk)
    if settings[DSP_LOG] == "farf" and not sdk:
        cause = f"{DSP_LOG.cmake} is farf, but no incs/HAP_farf.h was found"
        raise InstrumentError(cause, "set HEXAGON_SDK_ROOT")
    uses_farf = bool(sdk) and settings[DSP_LOG] != "print"
    return Toolchain(sdk, uses_farf, settings[DSP_CLOCK], settings[DSP_MEMORY])
