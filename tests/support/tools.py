"""Drives the product from outside, as a user does."""

import fcntl
import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

ROOT = Path(__file__).parents[2]
PROJECTS = ROOT / "tests" / "projects"
INSTRUMENT = [sys.executable, "-m", "instrument"]
COMPILERS = {
    "gcc": ("gcc", "g++"),
    "clang": ("clang-19", "clang++-19"),
    "gcc-11": ("gcc-11", "g++-11"),
    "clang-14": ("clang-14", "clang++-14"),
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

fork_server = None  # conftest.py starts one for each worker.


def emulation(program):
    """The environment in which $EMULATOR runs a program for another processor."""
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
    """As SCALED in programs/cases.h."""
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
    if fork_server is None or not arguments or arguments[0] not in _FORKED_COMMANDS:
        return False
    return options.keys() <= {"cwd"} and fork_server.can_run(environment)


def instrument(*arguments, status=0, env=None, **options):
    """Runs the `instrument` command, with the options of `run`.

    Commands that only read and print run in a fork of a process that has imported the package.
    For a new process, use `run(*INSTRUMENT, ...)`.
    """
    environment = _environment_with(env)
    if not _may_fork(arguments, environment, options):
        return run(*INSTRUMENT, *arguments, status=status, env=env, **options)
    words = [str(word) for word in (*INSTRUMENT[1:], *arguments)]
    result = fork_server.run(words, environment, os.path.abspath(options.get("cwd", ".")))
    _check_status(result, status)
    return result


def refusal(*arguments, **options):
    """The one sentence with which a command turns down bad input."""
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


def compiler_options(compiler="gcc"):
    if compiler in TOOLCHAINS:
        return [f"-DCMAKE_TOOLCHAIN_FILE={TOOLCHAINS[compiler]}"]
    c, cxx = COMPILERS[compiler]
    return [f"-DCMAKE_C_COMPILER={c}", f"-DCMAKE_CXX_COMPILER={cxx}"]


def flag_options(flags):
    return [f"-DCMAKE_C_FLAGS={flags}", f"-DCMAKE_CXX_FLAGS={flags}"]


def configure(source, tree, *options, generator="Ninja", **how):
    return instrument("cmake", "-S", source, "-B", tree, "-G", generator, *options, **how)


def build(tree, *options):
    return run("cmake", "--build", tree, *options)


def write_project(folder, body="", before="", languages="C"):
    """A program `app` in which main calls `work` three times."""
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
    """What `report --format json` says."""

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
