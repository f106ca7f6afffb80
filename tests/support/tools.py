"""Drives the product from outside, as a user does."""

import fcntl
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.support import forks

ROOT = Path(__file__).parents[2]
PROJECTS = ROOT / "tests" / "projects"
INSTRUMENT = [sys.executable, "-m", "instrument"]
COMPILERS = {
    "gcc": ("gcc", "g++"),
    "clang": ("clang-19", "clang++-19"),
    "gcc-11": ("gcc-11", "g++-11"),
    "clang-14": ("clang-14", "clang++-14"),
    "newest-gcc": (f"{sys.prefix}/newest-gcc/bin/gcc", f"{sys.prefix}/newest-gcc/bin/g++"),
    "newest-clang": (
        f"{sys.prefix}/newest-clang/bin/clang",
        f"{sys.prefix}/newest-clang/bin/clang++",
    ),
}
# For other machines and other C libraries.
TOOLCHAINS = {path.stem: path for path in sorted((PROJECTS / "toolchains").glob("*.cmake"))}
_EMULATED = {183: "aarch64", 243: "riscv64"}  # by ELF's numbers
CMAKES = {
    "3.22": Path(sys.prefix, "oldest-cmake/cmake/data/bin/cmake"),
    "4": Path(sys.prefix, "bin/cmake"),
}
CMAKE_PROGRAMS = Path(sysconfig.get_path("platlib"), "cmake/data/bin")
ON = "-DENABLE_PROFILING=ON"
_FORKED_COMMANDS = ("report", "diff", "verify", "explain", "matrix")

# Stands in for Python in a configure. Another copy of the package needs a process of its own.
_GENERATOR_PYTHON = """#!/bin/sh
[ "$1" = {generator} ] || exec {python} "$@"
exec {client} "$@"
"""

_server = None  # See forking_commands.


@contextmanager
def forking_commands():
    """Runs the server in whose forks `instrument` and `configure` save Python's start-up time."""
    global _server
    preload = ROOT / "tests" / "support" / "preload_instrument.py"
    with forks.serving(sys.executable, preload, os.environ) as _server:
        script = _GENERATOR_PYTHON.format(
            generator=shlex.quote(str(ROOT / "cmake" / "generator.py")),
            python=shlex.quote(sys.executable),
            client=shlex.join(_server.command),
        )
        _generator_python().write_text(script)
        _generator_python().chmod(0o755)
        yield
    _server = None


def _generator_python():
    return Path(_server.address).with_name("python")


def emulation(program):
    """Returns the environment in which $EMULATOR runs a program, or none if it is native."""
    head = b""
    if isinstance(program, Path) and program.is_file():
        with program.open("rb") as stream:
            head = stream.read(20)
    processor = _EMULATED.get(head[18]) if head.startswith(b"\x7fELF") else None
    if not processor:
        return {}
    found = {
        "EMULATOR": shutil.which(f"qemu-{processor}") or f"qemu-{processor}",
        "QEMU_LD_PREFIX": f"/usr/{processor}-linux-gnu",
    }
    # The architecture's own cipher for return addresses is very slow to emulate.
    return found | ({"QEMU_CPU": "max,pauth-impdef=on"} if processor == "aarch64" else {})


def scaled(program, count):
    """Returns the count that SCALED in programs/cases.h gives: less under an emulator."""
    return count // 20 if emulation(program) else count


def _environment_with(additions):
    environment = dict(os.environ)
    for name, value in (additions or {}).items():
        environment[name] = str(value)
    return environment


def _check_status(result, status):
    assert status is None or result.returncode == status, result.stdout + result.stderr


def run(*command, status=0, env=None, **options):
    """Runs a command, which must end with `status` unless that is None. `env` adds variables."""
    if emulated := emulation(command[0]):
        command, env = (emulated["EMULATOR"], *command), {**emulated, **(env or {})}
    result = subprocess.run(
        [str(part) for part in command],
        env=_environment_with(env),
        capture_output=True,
        text=True,
        errors="replace",
        timeout=600,
        **options,
    )
    _check_status(result, status)
    return result


def _may_fork(arguments, environment, options):
    """Tells whether the fork server can run this `instrument` command as a new process would."""
    if _server is None or not arguments or arguments[0] not in _FORKED_COMMANDS:
        return False
    return options.keys() <= {"cwd"} and _server.can_run(environment)


def instrument(*arguments, status=0, env=None, **options):
    """Runs the `instrument` command, with the options of `run`.

    Commands that only read and print run in a fork of a process that has imported the package.
    For a new process, use `run(*INSTRUMENT, ...)`.
    """
    environment = _environment_with(env)
    if not _may_fork(arguments, environment, options):
        return run(*INSTRUMENT, *arguments, status=status, env=env, **options)
    words = [str(word) for word in (*INSTRUMENT[1:], *arguments)]
    result = _server.run(words, environment, os.path.abspath(options.get("cwd", ".")))
    _check_status(result, status)
    return result


def refusal(*arguments, **options):
    """Runs a command that must turn down its input, and returns the one sentence that it says."""
    result = instrument(*arguments, status=2, **options)
    assert result.stdout == ""
    (sentence,) = result.stderr.splitlines()
    assert sentence.startswith("instrument: ")
    return sentence


def once(folder, fill):
    """Fills a folder once for all tests and workers."""
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "done").exists():
            fill(folder)
            (folder / "done").touch()
    return folder


def quick_only_for(quick, names):
    """Returns `names` as a test's parameters. Those that are not in `quick` are marked slow."""
    parameters = []
    for name in names:
        marks = [] if name in quick else [pytest.mark.slow]
        parameters.append(pytest.param(name, marks=marks))
    return parameters


def compiler_options(compiler="gcc"):
    """Returns the CMake options that choose one of COMPILERS or TOOLCHAINS."""
    if compiler in TOOLCHAINS:
        return [f"-DCMAKE_TOOLCHAIN_FILE={TOOLCHAINS[compiler]}"]
    c, cxx = COMPILERS[compiler]
    return [f"-DCMAKE_C_COMPILER={c}", f"-DCMAKE_CXX_COMPILER={cxx}"]


def flag_options(flags):
    """Returns the CMake options that give both C and C++ these flags."""
    return [f"-DCMAKE_C_FLAGS={flags}", f"-DCMAKE_CXX_FLAGS={flags}"]


def configure(source, tree, *options, generator="Ninja", env=None, **how):
    """Runs `instrument cmake`, with the options of `run`. The planner runs in the fork server."""
    environment = _environment_with(env)
    if _server and _server.can_run(environment):
        environment.setdefault("INSTRUMENT_PYTHON", _generator_python())
    arguments = ("-S", source, "-B", tree, "-G", generator, *options)
    return instrument("cmake", *arguments, env=environment, **how)


def build(tree, *options):
    """Builds a configured tree, which must succeed."""
    return run("cmake", "--build", tree, *options)


def write_project(folder, body="", before="", languages="C"):
    """Writes a project whose program `app` calls `work` three times.

    `before` goes above its project() call, and `body` at the end of its CMakeLists.txt.
    """
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "main.c").write_text(
        '__attribute__((noinline)) void work(void) { __asm__ volatile(""); }\n'
        "int main(void) { work(); work(); work(); return 0; }\n"
    )
    (folder / "CMakeLists.txt").write_text(
        f"cmake_minimum_required(VERSION 3.22)\n{before}\nproject(small {languages})\n"
        f"add_executable(app main.c)\n{body}\n"
    )
    return folder


class Report:
    """Runs `instrument report --format json`. `report[name]` is the one frame of that name."""

    def __init__(self, *arguments, **options):
        self.data = json.loads(instrument("report", *arguments, "-f", "json", **options).stdout)
        self.frames = self.data["frames"]
        self.complete = self.data["complete"]
        self.warnings = " ".join(self.data["warnings"])
        self.names = {frame["id"]: frame["name"].partition("(")[0] for frame in self.frames}

    def __getitem__(self, name):
        (frame,) = (frame for frame in self.frames if self.names[frame["id"]] == name)
        return frame

    @property
    def calls(self):
        """The number of calls, by the name of each frame that has one."""
        counts = {}
        for frame in self.frames:
            if frame["calls"] is not None:
                name = self.names[frame["id"]]
                counts[name] = counts.get(name, 0) + frame["calls"]
        return counts

    @property
    def paths(self):
        """The tree's nodes, by paths like `main/branch/leaf`."""
        paths = []
        for node in self.data["tree"]:
            above = "" if node["parent"] is None else paths[node["parent"]] + "/"
            paths.append(above + self.names[node["frame"]])
        return dict(zip(paths, self.data["tree"], strict=True))


def profile(folder, *command, mode="adaptive", status=0, env=None):
    """Runs a program, which must add nothing to standard error, and reports on it."""
    environment = {"INSTRUMENT_OUTPUT": folder, "INSTRUMENT_MODE": mode, **(env or {})}
    result = run(*command, env=environment, status=status)
    assert re.sub(r"qemu: uncaught target signal.*\n", "", result.stderr) == ""
    report = Report(folder)
    report.output = result.stdout
    return report
