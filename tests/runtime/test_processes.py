"""Forks, libraries and plugins; and what happens when the runtime cannot or must not record."""

import os
import resource
import shutil
import subprocess

import pytest

from tests.support.tools import (
    ON,
    PROJECTS,
    Report,
    build,
    configure,
    profile,
    run,
    scaled,
    write_project,
)

HOT = 20000


@pytest.fixture
def plain_loader(tmp_path, dynamic_programs):
    prefix = next((p for p in ("aarch64", "musl") if dynamic_programs.name.startswith(p)), "")
    compiler = {"aarch64": "aarch64-linux-gnu-gcc", "musl": "musl-gcc", "": "gcc"}[prefix]
    run(
        compiler,
        "-O2",
        PROJECTS / "programs" / "loader.c",
        "-o",
        "plain_loader",
        "-pthread",
        "-ldl",
    )
    return tmp_path / "plain_loader"


@pytest.mark.parametrize("case", ["fork", "bare-fork", "vfork", "exec"])
@pytest.mark.parametrize("times", [5, 100_000])
def test_child_counts_its_own_calls(programs, out, case, times):
    report = profile(out, programs / "processes", case, times)
    work = report["work"]["id"]
    assert [thread["calls"][work] for thread in report.data["threads"]].count(times) == 1
    assert report["work"]["calls"] == 3 * times
    assert report["main"]["calls"] == (1 if case in ("fork", "bare-fork") else 2)
    assert report.paths["main/in_child"]["calls"] == 1
    assert report.complete


def test_one_tree_across_program_library_and_plugins(dynamic_programs, out):
    report = profile(out, dynamic_programs / "loader", "swap", dynamic_programs)
    assert len(list(out.rglob("*.iprof"))) == 1
    found = {name: (report[name]["calls"], report[name]["module"]) for name in ("in_a", "in_b")}
    assert found == {"in_a": (3, "libplugin_a.so"), "in_b": (5, "libplugin_b.so")}
    assert {"main/in_shared", "main/use_plugin/run/in_a"} <= set(report.paths)


def test_plugins_come_and_go_in_a_plain_program(dynamic_programs, plain_loader, out):
    cycles = scaled(plain_loader, 400)
    report = profile(out, plain_loader, "cycle", dynamic_programs, cycles)
    assert report.calls == {"run": 2 * cycles, "in_a": 1000 * cycles, "in_b": 10 * cycles}
    assert report["idle_thread"]["samples"] > 0
    (file,) = out.rglob("*.iprof")
    assert file.stat().st_size < 100_000
    assert report.complete


def test_threads_older_than_the_first_profiled_library(dynamic_programs, plain_loader, out):
    report = profile(out, plain_loader, "early-threads", dynamic_programs)
    assert report.calls == {"run": HOT + 4, "in_a": HOT + 20_000_000}
    assert "unseen" not in report.warnings


def test_running_service_can_be_reported_on(calls, out):
    environment = {**os.environ, "INSTRUMENT_OUTPUT": str(out)}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([calls, "serve"], env=environment, **pipes) as service:
        assert service.stdout.readline() == b"ready\n"
        report = Report(out)
        service.stdin.close()
    assert (report["leaf"]["calls"], report.complete) == (HOT, False)
    assert "still running" in report.warnings
    report = Report(out)
    assert (report["leaf"]["calls"], report.complete) == (HOT + 5, True)


@pytest.mark.parametrize("word", ["off", "OFF", "0", "No", " false "])
def test_off_mode_writes_nothing(build_programs, compiler, out, word):
    environment = {"INSTRUMENT_OUTPUT": out, "INSTRUMENT_MODE": word}
    result = run(build_programs(compiler) / "calls", "many", HOT, env=environment)
    assert result.stdout + result.stderr == ""
    assert not out.exists()


@pytest.mark.slow
def test_dormant_clang_build_does_not_jump_over_its_sleds(build_programs):
    def first_instruction(variant):
        listing = run("objdump", "--disassemble=branch", build_programs(variant) / "calls").stdout
        return listing.partition("<branch>:\n")[2].splitlines()[0]

    assert "jmp" in first_instruction("clang")
    assert "nop" in first_instruction("clang-dormant")


@pytest.mark.parametrize("command", [["registers"], ["threads", "race"]], ids=lambda c: c[0])
def test_hooks_that_remove_themselves_leave_the_program_as_it_was(variant, build_programs, command):
    name, *arguments = command
    expected = run(build_programs(variant, "OFF") / name, *arguments).stdout
    for _ in range(scaled(build_programs(variant) / name, 20)):
        result = run(build_programs(variant) / name, *arguments, env={"INSTRUMENT_MODE": "off"})
        assert result.stdout + result.stderr == expected


def test_misspelt_mode_is_named_in_the_report(calls, out):
    assert "did you mean 'exact'" in profile(out, calls, "few", mode="exat").warnings


def test_unwritable_folder_costs_one_line(dynamic_programs, tmp_path):
    (tmp_path / "file").touch()
    command = (dynamic_programs / "loader", "swap", dynamic_programs)
    (line,) = run(*command, env={"INSTRUMENT_OUTPUT": tmp_path / "file" / "x"}).stderr.splitlines()
    assert "cannot write a profile" in line
    assert "not a folder" in line
    assert "INSTRUMENT_OUTPUT" in line


@pytest.mark.parametrize("limit", [8192, 16384])
def test_file_size_limit_is_told_at_the_start_or_by_the_report(build_programs, out, limit):
    def restrict():
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))

    threads = build_programs("gcc") / "threads"
    result = run(threads, "race", env={"INSTRUMENT_OUTPUT": out}, preexec_fn=restrict)
    if limit == 8192:
        (line,) = result.stderr.splitlines()
        assert "file size limit" in line
        assert not [path for path in out.rglob("*") if path.is_file()]
    else:
        report = Report(out)
        assert (result.stderr, report.complete) == ("", False)
        assert "file size limit" in report.warnings


def test_setgid_program_records_nothing(calls, tmp_path, out):
    others = [group for group in os.getgroups() if group != os.getgid()]
    copy = shutil.copy(calls, tmp_path)
    os.chown(copy, -1, 65534 if os.getuid() == 0 else others[0])
    os.chmod(copy, 0o2755)
    assert run(copy, "few", env={"INSTRUMENT_OUTPUT": out}).stderr == ""
    assert not out.exists()


@pytest.mark.slow
def test_program_runs_under_valgrind(build_programs, compiler, out):
    program = build_programs(compiler) / "calls"
    command = ("valgrind", "-q", "--error-exitcode=9", program, "many", HOT)
    run(*command, env={"INSTRUMENT_OUTPUT": out})
    assert Report(out)["leaf"]["calls"] == 10 * HOT


GROWING_STACK = """
static void descend(int depth) {
    volatile char page[4096];
    for (page[0] = 0; page[0] < 100; page[0]++) {
        for (volatile int turn = 0; turn < 500; turn++) {}
    }
    if (depth) descend(depth - 1);
}
int main(void) { descend(299); return 0; }
"""


@pytest.mark.slow
def test_a_sample_under_valgrind_may_need_the_stack_to_grow(tmp_path, tree, out):
    source = write_project(tmp_path / "source")
    (source / "main.c").write_text(GROWING_STACK)
    configure(source, tree, ON)
    build(tree)
    run("valgrind", "-q", "--error-exitcode=9", tree / "app", env={"INSTRUMENT_OUTPUT": out})
    assert Report(out).calls == {"main": 1, "descend": 300}
