"""The `callers` mode: its cost, and its counts beside Callgrind's.

Callgrind watches the very run that is recorded, because Lua and leveldb never run twice alike.
"""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from pathlib import Path

from benchmarks import builds, slowdown
from instrument import load

HEADING = ("workload", "compiler", "adaptive", "callers", "edges", "calls", "unlike Callgrind's")

_CALLERS = replace(
    builds.OURS, environment={**builds.OURS.environment, "INSTRUMENT_MODE": "callers"}
)
_CALLGRIND = (
    *("valgrind", "-q", "--tool=callgrind", "--smc-check=all", "--demangle=no"),
    *("--separate-recs=1", "--compress-strings=no", "--callgrind-out-file=callgrind.out"),
)
_SMALLEST_SCALE = ("1",)
_STUB_BYTES = 64  # see runtime_modules/functions/caller_stubs.c
_COLD_PART = ".cold"
# The compiler's copies of a function are one frame in a profile.
_COPY_SUFFIX = re.compile(r"\..*")

_Edges = Counter[tuple[str, str]]  # calls, by the symbols of the caller and the callee


class _Names:
    """Gives a function one name, whichever of its aliases and copies a tool has chosen."""

    def __init__(self, program: Path) -> None:
        first_at: dict[str, str] = {}
        self._aliases = {}
        for line in builds.call("nm", "--defined-only", program).splitlines():
            address, _, symbol = line.split()
            name = _COPY_SUFFIX.sub("", symbol)
            if not symbol.endswith(_COLD_PART):
                self._aliases[name] = first_at.setdefault(address, name)

    def __getitem__(self, symbol: str) -> str:
        name = _COPY_SUFFIX.sub("", symbol)
        return self._aliases.get(name, name)


def _by_callgrind(file: Path, names: _Names) -> _Edges:
    """Callgrind takes a jump to a function's cold part for a call, and so too the jump back."""
    edges: _Edges = Counter()
    caller = callee = ""
    for line in file.read_text().splitlines():
        key, _, value = line.partition("=")
        if key == "fn":
            caller = value
        elif key == "cfn":
            callee = value
        elif key == "calls":
            is_jump_back = caller.endswith(_COLD_PART) and names[caller] == names[callee]
            if not is_jump_back and not callee.endswith(_COLD_PART):
                edges[names[caller], names[callee]] += int(value.split()[0])
    return _past_stubs(edges)


def _past_stubs(edges: _Edges) -> _Edges:
    """To Callgrind, a stub is a function that is named by its address, and calls the real callee.

    A call that is diverted to a stub enters it in the middle. One at its start is a jump from the
    callee's own site, and Callgrind has seen the call before that.
    """
    callee_of = {caller: callee for caller, callee in edges if caller.startswith("0x")}
    joined: _Edges = Counter()
    for (caller, callee), calls in edges.items():
        is_diverted = callee in callee_of and int(callee, 16) % _STUB_BYTES != 0
        joined[caller, callee_of[callee] if is_diverted else callee] += calls
    return joined


def _recorded(profiles: Path, names: _Names) -> tuple[_Edges, set[str]]:
    """Returns the edges between functions with hooks, and those functions."""
    frames = [frame for frame in load(profiles).frames if frame.calls]
    symbols = {frame.id: names[frame.linkage_name or frame.name] for frame in frames}
    edges: _Edges = Counter()
    for frame in frames:
        for caller, calls in frame.callers.items():
            if caller in symbols:
                edges[symbols[caller], symbols[frame.id]] += calls
    return edges, set(symbols.values())


def _against_callgrind(program: Path) -> list[str]:
    names = _Names(program)
    with builds.Job(replace(_CALLERS, launcher=_CALLGRIND), program, _SMALLEST_SCALE) as outcome:
        ours, functions = _recorded(outcome.folder / builds.PROFILES, names)
        theirs = _by_callgrind(outcome.folder / "callgrind.out", names)
    edges = {edge for edge in (*ours, *theirs) if functions.issuperset(edge)}
    unlike = []
    for edge in sorted(edges):
        if ours[edge] != theirs[edge]:
            unlike.append(f"{' > '.join(edge)}: {ours[edge]:,}, not {theirs[edge]:,}")
    return [f"{len(edges):,}", f"{ours.total():,}", "; ".join(unlike) or "none"]


def rows(workloads: list[str], compilers: list[str], rounds: int) -> Iterator[list[str]]:
    for workload, compiler in product(workloads, compilers):
        if workload == "threads":
            continue  # On one processor, two threads would not contend.
        program = builds.build(workload, compiler, "ours")
        plain = (builds.PLAIN, builds.build(workload, compiler, "plain"), ())
        entries = [plain, (builds.OURS, program, ()), (_CALLERS, program, ())]
        ratios = slowdown.sliced(entries, min(rounds, slowdown.SLICED_ROUNDS))
        yield [workload, compiler, *ratios, *_against_callgrind(program)]
