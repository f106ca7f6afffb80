"""The recipes of docs/how-to/packaging.md, reproducible bytes, and superbuilds."""

import json
import shutil
import sys
from pathlib import Path

import pytest

from benchmarks.sources import debian_package
from tests.manual.pages import code_blocks
from tests.support.tools import (
    CMAKES,
    ON,
    ROOT,
    Report,
    build,
    compiler_options,
    configure,
    flag_options,
    instrument,
    run,
    write_project,
)

pytestmark = pytest.mark.slow

LIBRARY = """
    add_library(part SHARED main.c)
    add_library(archive STATIC main.c)
    install(TARGETS app)
"""


@pytest.fixture
def debian_python(tmp_path):
    """The package on Debian's own Python and its modules, with no pip."""
    program = tmp_path / "bin" / "instrument"
    program.parent.mkdir()
    program.write_text(f'#!/bin/sh\nPYTHONPATH={ROOT} exec /usr/bin/python3 -m instrument "$@"\n')
    program.chmod(0o755)
    return {"PATH": f"{program.parent}:/usr/bin:/bin"}


def test_debians_json_c(debian_python, tmp_path, out):
    source = shutil.copytree(debian_package("json-c"), tmp_path / "json-c", symlinks=True)
    with (source / "debian" / "rules").open("a") as rules:
        (recipe,) = code_blocks(ROOT / "docs/how-to/packaging.md", "make")
        rules.write(f"\n{recipe.text}")
    offline = dict.fromkeys(("http_proxy", "https_proxy"), "nowhere://") | {"PIP_NO_INDEX": 1}
    result = run("dpkg-buildpackage", "-B", "-uc", "-J2", cwd=source, env=debian_python | offline)
    for step in ("profiling is ON (functions)", "100% tests passed", "dh_dwz", "dh_makeshlibs"):
        assert step in result.stdout
    assert not list(tmp_path.rglob("*.iprof"))

    (library,), (symbols,) = (tmp_path.glob(f"libjson-c5{end}_*.deb") for end in ("", "-dbgsym"))
    (changes,) = tmp_path.glob("*.changes")
    found = run("instrument", "verify", changes, "--expect=instrumented", env=debian_python).stdout
    assert f"{library}!" in found
    assert "default_mode=off" in found
    run("dpkg-deb", "-x", library, "root")
    run("dpkg-deb", "-x", symbols, "debug")
    (file,) = Path("root").glob("usr/lib/*/libjson-c.so.5")
    assert ".symtab" not in run("readelf", "-S", file).stdout
    script = f"import ctypes; [ctypes.CDLL('{file}').json_tokener_parse(b'[1]') for _ in 'abc']"
    run(sys.executable, "-c", script, env={"INSTRUMENT_OUTPUT": out, "INSTRUMENT_MODE": "on"})
    options = ("--symbols", "debug/usr/lib/debug", "--source-root", source, "-f", "json")
    frames = json.loads(run("instrument", "report", out, *options, env=debian_python).stdout)[
        "frames"
    ]
    (parser,) = (frame for frame in frames if frame["name"] == "json_tokener_parse_ex")
    assert (parser["calls"], parser["file"]) == (3, "json_tokener.c")
    lines = Path(parser["path"]).read_text().splitlines()
    assert "json_tokener_parse_ex(" in lines[parser["line"] - 2]  # Its brace is on the next line.


SPEC = """
%bcond_with profiling
%global plugin -DCMAKE_PROJECT_TOP_LEVEL_INCLUDES="$(instrument path)"
Name: small
Version: 1
Release: 1
Summary: A small program
License: MIT
%description
A small program.
%build
cmake -S {source} -B build -DCMAKE_INSTALL_PREFIX=/usr -DCMAKE_C_FLAGS="-O2 -g -flto=auto" \\
    %{{?with_profiling:-DENABLE_PROFILING=ON %plugin}}
cmake --build build
%install
DESTDIR=%{{buildroot}} cmake --install build
%files
/usr/bin/app
"""


@pytest.mark.parametrize(
    ("switch", "payload", "state"),
    [("--with", "w3.zstdio", "instrumented"), ("--without", "w2.xzdio", "clean")],
)
def test_rpm(tmp_path, switch, payload, state):
    Path("small.spec").write_text(SPEC.format(source=write_project(tmp_path / "source", LIBRARY)))
    macros = (f"_topdir {tmp_path}/rpm", f"_binary_payload {payload}", f"_dbpath {tmp_path}/db")
    run("rpmbuild", "-bb", switch, "profiling", *(f"-D{macro}" for macro in macros), "small.spec")
    (package,) = tmp_path.glob("rpm/RPMS/*/*.rpm")
    assert "!usr/bin/app" in instrument("verify", package, "--expect", state).stdout


RECIPE = """
from conan import ConanFile
from conan.tools.cmake import CMake

class Small(ConanFile):
    name, version, package_type = "small", "1.0", "application"
    settings = "os", "arch", "compiler", "build_type"
    exports_sources, generators = "*", "CMakeToolchain"

    def build(self):
        CMake(self).configure()
        CMake(self).build()

    def package(self):
        CMake(self).install()
"""


def test_conan(tmp_path, out, monkeypatch):
    monkeypatch.setenv("CONAN_HOME", str(tmp_path / "conan"))
    source = write_project(tmp_path / "source", LIBRARY)
    (source / "conanfile.py").write_text(RECIPE)
    Path("profiling").write_text(
        "include(default)\n[conf]\n"
        "tools.cmake.cmaketoolchain:extra_variables={'INSTRUMENT_ENABLE': 'ON', "
        f"'CMAKE_PROJECT_TOP_LEVEL_INCLUDES': '{instrument('path').stdout.strip()}'}}\n"
        "tools.info.package_id:confs=['tools.cmake.cmaketoolchain:extra_variables']\n"
    )
    run("conan", "profile", "detect")
    run("conan", "create", source, "--no-remote", "--profile=./profiling")
    (program,) = tmp_path.glob("conan/p/b/*/p/bin/app")
    run(program, env={"INSTRUMENT_OUTPUT": out})
    assert Report(out).calls == {"main": 1, "work": 3}


@pytest.mark.parametrize(
    ("name", "flags"),
    [
        ("gcc", "-O2"),
        ("clang", "-O2"),
        ("gcc", "-O2 -g -ffile-prefix-map={top}=."),
        ("gcc", "-O2 -flto"),
    ],
)
def test_two_folders_give_the_same_bytes(tmp_path, name, flags):
    files = ("app", "libpart.so", *["libarchive.a"] * ("-flto" not in flags))
    contents = []
    for top in (tmp_path / "one", tmp_path / "the-other"):
        source, tree = write_project(top / "source", LIBRARY), top / "build"
        configure(source, tree, ON, *compiler_options(name), *flag_options(flags.format(top=top)))
        build(tree)
        contents.append([(tree / file).read_bytes() for file in files])
    assert [file for file, a, b in zip(files, *contents, strict=True) if a != b] == []
    run(tree / "app")
    assert [Report(tree)["work"][key] for key in ("file", "path")] == ["main.c", f"{source}/main.c"]


SUPERBUILD = """
cmake_minimum_required(VERSION 3.22)
project(super NONE)
include(ExternalProject)
set(common SOURCE_DIR ${CMAKE_SOURCE_DIR}/inner INSTALL_COMMAND true)
ExternalProject_Add(inner BINARY_DIR inner ${common} BUILD_ALWAYS ON)
ExternalProject_Add(tool BINARY_DIR tool ${common} CMAKE_ARGS -DCMAKE_TOOLCHAIN_FILE=)
ExternalProject_Add(own BINARY_DIR own ${common} CONFIGURE_COMMAND
    ${CMAKE_COMMAND} -E true COMMAND ${CMAKE_COMMAND} -E env A=1 cmake <SOURCE_DIR>)
ExternalProject_Add(by_hand BINARY_DIR by_hand ${common} CONFIGURE_COMMAND true BUILD_COMMAND true)
""".replace("BINARY_DIR ", "BINARY_DIR ${CMAKE_BINARY_DIR}/")


@pytest.mark.parametrize("version", ["3.22", "4"])
def test_superbuild_follows_the_switch(tmp_path, tree, version, monkeypatch):
    monkeypatch.setenv("INSTRUMENT_CMAKE", str(CMAKES[version]))
    source = write_project(tmp_path / "source" / "inner").parent
    (source / "CMakeLists.txt").write_text(SUPERBUILD)
    generator = {"generator": "Unix Makefiles"}
    assert (
        "in the external projects inner, own\n" in configure(source, tree, ON, **generator).stdout
    )
    run("make", "-j2", cwd=tree)
    run(tree / "inner" / "app")
    assert Report(tree).calls == {"main": 1, "work": 3}
    instrument("verify", tree / "own" / "app", "--expect", "instrumented")
    instrument("verify", tree / "tool" / "app", "--expect", "clean")
    explanation = instrument("explain", tree).stdout
    assert "tool (external project): skipped: it is a tool for the build machine" in explanation
    assert "by_hand (external project): skipped: its CONFIGURE_COMMAND" in explanation

    configure(source, tree, "-DINSTRUMENT_DEFAULT_MODE=exact", **generator)
    run("make", "inner", cwd=tree)
    assert "default_mode=exact" in instrument("verify", tree / "inner" / "app").stdout
    configure(source, tree, "-DENABLE_PROFILING=OFF", **generator)
    run("make", "inner", cwd=tree)
    assert (tree / "inner" / "app").read_bytes() == (tree / "tool" / "app").read_bytes()
