"""Whole `instrument report` commands, on profiles that generated programs recorded."""

import shutil
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from playwright.sync_api import sync_playwright

from benchmarks import builds

HEADING = ("functions", "call paths", "table", "memory", "page", "its size", "usable after")
MERGE_HEADING = ("profiles", "kind", "time", "memory")
_SIZES = (10, 5_000, 50_000)
_DRIVERS, _FAN_OUT, _IN_A_FILE, _ROUNDS = 4, 8, 5_000, 5
_COMMAND = Path(sys.prefix, "bin/instrument")
_PRELUDE = "namespace engine { template <class T> struct Context { T work; };\n"


def _write_sources(folder: Path, functions: int) -> None:
    """A tree of functions, which each driver calls whole."""

    def signature(number: int) -> str:
        return f"void stage_{number}(Context<long> &context)"

    files = {"CMakeLists.txt": "cmake_minimum_required(VERSION 3.22)\nproject(large CXX)\n"}
    for start in range(0, functions, _IN_A_FILE):
        lines = [_PRELUDE]
        for number in range(start, min(start + _IN_A_FILE, functions)):
            called = range(_FAN_OUT * number + 1, min(_FAN_OUT * (number + 1) + 1, functions))
            body = "".join(f"{signature(each)}; stage_{each}(context); " for each in called)
            lines.append(f"{signature(number)} {{ context.work++; {body}}}\n")
        files[f"part{start}.cpp"] = "".join(lines) + "}\n"
    drivers = "".join(
        f"void drive{n}() {{ Context<long> c{{}}; stage_0(c); }}\n" for n in range(_DRIVERS)
    )
    calls = "".join(f"engine::drive{n}(); " for n in range(_DRIVERS))
    files["main.cpp"] = f"{_PRELUDE}{signature(0)};\n{drivers}}}\nint main() {{ {calls}}}\n"
    files["CMakeLists.txt"] += f"add_executable(workload {' '.join([*files][1:])})\n"
    folder.mkdir(parents=True, exist_ok=True)
    for name in (name for name in files if not (folder / name).exists()):
        (folder / name).write_text(files[name])


def _recorded(functions: int) -> Path:
    folder = builds.FOLDER / f"large-{functions}"
    _write_sources(folder / "source", functions)
    options = ("-S", folder / "source", "-B", folder / "build", "-GNinja", "-DENABLE_PROFILING=ON")
    builds.call(*builds.INSTRUMENT, "cmake", *options)
    builds.call("cmake", "--build", folder / "build")
    shutil.rmtree(folder / "runs", ignore_errors=True)
    with builds.Job(builds.EXACT, folder / "build" / "workload") as outcome:
        return Path(shutil.copytree(outcome.folder / "profiles", folder / "runs"))


def _report(*arguments: str | Path) -> tuple[float, int]:
    figures = []
    for _ in range(_ROUNDS):
        with builds.Job(builds.PLAIN, _COMMAND, ["report", *map(str, arguments)]) as outcome:
            figures.append((outcome.seconds, outcome.peak_bytes))
    return median(seconds for seconds, _ in figures), max(peak for _, peak in figures)


def _seconds_until_usable(file: Path) -> float:
    """From opening the page until a click on a row has been answered."""
    seconds = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for _ in range(_ROUNDS):
            with browser.new_page() as page:
                start = time.perf_counter()
                page.goto(file.as_uri())
                page.locator("#frames tbody tr").nth(1).click()
                page.locator("#frames tr.chosen:nth-child(2)").wait_for()
                seconds.append(time.perf_counter() - start)
    return median(seconds)


def rows() -> Iterator[list[str]]:
    for functions in _SIZES:
        runs = _recorded(functions)
        page = runs.with_name("page.html")
        (table, peak), (making, _) = _report(runs, "-f", "table"), _report(runs, "-o", page)
        yield [
            *(
                f"{functions:,}",
                f"{_DRIVERS * functions:,}",
                f"{table:.2f} s",
                f"{peak / 1e6:.0f} MB",
            ),
            *(f"{making:.2f} s", f"{page.stat().st_size / 1e6:.1f} MB"),
            f"{_seconds_until_usable(page):.1f} s",
        ]


def merge_rows() -> Iterator[list[str]]:
    """Each profile has 100 functions on 400 call paths."""
    runs = _recorded(100)
    stored = runs.with_name("stored.json")
    builds.call(_COMMAND, "report", runs, "-o", stored)
    for kind, file in (("JSON", stored), ("recordings", next(runs.rglob("*.iprof")))):
        for count in (250, 1_000, 4_000):
            folder = runs.with_name("copies")
            folder.mkdir()
            for number in range(count):
                shutil.copy(file, folder / f"{number}{file.suffix}")
            seconds, peak = _report(folder, "-f", "table")
            shutil.rmtree(folder)
            yield [f"{count:,}", kind, f"{seconds:.1f} s", f"{peak / 1e6:.0f} MB"]
