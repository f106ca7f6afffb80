"""A TOSA lowering of a MobileNet-like model and a small transformer, with the hooks and without."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from benchmarks import builds, slowdown
from benchmarks.executorch_runs import PYTHON
from instrument.modules.graph_passes.planning import hook_environment

HEADING = ("instrument",)
_SCRIPT = Path(__file__).parent.parent / "tests" / "projects" / "export" / "lower.py"
_ROUNDS = 3


def rows() -> Iterator[list[str]]:
    ours = replace(builds.OURS, environment={**builds.OURS.environment, **hook_environment({})})
    arguments = ("-W", "ignore", str(_SCRIPT), ".", "mobilenet:tosa", "transformer:tosa")
    yield slowdown.sliced([(tool, PYTHON, arguments) for tool in (builds.PLAIN, ours)], _ROUNDS)
