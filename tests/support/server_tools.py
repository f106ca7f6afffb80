"""Builds tests/projects/servers, and compares its profiled programs with the plain ones."""

import difflib
import os
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import pytest

from instrument.profile.merge import merged_tree
from instrument.profile.totals import flat_rows
from instrument.readers.load import load
from tests.support.tools import PROJECTS, compiler_options, flag_options, quick_only_for, run

SOURCE = PROJECTS / "servers"
HOT = 20_000
FRESH_FUNCTIONS = 400
NOBODY = 65534


@dataclass(frozen=True)
class Variant:
    """A way to build the project. `plain` names the variant whose OFF build it is compared with."""

    compiler: str
    plain: str
    options: tuple[str, ...] = ()
    profiled_options: tuple[str, ...] = ()
    flags: str = "-O2"


_CONVENTIONS = "-DWITH_CONVENTIONS=ON"
_ONLY_CONVENTIONS = "-DWITH_CONVENTIONS=ONLY"
_CROWD = "-DWITH_CROWD=ON"
_UNPATCHED = "-DINSTRUMENT_PATCHING=OFF"
VARIANTS = {
    "gcc": Variant("gcc", "gcc", (_CONVENTIONS,), (_CROWD,)),
    "clang": Variant("clang", "clang", (_CONVENTIONS,), (_CROWD,)),
    "static": Variant("gcc", "static", ("-DSTATIC_ONLY=ON",), flags="-O2 -static"),
    "gcc-unpatched": Variant("gcc", "gcc", (_CONVENTIONS,), (_UNPATCHED,)),
    "aarch64": Variant("aarch64-gcc", "aarch64"),
    "clang-unpatched": Variant("clang", "clang", (_CONVENTIONS,), (_UNPATCHED, _ONLY_CONVENTIONS)),
    "aarch64-clang": Variant("aarch64-clang", "aarch64-clang", (_ONLY_CONVENTIONS,)),
}
BOTH_COMPILERS = ("gcc", "clang")
NATIVE_DYNAMIC = (*BOTH_COMPILERS, "gcc-unpatched")
NATIVE = (*NATIVE_DYNAMIC, "static")
DYNAMIC = (*NATIVE_DYNAMIC, "aarch64")
EVERY = (*NATIVE, "aarch64")
# For what does not depend on how the hooks are connected.
NATIVE_PATCHED = (*BOTH_COMPILERS, "static")
PATCHED = (*NATIVE_PATCHED, "aarch64")

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can change its user or root")


def on_variants(*names):
    """Runs a test that uses the `servers` fixture once for each of these variants."""
    return pytest.mark.parametrize("servers", quick_only_for(["gcc"], names), indirect=True)


class Recording:
    """The figures of a report, read in this process because there are hundreds to read."""

    def __init__(self, folder):
        profile = load([folder])
        self.complete = profile.complete
        self.warnings = " ".join(profile.warnings)
        self.calls = Counter()
        self.samples = Counter()
        for row in flat_rows(profile, merged_tree(profile)):
            self.calls[row.frame.name] += row.calls or 0
            self.samples[row.frame.name] += row.samples or 0

    def tally(self, prefix):
        """Maps each number of calls to how many functions with this prefix have it."""
        return Counter(calls for name, calls in self.calls.items() if name.startswith(prefix))

    def assert_stopped_for(self, cause):
        """Checks that the report says when recording stopped, and why."""
        assert re.search(r"stopped recording after [0-9.]+ .?s", self.warnings), self.warnings
        assert cause in self.warnings, self.warnings
        assert not self.complete, "the profile is said to be complete"


def _difference(plain, profiled):
    lines = difflib.unified_diff(plain.splitlines(), profiled.splitlines(), "OFF", "ON", n=0)
    return "\n".join(line.rstrip() for line in lines)


@dataclass(frozen=True)
class Servers:
    """The two build trees of a variant, and the folder to which its programs write profiles."""

    on: Path
    off: Path
    out: Path

    def run(self, program, *steps, launcher=(), env=None, **options):
        """Runs a program of either tree."""
        environment = {"INSTRUMENT_OUTPUT": self.out, **(env or {})}
        return run(*launcher, program, *steps, env=environment, **options)

    def run_as_off(self, name, *steps, **options):
        """Runs both builds of a program, which must print the same and end in the same way."""
        plain = self.run(self.off / name, *steps, **options)
        profiled = self.run(self.on / name, *steps, **options)
        assert profiled.stdout == plain.stdout, _difference(plain.stdout, profiled.stdout)
        assert profiled.stderr == plain.stderr, _difference(plain.stderr, profiled.stderr)
        return profiled.stdout

    def record(self, name, *steps, **options):
        """Does what run_as_off does, and reads the profile."""
        self.run_as_off(name, *steps, **options)
        return Recording(self.out)


def build_servers(built, name, out):
    """Builds a variant with the switch on and off, once for all tests."""
    variant = VARIANTS[name]
    options = [*compiler_options(variant.compiler), *flag_options(variant.flags), *variant.options]
    profiled = ["-DENABLE_PROFILING=ON", *variant.profiled_options]
    on = built(f"servers-{name}-ON", SOURCE, *options, *profiled)
    off = built(f"servers-{variant.plain}-OFF", SOURCE, *options, "-DENABLE_PROFILING=OFF")
    return Servers(on, off, out)
