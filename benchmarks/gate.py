"""How often the gates of `diff` raise a false alarm, and how often they miss a real change.

Each project is run many times, in turn as it is and with one function made slower. That function is
in a preloaded library, and has a fifth of the CPU time. Comparisons are drawn from those runs.
"""

import gc
import random
import subprocess
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from benchmarks import builds
from instrument.comparison.changes import compare
from instrument.comparison.gate_syntax import parse_gate
from instrument.comparison.gates import apply_gates
from instrument.comparison.limits import Minimums
from instrument.comparison.model import Comparison
from instrument.comparison.verdict import Outcome, verdicts
from instrument.profile.merge import merge
from instrument.profile.model import THREAD_STATES, Profile
from instrument.readers.load import load

_GATES = ("calls:+5%", "cpu:+10%", "total:+10%", "blocked:+10%")
HEADING = ("project", "machine", "runs a side", *_GATES, "verdict", "misses")
# Each project's scale, for a run of about two seconds.
PROJECTS = {"json": "22", "lua": "36", "leveldb": "20"}
_COMPARISONS = 100
_REPEATS = 5
_SHARE = 0.2
_SLOWDOWN = 1.2
_TRIAL_TURNS = 100_000
# Two programs compete for the processors. A third, for memory too, comes and goes.
_BUSY = "while True: pass"
_FITFUL = """
import time
block = bytearray(1 << 26)
while True:
    until = time.time() + 12
    while time.time() < until:
        bytes(block)
    time.sleep(12)
"""

_Runs = list[Profile]
_Draw = Callable[[random.Random, _Runs, _Runs], tuple[_Runs, _Runs]]


def _one_each(chance: random.Random, first: _Runs, second: _Runs) -> tuple[_Runs, _Runs]:
    before, after = chance.sample(range(len(first)), 2)
    return [first[before]], [second[after]]


def _in_turn(chance: random.Random, first: _Runs, second: _Runs) -> tuple[_Runs, _Runs]:
    if first is not second:
        start = chance.randrange(len(first) - _REPEATS + 1)
        return first[start : start + _REPEATS], second[start : start + _REPEATS]
    start = chance.randrange(len(first) - 2 * _REPEATS + 1)
    pairs = [chance.sample(first[index : index + 2], 2) for index in range(start, start + 10, 2)]
    return [pair[0] for pair in pairs], [pair[1] for pair in pairs]


def _apart(chance: random.Random, first: _Runs, second: _Runs) -> tuple[_Runs, _Runs]:
    while True:
        before, after = chance.sample(range(len(first) - _REPEATS + 1), 2)
        if abs(before - after) >= _REPEATS:
            return first[before : before + _REPEATS], second[after : after + _REPEATS]


_DRAWS: dict[str, _Draw] = {"1": _one_each, "5, in turn": _in_turn, "5, apart": _apart}


def _run(program: Path, scale: str, library: Path, turns: float) -> Profile:
    added = {"LD_PRELOAD": str(library), "BURDEN_TURNS": str(round(turns))}
    tool = replace(builds.OURS, environment={**builds.OURS.environment, **added})
    with builds.Job(tool, program, [scale]) as outcome:
        return load([outcome.folder / builds.PROFILES])


def _turns_for_share(profile: Profile) -> float:
    """Takes a run with _TRIAL_TURNS."""
    times: Counter[bool] = Counter()
    for thread in profile.threads:
        for _, node in thread.root.descendants():
            frame = profile.frames[node.frame]
            if frame.kind != "waiting":
                times[frame.name == "burden"] += round(1e6 * node.self_time)
    return _TRIAL_TURNS * times[False] * _SHARE / (1 - _SHARE) / times[True]


def record(project: str, is_loaded: bool, rounds: int) -> tuple[_Runs, _Runs]:
    """Returns the usual runs, and those in which the function is slower."""
    program = builds.build(project, "gcc", "ours")
    library = builds.build("burden", "gcc", "ours").with_name("libburden.so")
    scale = PROJECTS[project]
    turns = _turns_for_share(_run(program, scale, library, _TRIAL_TURNS))
    usual, slower = [], []
    with ExitStack() as stack:
        for script in (_BUSY, _BUSY, _FITFUL) if is_loaded else ():
            rival = stack.enter_context(subprocess.Popen([sys.executable, "-c", script]))
            stack.callback(rival.kill)
        for _ in range(rounds):
            usual.append(_run(program, scale, library, turns))
            slower.append(_run(program, scale, library, turns * _SLOWDOWN))
    return usual, slower


def _gated(before: _Runs, after: _Runs) -> Comparison:
    comparison = compare(merge(before), merge(after))
    apply_gates(comparison, [parse_gate(text, THREAD_STATES) for text in _GATES], Minimums())
    return comparison


def figures(usual: _Runs, slower: _Runs, draw: _Draw) -> list[str]:
    """Returns each gate's false alarms, the wrong verdicts and the misses, out of _COMPARISONS."""
    chance = random.Random(0)
    counts: Counter[str] = Counter()
    for number in range(_COMPARISONS):
        runs = slower if number % 2 else usual
        same = _gated(*draw(chance, runs, runs))
        counts.update({gate.text for change in same.failed for gate in change.broken_gates})
        counts["verdict"] += verdicts(same)[0].outcome is not Outcome.UNCHANGED
        failed = _gated(*draw(chance, usual, slower)).failed
        gates = [
            gate.text
            for each in failed
            if each.frame.name == "burden"
            for gate in each.broken_gates
        ]
        counts["misses"] += "cpu:+10%" not in gates
    return [str(counts[name]) for name in (*_GATES, "verdict", "misses")]


def rows(rounds: int) -> Iterator[list[str]]:
    """`rounds` is the number of runs of each kind, which must be at least ten."""
    for project in PROJECTS:
        for machine in ("quiet", "loaded"):
            runs = record(project, machine == "loaded", max(rounds, 2 * _REPEATS))
            gc.freeze()  # or each collection walks all the runs again
            for name, draw in _DRAWS.items():
                yield [project, machine, name, *figures(*runs, draw)]
