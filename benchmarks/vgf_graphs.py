"""The VGF example on Arm's emulation layer, with and without that layer's operator times."""

from collections.abc import Iterator
from dataclasses import replace

from benchmarks import builds, emulation, slowdown

HEADING = ("build", "plain", "instrument", "quartiles", "sliced")
_RUNS = "500"


def _entry(tool: builds.Tool, **more: str) -> builds.Entry:
    folder = builds.FOLDER / f"vgf-{tool.flavour}"
    options = builds.configure_options("", "gcc", tool.flavour) + list(emulation.EXAMPLE_OPTIONS)
    builds.call(*builds.INSTRUMENT, "cmake", "-B", folder, *options, "-S", emulation.EXAMPLE)
    builds.call("cmake", "--build", folder)
    environment = {**tool.environment, **emulation.ENVIRONMENT, **more}
    arguments = (str(emulation.MODEL), _RUNS)
    return replace(tool, environment=environment), folder / "run_graph", arguments


def rows(rounds: int) -> Iterator[list[str]]:
    entries = {
        "plain": _entry(builds.PLAIN),
        "with operators": _entry(builds.OURS),
        "dispatches only": _entry(builds.OURS, VMEL_GRAPH_PROFILING="0"),
    }
    plain, ratios = slowdown.interleaved(entries, rounds)
    for name, fine in zip([*entries][1:], slowdown.sliced([*entries.values()]), strict=True):
        yield [name, f"{plain:.2f} s", *slowdown.with_quartiles(ratios[name]), fine]
