"""Configuring and building a project of 2,000 targets."""

import resource
import shutil
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from benchmarks import builds

HEADING = ("compiler", "step", "plain, with -g", "ON", "ratio", "in CPU time")
_FOLDERS, _LIBRARIES, _FUNCTIONS, _ROUNDS = 100, 18, 12, 3
_BUILT_FOLDERS = 5  # all are alike, and the whole takes minutes
_STEPS = ("configure", "the first target, with the runtime", "100 more targets")
_FUNCTION = """
long {name}(const char *text, long size) {{
    long sum = 0;
    for (long at = 0; at < size; at++)
        sum += strchr("{name}", text[at]) ? text[at] * at : strtol(text + at, NULL, 10);
    return printf("%ld", sum);
}}
"""


def write_project(top: Path) -> None:
    """Writes 100 folders, each with a chain of static libraries, a shared one and a program."""
    lines = ["cmake_minimum_required(VERSION 3.22)", "project(many C)"]
    for group in range(_FOLDERS):
        folder = top / f"part{group}"
        folder.mkdir(parents=True, exist_ok=True)
        lines.append(f"add_subdirectory(part{group})")
        own, names = [], [f"part{group}_{number}" for number in range(_LIBRARIES + 2)]
        for number, name in enumerate(names):
            headers = "".join(f"#include <{each}.h>\n" for each in ("stdio", "stdlib", "string"))
            text = "".join(_FUNCTION.format(name=f"{name}_{n}") for n in range(_FUNCTIONS))
            if name == names[-1]:
                text += f"long {names[0]}_0(const char *, long);\n"
                text += f'int main() {{ {names[0]}_0("", 0); }}\n'
                own.append(f"add_executable({name} {name}.c)")
            else:
                own.append(
                    f"add_library({name} {'SHARED' if name == names[-2] else 'STATIC'} {name}.c)"
                )
            own += [f"target_link_libraries({name} PUBLIC {names[number - 1]})"] * bool(number)
            (folder / f"{name}.c").write_text(headers + text)
        (folder / "CMakeLists.txt").write_text("\n".join(own) + "\n")
    (top / "CMakeLists.txt").write_text("\n".join(lines) + "\n")


def _timed(*command: str | Path) -> tuple[float, float]:
    def clocks() -> tuple[float, float]:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.perf_counter(), usage.ru_utime + usage.ru_stime

    before = clocks()
    builds.call(*command)
    after = clocks()
    return after[0] - before[0], after[1] - before[1]


def _steps(top: Path, compiler: str, is_on: bool) -> list[tuple[float, float]]:
    shutil.rmtree(top / "build", ignore_errors=True)
    options = [f"-S{top}/source", f"-B{top}/build", "-GNinja", "-DCMAKE_BUILD_TYPE=RelWithDebInfo"]
    options.append(f"-DCMAKE_C_COMPILER={builds.COMPILERS[compiler][0]}")
    cmake = (*builds.INSTRUMENT, "cmake", "-DENABLE_PROFILING=ON") if is_on else ("cmake",)
    build = ("cmake", "--build", top / "build", "--target")
    return [
        _timed(*cmake, *options),
        _timed(*build, f"part{_FOLDERS - 1}_0"),
        _timed(*build, *(f"part{group}/all" for group in range(_BUILT_FOLDERS))),
    ]


def rows(compilers: list[str]) -> Iterator[list[str]]:
    top = builds.FOLDER / "many-targets"
    write_project(top / "source")
    for compiler in compilers:
        rounds = [[_steps(top, compiler, is_on) for is_on in (False, True)] for _ in range(_ROUNDS)]
        for step, name in enumerate(_STEPS):
            pairs = [(plain[step], ours[step]) for plain, ours in rounds]
            times = (median(pair[side][0] for pair in pairs) for side in (0, 1))
            ratios = (
                median(ours[clock] / plain[clock] for plain, ours in pairs) for clock in (0, 1)
            )
            yield [compiler, name, *(f"{t:.1f} s" for t in times), *(f"{r:.2f}x" for r in ratios)]
