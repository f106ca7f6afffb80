"""A build tree that the first release configured goes on working after an upgrade in place."""

import shutil
import sys

import pytest

from tests.support.releases import unpack_earlier_release
from tests.support.tools import (
    ON,
    ROOT,
    Report,
    build,
    compiler_options,
    instrument,
    run,
    write_project,
)

pytestmark = pytest.mark.slow


def upgrade(package):
    """As pip does: the old files go, and the new ones have the present time."""
    shutil.rmtree(package)
    for name in ("cmake", "instrument", "runtime_modules"):
        shutil.copytree(ROOT / name, package / name, copy_function=shutil.copy)


@pytest.mark.parametrize(
    ("generator", "options"),
    [
        ("Ninja", compiler_options("gcc")),
        # Here each link runs a script that imports one of the package's modules.
        ("Unix Makefiles", [*compiler_options("clang"), "-DINSTRUMENT_PATCHING=OFF"]),
    ],
    ids=["ninja", "make"],
)
def test_the_next_build_regenerates_it(tmp_path, tree, generator, options):
    package = tmp_path / "package"
    unpack_earlier_release(package)
    source = write_project(tmp_path / "source")
    entry = f"-DCMAKE_PROJECT_TOP_LEVEL_INCLUDES={package}/cmake/instrument.cmake"
    python = f"-DINSTRUMENT_PYTHON={sys.executable}"
    run("cmake", "-S", source, "-B", tree, "-G", generator, entry, python, ON, *options)
    build(tree)
    run(tree / "app")

    # Before anything is rebuilt, the old plan still gives the old run its source paths.
    upgrade(package)
    assert Report(tree)["work"]["file"] == "main.c"
    assert '"platform"' not in (tree / "instrument" / "plan.json").read_text()

    build(tree)
    run(tree / "app")
    assert '"platform": "linux"' in (tree / "instrument" / "plan.json").read_text()
    report = Report(tree)
    assert (report.calls, report.complete) == ({"main": 1, "work": 3}, True)
    assert "check: has the runtime" in instrument("explain", tree).stdout
