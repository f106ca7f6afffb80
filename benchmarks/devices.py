"""The cost on aarch64, in instructions under QEMU; and on x86-64 where code may not be changed."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import NamedTuple

from benchmarks import builds, slowdown
from instrument.readers.load import load

WORKLOADS = ("json", "lua")
AARCH64_HEADING = (
    "workload",
    "compiler",
    "plain",
    "per call",
    "instrument",
    "not patched",
    "dormant",
)
UNPATCHED_HEADING = (
    "workload",
    "compiler",
    "INSTRUMENT_PATCHING",
    "calls",
    "instrument",
    "quartiles",
    "sliced",
)

_AARCH64_FLAVOURS = ("ours", "unpatched", "dormant")
_EXACT_RUNS = 4
_HERE = Path(__file__).parent
_REFUSER = _HERE.parent / "tests" / "projects" / "no_patching.c"


def _compiled(source: Path, *options: str) -> Path:
    builds.FOLDER.mkdir(parents=True, exist_ok=True)
    builds.call("gcc", "-O2", *options, source, "-o", builds.FOLDER / source.stem)
    return builds.FOLDER / source.stem


def _calls(outcome: builds.Outcome) -> dict[str, int]:
    calls: dict[str, int] = {}
    for thread in load([outcome.folder / "profiles"]).threads:
        for frame, count in thread.calls.items():
            calls[frame] = calls.get(frame, 0) + count
    return calls


class _Count(NamedTuple):
    instructions: int
    calls: int  # or 0, if the build records none
    output: str


def _count(workload: str, compiler: str, flavour: str, plugin: Path) -> _Count:
    qemu = ("qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", "-plugin", str(plugin))
    records = flavour in ("ours", "unpatched")
    tool = replace(builds.OURS if records else builds.DORMANT, launcher=qemu)
    with builds.Job(tool, builds.build(workload, compiler, flavour)) as outcome:
        instructions = int((outcome.folder / "instructions").read_text())
        calls = sum(_calls(outcome).values()) if records else 0
        return _Count(instructions, calls, outcome.output)


def aarch64_rows(compilers: list[str]) -> Iterator[list[str]]:
    """Android's builds are never patched, and are made with Clang."""
    plugin = _compiled(_HERE / "count_instructions.c", "-shared", "-fPIC")
    toolchains = [f"aarch64-{compiler}" for compiler in compilers]
    if "clang" in compilers:
        toolchains.append(builds.ANDROID)
    for workload, toolchain in product(WORKLOADS, toolchains):
        counts = {}
        for flavour in ("plain", *_AARCH64_FLAVOURS):
            if (toolchain, flavour) != (builds.ANDROID, "ours"):
                counts[flavour] = _count(workload, toolchain, flavour, plugin)
        outputs = {count.output for count in counts.values()}
        if len(outputs) != 1:
            raise SystemExit(f"the builds of {workload} disagree: {outputs}")
        plain = counts["plain"].instructions
        per_call = plain / counts["unpatched"].calls
        row = [workload, toolchain, f"{plain / 1e9:.2f} G", f"{per_call:.0f}"]
        for flavour in _AARCH64_FLAVOURS:
            row.append(f"{counts[flavour].instructions / plain:.3f}x" if flavour in counts else "-")
        yield row


def _against_exact(tool: builds.Tool, program: Path) -> str:
    """Lua hashes addresses, so a few of its counts change from run to run in any mode."""
    runs = []
    for each in (tool, *[builds.EXACT] * _EXACT_RUNS):
        steadier = replace(each, launcher=("setarch", "-R", *each.launcher))
        with builds.Job(steadier, program, ["1"]) as outcome:
            runs.append(_calls(outcome))
    found, *exact = runs
    frames = {frame for calls in runs for frame in calls}
    steady = [frame for frame in frames if len({calls.get(frame) for calls in exact}) == 1]
    equal = sum(found.get(frame) == exact[0].get(frame) for frame in steady)
    return f"{equal} of {len(steady)} as in `exact`; {len(frames) - len(steady)} vary there"


def unpatched_rows(compilers: list[str], rounds: int) -> Iterator[list[str]]:
    """Under a seccomp filter. Clang's usual build has no counts there."""
    refuser = (str(_compiled(_REFUSER)),)
    ways = [(name, "unpatched") for name in compilers] + [("gcc", "ours")] * ("gcc" in compilers)
    for workload, (compiler, flavour) in product(WORKLOADS, ways):
        program = builds.build(workload, compiler, flavour)
        refused = replace(builds.OURS, launcher=refuser)
        verdict = _against_exact(refused, program)
        plain = (
            replace(builds.PLAIN, launcher=refuser),
            builds.build(workload, compiler, "plain"),
            (),
        )
        entries: dict[str, builds.Entry] = {"plain": plain, "instrument": (refused, program, ())}
        _, ratios = slowdown.interleaved(entries, rounds)
        sliced = slowdown.sliced(list(entries.values()))
        patching = "OFF" if flavour == "unpatched" else "ON"
        yield [
            workload,
            compiler,
            patching,
            verdict,
            *slowdown.with_quartiles(ratios["instrument"]),
            *sliced,
        ]
