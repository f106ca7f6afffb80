"""Demangles names and looks up source lines with binutils' or LLVM's tools, in batches."""

import json
import re
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

from instrument.base.tools import find_tool, named_tool
from instrument.symbols.elf import Binary
from instrument.symbols.filters import run_filter
from instrument.symbols.prologues import prologue_lines

Place = tuple[str, int | None]  # a file and a line

_ADDRESS = re.compile(r"0x[0-9a-f]+")
_NAMES_IN_A_LINE = 100
_UNKNOWN = "??"  # what the tools print for a name or a file that they do not know
_PROLOGUE_SIZE = 32  # bytes: enough for a hook, and for saving registers


class InlinedCall(NamedTuple):
    """A function whose code was inlined at an address."""

    name: str
    file: str


@dataclass(slots=True)
class FunctionLine:
    """A line in one of the functions at an address."""

    name: str  # as in the symbol table
    file: str
    line: int | None


class Lines(NamedTuple):
    """The lines that were found, by address."""

    of_starts: dict[int, FunctionLine]
    # The line in the function that holds the instruction, and then in each one inlined there.
    of_instructions: dict[int, list[FunctionLine]]


class LineReader(NamedTuple):
    """A program that looks up source lines."""

    program: str
    is_addr2line: bool  # otherwise it is llvm-symbolizer


def find_demanglers() -> list[str]:
    """Returns the programs that demangle C++ names. One that the environment names is first."""
    programs = [named_tool("c++filt"), find_tool("c++filt", "llvm-cxxfilt")]
    return [program for program in dict.fromkeys(programs) if program]


def find_line_readers() -> list[LineReader]:
    """Returns the programs that look up lines. Those that the environment names are first.

    Of the two kinds, addr2line is last, because it can err with DWARF 5.
    """
    readers = []
    for find in (named_tool, find_tool):
        for name in ("llvm-symbolizer", "addr2line"):
            program = find(name)
            if program:
                readers.append(LineReader(program, is_addr2line=name == "addr2line"))
    return list(dict.fromkeys(readers))


def _line_readers_for(binary: Binary) -> list[LineReader]:
    """Where dwz has shared debug information, addr2line loses some lines and gets others wrong."""
    readers = find_line_readers()
    if binary.shares_dwarf:
        readers.sort(key=lambda reader: reader.is_addr2line)
    return readers


def lines_may_be_wrong(binary: Binary) -> bool:
    """Says whether only a program that misreads this binary's lines is installed."""
    return binary.shares_dwarf and all(reader.is_addr2line for reader in find_line_readers())


def demangle(names: Iterable[str]) -> dict[str, str]:
    """Returns the readable form of each mangled name. Without a demangler it returns none."""
    mangled = [name for name in dict.fromkeys(names) if name.startswith("_Z")]
    if not mangled:
        return {}
    # The tools make a system call for each line, and pass tabs through.
    starts = range(0, len(mangled), _NAMES_IN_A_LINE)
    lines = ["\t".join(mangled[start : start + _NAMES_IN_A_LINE]) for start in starts]
    for tool in find_demanglers():
        readable = []
        for line in run_filter([tool], lines):
            readable += line.split("\t")
        if len(readable) == len(mangled):
            return dict(zip(mangled, readable, strict=True))
    return {}


def _look_up(
    tool: LineReader, path: Path, addresses: set[int], with_names: bool
) -> Iterator[tuple[int, list[str]]]:
    """Yields each address with the tool's lines for it.

    There is a FILE:LINE for each inlined function, innermost first, and last one for the function
    that holds them. With `with_names`, each follows a line with that function's name.
    """
    command = [tool.program, "--addresses", "--inlines"]
    if tool.is_addr2line:
        command.append(f"--exe={path}")
        if with_names:
            command.append("--functions")
    else:
        names = "linkage" if with_names else "none"
        command += [f"--obj={path}", "--output-style=GNU", "--no-demangle", f"--functions={names}"]
    address = None
    answer: list[str] = []
    for line in run_filter(command, map(hex, sorted(addresses))):
        if line[:2] != "0x":
            answer.append(line)
            continue
        if address is not None:
            yield address, answer
        address = int(line, 16) if _ADDRESS.fullmatch(line) else None
        answer = []
    if address is not None:
        yield address, answer


def _parse_place(text: str) -> Place:
    file, _, line = text.partition(" (discriminator")[0].rpartition(":")
    number = int(line) if line.isdecimal() else 0
    return file, number or None


def _declarations(tool: LineReader, path: Path, addresses: set[int]) -> Iterator[tuple[int, Place]]:
    """Yields where the function at each address is declared. Only llvm-symbolizer can tell."""
    command = [tool.program, "--output-style=JSON", "--inlines", f"--obj={path}"]
    for line in run_filter(command, map(hex, sorted(addresses))):
        if not line.startswith("{"):
            continue
        answer = json.loads(line)
        functions = answer.get("Symbol")
        if functions and functions[-1].get("StartFileName"):
            outermost = functions[-1]
            place = outermost["StartFileName"], outermost["StartLine"] or None
            yield int(answer["Address"], 16), place


def _parse_line(name: str, place: str) -> FunctionLine:
    file, line = _parse_place(place)
    return FunctionLine(name, "" if file == _UNKNOWN else sys.intern(file), line)


def _is_from_symbol_table(place: FunctionLine) -> bool:
    """Asked for names, llvm-symbolizer gives code without debug information a bare file name.

    That must not count, or a frame would have a file, and so another id, in only some views.
    """
    return not place.line and "/" not in place.file


def _add_prologues(lines: Lines, tool: LineReader, path: Path, starts: set[int]) -> None:
    """Clang gives the prologue of a function with hooks no line, and may give it the wrong file.

    Such a function's own line is that of its declaration. Its prologue gets the line that it has in
    a plain build.
    """
    without_line = {start for start, place in lines.of_starts.items() if not place.line}
    if not without_line or tool.is_addr2line:
        return
    start_of = {}
    for start, (file, line) in _declarations(tool, path, without_line):
        lines.of_starts[start] = replace(lines.of_starts[start], file=file, line=line)
        for address in range(start, start + _PROLOGUE_SIZE):
            if address != start and address in starts:
                break
            if address in lines.of_instructions and not lines.of_instructions[address][0].line:
                start_of[address] = start
    hidden = prologue_lines(path, set(start_of.values()))
    for address, start in start_of.items():
        declared = lines.of_starts[start]
        lines.of_instructions[address][0] = replace(declared, line=hidden.get(start, declared.line))


def _read_lines(tool: LineReader, path: Path, starts: set[int], instructions: set[int]) -> Lines:
    found = Lines({}, {})
    with_names = bool(instructions)
    for address, lines in _look_up(tool, path, starts | instructions, with_names):
        if len(lines) < (2 if with_names else 1):
            continue
        outermost = _parse_line(lines[-2] if with_names else "", lines[-1])
        if not outermost.file or (not tool.is_addr2line and _is_from_symbol_table(outermost)):
            continue
        if address in starts:
            found.of_starts[address] = outermost
        if address in instructions:
            chain = found.of_instructions[address] = [outermost]
            for index in reversed(range(0, len(lines) - 3, 2)):
                chain.append(_parse_line(lines[index], lines[index + 1]))
    _add_prologues(found, tool, path, starts)
    return found


def source_lines(binary: Binary, starts: set[int], instructions: set[int]) -> Lines:
    """Looks up the starts of functions and other instructions, in one batch.

    The places have names only if there are `instructions`. See tidy_path() for the files.
    """
    if starts or instructions:
        for tool in _line_readers_for(binary):  # one may fail on compressed sections
            found = _read_lines(tool, binary.path, starts, instructions)
            if found.of_starts or found.of_instructions:
                return found
    return Lines({}, {})


def _knows_file(lines: list[str]) -> bool:
    return len(lines) > 1 and not lines[1].startswith(_UNKNOWN)


def _parse_inlined_call(name: str, place: str) -> InlinedCall:
    file, _ = _parse_place(place)
    return InlinedCall(name, file)


def inlined_calls(binary: Binary, addresses: set[int]) -> dict[int, list[InlinedCall]]:
    """Returns the inlined functions at each address that has any."""
    if not addresses:
        return {}
    parse = cache(_parse_inlined_call)  # Neighbouring addresses have much the same answers.
    for tool in _line_readers_for(binary):
        found = {}
        knows_any_file = False
        for address, lines in _look_up(tool, binary.path, addresses, with_names=True):
            knows_any_file = knows_any_file or _knows_file(lines)
            inlined = lines[:-2]  # the last name and place are of the function that holds them
            if inlined:
                calls = map(parse, inlined[::2], inlined[1::2])
                found[address] = [call for call in calls if call.name != _UNKNOWN]
        if knows_any_file:
            return found
    return {}
