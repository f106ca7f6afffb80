"""The overhead on five packages of the sweep, which the runtime was not tuned for."""

from collections.abc import Iterator
from itertools import product
from statistics import median

from benchmarks import builds, counts, slowdown

HEADING = ("package", "compiler", "plain", "calls", "instrument, sliced", "dormant, sliced")
# For each package, a function that its workload calls, and how often.
_KNOWN_CALLS = {
    "astyle": {"AStyleMain": 20},
    "cmark": {"cmark_parse_document": 100},
    "libsamplerate": {"src_process": 6000},
    "libyaml": {"yaml_parser_load": 50},
    "pugixml": {"pugi::xml_document::load_string": 150},
}


def _median_and_worst(ratios: list[float]) -> str:
    return f"{median(ratios):.2f}x, {max(ratios):.2f}x"


def rows(compilers: list[str], rounds: int) -> Iterator[list[str]]:
    """Yields each package's ratios to its plain build, and then their median and the worst."""
    our_ratios, dormant_ratios = [], []
    for package, compiler in product(builds.UNTUNED, compilers):
        entries = []
        for tool in (builds.PLAIN, builds.OURS, builds.DORMANT):
            entries.append((tool, builds.build(package, compiler, tool.flavour), ()))
        with builds.Job(*entries[0]) as plain, builds.Job(*entries[1]) as profiled:
            if profiled.output != plain.output:
                raise SystemExit(f"the builds of {package} disagree")
            calls = counts.require_exact(profiled, _KNOWN_CALLS[package])

        ours, dormant = slowdown.sliced_ratios(entries, min(rounds, slowdown.SLICED_ROUNDS))
        our_ratios.append(ours)
        dormant_ratios.append(dormant)
        figures = [f"{plain.cpu_seconds:.2f} s", f"{calls.total():,}"]
        yield [package, compiler, *figures, f"{ours:.2f}x", f"{dormant:.2f}x"]
    summary = [_median_and_worst(our_ratios), _median_and_worst(dormant_ratios)]
    yield ["median, worst", "", "", "", *summary]
