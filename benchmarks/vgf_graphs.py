"""The VGF example on Arm's emulation layer, with and without that layer's operator times."""

from collections.abc import Iterator
from dataclasses import replace

from benchmarks import builds, emulation, slowdown

HEADING = ("dispatches only", "with operators", "the emulation's own profiling, without us")
_RUNS, _ROUNDS = "500", 5


def _entry(tool: builds.Tool, **more: str) -> builds.Entry:
    folder = builds.FOLDER / f"vgf-{tool.flavour}"
    options = builds.configure_options("", "gcc", tool.flavour) + list(emulation.EXAMPLE_OPTIONS)
    builds.call(*builds.INSTRUMENT, "cmake", "-B", folder, *options, "-S", emulation.EXAMPLE)
    builds.call("cmake", "--build", folder)
    environment = {**tool.environment, **emulation.ENVIRONMENT, **more}
    arguments = (str(emulation.MODEL), _RUNS)
    return replace(tool, environment=environment), folder / "run_graph", arguments


def rows() -> Iterator[list[str]]:
    entries = [
        _entry(builds.PLAIN),
        _entry(builds.OURS, VMEL_GRAPH_PROFILING="0"),
        _entry(builds.OURS),
        _entry(builds.PLAIN, VMEL_GRAPH_PROFILING="1"),
    ]
    yield slowdown.sliced(entries, _ROUNDS)
