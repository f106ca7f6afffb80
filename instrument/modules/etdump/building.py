"""A step of the build: compiles the tracer against the project's own ExecuTorch headers."""

import os
import re
import sys
from pathlib import Path

from instrument.base.errors import InstrumentError
from instrument.base.folders import RUNTIME_MODULES
from instrument.base.tools import listed_flags, require_tool, run_tool
from instrument.modules.etdump.planning import BOARD_FOLDER

FLAGS = ("-std=c++17", "-O2", "-g0", "-fPIC", "-fvisibility=hidden", "-fvisibility-inlines-hidden")
_BOARD_FLAGS = (
    *("-std=c++17", "-Os", "-g0", "-fno-exceptions", "-fno-rtti", "-fno-unwind-tables"),
    *("-fno-strict-aliasing", "-fno-jump-tables", "-ffunction-sections", "-fdata-sections"),
)
_ANY_ABI = RUNTIME_MODULES / "cortex_m" / "any_abi.h"
_WRAPPED = ("load_method", "get_event_tracer")


def _is_for_board(sources: Path) -> bool:
    return sources.name == BOARD_FOLDER.name


def _symbols(command: list[str], folder: Path, sources: Path) -> dict[str, str]:
    """Mangled names, by the plain names in probe.cpp."""
    run_tool(*command, "-c", sources / "probe.cpp", "-o", folder / "probe.o")
    listing = run_tool(require_tool("nm", "llvm-nm"), "-Pu", folder / "probe.o")
    names = re.findall(r"&\w+::(\w+);", (sources / "probe.cpp").read_text())
    found = {name: re.search(rf"\S+{len(name)}{name}E\S*", listing) for name in names}
    return {name: match[0] for name, match in found.items() if match}


def build(folder: Path, sources: Path, compiler: list[str]) -> None:
    command = [*compiler, *(_BOARD_FLAGS if _is_for_board(sources) else FLAGS)]
    symbols = _symbols(command, folder, sources)
    defines = (f'-DSYMBOL_{name}="{symbol}"' for name, symbol in symbols.items())
    run_tool(*command, *defines, "-c", sources / "etdump.cpp", "-o", folder / "tracer.o")
    (folder / "wraps.rsp").write_text("".join(f"-Wl,--wrap={symbols[n]}\n" for n in _WRAPPED))


def main() -> int:
    name, sources, *compiler, includes, definitions = sys.argv[1:]
    folder = Path(name)
    options = listed_flags("-I", includes) + listed_flags("-D", definitions)
    try:
        build(folder, Path(sources), compiler + options)
    except InstrumentError as error:
        cause = f"ExecuTorch's methods are not traced, because the tracer does not compile: {error}"
        print(InstrumentError(cause).sentence(), file=sys.stderr)
        (folder / "wraps.rsp").write_text("\n")
        empty = _ANY_ABI if _is_for_board(Path(sources)) else os.devnull
        run_tool(*compiler, "-c", "-xc", empty, "-o", folder / "tracer.o")
    return 0
