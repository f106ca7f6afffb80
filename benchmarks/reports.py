"""Whole `instrument report` commands, on profiles that generated programs recorded."""

import shutil
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from playwright.sync_api import Page, sync_playwright

from benchmarks import builds

HEADING = ("functions", "call paths", "table", "memory", "page", "its size")
MERGE_HEADING = ("profiles", "kind", "CPU time", "memory")
PAGE_HEADING = ("step", "median", "slowest", "CPU time of the page's thread")
_SIZES = (10, 5_000, 50_000)
_DRIVERS, _FAN_OUT, _IN_A_FILE, _ROUNDS = 4, 8, 5_000, 5
_COMMAND = Path(sys.prefix, "bin/instrument")
_PRELUDE = "namespace engine { template <class T> struct Context { T work; };\n"

_PAUSE_SECONDS = 0.3  # as a reader makes, so that no step waits for the frame of the one before
_OPENING = "open, and select a row"
# What a reader does, in this order.
_STEPS = {
    "select a row": "all('#rows tbody tr:not(.chosen)')[1].click()",
    "zoom in": "all('#zoom-in')[0].click()",
    "zoom out": "all('#zoom-out')[0].click()",
    "search, matching all": "search('s')",
    "search, matching some": "search('engine::stage_12')",
    "search, with arguments": "search('stage_1(Context<long>')",
    "clear the search": "search('')",
    "sort by name": "all('#sort-name')[0].click()",
    "turn bottom-up": "all('#bottom-up')[0].click()",
}
_UNTIL_PAINTED = """async () => {
    const all = (selector) => document.querySelectorAll(selector);
    const search = (text) => {
        all('#search')[0].value = text;
        all('#search')[0].dispatchEvent(new Event('input'));
    };
    const start = performance.now();
    %s;
    await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
    return (performance.now() - start) / 1000;
}"""

_Timings = dict[str, list[tuple[float, float]]]  # by step, each round's seconds and CPU seconds


def _sources(functions: int) -> dict[str, str]:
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
    return files


def _recorded(functions: int) -> Path:
    program = builds.build_generated(f"large-{functions}", _sources(functions))
    runs = program.parent.with_name("runs")
    shutil.rmtree(runs, ignore_errors=True)
    with builds.Job(builds.EXACT, program) as outcome:
        return Path(shutil.copytree(outcome.folder / "profiles", runs))


def _report(*arguments: str | Path) -> tuple[float, int]:
    figures = []
    for _ in range(_ROUNDS):
        with builds.Job(builds.PLAIN, _COMMAND, ["report", *map(str, arguments)]) as outcome:
            figures.append((outcome.seconds, outcome.peak_bytes))
    return median(seconds for seconds, _ in figures), max(peak for _, peak in figures)


class _Timer:
    """Times steps in one page, by the clock and by the CPU time of the page's own thread."""

    def __init__(self, page: Page, timings: _Timings) -> None:
        self._timings = timings
        self._session = page.context.new_cdp_session(page)
        self._session.send("Performance.enable", {"timeDomain": "threadTicks"})
        self._cpu_before = self._cpu()

    def _cpu(self) -> float:
        metrics = self._session.send("Performance.getMetrics")["metrics"]
        return float(next(each["value"] for each in metrics if each["name"] == "ThreadTime"))

    def add(self, step: str, seconds: float) -> None:
        cpu = self._cpu()
        self._timings.setdefault(step, []).append((seconds, cpu - self._cpu_before))
        self._cpu_before = cpu


def _page_timings(file: Path) -> _Timings:
    """A page is usable once it has answered a click on a row."""
    timings: _Timings = {}
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for _ in range(_ROUNDS):
            with browser.new_page(viewport={"width": 1280, "height": 800}) as page:
                timer = _Timer(page, timings)
                start = time.perf_counter()
                page.goto(file.as_uri())
                page.locator("body[aria-busy=false]").wait_for()
                page.evaluate(_UNTIL_PAINTED % _STEPS["select a row"])
                timer.add(_OPENING, time.perf_counter() - start)
                for step, script in _STEPS.items():
                    time.sleep(_PAUSE_SECONDS)
                    timer.add(step, page.evaluate(_UNTIL_PAINTED % script))
    return timings


def page_rows() -> Iterator[list[str]]:
    """The page of the largest profile, in Chromium."""
    runs = _recorded(_SIZES[-1])
    page = runs.with_name("page.html")
    builds.call(_COMMAND, "report", runs, "-o", page)
    for step, rounds in _page_timings(page).items():
        seconds, cpu = zip(*rounds, strict=True)
        figures = (median(seconds), max(seconds), median(cpu))
        yield [step, *(f"{1000 * figure:,.0f} ms" for figure in figures)]


def rows() -> Iterator[list[str]]:
    for functions in _SIZES:
        runs = _recorded(functions)
        page = runs.with_name("page.html")
        table, peak = _report(runs, "-f", "table")
        making, _ = _report(runs, "-o", page)
        sizes = [f"{functions:,}", f"{_DRIVERS * functions:,}"]
        of_table = [f"{table:.2f} s", f"{peak / 1e6:.0f} MB"]
        yield [*sizes, *of_table, f"{making:.2f} s", f"{page.stat().st_size / 1e6:.1f} MB"]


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
            with builds.Job(builds.PLAIN, _COMMAND, ["report", str(folder), "-f", "table"]) as run:
                seconds, peak = run.cpu_seconds, run.peak_bytes
            shutil.rmtree(folder)
            yield [f"{count:,}", kind, f"{seconds:.1f} s", f"{peak / 1e6:.0f} MB"]
