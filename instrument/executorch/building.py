"""A step of the build: compiles the tracer against the project's own ExecuTorch headers."""

import os
import re
import sys
from pathlib import Path

from instrument.errors import InstrumentError
from instrument.executorch.planning import FOLDER
from instrument.toolbox import find_program, listed_flags, run_tool

FLAGS = ("-std=c++17", "-O2", "-g0", "-fPIC", "-fvisibility=hidden", "-fvisibility-inlines-hidden")
_WRAPPED = ("load_method", "get_event_tracer")


def _symbols(command: list[str], folder: Path) -> dict[str, str]:
    """Mangled names, by the plain names in probe.cpp."""
    run_tool(*command, "-c", FOLDER / "probe.cpp", "-o", folder / "probe.o")
    listing = run_tool(find_program("nm", "llvm-nm"), "-Pu", folder / "probe.o")
    names = re.findall(r"&\w+::(\w+);", (FOLDER / "probe.cpp").read_text())
    found = {name: re.search(rf"\S+{len(name)}{name}E\S*", listing) for name in names}
    return {name: match[0] for name, match in found.items() if match}


def build(folder: Path, compiler: list[str]) -> None:
    command = [*compiler, *FLAGS]
    symbols = _symbols(command, folder)
    defines = (f'-DSYMBOL_{name}="{symbol}"' for name, symbol in symbols.items())
    run_tool(*command, *defines, "-c", FOLDER / "etdump.cpp", "-o", folder / "tracer.o")
    (folder / "wraps.rsp").write_text("".join(f"-Wl,--wrap={symbols[n]}\n" for n in _WRAPPED))


def main() -> int:
    name, *compiler, includes, definitions = sys.argv[1:]
    folder = Path(name)
    options = listed_flags("-I", includes) + listed_flags("-D", definitions)
    try:
        build(folder, compiler + options)
    except InstrumentError as error:
        cause = f"ExecuTorch's methods are not traced, because the tracer does not compile: {error}"
        print(InstrumentError(cause).sentence(), file=sys.stderr)
        (folder / "wraps.rsp").write_text("\n")
        run_tool(*compiler, "-c", "-xc", os.devnull, "-o", folder / "tracer.o")
    return 0
