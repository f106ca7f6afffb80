"""Demangling and line numbers, each in one batch, by the tools that come with the compilers."""

import json
import os
import re
import subprocess
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from instrument.host import find_tool

_LOCATION = re.compile(r"(.*?):(\d+|\?)(?: \(discriminator \d+\))?")
_ADDRESS = re.compile(r"0x[0-9a-f]+")


def find_demangler() -> str | None:
    return find_tool("c++filt", "llvm-cxxfilt")


def find_line_readers() -> list[str]:
    """LLVM's first: addr2line can name the wrong file with DWARF 5."""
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


def _lines_by_addr2line(
    tool: str, path: Path, addresses: list[str]
) -> Iterator[tuple[int, str, int]]:
    address = 0
    for line in _filter([tool, "--addresses", "--inlines", f"--exe={path}"], addresses):
        if _ADDRESS.fullmatch(line):
            address = int(line, 16)
        elif match := _LOCATION.fullmatch(line):
            yield address, match[1], int(match[2]) if match[2].isdigit() else 0


def _lines_by_llvm(tool: str, path: Path, addresses: list[str]) -> Iterator[tuple[int, str, int]]:
    for line in _filter([tool, "--output-style=JSON", "--inlines", f"--obj={path}"], addresses):
        answer = json.loads(line) if line.startswith("{") else {}
        for place in answer.get("Symbol", ()):
            # Clang may give a function's first instruction no line. Its declaration has one.
            prefix = "" if place["Line"] else "Start"
            yield (
                int(answer["Address"], 16),
                place.get(f"{prefix}FileName", ""),
                place[f"{prefix}Line"],
            )


def _read_lines(tool: str, path: Path, addresses: set[int]) -> dict[int, tuple[str, int | None]]:
    read = _lines_by_addr2line if tool.endswith("addr2line") else _lines_by_llvm
    # Inlined calls come innermost first, so the last place for an address is the function's own.
    return {
        address: (os.path.normpath(file), line or None)
        for address, file, line in read(tool, path, [*map(hex, sorted(addresses))])
        if file not in ("", "??")
    }


def source_lines(path: Path, addresses: set[int]) -> dict[int, tuple[str, int | None]]:
    """The file and line of each address. A tool may fail on compressed sections; the next tries."""
    attempts = (_read_lines(tool, path, addresses) for tool in find_line_readers())
    return next(filter(None, attempts), {})
