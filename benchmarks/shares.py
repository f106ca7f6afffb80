"""Our shares of the time against perf's, which it takes from the plain build.

perf runs twice: once for self times, and once with whole stacks for totals. It cannot see a
function that has made a tail call, so the second run is of a build that makes none. The self times
of those two runs show how far perf differs from itself.

perf also watches our own run. That gap is the error of our measuring alone, without the differences
in speed between two builds of a function.
"""

import json
import re
import subprocess
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum
from itertools import product
from pathlib import Path

from benchmarks import builds, slowdown

HEADING = (
    "workload",
    "compiler",
    "load",
    "samples",
    "perf samples",
    "self gap",
    "at",
    "total gap",
    "at",
    "perf against itself",
    "in one process",
    "at",
)
WORKLOADS = (*builds.WORKLOADS, "recursion")
BUSY_WORKLOADS = ("json", "recursion")  # Each has a recursive free.
LARGEST = 10
_SCALE = "30"
_DEEPEST_STACK = "512"  # frames
_LOOP = ("sh", "-c", "while :; do :; done")
_KERNEL = 1 << 63
# The two tools may choose different aliases of a libc function.
_ALIAS = re.compile(r"^(__GI_)?_*(libc_)?|@.*")
_SYNONYMS = {"cfree": "free"}
_START_UP = {"start", "start_main", "start_main_impl", "start_call_main", "clone3", "start_thread"}

Shares = dict[str, float]


class Load(Enum):
    """What else runs on the workload's processor."""

    NONE = "none"
    LOOP = "a loop"  # which takes time slices, and uses little memory
    COPIES = "two copies"  # of the workload, which also take the caches


@dataclass
class _Times:
    """What one tool has found in its runs so far, by function, in any one unit."""

    own: dict[str, float] = field(default_factory=lambda: defaultdict(float))
    total: dict[str, float] = field(default_factory=lambda: defaultdict(float))
    whole: float = 0
    samples: int = 0

    def add(self, innermost: str, path: Iterable[str], time: float) -> None:
        """Adds time that was spent in `innermost`. `path` has each function of its stack once."""
        self.whole += time
        self.own[innermost] += time
        for name in path:
            self.total[name] += time

    def own_shares(self) -> Shares:
        """Returns each function's self time, as a part of the whole."""
        return {name: time / self.whole for name, time in self.own.items()}

    def total_shares(self) -> Shares:
        """Returns each function's total time, as a part of the whole."""
        return {name: time / self.whole for name, time in self.total.items()}


def _canonical(linkage_name: str) -> str:
    if linkage_name.endswith("@plt"):
        return "[plt]"
    if linkage_name.startswith("_Z"):
        return re.sub(r"([CD])[12]E", r"\g<1>2E", linkage_name.partition("@")[0])
    name = _ALIAS.sub("", linkage_name).replace("memcpy", "memmove")
    return _SYNONYMS.get(name, name)


def _perf(*options: str) -> builds.Tool:
    return replace(builds.PERF, launcher=(*builds.PERF.launcher, "-F", "499", *options))


def _add_perf_run(times: _Times, folder: Path) -> None:
    """Only user frames count. So time in the kernel goes to the function that entered it."""
    options = ("-F", "ip,sym", "--no-demangle", "--no-inline", "--max-stack", _DEEPEST_STACK)
    text = builds.call("perf", "script", "-i", folder / "perf.data", *options)
    for sample in text.split("\n\n"):
        stack = []
        for line in sample.strip().splitlines():
            address, name, *_ = line.split()
            if int(address, 16) < _KERNEL:
                stack.append(_canonical(name))
        if stack:
            times.add(stack[0], set(stack), 1)
            times.samples += 1


def _add_our_run(times: _Times, folder: Path) -> None:
    """perf sees no waiting, so that is left out."""
    profiles = folder / builds.PROFILES
    report = json.loads(builds.call(*builds.INSTRUMENT, "report", profiles, "-f", "json"))
    frames = {frame["id"]: frame for frame in report["frames"]}
    paths: list[frozenset[str]] = []
    for node in report["tree"]:
        frame = frames[node["frame"]]
        name = _canonical(frame["linkage_name"] or frame["name"])
        paths.append((frozenset() if node["parent"] is None else paths[node["parent"]]) | {name})
        if frame["kind"] != "waiting":
            times.add(name, paths[-1], node["self"])
    times.samples += sum(frame["samples"] for frame in frames.values())


def _comparable(shares: Shares) -> Shares:
    """Leaves out the start-up code, and the nameless functions that perf cannot tell apart."""
    kept = {}
    for name, share in shares.items():
        if name not in _START_UP and name != "[unknown]" and "+0x" not in name:
            kept[name] = share
    return kept


def _gap(ours: Shares, theirs: Shares) -> list[str]:
    """The worst difference, in points, among the functions that either tool ranks largest."""
    names = set()
    for shares in (_comparable(ours), _comparable(theirs)):
        names.update(sorted(shares, key=shares.__getitem__)[-LARGEST:])
    gap, name = max((abs(ours.get(name, 0) - theirs.get(name, 0)), name) for name in names)
    return [f"{100 * gap:.1f}", builds.call("c++filt", "-p", name).strip().rpartition("::")[2][:30]]


def _jobs(entries: Sequence[builds.Entry], load: Load) -> Iterator[builds.Job]:
    """Starts the entries: all at once if they are the load, and otherwise each when asked for."""
    if load is Load.COPIES:
        yield from slowdown.start_on_one_processor(entries)
    elif load is Load.LOOP:
        with subprocess.Popen([*slowdown.on_one_processor(), *_LOOP]) as rival:
            try:
                for entry in entries:
                    yield from slowdown.start_on_one_processor([entry])
            finally:
                rival.kill()
    else:
        for entry in entries:
            yield builds.Job(*entry, is_timed=True)


def compare(
    profiled: Path, plain: Path, without_tail_calls: Path, load: Load, runs: int
) -> list[str]:
    """Runs three builds of a workload, and returns the figures of its row.

    Two processes of one program can differ by several points, so each tool adds up many runs.
    """
    entries = [
        (replace(builds.OURS, launcher=_perf("-g").launcher), profiled, [_SCALE]),
        (_perf("-g"), plain, [_SCALE]),
        (_perf("--call-graph", "dwarf,16384"), without_tail_calls, [_SCALE]),
    ]
    ours, beside, flat, deep = _Times(), _Times(), _Times(), _Times()
    for _ in range(runs):
        for job, perfs in zip(_jobs(entries, load), (beside, flat, deep), strict=True):
            with job as outcome:
                _add_perf_run(perfs, outcome.folder)
                if perfs is beside:
                    _add_our_run(ours, outcome.folder)
    return [
        f"{ours.samples:,}",
        f"{min(flat.samples, deep.samples):,}",
        *_gap(ours.own_shares(), flat.own_shares()),
        *_gap(ours.total_shares(), deep.total_shares()),
        _gap(deep.own_shares(), flat.own_shares())[0],
        *_gap(ours.own_shares(), beside.own_shares()),
    ]


def rows(
    workloads: list[str], compilers: list[str], loads: Sequence[Load], runs: int
) -> Iterator[list[str]]:
    """Yields the worst gaps of each workload, with the functions that have them."""
    for workload, compiler, load in product(workloads, compilers, loads):
        profiled = builds.build(workload, compiler, "ours")
        plain = builds.build(workload, compiler, "plain")
        without_tail_calls = builds.build(workload, compiler, "no-tail-calls")
        figures = compare(profiled, plain, without_tail_calls, load, runs)
        yield [workload, compiler, load.value, *figures]
