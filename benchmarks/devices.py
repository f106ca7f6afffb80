"""The cost on aarch64, in instructions under QEMU; and on x86-64 where code may not be changed."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from pathlib import Path

from benchmarks import builds, slowdown
from instrument.readers.load import load

WORKLOADS = ("json", "lua")
AARCH64_HEADING = ("workload", "compiler", "plain", "per call", "instrument", "not patched")
UNPATCHED_HEADING = (
    "workload",
    "compiler",
    "INSTRUMENT_PATCHING",
    "calls",
    "instrument",
    "quartiles",
    "sliced",
)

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


def aarch64_rows(compilers: list[str]) -> Iterator[list[str]]:
    plugin = _compiled(_HERE / "count_instructions.c", "-shared", "-fPIC")
    qemu = ("qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", "-plugin", str(plugin))
    for workload, compiler in product(WORKLOADS, compilers):
        counts, calls, outputs = [], [], set()
        for flavour in ("plain", "ours", "unpatched"):
            program = builds.build(workload, f"aarch64-{compiler}", flavour)
            tool = replace(builds.OURS, launcher=qemu)
            with builds.Job(tool, program) as outcome:
                counts.append(int((outcome.folder / "instructions").read_text()))
                calls += [] if flavour == "plain" else [sum(_calls(outcome).values())]
                outputs.add(outcome.output)
        if len(outputs) != 1:
            raise SystemExit(f"the builds of {workload} disagree: {outputs}")
        plain, *others = counts
        ratios = (f"{count / plain:.3f}x" for count in others)
        yield [workload, compiler, f"{plain / 1e9:.2f} G", f"{plain / calls[0]:.0f}", *ratios]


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
