"""Demangles names and looks up source lines with binutils' or LLVM's tools, in batches."""

import json
import os
import re
import subprocess
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import IO, NamedTuple

from instrument.base.tools import find_tool

Place = tuple[str, int | None]  # a file and a line

_HEX = re.compile(r"[0-9a-f]+")
_DOUBLED_FOLDER = re.compile(r"^(\./.+?/)\1")
_UNKNOWN = "??"  # what the tools print for a name or a file that they do not know


class InlinedCall(NamedTuple):
    """A function whose code was inlined at an address."""

    name: str
    file: str


def find_demangler() -> str | None:
    """Returns the program that demangles C++ names."""
    return find_tool("c++filt", "llvm-cxxfilt")


def find_line_readers() -> list[str]:
    """Returns the programs that look up lines. addr2line is last: it can err with DWARF 5."""
    tools = [find_tool("llvm-symbolizer"), find_tool("addr2line")]
    return [tool for tool in tools if tool]


def _is_addr2line(tool: str) -> bool:
    return tool.endswith("addr2line")


@cache
def _normal_path(path: str) -> str:
    """With DWARF 5, the tools join a relative folder of compilation to itself."""
    return os.path.normpath(_DOUBLED_FOLDER.sub(r"\1", path))


def _memory_file() -> IO[bytes]:
    if hasattr(os, "memfd_create"):
        return open(os.memfd_create("instrument"), "w+b")
    import tempfile

    return tempfile.TemporaryFile()


def _run_filter(command: Sequence[str], lines: Iterable[str]) -> list[str]:
    """Gives a program lines as its input, and returns its lines, or none if it cannot run."""
    text = os.fsencode("".join(f"{line}\n" for line in lines))
    # With these set, the tools would look for debug files on the network, or print differently.
    environment = {**os.environ, "DEBUGINFOD_URLS": "", "LLVM_SYMBOLIZER_OPTS": ""}
    try:
        # The tools flush each line, and a pipe would wake us for every one. So these are files.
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
    """Returns the readable form of each mangled name. Without a demangler it returns none."""
    mangled = sorted({name for name in names if name.startswith("_Z")})
    if not mangled:
        return {}
    tool = find_demangler()
    if not tool:
        return {}
    readable = _run_filter([tool], mangled)
    if len(readable) != len(mangled):
        return {}
    return dict(zip(mangled, readable, strict=True))


def _look_up(
    tool: str, path: Path, addresses: set[int], with_names: bool
) -> Iterator[tuple[int, list[str]]]:
    """Yields each address with the tool's lines for it.

    There is a FILE:LINE for each inlined function, innermost first, and last one for the function
    that holds them. With `with_names`, each follows a line with that function's name.
    """
    command = [tool, "--addresses", "--inlines"]
    if _is_addr2line(tool):
        command.append(f"--exe={path}")
        if with_names:
            command.append("--functions")
    else:
        names = "linkage" if with_names else "none"
        command += [f"--obj={path}", "--output-style=GNU", "--no-demangle", f"--functions={names}"]
    text = "\n".join(_run_filter(command, map(hex, sorted(addresses))))
    for answer in f"\n{text}".split("\n0x")[1:]:
        address, *lines = answer.split("\n")
        if _HEX.fullmatch(address):
            yield int(address, 16), lines


def _parse_place(text: str) -> Place:
    file, _, line = text.partition(" (discriminator")[0].rpartition(":")
    if line.isdecimal() and int(line):
        return file, int(line)
    return file, None


def _declarations(tool: str, path: Path, addresses: set[int]) -> Iterator[tuple[int, Place]]:
    """Yields where the function at each address is declared. Only llvm-symbolizer can tell."""
    command = [tool, "--output-style=JSON", "--inlines", f"--obj={path}"]
    for line in _run_filter(command, map(hex, sorted(addresses))):
        if not line.startswith("{"):
            continue
        answer = json.loads(line)
        functions = answer.get("Symbol")
        if functions and functions[-1].get("StartFileName"):
            outermost = functions[-1]
            place = _normal_path(outermost["StartFileName"]), outermost["StartLine"] or None
            yield int(answer["Address"], 16), place


def _read_lines(tool: str, path: Path, addresses: set[int]) -> dict[int, Place]:
    places = {}
    without_line = set()
    for address, lines in _look_up(tool, path, addresses, with_names=False):
        if not lines:
            continue
        file, line = _parse_place(lines[-1])
        if file not in ("", _UNKNOWN):
            places[address] = _normal_path(file), line
            if not line:
                without_line.add(address)
    # Clang may give a function's first instruction no line. Its declaration has one.
    if without_line and not _is_addr2line(tool):
        places.update(_declarations(tool, path, without_line))
    return places


def source_lines(path: Path, addresses: set[int]) -> dict[int, Place]:
    """Returns the file and line of each address that has them."""
    if not addresses:
        return {}
    for tool in find_line_readers():  # one may fail on compressed sections
        places = _read_lines(tool, path, addresses)
        if places:
            return places
    return {}


def _knows_file(lines: list[str]) -> bool:
    return len(lines) > 1 and not lines[1].startswith(_UNKNOWN)


def _parse_inlined_calls(lines: list[str]) -> list[InlinedCall]:
    inlined = lines[:-2]  # the last name and place are those of the function that holds them
    pairs = zip(inlined[::2], inlined[1::2], strict=False)
    return [InlinedCall(name, _parse_place(place)[0]) for name, place in pairs]


def inlined_calls(path: Path, addresses: set[int]) -> dict[int, list[InlinedCall]]:
    """Returns the inlined functions at each address that has any."""
    if not addresses:
        return {}
    for tool in find_line_readers():
        answers = dict(_look_up(tool, path, addresses, with_names=True))
        if any(map(_knows_file, answers.values())):
            with_inlined = {address: lines for address, lines in answers.items() if len(lines) > 2}
            return {address: _parse_inlined_calls(lines) for address, lines in with_inlined.items()}
    return {}
