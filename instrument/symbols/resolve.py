"""Gives the addresses in one binary their function names, files and lines."""

from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from enum import Enum
from pathlib import Path

from instrument.profile.lines import Place
from instrument.profile.names import inline_mark
from instrument.symbols.debuginfod import Debuginfod
from instrument.symbols.elf import Binary, functions_at, read_binary, variables_at
from instrument.symbols.search import matching_files
from instrument.symbols.source_paths import tidy_path
from instrument.symbols.tools import (
    FunctionLine,
    InlinedCall,
    Lines,
    demangle,
    inlined_calls,
    lines_may_be_wrong,
    source_lines,
)

# To find what was inlined into functions, addresses in them are looked up at even steps.
_SMALLEST_STEP = 2  # bytes
_MOST_LOOKUPS = 50_000  # in one binary


class BinaryStatus(Enum):
    """Whether the binary that ran is still there. The values are words for a message."""

    FOUND = "found"
    REBUILT = "was rebuilt since the run"
    MISSING = "is gone since the run"


@dataclass(slots=True)
class Symbol:
    """A function."""

    name: str  # demangled
    linkage_name: str = ""
    file: str | None = None
    line: int | None = None
    inlined: tuple[str, ...] = ()  # the functions that were inlined into it: see inline_mark()


@dataclass
class Resolved:
    """What was found out about one binary."""

    status: BinaryStatus
    symbols: dict[int, Symbol] = field(default_factory=dict)  # by address
    has_symbols: bool = False
    has_lines: bool = False
    binary: Binary | None = None  # the one that ran
    lines_may_be_wrong: bool = False
    variables: dict[int, str] = field(default_factory=dict)  # by address, as `name` or `name+0x10`
    # By an instruction's address: the places of a SourceLine, with files as the binary names them.
    places: dict[int, tuple[Place, ...]] = field(default_factory=dict)
    debug_file: Path | None = None  # the one that gave the names and lines


def _named_symbols(functions: dict[int, tuple[str, int]]) -> dict[int, Symbol]:
    """`functions` are as functions_at() returns them."""
    demangled = demangle([name for name, _ in functions.values()])
    symbols = {}
    for address, (name, _) in functions.items():
        symbols[address] = Symbol(demangled.get(name, name), name)
    return symbols


def _inlined_into(binary: Binary, ends: dict[int, int]) -> dict[int, tuple[str, ...]]:
    """Returns what was inlined into each function. `ends` has each one's end, by its start."""
    size = sum(end - start for start, end in ends.items())
    step = max(_SMALLEST_STEP, size // _MOST_LOOKUPS)
    function_at: dict[int, int] = {}
    for start, end in ends.items():
        function_at.update(dict.fromkeys(range(start, end, step), start))

    calls_by_function: dict[int, set[InlinedCall]] = {}
    all_calls: set[InlinedCall] = set()
    for address, calls in inlined_calls(binary, set(function_at)).items():
        calls_by_function.setdefault(function_at[address], set()).update(calls)
        all_calls.update(calls)

    demangled = demangle(call.name for call in all_calls)
    marks = {}
    for call in all_calls:
        marks[call] = inline_mark(demangled.get(call.name, call.name), call.file)
    inlined = {}
    for start, own_calls in calls_by_function.items():
        inlined[start] = tuple(sorted({marks[call] for call in own_calls}))
    return inlined


def _variable_names(binary: Binary, addresses: Collection[int]) -> dict[int, str]:
    variables = variables_at(binary.path, set(addresses))
    demangled = demangle(name for name, _ in variables.values())
    names = {}
    for address, (name, start) in variables.items():
        names[address] = demangled.get(name, name)
        if address != start:
            names[address] += f"+{address - start:#x}"
    return names


def _is_same_function(outer: FunctionLine, inner: FunctionLine) -> bool:
    """An inlined function with internal linkage has only its bare name, which lambdas share."""
    if outer.file != inner.file or inner.name.startswith("operator"):
        return False
    symbol = outer.name.partition(".")[0]  # without a clone's suffix
    return symbol == inner.name or symbol.startswith(f"_ZL{len(inner.name)}{inner.name}")


def _without_own_copies(chain: list[FunctionLine]) -> list[FunctionLine]:
    """Makes one step of a function that is inlined in itself, with the line of the inner copy.

    GCC often splits a function, and inlines the part again. It says that the signature calls it.
    """
    steps = chain[:1]
    for step in chain[1:]:
        if _is_same_function(steps[-1], step):
            steps[-1] = replace(steps[-1], line=step.line)
        else:
            steps.append(step)
    return steps


def _places_of(
    binary: Binary, chains: dict[int, list[FunctionLine]]
) -> dict[int, tuple[Place, ...]]:
    names: set[str] = set()
    for chain in chains.values():
        names.update(step.name for step in chain[1:])
    demangled = demangle(names)

    result = {}
    for address, chain in chains.items():
        places: list[Place] = []
        for step in _without_own_copies(chain):
            file = tidy_path(step.file, binary.runtime is not None) if step.file else None
            linkage_name = step.name if places else ""
            function = demangled.get(linkage_name, linkage_name)
            places.append(Place(file, step.line, None, function, linkage_name))
        result[address] = tuple(places)
    return result


def resolve(
    path: Path,
    build_id: str,
    ran_at: float,
    addresses: set[int],
    folders: Sequence[Path] = (),
    looked_into: Collection[int] = (),
    debuginfod: Debuginfod | None = None,
    variables: Collection[int] = (),
    instructions: Collection[int] = (),
) -> Resolved:
    """Names `addresses`. One that no matching file names is left out: a name is never a guess.

    The functions at `looked_into` also get the names of those that were inlined into them.
    `debuginfod` is asked if no file on this machine has the binary's lines.
    `variables` are addresses of data to name, and `instructions` get their source lines.
    The other arguments are those of matching_files().
    """
    files = matching_files(path, build_id, ran_at, folders)
    if debuginfod and build_id and not any(file.has_lines for file in files):
        whole_id = files[0].build_id if files else build_id  # a long id is recorded only in part
        fetched = debuginfod.debug_file(whole_id)
        if fetched:
            files.append(fetched)
    if not files:
        return Resolved(BinaryStatus.REBUILT if read_binary(path) else BinaryStatus.MISSING)
    best = max(files, key=lambda file: (file.has_symbols, file.has_lines))

    with ThreadPoolExecutor() as pool:  # threads help, because the work is in other programs
        line_lookup = None
        if best.has_lines:
            line_lookup = pool.submit(source_lines, best, addresses, set(instructions))
        functions = functions_at(best.path, addresses)
        ends = {}
        if best.has_lines:
            ends = {start: functions[start][1] for start in looked_into if start in functions}
        inline_lookup = pool.submit(_inlined_into, best, ends)
        symbols = _named_symbols(functions)
        lines = line_lookup.result() if line_lookup else Lines({}, {})
        places = _places_of(best, lines.of_instructions)

    is_from_cmake = best.runtime is not None
    for address, place in lines.of_starts.items():
        symbol = symbols.get(address)
        if symbol:
            symbol.file = tidy_path(place.file, is_from_cmake)
            symbol.line = place.line
    for address, inlined in inline_lookup.result().items():
        symbols[address].inlined = inlined
    for plt in best.plt_ranges:
        for address in addresses.intersection(plt):
            symbols[address] = Symbol("[plt]")
    return Resolved(
        BinaryStatus.FOUND,
        symbols,
        best.has_symbols,
        bool(lines.of_starts or lines.of_instructions),
        files[0],
        lines_may_be_wrong(best),
        _variable_names(best, variables),
        places,
        debug_file=best.path,
    )
