"""Halide's own blur and camera_pipe under qemu-hexagon, in packets, which the caller counts."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any

from benchmarks import builds, halide_apps

HEADING = ("app", "placement", "plain, a run", "first run", "10 runs", "30 runs", "log lines")
_RUNS = (1, 10, 30)
_REPEATS = 10
_OUTPUT_POINTS = {"blur": ("blur_y", 1024 * 768), "camera_pipe": ("processed", 3 * 1024 * 768)}


@cache
def _build(flavour: str) -> Path:
    folder = builds.FOLDER / f"hexagon-{flavour}"
    source = builds.WORKLOADS_FOLDER / "hexagon"
    builds.call(
        *builds.INSTRUMENT, "cmake", "-S", source, "-B", folder, *halide_apps.options(flavour)
    )
    builds.call("cmake", "--build", folder)
    return folder


def run(tool: builds.Tool, app: str, placement: str, runs: int) -> tuple[str, Any]:
    """The log, and what a report makes of it."""
    folder = _build(tool.flavour)
    if placement == "offload":
        environment = {**tool.environment, "LD_LIBRARY_PATH": str(folder / "offload")}
        tool, program = replace(tool, environment=environment), folder / "offloading"
    else:
        tool, program = replace(tool, launcher=("qemu-hexagon",)), folder / "whole.elf"
    with builds.Job(tool, program, (app, str(runs))) as outcome:
        if tool.flavour == "plain":
            return outcome.output, None
        report = builds.call(*builds.INSTRUMENT, "report", outcome.folder / "output", "-f", "json")
        return outcome.output, json.loads(report)


def _figure(log: str, name: str) -> int:
    return int(re.findall(rf"{name} (0x\w+)", log)[0], 16)


def _check(app: str, placement: str) -> None:
    reports = [run(builds.OURS, app, placement, 1)[1] for _ in range(_REPEATS)]
    if any(report["frames"] != reports[0]["frames"] for report in reports):
        raise SystemExit(f"the figures of {app} vary from run to run")
    name, points = _OUTPUT_POINTS[app]
    (pipeline,) = reports[0]["details"]["hexagon"]
    if not any(f["name"] == name and f["computed"] == points for f in pipeline["funcs"]):
        raise SystemExit(f"the points of {name} are not {points}")


def rows() -> Iterator[list[str]]:
    for app, placement in product(_OUTPUT_POINTS, ("whole program", "offload")):
        _check(app, placement)
        ratios = []
        for runs in _RUNS:
            plain, ours = (run(t, app, placement, runs)[0] for t in (builds.PLAIN, builds.OURS))
            if _figure(plain, "checksum") != _figure(ours, "checksum"):
                raise SystemExit(f"{app} computes something else when it is profiled")
            ratios.append(f"{_figure(ours, 'packets') / _figure(plain, 'packets'):.3f}x")
        each = f"{_figure(plain, 'packets') // _RUNS[-1]:,}"
        yield [app, placement, each, *ratios, str(ours.count("IHX1"))]
