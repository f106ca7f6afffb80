"""Demangling and line numbers, each in one batch, by the tools that come with the compilers."""

import os
import re
import subprocess
from collections.abc import Iterable, Sequence
from pathlib import Path

from instrument.host import find_tool

_LOCATION = re.compile(r"(.*?):(\d+|\?)(?::\d+)?(?: \(discriminator \d+\))?")
_ADDRESS = re.compile(r"0x[0-9a-f]+")


def find_demangler() -> str | None:
    return find_tool("c++filt", "llvm-cxxfilt")


def find_line_readers() -> list[str]:
    """LLVM's first: addr2line before binutils 2.41 can name the wrong file with DWARF 5."""
    return [tool for name in ("llvm-symbolizer", "addr2line") if (tool := find_tool(name))]


def _filter(command: Sequence[str], lines: Iterable[str]) -> list[str]:
    text = os.fsencode("".join(f"{line}\n" for line in lines))
    # With these set, the tools would look for debug files on the network or print otherwise.
    environment = {**os.environ, "DEBUGINFOD_URLS": "", "LLVM_SYMBOLIZER_OPTS": ""}
    try:
        result = subprocess.run(command, input=text, capture_output=True, env=environment)
    except OSError:
        return []
    return result.stdout.decode(errors="replace").splitlines()


def demangle(names: Iterable[str]) -> dict[str, str]:
    """Names that are not mangled, or that no tool is there for, are left out."""
    mangled = sorted({name for name in names if name.startswith("_Z")})
    tool = find_demangler()
    lines = _filter([tool], mangled) if tool and mangled else []
    return dict(zip(mangled, lines, strict=True)) if len(lines) == len(mangled) else {}


def _read_lines(tool: str, path: Path, addresses: set[int]) -> dict[int, tuple[str, int | None]]:
    if tool.endswith("addr2line"):
        command = [tool, "--addresses", "--inlines", f"--exe={path}"]
    else:
        command = [tool, "--print-address", "--inlines", "--functions=none", f"--obj={path}"]
    found = {}
    address = 0
    # After each address come its inlined calls, innermost first: the last is the function's own.
    for line in _filter(command, map(hex, sorted(addresses))):
        if _ADDRESS.fullmatch(line):
            address = int(line, 16)
        elif (match := _LOCATION.fullmatch(line)) and match[1] not in ("??", ""):
            number = int(match[2]) if match[2].isdigit() else 0
            found[address] = (os.path.normpath(match[1]), number or None)
    return found


def source_lines(path: Path, addresses: set[int]) -> dict[int, tuple[str, int | None]]:
    """The file and line of each address. A tool may fail on compressed sections; the next tries."""
    attempts = (_read_lines(tool, path, addresses) for tool in find_line_readers())
    return next(filter(None, attempts), {})
