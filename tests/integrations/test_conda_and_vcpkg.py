"""The recipes for conda and vcpkg, as docs/how-to/packaging.md gives them."""

import json
import os
import shutil
import sys
from pathlib import Path

import pytest

from tests.manual.pages import code_blocks
from tests.support.tools import ROOT, Report, build, instrument, profile, run, write_project

pytestmark = pytest.mark.extended

PAGE = ROOT / "docs" / "how-to" / "packaging.md"
WORK = {"main": 1, "work": 3}


def documented(language, word):
    """Returns the page's one block in that language that has the word."""
    (text,) = (block.text for block in code_blocks(PAGE, language) if word in block.text)
    return text


def use_tool(name, monkeypatch):
    """Puts a tool that `scripts/test -m extended` installs on PATH, and returns its prefix."""
    prefix = Path(sys.prefix, name)
    assert (prefix / "bin" / name).is_file(), "run `scripts/test -m extended`"
    monkeypatch.setenv("PATH", str(prefix / "bin"), prepend=os.pathsep)
    return prefix


CONDA_RECIPE = """
package: {name: small, version: "1.0"}
source: {path: ../source}
requirements:
  build:
    - ${{ compiler('c') }}
    - cmake
    - ninja
"""


def test_conda(tmp_path, out, shared, monkeypatch):
    use_tool("rattler-build", monkeypatch)
    monkeypatch.setenv("RATTLER_CACHE_DIR", str(shared / "rattler"))
    source = write_project(tmp_path / "source", "install(TARGETS app)")
    Path("recipe").mkdir()
    Path("recipe/recipe.yaml").write_text(CONDA_RECIPE + documented("yaml", "PROFILING_ARGS"))
    run("sh", "-ec", documented("sh", "rattler-build"))

    channels = ("--override-channels", "--channel", tmp_path / "profiled", "--channel=conda-forge")
    root = ("--root-prefix", tmp_path / "mamba")  # Its cache would keep an earlier run's package.
    run("micromamba", "create", "--yes", *root, "--prefix", tmp_path / "env", *channels, "small")
    assert profile(out, tmp_path / "env/bin/app").calls == WORK
    work = Report(out, "--source-root", source)["work"]
    assert (work["path"], work["line"]) == (str(source / "main.c"), 1)

    run("rattler-build", "build", "--recipe=recipe", "-c", "conda-forge", "--output-dir=plain")
    instrument("verify", *tmp_path.glob("plain/linux-64/*.conda"), "--expect", "clean")


LIBRARY = """
    add_library(part part.c)
    install(TARGETS app part)
"""
PORTFILE = """
vcpkg_cmake_configure(SOURCE_PATH "${CMAKE_CURRENT_LIST_DIR}/source")
vcpkg_cmake_install()
vcpkg_copy_tools(TOOL_NAMES app AUTO_CLEAN)
set(VCPKG_POLICY_EMPTY_INCLUDE_FOLDER enabled)
file(WRITE "${CURRENT_PACKAGES_DIR}/share/small/copyright" "")
"""
CONSUMER = """
    find_library(PART part REQUIRED)
    target_link_libraries(app ${PART})
"""


@pytest.fixture
def vcpkg_root(tmp_path, monkeypatch):
    """A vcpkg folder of the test's own, with the port `small`. It downloads and sends nothing."""
    installed = use_tool("vcpkg", monkeypatch) / "share" / "vcpkg"
    root = tmp_path / "vcpkg"
    for folder in ("scripts", "triplets", "ports/vcpkg-cmake"):
        shutil.copytree(installed / folder, root / folder)
    shutil.copy(installed / "LICENSE.txt", root)
    (root / ".vcpkg-root").touch()
    monkeypatch.setenv("VCPKG_ROOT", str(root))
    monkeypatch.setenv("VCPKG_DISABLE_METRICS", "1")
    monkeypatch.setenv("VCPKG_FORCE_SYSTEM_BINARIES", "1")
    monkeypatch.setenv("VCPKG_BINARY_SOURCES", "clear")
    monkeypatch.setenv("X_VCPKG_ASSET_SOURCES", "clear;x-block-origin")

    port = root / "ports" / "small"
    write_project(port / "source", LIBRARY)
    (port / "source" / "part.c").write_text("int part(int n) { return n + 1; }\n")
    (port / "portfile.cmake").write_text(PORTFILE)
    needs = [{"name": "vcpkg-cmake", "host": True}]
    manifest = {"name": "small", "version": "1.0", "dependencies": needs}
    (port / "vcpkg.json").write_text(json.dumps(manifest))
    return root


def test_vcpkg(vcpkg_root, tmp_path, tree):
    entry = instrument("path").stdout.strip()
    Path("triplets").mkdir()
    triplet = documented("cmake", "VCPKG_").replace("=PATH", f"={entry}")
    Path("triplets/x64-linux-profiling.cmake").write_text(triplet)
    run("sh", "-ec", documented("sh", "vcpkg install"))
    program = vcpkg_root / "installed/x64-linux-profiling/tools/small/app"
    assert profile(tmp_path / "tool", program).calls == WORK

    source = write_project(tmp_path / "consumer", CONSUMER)
    (source / "main.c").write_text("int part(int);\nint main(void) { return part(part(-2)); }\n")
    toolchain = f"-DCMAKE_TOOLCHAIN_FILE={vcpkg_root}/scripts/buildsystems/vcpkg.cmake"
    run("cmake", "-S", source, "-B", tree, toolchain, "-DVCPKG_TARGET_TRIPLET=x64-linux-profiling")
    build(tree)
    report = profile(tmp_path / "library", tree / "app")
    assert report.calls == {"part": 2}
    assert (Path(report["part"]["file"]).name, report["part"]["line"]) == ("part.c", 1)
