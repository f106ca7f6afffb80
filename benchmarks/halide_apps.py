"""Halide's own apps: plain, ours, and under Halide's sampling profiler."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from statistics import median

from benchmarks import builds, slowdown
from benchmarks.sources import upstream

APPS = ("blur", "camera_pipe", "local_laplacian")
HEADING = ("app", "threads", "plain", "instrument", "quartiles", "profile")
SLICED_HEADING = ("app", "instrument", "off", "profile")
SHARES_HEADING = ("app", "Func", "instrument", "profile", "timing")
_LEAST_SHARE = 0.05
_SHARES_SCALE = "25"
_PROFILE = builds.Tool("profile")
_PROFILE_LINE = re.compile(r"(?m)^\s+(\S+):\s+([\d.]+)ms")


def options(flavour: str) -> list[str]:
    package = find_spec("halide")
    if not package or not package.origin:
        raise SystemExit("the halide wheel is missing; benchmarks/run installs it")
    return [
        *("-GNinja", "-DCMAKE_BUILD_TYPE=Release"),
        f"-DCMAKE_PREFIX_PATH={Path(package.origin).parent}/lib64/cmake",
        f"-DUPSTREAM={upstream('halide', 'trixie')}",
        f"-DENABLE_PROFILING={'ON' if flavour == 'ours' else 'OFF'}",
    ]


@cache
def _build(flavour: str) -> Path:
    """The apps' own tests must pass too."""
    folder = builds.FOLDER / f"halide-{flavour}"
    target = "host-profile" if flavour == "profile" else "host"
    source = builds.WORKLOADS_FOLDER / "halide"
    configure = ("cmake", "-S", source, "-B", folder, f"-DHalide_TARGET={target}")
    builds.call(*builds.INSTRUMENT, *configure, *options(flavour))
    builds.call("cmake", "--build", folder)
    builds.call("ctest", "--test-dir", folder, "--no-tests=error")
    return folder / "workload"


def _check_images() -> None:
    for app in APPS[1:]:  # blur's test compares its own
        images = {(_build(f).parent / app / "out.png").read_bytes() for f in ("plain", "ours")}
        if len(images) != 1:
            raise SystemExit(f"{app} writes another image when it is profiled")


def _entry(tool: builds.Tool, app: str, threads: int, scale: str = "1") -> builds.Entry:
    environment = {**tool.environment, "HL_NUM_THREADS": str(threads)}
    return replace(tool, environment=environment), _build(tool.flavour), (app, scale)


def rows(rounds: int) -> Iterator[list[str]]:
    _check_images()
    for app in APPS:
        for threads in (1, 2):
            tools = {"plain": builds.PLAIN, "instrument": builds.OURS, "profile": _PROFILE}
            entries = {name: _entry(tool, app, threads) for name, tool in tools.items()}
            plain, ratios = slowdown.interleaved(entries, rounds)
            ours, theirs = ratios["instrument"], f"{median(ratios['profile']):.2f}x"
            yield [app, str(threads), f"{plain:.2f} s", *slowdown.with_quartiles(ours), theirs]


def sliced_rows(rounds: int) -> Iterator[list[str]]:
    tools = (builds.PLAIN, builds.OURS, builds.OFF, _PROFILE)
    for app in APPS:
        yield [app, *slowdown.sliced([_entry(tool, app, 1, "2") for tool in tools], rounds)]


def _our_shares(app: str) -> tuple[dict[str, float], dict[str, str]]:
    with builds.Job(*_entry(builds.OURS, app, 1, _SHARES_SCALE)) as outcome:
        report = json.loads(builds.call(*builds.INSTRUMENT, "report", outcome.folder, "-f", "json"))
    times = {func["name"]: func["time"] for func in report["details"]["halide"][0]["funcs"]}
    timings = {f["name"]: f["timing"] for f in report["frames"] if f["kind"] == "func"}
    return {name: time / sum(times.values()) for name, time in times.items()}, timings


def _their_shares(app: str) -> dict[str, float]:
    with builds.Job(*_entry(_PROFILE, app, 1, _SHARES_SCALE)) as outcome:
        lines = _PROFILE_LINE.findall((outcome.folder / "report").read_text())
    whole = sum(float(time) for _, time in lines)
    return {re.sub(r"\$\d+", "", name): float(time) / whole for name, time in lines}


def share_rows() -> Iterator[list[str]]:
    for app in APPS:
        (ours, timings), theirs = _our_shares(app), _their_shares(app)
        for name in sorted({*ours, *theirs}, key=lambda name: -theirs.get(name, 0)):
            pair = (ours.get(name, 0), theirs.get(name, 0))
            if max(pair) > _LEAST_SHARE:
                yield [app, name, *(f"{share:.1%}" for share in pair), timings.get(name, "-")]
