"""CMake itself, as a large real program with a flat profile. It configures 2,000 targets."""

from collections.abc import Iterator
from statistics import median

from benchmarks import builds, counts, many_targets, slowdown

HEADING = (
    "compiler",
    "functions",
    "calls",
    "plain",
    "instrument",
    "quartiles",
    "sliced",
    "perf record",
    "perf record, sliced",
)
_JOB = builds.FOLDER / "cmake-job"

# The time should all be CMake's own. So it is told what it would ask the compiler, and is given
# a Ninja so old that it asks for nothing but the version.
_NINJA = "#!/bin/sh\necho 1.9.0\n"
_SETTINGS = {
    "CMAKE_MAKE_PROGRAM": _JOB / "ninja",
    "CMAKE_BUILD_TYPE": "Release",
    "CMAKE_C_COMPILER": "/bin/false",
    "CMAKE_C_COMPILER_FORCED": "ON",
    "CMAKE_C_COMPILER_ID_RUN": "ON",
    "CMAKE_C_COMPILER_ID": "GNU",
    "CMAKE_C_COMPILER_VERSION": "12.2.0",
    "CMAKE_C_STANDARD_COMPUTED_DEFAULT": "17",
    "CMAKE_C_EXTENSIONS_COMPUTED_DEFAULT": "ON",
    "CMAKE_EXECUTABLE_FORMAT": "ELF",
}

# CMake calls each of these functions through a table, once for each use of its command.
_COMMANDS = {
    "add_executable": "cmAddExecutableCommand",
    "add_library": "cmAddLibraryCommand",
    "add_subdirectory": "cmAddSubDirectoryCommand",
    "target_link_libraries": "cmTargetLinkLibrariesCommand",
}


def _write_job() -> list[str]:
    """Writes the project, and returns the arguments that configure it in the working folder."""
    many_targets.write_project(_JOB / "source")
    (_JOB / "ninja").write_text(_NINJA)
    (_JOB / "ninja").chmod(0o755)
    lines = [f'set({name} "{value}" CACHE STRING "")\n' for name, value in _SETTINGS.items()]
    (_JOB / "settings.cmake").write_text("".join(lines))
    return ["-GNinja", f"-C{_JOB / 'settings.cmake'}", f"-S{_JOB / 'source'}", "-Bbuild"]


def _expected_calls() -> dict[str, int]:
    text = "".join(path.read_text() for path in (_JOB / "source").rglob("CMakeLists.txt"))
    return {function: text.count(f"{command}(") for command, function in _COMMANDS.items()}


def rows(compilers: list[str], rounds: int) -> Iterator[list[str]]:
    """Yields how many functions ran and how often, and CPU time against the plain build."""
    arguments = _write_job()
    for compiler in compilers:
        plain = builds.build("cmake", compiler, "plain")
        ours = builds.build("cmake", compiler, "ours")
        entries = {
            "plain": (builds.PLAIN, plain, arguments),
            "instrument": (builds.OURS, ours, arguments),
            "perf record": (builds.PERF, plain, arguments),
        }
        with builds.Job(*entries["instrument"]) as outcome:
            calls = counts.require_exact(outcome, _expected_calls())

        plain_seconds, ratios = slowdown.interleaved(entries, rounds)
        sliced_rounds = min(rounds, slowdown.SLICED_ROUNDS)
        ours_sliced, perf_sliced = slowdown.sliced(list(entries.values()), sliced_rounds)
        yield [
            compiler,
            f"{len(calls):,}",
            f"{calls.total():,}",
            f"{plain_seconds:.2f} s",
            *slowdown.with_quartiles(ratios["instrument"]),
            ours_sliced,
            f"{median(ratios['perf record']):.2f}x",
            perf_sliced,
        ]
