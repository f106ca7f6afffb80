"""Demangling and line numbers, each in one batch, by the tools that come with the compilers."""

import json
import os
import re
import subprocess
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import IO

from instrument.base.tools import find_tool

Place = tuple[str, int | None]
_HEX = re.compile(r"[0-9a-f]+")
_DOUBLED_FOLDER = re.compile(r"^(\./.+?/)\1")


@cache
def _normal(path: str) -> str:
    """With DWARF 5, the tools join a relative folder of compilation to itself."""
    return os.path.normpath(_DOUBLED_FOLDER.sub(r"\1", path))


def find_demangler() -> str | None:
    return find_tool("c++filt", "llvm-cxxfilt")


def find_line_readers() -> list[str]:
    """LLVM's first: addr2line can name the wrong file with DWARF 5."""
    return [tool for name in ("llvm-symbolizer", "addr2line") if (tool := find_tool(name))]


def _memory_file() -> IO[bytes]:
    if hasattr(os, "memfd_create"):
        return open(os.memfd_create("instrument"), "w+b")
    import tempfile

    return tempfile.TemporaryFile()


def _filter(command: Sequence[str], lines: Iterable[str]) -> list[str]:
    text = os.fsencode("".join(f"{line}\n" for line in lines))
    # With these set, the tools would look for debug files on the network or print otherwise.
    environment = {**os.environ, "DEBUGINFOD_URLS": "", "LLVM_SYMBOLIZER_OPTS": ""}
    try:
        # Files, because the tools flush each line, and a pipe would wake us for every one.
        with _memory_file() as questions, _memory_file() as answers:
            questions.write(text)
            questions.seek(0)
            subprocess.run(
                command, stdin=questions, stdout=answers, stderr=subprocess.DEVNULL, env=environment
            )
            answers.seek(0)
            return answers.read().decode(errors="replace").splitlines()
    except OSError:
        return []


def demangle(names: Iterable[str]) -> dict[str, str]:
    """Names that are not mangled, or that no tool is there for, are left out."""
    mangled = sorted({name for name in names if name.startswith("_Z")})
    tool = find_demangler() if mangled else None
    lines = _filter([tool], mangled) if tool else []
    return dict(zip(mangled, lines, strict=True)) if len(lines) == len(mangled) else {}


def _chains(
    tool: str, path: Path, addresses: set[int], with_names: bool
) -> Iterator[tuple[int, list[str]]]:
    """For each address its places, innermost first; with names, each after its function's name."""
    if tool.endswith("addr2line"):
        options = [f"--exe={path}", *["--functions"] * with_names]
    else:
        names = "linkage" if with_names else "none"
        options = [f"--obj={path}", "--output-style=GNU", "--no-demangle", f"--functions={names}"]
    questions = [*map(hex, sorted(addresses))]
    text = "\n".join(_filter([tool, "--addresses", "--inlines", *options], questions))
    for answer in f"\n{text}".split("\n0x")[1:]:
        address, *lines = answer.split("\n")
        if _HEX.fullmatch(address):
            yield int(address, 16), lines


def _declarations(tool: str, path: Path, addresses: set[int]) -> Iterator[tuple[int, Place]]:
    """Clang may give a function's first instruction no line. Its declaration has one."""
    command = [tool, "--output-style=JSON", "--inlines", f"--obj={path}"]
    for line in _filter(command, map(hex, sorted(addresses))):
        answer = json.loads(line) if line.startswith("{") else {}
        for place in answer.get("Symbol", ())[-1:]:
            if file := place.get("StartFileName"):
                yield int(answer["Address"], 16), (_normal(file), place["StartLine"] or None)


def _read_lines(tool: str, path: Path, addresses: set[int]) -> dict[int, Place]:
    places = {}
    for address, lines in _chains(tool, path, addresses, with_names=False):
        file, _, line = "".join(lines[-1:]).partition(" (discriminator")[0].rpartition(":")
        if file not in ("", "??"):
            places[address] = _normal(file), int(line) or None if line.isdecimal() else None
    lineless = {address for address, (_, line) in places.items() if not line}
    if lineless and not tool.endswith("addr2line"):
        places.update(_declarations(tool, path, lineless))
    return places


def source_lines(path: Path, addresses: set[int]) -> dict[int, Place]:
    """The file and line of each address. A tool may fail on compressed sections; the next tries."""
    attempts = (_read_lines(tool, path, addresses) for tool in find_line_readers() if addresses)
    return next(filter(None, attempts), {})


def inlined_calls(path: Path, addresses: set[int]) -> dict[int, list[tuple[str, str]]]:
    """The functions that each address was inlined from, with their files."""
    for tool in find_line_readers() if addresses else ():
        chains = dict(_chains(tool, path, addresses, with_names=True))
        if any(lines[1:] and not lines[1].startswith("??") for lines in chains.values()):
            return {
                address: [
                    (name, place.partition(" (discriminator")[0].rpartition(":")[0])
                    for name, place in zip(lines[:-2:2], lines[1:-2:2], strict=False)
                ]
                for address, lines in chains.items()
                if len(lines) > 2
            }
    return {}
