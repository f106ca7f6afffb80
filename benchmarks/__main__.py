"""Prints each part as a Markdown table."""

from collections.abc import Iterable, Sequence

import click

from benchmarks import (
    builds,
    callers,
    devices,
    executorch_runs,
    export_scripts,
    fixed_costs,
    gate,
    halide_advice,
    halide_apps,
    heap,
    hexagon_apps,
    large_program,
    latency,
    line_costs,
    line_shares,
    live,
    long_logs,
    lukewarm,
    many_targets,
    report_scaling,
    reports,
    servers,
    shares,
    slowdown,
    untuned,
    vgf_graphs,
    waits,
)

PARTS = (
    "slowdown",
    "untuned",
    "calls",
    "callers",
    "waits",
    "heap",
    "lukewarm",
    "large",
    "threads",
    "forks",
    "shares",
    "busy-shares",
    "lines",
    "line-cost",
    "latency",
    "timeline",
    "long-timeline",
    "start",
    "configure",
    "targets",
    "reports",
    "scaling",
    "page",
    "merge",
    "live",
    "gate",
    "aarch64",
    "unpatched",
    "halide",
    "halide-sliced",
    "halide-shares",
    "halide-advice",
    "hexagon",
    "logs",
    "executorch",
    "executorch-python",
    "etdump",
    "vgf",
    "export",
)


def _print_table(title: str, heading: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    click.echo(f"\n{title}\n\n| {' | '.join(heading)} |\n|{'---|' * len(heading)}")
    for row in rows:
        click.echo(f"| {' | '.join(row)} |")


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(PARTS))
@click.option("--workload", multiple=True, type=click.Choice(list(builds.WORKLOADS)))
@click.option("--compiler", multiple=True, type=click.Choice(list(builds.COMPILERS)))
@click.option("--rounds", default=21, type=click.IntRange(1), show_default=True)
@click.option("--peers/--no-peers", default=True, help="Whether `slowdown` runs the other tools.")
def main(
    parts: tuple[str, ...],
    workload: tuple[str, ...],
    compiler: tuple[str, ...],
    rounds: int,
    peers: bool,
) -> None:
    """Measure PARTS, or all of them."""
    workloads, compilers = list(workload or builds.WORKLOADS), list(compiler or builds.COMPILERS)
    tables = {
        "slowdown": (
            "CPU time against the plain build",
            slowdown.HEADING,
            slowdown.rows(workloads, compilers, rounds, peers),
        ),
        "untuned": ("Five more programs, sliced", untuned.HEADING, untuned.rows(compilers, rounds)),
        "calls": (
            "One timed call",
            fixed_costs.CALL_HEADING,
            fixed_costs.call_rows(compilers, rounds),
        ),
        "callers": (
            "Counts by caller, sliced",
            callers.HEADING,
            callers.rows(workloads, compilers, rounds),
        ),
        "waits": ("Calls that may wait", waits.HEADING, waits.rows(compilers, rounds)),
        "heap": ("The heap", heap.HEADING, heap.rows(workloads, compilers, rounds)),
        "lukewarm": (
            "Many functions, 200 calls each",
            lukewarm.HEADING,
            lukewarm.rows(compilers, rounds),
        ),
        "large": (
            "CMake itself, CPU time",
            large_program.HEADING,
            large_program.rows(compilers, rounds),
        ),
        "threads": (
            f"Address space with {servers.THREADS:,} idle threads",
            servers.THREAD_HEADING,
            servers.thread_rows(compilers, rounds),
        ),
        "forks": (
            f"{servers.FORKS:,} short forks, CPU time",
            servers.FORK_HEADING,
            servers.fork_rows(compilers, rounds),
        ),
        "shares": (
            "Worst gap to perf, in points",
            shares.HEADING,
            shares.rows(list(workload or shares.WORKLOADS), compilers, [shares.Load.NONE], rounds),
        ),
        "busy-shares": (
            "Worst gap to perf on a busy processor, in points",
            shares.HEADING,
            shares.rows(
                list(workload or shares.BUSY_WORKLOADS),
                compilers,
                [shares.Load.LOOP, shares.Load.COPIES],
                rounds,
            ),
        ),
        "lines": (
            "Worst gap to perf by source line, in points",
            line_shares.HEADING,
            line_shares.rows(list(workload or line_shares.WORKLOADS), compilers),
        ),
        "line-cost": ("Reports with lines", line_costs.HEADING, line_costs.rows(rounds)),
        "latency": ("A handler's percentiles", latency.HEADING, latency.rows(compilers)),
        "timeline": (
            "A timeline, sliced",
            latency.TIMELINE_HEADING,
            latency.timeline_rows(workloads, compilers),
        ),
        "long-timeline": ("Ten minutes, sliced", latency.LONG_HEADING, latency.long_rows()),
        "configure": (
            "A first configure",
            fixed_costs.CONFIGURE_HEADING,
            fixed_costs.configure_rows(compilers, rounds),
        ),
        "start": (
            "Starting and ending",
            fixed_costs.START_HEADING,
            fixed_costs.start_rows(compilers),
        ),
        "targets": ("2,000 targets", many_targets.HEADING, many_targets.rows(compilers)),
        "reports": ("Reports, by size", reports.HEADING, reports.rows()),
        "scaling": (
            "Reports of larger inputs",
            report_scaling.HEADING,
            report_scaling.rows(rounds),
        ),
        "page": ("The page, with 200,000 call paths", reports.PAGE_HEADING, reports.page_rows()),
        "merge": ("Merging", reports.MERGE_HEADING, reports.merge_rows()),
        "live": ("Watched by top, CPU time", live.HEADING, live.rows(workloads, rounds)),
        "gate": ("False alarms and misses, of 100", gate.HEADING, gate.rows(rounds)),
        "aarch64": (
            "Instructions under QEMU",
            devices.AARCH64_HEADING,
            devices.aarch64_rows(compilers),
        ),
        "unpatched": (
            "With patching refused, CPU time",
            devices.UNPATCHED_HEADING,
            devices.unpatched_rows(compilers, rounds),
        ),
        "halide": ("Halide's apps, CPU time", halide_apps.HEADING, halide_apps.rows(rounds)),
        "halide-sliced": (
            "Halide's apps, sliced on one processor",
            halide_apps.SLICED_HEADING,
            halide_apps.sliced_rows(rounds),
        ),
        "halide-shares": (
            "Shares of Funcs above 5%",
            halide_apps.SHARES_HEADING,
            halide_apps.share_rows(),
        ),
        "halide-advice": ("Advice on Halide's apps", halide_advice.HEADING, halide_advice.rows()),
        "hexagon": ("Packets against the plain build", hexagon_apps.HEADING, hexagon_apps.rows()),
        "logs": ("A long log", long_logs.HEADING, long_logs.rows()),
        "executorch": (
            "Inference, CPU time",
            executorch_runs.HEADING,
            executorch_runs.rows(rounds),
        ),
        "executorch-python": (
            "Inference from Python, CPU time",
            executorch_runs.PYTHON_HEADING,
            executorch_runs.python_rows(),
        ),
        "etdump": (
            "Reading an ETDump",
            executorch_runs.READING_HEADING,
            executorch_runs.reading_rows(),
        ),
        "vgf": ("A data graph, sliced", vgf_graphs.HEADING, vgf_graphs.rows()),
        "export": ("Lowering, sliced", export_scripts.HEADING, export_scripts.rows()),
    }
    for part in parts or PARTS:
        _print_table(*tables[part])


main(prog_name="benchmarks/run")
