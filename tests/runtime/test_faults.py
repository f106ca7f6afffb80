"""Programs and projects that other profilers break. The rest are in the tests of each part."""

import errno
import re
import shutil
from pathlib import Path

import pytest

from tests.support.tools import (
    ON,
    PROJECTS,
    ROOT,
    Report,
    build,
    compiler_options,
    configure,
    flag_options,
    instrument,
    profile,
    run,
    write_project,
)

# Each compiler at -O0, at -O2 and with LTO; and among them PIE or not, static or shared.
NO_PIE = ["-DCMAKE_EXE_LINKER_FLAGS=-no-pie"]
WAYS = {
    "gcc": ("gcc", "-O2", []),
    "clang": ("clang", "-O2", []),
    "gcc-O0-static": ("gcc", "-O0 -static", ["-DSTATIC_ONLY=ON"]),
    "clang-O0-nopie": ("clang", "-O0 -fno-pie", NO_PIE),
    "gcc-lto-nopie": ("gcc", "-O2 -flto", NO_PIE),
    "clang-lto-static": ("clang", "-O2 -flto -fuse-ld=lld -static-pie", ["-DSTATIC_ONLY=ON"]),
}


def build_faults(built, way, switch="ON"):
    compiler, flags, more = WAYS[way]
    options = [*compiler_options(compiler), *flag_options(flags), f"-DENABLE_PROFILING={switch}"]
    return built(f"faults-{way}-{switch}", PROJECTS / "faults", *options, *more)


@pytest.fixture(params=[pytest.param(w, marks=[pytest.mark.slow] * ("-" in w)) for w in WAYS])
def faults(request, built):
    return build_faults(built, request.param)


def test_c99_inline_and_a_library_with_an_ifunc_and_a_runpath(faults, out, mode):
    report = profile(out, faults / "inline", mode=mode)
    assert report.output == "9\n"
    shared = {"finds": 1, "doubled": 1} if (faults / "libfinder.so").exists() else {}
    counts = {
        name: calls for name, calls in report.calls.items() if name != "twice"
    }  # the resolver
    assert counts == {"main": 1, **shared}


def test_coroutine_that_moves_between_threads(faults, out, mode):
    report = profile(out, faults / "coroutine", mode=mode)
    assert (report.output, report.calls["step"]) == ("50000\n", 50_000)
    assert all(0 <= node["self"] <= node["total"] for node in report.data["tree"])


def test_wrong_unwind_tables_end_no_call(faults, out):
    assert profile(out, faults / "astray").paths["main/work/[waiting]"]["self"] > 0.19


def for_aarch64(built, compiler):
    vectors = {"gcc": "armv8.2-a+sve", "clang": "armv9-a+sme"}[compiler]
    options = (*compiler_options(f"aarch64-{compiler}"), *flag_options("-O2"), ON)
    return built(
        f"faults-aarch64-{compiler}", PROJECTS / "faults", *options, f"-DVECTORS={vectors}"
    )


@pytest.mark.slow
def test_scalable_vectors_pass_through_the_hooks(built, compiler, out):
    report = profile(out, for_aarch64(built, compiler) / "scalable")
    assert (report.output, report.calls["twice"]) == (f"{2 * sum(range(12))} 42\n", 1)


@pytest.mark.slow
def test_lazy_binding_on_aarch64_is_walked_through(built, out):
    paths = profile(out, for_aarch64(built, "gcc") / "astray").paths
    assert paths["main/work/spin"]["samples"] > 0
    assert paths["main/work/[waiting]"]["self"] > 0.19


def system_calls():
    """The numbers of all that the runtime makes."""
    sources = [
        *ROOT.glob("runtime_modules/core/*.[ch]"),
        *ROOT.glob("runtime_modules/functions/*.c"),
    ]
    names = {name for file in sources for name in re.findall(r"SYSCALL\((\w+)", file.read_text())}
    macros = run("gcc", "-E", "-dM", "-", input="#include <sys/syscall.h>").stdout
    numbers = dict(re.findall(r"#define __NR_(\w+) (\d+)", macros))
    return {name: numbers[name] for name in sorted(names & numbers.keys())}


def test_every_system_call_is_checked_against_filters():
    listed = re.findall(r"\{SYS_(\w+), ", (ROOT / "runtime_modules/core/seccomp.c").read_text())
    only_on_android = {"socket", "connect", "writev"}
    assert system_calls().keys() - only_on_android == set(listed) - {"rt_sigreturn"}


@pytest.mark.parametrize("how", [[errno.EPERM], [errno.EPERM, "again"], [0]], ids=str)
def test_each_system_call_may_be_refused_or_fatal(built, compiler, out, how):
    plain, ours = (build_faults(built, compiler, switch) / "filtered" for switch in ("OFF", "ON"))
    calls = system_calls()
    assert len(calls) > 20
    for name, number in calls.items():
        expected = run(plain, number, *how, status=None)
        if expected.returncode:
            continue
        result = run(ours, number, *how, env={"INSTRUMENT_OUTPUT": out}, status=None)
        assert (name, result.returncode, result.stdout) == (name, 0, expected.stdout)
        assert len(result.stderr.splitlines()) <= 1, (name, result.stderr)


def test_dormant_hooks_make_no_system_call_in_a_sandbox(built, compiler):
    run(build_faults(built, compiler) / "filtered", -1, env={"INSTRUMENT_MODE": "off"}, status=7)


def test_recording_stops_only_for_a_filter_that_could_kill_it(built, compiler):
    program, calls = build_faults(built, compiler) / "filtered", system_calls()
    report = profile("harmless", program, calls["getcwd"], 0)
    assert (report.calls["tiny"], report.complete) == (60_000, True)
    for report in (
        profile("fatal", program, calls["openat"], 0),
        profile("strict", program, -1, status=7),
    ):
        assert ("seccomp filter" in report.warnings, report.complete) == (True, False)


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [("renameat", errno.ENOSPC, "full"), ("mkdirat", errno.EROFS, "read-only")],
)
def test_full_or_read_only_disk_costs_one_line(built, out, call, error, words):
    command = (build_faults(built, "gcc") / "filtered", system_calls()[call], error, "again")
    result = run(*command, env={"INSTRUMENT_OUTPUT": out})
    (line,) = result.stderr.splitlines()
    assert (result.stdout, words in line) == ("768\n", True)


def test_sources_by_generator_expression_beside_targets_that_compile_nothing(tmp_path, tree):
    body = """
        add_executable(other)
        target_sources(other PRIVATE $<1:main.c> Dense)
        add_library(headers INTERFACE)
        add_library(small::headers ALIAS headers)
        add_library(outside UNKNOWN IMPORTED)
        add_executable(small::other ALIAS other)
        target_link_libraries(other small::headers)
    """
    source = write_project(tmp_path / "source", body)
    (source / "Dense").touch()
    assert configure(source, tree, ON).stderr == ""
    build(tree)
    run(tree / "other")
    report = Report(tree)
    assert (report.calls, report.warnings) == ({"main": 1, "work": 3}, "")


GENERATED = """
add_custom_command(OUTPUT made.c COMMAND {tool} COMMAND touch made.c DEPENDS {tool})
add_executable(user main.c made.c)
"""


def test_cross_build_with_a_generator_for_the_host(tmp_path, tree, out):
    host = """
        include(ExternalProject)
        ExternalProject_Add(tool SOURCE_DIR ${CMAKE_SOURCE_DIR}/tool
            BINARY_DIR ${CMAKE_BINARY_DIR}/host
            CMAKE_ARGS -DCMAKE_C_COMPILER=gcc INSTALL_COMMAND "" BUILD_BYPRODUCTS host/app)
    """
    source = write_project(
        tmp_path / "source", host + GENERATED.format(tool="${CMAKE_BINARY_DIR}/host/app")
    )
    write_project(source / "tool")
    cross = ("-DCMAKE_SYSTEM_NAME=Linux", "-DCMAKE_C_COMPILER=aarch64-linux-gnu-gcc")
    configure(source, tree, ON, *cross)
    build(tree)
    assert not list(tmp_path.rglob("*.iprof"))
    assert "aarch64" in instrument("verify", tree / "user", "--expect=instrumented").stdout.lower()


@pytest.mark.parametrize("generator", ["Ninja", "Unix Makefiles"])
def test_generator_leaves_no_profile_but_a_target_that_runs_it_does(tmp_path, tree, generator):
    body = GENERATED.format(tool="app") + "add_custom_target(bench COMMAND app)"
    configure(write_project(tmp_path / "source", body), tree, ON, generator=generator)
    build(tree)
    assert not list(tmp_path.rglob("*.iprof"))
    build(tree, "--target", "bench")
    assert Report(tree).calls == {"main": 1, "work": 3}


@pytest.mark.parametrize("name", ["a b é", "a;b", "a$b"])
def test_plugin_in_an_awkward_folder_works_or_says_why_not(tmp_path, tree, name):
    for part in ("instrument", "cmake", "runtime_modules"):
        shutil.copytree(ROOT / part, Path(name, part), ignore=shutil.ignore_patterns("__pycache__"))
    source = write_project(tmp_path / "source")
    result = configure(source, tree, ON, cwd=name, status=None)
    if result.returncode:
        assert f"'{name[1]}'" in result.stderr
        assert name[1] != " "
    else:
        assert str(tmp_path / name) in (tree / "CMakeCache.txt").read_text()
        build(tree)
        run(tree / "app")
        assert Report(tree).calls == {"main": 1, "work": 3}
