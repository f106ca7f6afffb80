"""What source lines add to the time of a report, on a program with 20 MB of DWARF."""

import shutil
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import median

from elftools.elf.elffile import ELFFile

from benchmarks import builds

HEADING = ("DWARF", "lines read by", "report", "CPU time", "more than the table")
_COMMAND = Path(sys.prefix, "bin/instrument")
_WITHOUT_LINES = "-f table"
_REPORTS = (
    _WITHOUT_LINES,
    "-f overview",
    "--lines scan",
    "--inlined",
    "-f pprof -o out.pb.gz",
    "-f callgrind",
    "-f json",
)
_QUIETLY = ("sh", "-c", '"$@" 2>messages', "sh")
# Each tool, with the variable that makes a report use it.
_TOOLS = {"llvm-symbolizer": "LLVM_SYMBOLIZER_PATH", "addr2line": "ADDR2LINE"}


def _dwarf_bytes(program: Path) -> int:
    with program.open("rb") as stream:
        sections = ELFFile(stream).iter_sections()
        return sum(each["sh_size"] for each in sections if each.name.startswith(".debug_"))


def _seconds(tool: builds.Tool, arguments: Sequence[str]) -> float:
    with builds.Job(tool, _COMMAND, ["report", *arguments]) as outcome:
        return outcome.cpu_seconds


def rows(rounds: int) -> Iterator[list[str]]:
    """Yields the median CPU time of each report, and of what it took more in the same round."""
    program = builds.build("large_dwarf", "gcc", "ours")
    size = f"{_dwarf_bytes(program) / 1e6:.0f} MB"
    with builds.Job(builds.OURS, program) as run:
        for name, variable in _TOOLS.items():
            tool = builds.Tool(
                "plain", _QUIETLY, environment={variable: shutil.which(name) or name}
            )
            times: dict[str, list[float]] = {report: [] for report in _REPORTS}
            for _ in range(rounds):
                for report in _REPORTS:
                    times[report].append(_seconds(tool, [str(run.folder), *report.split()]))
            for report, seconds in times.items():
                pairs = zip(seconds, times[_WITHOUT_LINES], strict=True)
                added = median(with_lines - without for with_lines, without in pairs)
                yield [size, name, f"`{report}`", f"{median(seconds):.2f} s", f"{added:+.2f} s"]
