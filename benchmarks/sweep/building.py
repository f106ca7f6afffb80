"""Builds one package in one way, runs its tests, and notes what came of it."""

import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from xml.etree import ElementTree

from benchmarks.sources import CACHE, debian_package
from benchmarks.sweep.debian import build_environment, cmake_options, listed_packages
from instrument.base.folders import DATA

FOLDER = CACHE / "sweep"
_CCACHE = FOLDER / ".ccache"

_OPTIONS = ("-DCMAKE_BUILD_TYPE=Release", "-DFETCHCONTENT_FULLY_DISCONNECTED=ON")
_BINARY_MARKS = (b"\x7fELF", b"!<ar")
_ENVIRONMENT = {
    "PATH": "/usr/bin:/usr/sbin:/bin:/sbin",  # Debian's own CMake and Python
    "LC_ALL": "C.UTF-8",
    "SOURCE_DATE_EPOCH": "1700000000",
    "QT_QPA_PLATFORM": "offscreen",
    "QT_HASH_SEED": "0",
    # Only the runtime goes through the cache, so that it is compiled once.
    "INSTRUMENT_LAUNCHER": "ccache",
    "CCACHE_DIR": str(_CCACHE),
    "INSTRUMENT_RUN": "sweep",
}
# Other people's builds and tests run as a plain user, with no network, and can write only to their
# own folders.
_SANDBOX = (
    *("bwrap", "--unshare-all", "--unshare-user", "--uid", "1000", "--gid", "1000"),
    *("--die-with-parent", "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"),
    *("--tmpfs", "/tmp", "--ro-bind", str(DATA), str(DATA)),
)
_STEP_SECONDS = 300  # for each of configure, build and test
_HELP_SECONDS = 5
_MOST_TESTS = 100  # of a package that has more, every second, third and so on is run


@dataclass
class Outcome:
    """What one build of a package gave."""

    is_built: bool = False
    binaries: dict[str, str] = field(default_factory=dict)  # each one's hash, by its path
    tests: dict[str, bool] = field(default_factory=dict)  # whether each passed, by its name
    has_own_tests: bool = False  # whether it has tests that run the code that it builds
    counted_functions: int = 0  # the profile's functions that have a name and a count
    warnings: list[str] = field(default_factory=list)  # the report's

    def save(self, path: Path) -> None:
        """Writes the outcome as JSON."""
        path.write_text(json.dumps(asdict(self), indent=1))

    @staticmethod
    def load(path: Path) -> "Outcome":
        """Reads what `save` wrote."""
        return Outcome(**json.loads(path.read_text()))


class Workspace:
    """The folders in which a package is built. Each build starts afresh, at the same paths."""

    def __init__(self, package: str, way: str) -> None:
        """`way` names the log."""
        self.top = FOLDER / package / "work"
        self.tree = self.top / "build"
        self._package = package
        self._log = FOLDER / package / f"{way}.log"
        self._environment = {**_ENVIRONMENT, "HOME": str(self.top)}
        self._environment |= build_environment(debian_package(package))

    def remove(self) -> None:
        """Deletes the folders."""
        shutil.rmtree(self.top, ignore_errors=True)

    def build(self, options: Sequence[str]) -> Outcome:
        """Configures with Debian's options and then `options`, and builds."""
        self.remove()
        source = self.top / "source"
        shutil.copytree(debian_package(self._package), source, symlinks=True)
        self._log.write_text("")
        configure = ["cmake", "-S", str(source), "-B", str(self.tree), *_OPTIONS]
        configure += [*cmake_options(source), *listed_packages().get(self._package, ()), *options]
        if not self._run(configure) or not self._run(["cmake", "--build", str(self.tree)]):
            return Outcome()
        return Outcome(is_built=True, binaries=self._hash_binaries())

    def test(self, outcome: Outcome) -> None:
        """Runs the package's tests. If none uses the package's code, it runs each program too."""
        linked = []
        for name in outcome.binaries:
            # An ON build keeps a NAME.debug of each binary, for the names in its profiles.
            if not name.endswith((".o", ".a", ".bin", ".debug")) and "/CompilerId" not in name:
                linked.append(self.top / name)
        # A file's access time tells, with no help from the profiler, whether the tests used it.
        for path in linked:
            os.utime(path, ns=(0, path.stat().st_mtime_ns))

        report = self.top / "tests.xml"
        command = ["ctest", "--output-on-failure", "--output-junit", str(report)]
        self._run([*command, "-I", f"1,,{self._test_stride()}"])
        if report.exists():
            for case in ElementTree.parse(report).iter("testcase"):
                outcome.tests[case.attrib["name"]] = case.get("status") == "run"
        outcome.has_own_tests = any(path.exists() and path.stat().st_atime for path in linked)
        if outcome.has_own_tests:
            return
        # Some packages give their programs no search path.
        libraries = sorted({str(path.parent) for path in linked if ".so" in path.suffixes})
        with_libraries = ["env", f"LD_LIBRARY_PATH={':'.join(libraries)}"]
        for path in linked:
            if ".so" not in path.suffixes and path.is_relative_to(self.tree):
                passed = self._run([*with_libraries, str(path), "--help"], _HELP_SECONDS)
                outcome.tests[f"{path.relative_to(self.tree)} --help"] = passed

    def _test_stride(self) -> int:
        self._run(["ctest", "--show-only"])
        totals = re.findall(rb"Total Tests: (\d+)", self._log.read_bytes())
        return int(totals[-1]) // _MOST_TESTS + 1 if totals else 1

    def read_profile(self, outcome: Outcome) -> None:
        """Reports on what the tests recorded, in the build tree or beside it."""
        folders = {str(path.parent) for path in self.top.rglob("*.iprof")}
        report = self.top / "report.json"
        command = [sys.executable, "-m", "instrument", "report", *folders, "-o", str(report)]
        if not folders or not self._run(command):
            return
        data = json.loads(report.read_text())
        outcome.warnings = data["warnings"]
        for frame in data["frames"]:
            if frame["kind"] == "function" and frame["calls"] and "+0x" not in frame["name"]:
                outcome.counted_functions += 1

    def _run(self, command: Sequence[str], seconds: int = _STEP_SECONDS) -> bool:
        self.tree.mkdir(exist_ok=True)
        _CCACHE.mkdir(exist_ok=True)
        sandbox = list(_SANDBOX)
        for folder in (self.top, _CCACHE):
            sandbox += ["--bind", str(folder), str(folder)]
        limit = ["timeout", "--kill-after=5", str(seconds)]
        with self._log.open("a") as log:
            result = subprocess.run(
                [*sandbox, *limit, *command],
                cwd=self.tree,
                env=self._environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        return result.returncode == 0

    def _hash_binaries(self) -> dict[str, str]:
        hashes = {}
        for path in sorted(self.top.rglob("*")):
            if path.is_file() and not path.is_symlink():
                content = path.read_bytes()
                if content.startswith(_BINARY_MARKS):
                    hashes[str(path.relative_to(self.top))] = hashlib.sha256(content).hexdigest()
        return hashes
