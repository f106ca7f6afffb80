"""Our shares of the time against perf's, which it takes from the plain build."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from benchmarks import builds

HEADING = ("workload", "compiler", "samples", "perf samples", "self gap", "at", "total gap", "at")
LARGEST = 10
SCALE = "300"  # over 2,000 samples at 250 a second
_KERNEL = 1 << 63
# The two tools may choose different aliases of a libc function.
_ALIAS = re.compile(r"^(__GI_)?_*(libc_)?|@.*")
_SYNONYMS = {"cfree": "free"}
_START_UP = {"start", "start_main", "start_main_impl", "start_call_main", "clone3", "start_thread"}

Shares = dict[str, float]


def _canonical(linkage_name: str) -> str:
    if linkage_name.endswith("@plt"):
        return "[plt]"
    if linkage_name.startswith("_Z"):
        return re.sub(r"([CD])[12]E", r"\g<1>2E", linkage_name.partition("@")[0])
    name = _ALIAS.sub("", linkage_name).replace("memcpy", "memmove")
    return _SYNONYMS.get(name, name)


def _perf_stacks(program: Path, *options: str) -> list[list[str]]:
    """User frames, innermost first. So time in the kernel goes to the function that entered it."""
    tool = replace(builds.PERF, launcher=(*builds.PERF.launcher, "-F", "499", *options))
    with builds.Job(tool, program, [SCALE]) as outcome:
        data = outcome.folder / "perf.data"
        text = builds.call(
            "perf", "script", "-i", data, "-F", "ip,sym", "--no-demangle", "--no-inline"
        )
    samples = (
        [line.split() for line in block.splitlines() if line.strip()]
        for block in text.split("\n\n")
    )
    stacks = ([_canonical(f[1]) for f in frames if int(f[0], 16) < _KERNEL] for frames in samples)
    return [stack for stack in stacks if stack]


def _ours(program: Path) -> tuple[Shares, Shares, int]:
    with builds.Job(builds.OURS, program, [SCALE]) as outcome:
        # perf sees no waiting, so that is left out of every figure below.
        report = json.loads(builds.call(*builds.INSTRUMENT, "report", outcome.folder, "-f", "json"))
    frames = {frame["id"]: frame for frame in report["frames"]}
    own: dict[str, float] = {}
    total: dict[str, float] = {}
    paths: list[frozenset[str]] = []
    for node in report["tree"]:
        frame = frames[node["frame"]]
        name = _canonical(frame["linkage_name"] or frame["name"])
        paths.append((frozenset() if node["parent"] is None else paths[node["parent"]]) | {name})
        if frame["kind"] != "waiting":
            own[name] = own.get(name, 0) + node["self"]
            total.update((above, total.get(above, 0) + node["self"]) for above in paths[-1])
    whole = sum(own.values())
    samples = sum(frame["samples"] for frame in frames.values())
    return {n: t / whole for n, t in own.items()}, {n: t / whole for n, t in total.items()}, samples


def _gap(ours: Shares, counts: Counter[str], samples: int) -> list[str]:
    """The worst difference, in points, among the functions that either tool ranks largest."""
    theirs = {
        n: count / samples for n, count in counts.items() if n not in (*_START_UP, "[unknown]")
    }
    # perf cannot tell nameless functions apart, so those cannot be compared.
    ours = {name: share for name, share in ours.items() if "+0x" not in name}
    names = {n for s in (ours, theirs) for n in sorted(s, key=s.__getitem__)[-LARGEST:]}
    gap, name = max((abs(ours.get(name, 0) - theirs.get(name, 0)), name) for name in names)
    return [f"{100 * gap:.1f}", builds.call("c++filt", "-p", name).strip().rpartition("::")[2][:30]]


def rows(workloads: list[str], compilers: list[str]) -> Iterator[list[str]]:
    for workload in workloads:
        for compiler in compilers:
            plain = builds.build(workload, compiler, "plain")
            own, total, samples = _ours(builds.build(workload, compiler, "ours"))
            flat = _perf_stacks(plain, "-g")
            deep = _perf_stacks(plain, "--call-graph", "dwarf,16384")
            yield [
                *(workload, compiler, str(samples), str(min(len(flat), len(deep)))),
                *_gap(own, Counter(stack[0] for stack in flat), len(flat)),
                *_gap(total, Counter(name for stack in deep for name in set(stack)), len(deep)),
            ]
