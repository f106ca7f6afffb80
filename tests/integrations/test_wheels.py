"""pip builds an untouched project with the switch."""

import shlex
import shutil
import sys
import zipfile
from pathlib import Path

import pytest

from tests.support.tools import CMAKES, ON, Report, instrument, run
from tests.support.wheel_tools import CORE, USE, project

pytestmark = pytest.mark.slow

PIP = (sys.executable, "-m", "pip")
SETTING = "-Ccmake.define.ENABLE_PROFILING=ON"
CLASSIC = """
[build-system]
requires = ["setuptools", "scikit-build==0.18.1"]
build-backend = "setuptools.build_meta"
"""


def profile_of(wheel_folder, script, out):
    (wheel,) = Path(wheel_folder).glob("*.whl")
    instrument("verify", wheel, "--expect", "instrumented")
    zipfile.ZipFile(wheel).extractall("site")
    run(
        sys.executable,
        "-c",
        script,
        env={"PYTHONPATH": "site:site/adder-1.data/data", "INSTRUMENT_OUTPUT": out},
    )
    return Report(out)


def check_adder(wheel_folder, out):
    report = profile_of(wheel_folder, USE, out)
    assert [report["add_one"][key] for key in ("calls", "file", "line")] == [7, "adder.c", 3]
    assert (report.complete, report.warnings) == (True, "")


def test_entry_point_and_off_changes_no_wheel(out):
    """All in one build folder, so OFF must also undo ON."""
    source = project(CORE)
    wheel = (*PIP, "wheel", "--no-build-isolation", source, "-Cbuild-dir=kept", "-w")
    epoch = {"SOURCE_DATE_EPOCH": 1700000000}
    run(*wheel, "absent", SETTING, "-Ccmake.define.CMAKE_MODULE_PATH=elsewhere", env=epoch)
    instrument("verify", "absent", "--expect", "clean")
    shutil.rmtree(source / "kept")
    run(*wheel, "on", SETTING)
    check_adder("on", out)
    run(*wheel, "off", SETTING.replace("=ON", "=OFF"), env=epoch)
    instrument("verify", "off", "--expect", "clean")
    (off,), (absent,) = Path("off").iterdir(), Path("absent").iterdir()
    assert off.read_bytes() == absent.read_bytes()


def test_a_project_keeps_its_own_include_and_checks(out):
    defines = '[tool.scikit-build.cmake.define]\nCMAKE_PROJECT_INCLUDE_BEFORE = "own.cmake"\n'
    source = project(CORE + defines)
    (source / "own.cmake").write_text("set(OWN_FILE_WAS_READ ON)\n")
    with (source / "CMakeLists.txt").open("a") as lists:
        lists.write(
            "include(CheckIncludeFile)\n"
            "check_include_file(stdio.h HAS_STDIO)\n"
            "if(NOT (OWN_FILE_WAS_READ AND HAS_STDIO AND LINUX))\n"
            '  message(FATAL_ERROR "the configure is not as without instrument")\n'
            "endif()\n"
        )
    run(*PIP, "wheel", "--no-build-isolation", source, SETTING, "-w", "wheels")
    check_adder("wheels", out)


def test_a_project_that_overwrites_the_module_path_after_env(out):
    lists = project(CORE) / "CMakeLists.txt"
    lists.write_text(lists.read_text().replace("project(", "set(CMAKE_MODULE_PATH own)\nproject("))
    command = [*PIP, "wheel", "--no-build-isolation", "./source", SETTING, "-w", "wheels"]
    run("sh", "-ec", f'eval "$(instrument env)"; {shlex.join(command)}')
    check_adder("wheels", out)


def test_a_real_sdist_with_build_isolation_after_env(out, monkeypatch):
    # PyPI's cmake script must be the first on PATH, because build isolation breaks it.
    monkeypatch.setenv("PATH", str(CMAKES["4"].parent), prepend=":")
    command = [*PIP, "wheel", "--no-deps", "--no-cache-dir", "--no-binary=levenshtein", SETTING]
    command += ["levenshtein==0.27.1", "-w", "wheels"]
    run("sh", "-ec", f'eval "$(instrument env)"; {shlex.join(command)}')
    script = """if True:
        import sys, types
        sys.modules["Levenshtein"] = package = types.ModuleType("Levenshtein")  # without rapidfuzz
        package.__path__ = ["site/Levenshtein"]
        from Levenshtein.levenshtein_cpp import quickmedian
        for _ in range(9): quickmedian(["spam", "spom", "span"])
    """
    report = profile_of("wheels", script, out)
    (median,) = (frame for frame in report.frames if frame["name"].startswith("lev_quick_median"))
    assert (median["calls"], Path(median["file"]).name) == (9, "_levenshtein.cpp")


def test_classic_scikit_build(out):
    source = project(CLASSIC)
    (source / "setup.py").write_text('import skbuild\nskbuild.setup(name="adder", version="1")\n')
    entry = instrument("path").stdout.strip()
    # PyPI's cmake script cannot run under build isolation.
    env = {"CMAKE_ARGS": f"-DCMAKE_PROJECT_INCLUDE_BEFORE={entry} {ON}", "PATH": "/usr/bin:/bin"}
    run(*PIP, "wheel", source, "-w", "wheels", env=env)
    check_adder("wheels", out)
