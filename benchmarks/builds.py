"""Builds a workload in each of the ways that are compared, and runs it."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.sources import upstream

WORKLOADS_FOLDER = Path(__file__).parent / "workloads"
FOLDER = Path(__file__).parent.parent / "build" / "benchmarks"
# Each workload, and the source package that it needs.
WORKLOADS = {"json": None, "lua": "lua5.4", "leveldb": "leveldb", "threads": None}
# Packages of the sweep that were chosen before they were measured. Nothing is tuned for them.
UNTUNED = ("astyle", "cmark", "libsamplerate", "libyaml", "pugixml")
COMPILERS = {"gcc": ("gcc", "g++"), "clang": ("clang-19", "clang++-19")}
ANDROID = "android"  # as a compiler: the tests' stand-in for the NDK
INSTRUMENT = (sys.executable, "-m", "instrument")
PROFILES = "profiles"  # in a job's folder

_PACKAGES = {**WORKLOADS, "cmake": "cmake", "zstd": "libzstd", **{name: name for name in UNTUNED}}
_TOOLCHAINS = Path(__file__).parent.parent / "tests" / "projects" / "toolchains"
_ANDROID_TOOLCHAIN = _TOOLCHAINS.parent / "android" / "toolchain.cmake"
_FLAVOURS = {
    "plain": "",
    "debug": "-g -gdwarf-4",  # the plain build, with lines
    "no-tail-calls": "-fno-optimize-sibling-calls",
    "ours": "",
    "unpatched": "",
    "dormant": "",
    "gprof": "-pg",
    "xray": "-fxray-instrument -fxray-instruction-threshold=1",
}


def call(*command: str | Path) -> str:
    result = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if result.returncode:
        raise SystemExit(f"{' '.join(map(str, command))} failed:\n{result.stdout}{result.stderr}")
    return result.stdout


def _compiler_options(compiler: str) -> dict[str, str]:
    if compiler in COMPILERS:
        return dict(
            zip(("CMAKE_C_COMPILER", "CMAKE_CXX_COMPILER"), COMPILERS[compiler], strict=True)
        )
    if compiler == ANDROID:
        return {"CMAKE_TOOLCHAIN_FILE": str(_ANDROID_TOOLCHAIN), "PROCESSOR": "aarch64"}
    return {"CMAKE_TOOLCHAIN_FILE": str(_TOOLCHAINS / f"{compiler}.cmake")}


def configure_options(workload: str, compiler: str, flavour: str) -> list[str]:
    package = _PACKAGES.get(workload)
    options = {
        **_compiler_options(compiler),
        "CMAKE_C_FLAGS": f"-O2 -DNDEBUG {_FLAVOURS[flavour]}",
        "CMAKE_CXX_FLAGS": f"-O2 -DNDEBUG {_FLAVOURS[flavour]}",
        "ENABLE_PROFILING": "ON" if flavour in ("ours", "unpatched", "dormant") else "OFF",
        **({"INSTRUMENT_PATCHING": "OFF"} if flavour == "unpatched" else {}),
        **({"INSTRUMENT_DEFAULT_MODE": "off"} if flavour == "dormant" else {}),
        "UPSTREAM": upstream(package) if package else "",
    }
    source = str(WORKLOADS_FOLDER / workload)
    return ["-S", source, "-GNinja", *(f"-D{name}={value}" for name, value in options.items())]


def build(workload: str, compiler: str, flavour: str) -> Path:
    folder = FOLDER / f"{workload}-{compiler}-{flavour}"
    call(*INSTRUMENT, "cmake", "-B", folder, *configure_options(workload, compiler, flavour))
    call("cmake", "--build", folder)
    return folder / "workload"


def build_generated(name: str, files: Mapping[str, str]) -> Path:
    """Builds a project with the switch on. `files` has the text of each, by its name."""
    source, tree = FOLDER / name / "source", FOLDER / name / "build"
    source.mkdir(parents=True, exist_ok=True)
    for file, text in files.items():
        if not (source / file).exists() or (source / file).read_text() != text:
            (source / file).write_text(text)
    call(*INSTRUMENT, "cmake", "-S", source, "-B", tree, "-GNinja", "-DENABLE_PROFILING=ON")
    call("cmake", "--build", tree)
    return tree / "workload"


@dataclass(frozen=True)
class Tool:
    """One way to run a workload. Whatever it writes goes to the working folder."""

    flavour: str
    launcher: tuple[str, ...] = ()
    environment: Mapping[str, str] = field(default_factory=dict)


Entry = tuple[Tool, Path, Sequence[str]]  # with a program, and its arguments

PLAIN = Tool("plain")
OURS = Tool("ours", environment={"INSTRUMENT_OUTPUT": PROFILES, "INSTRUMENT_MODE": "adaptive"})
EXACT = Tool("ours", environment={"INSTRUMENT_OUTPUT": PROFILES, "INSTRUMENT_MODE": "exact"})
OFF = Tool("ours", environment={"INSTRUMENT_MODE": "off"})
DORMANT = Tool("dormant")
GPROF = Tool("gprof")
UFTRACE = Tool("gprof", ("uftrace", "record", "--no-libcall", "--no-event"))
XRAY = Tool(
    "xray",
    environment={"XRAY_OPTIONS": "patch_premain=true xray_mode=xray-basic xray_logfile_base=xray-"},
)
PERF = Tool("plain", ("perf", "record", "-q", "-N", "-e", "cpu-clock"))


@dataclass(frozen=True)
class Outcome:
    cpu_seconds: float  # user and system, the tool's own processes included
    output: str
    folder: Path
    seconds: float
    peak_bytes: int


class Job:
    """A workload that is running, in a folder of its own.

    Where a program's pages lie in memory can change its speed by a tenth, and they stay there while
    its file is cached. So with `is_timed`, each job runs a new copy of a workload. The copy lies
    beside the original, because CMake looks for its modules from there.
    """

    def __init__(
        self, tool: Tool, program: Path, arguments: Sequence[str] = (), is_timed: bool = False
    ) -> None:
        self._folder = Path(tempfile.mkdtemp(prefix="instrument-benchmark-"))
        self._copy = None
        if is_timed and program.name == "workload":
            self._copy = program.resolve().with_name(self._folder.name)
            program = Path(shutil.copy(program, self._copy))
        self._command = [*tool.launcher, str(program), *arguments]
        self._started = time.perf_counter()
        with (self._folder / "output").open("w") as output:
            environment = {**os.environ, **tool.environment}
            self._process = subprocess.Popen(
                self._command, cwd=self._folder, env=environment, stdout=output
            )

    def __enter__(self) -> Outcome:
        _, status, usage = os.wait4(self._process.pid, 0)
        seconds = time.perf_counter() - self._started
        self._process.returncode = os.waitstatus_to_exitcode(status)
        if self._process.returncode:
            raise SystemExit(f"{' '.join(self._command)} failed; see {self._folder}")
        output = (self._folder / "output").read_text()
        cpu_seconds = usage.ru_utime + usage.ru_stime
        return Outcome(cpu_seconds, output, self._folder, seconds, 1024 * usage.ru_maxrss)

    def __exit__(self, *error: object) -> None:
        shutil.rmtree(self._folder)
        if self._copy:
            self._copy.unlink()
