"""How the heap's figures are shown, compared and read from a running program."""

import shutil
import signal
import struct
from pathlib import Path

import pytest

from instrument.modules.heap.reading import HeapRecords
from instrument.profile.model import Node, Thread
from tests.manual.transcripts import check_steps, steps_of
from tests.support.builds import build_of, plan_for, target
from tests.support.export_readers import pprof_top
from tests.support.heap_tools import build_heap_programs, by_path, heap_profile
from tests.support.tools import (
    ON,
    ROOT,
    Report,
    build,
    compiler_options,
    configure,
    instrument,
    profile,
    write_project,
)
from tests.support.wait_tools import hanging

LEAK_GATE = ("--fail-on", "live_bytes:+0", "--min-share", "0")


@pytest.fixture
def blocks(built):
    return build_heap_programs(built) / "blocks"


def heap_view(*paths):
    text = instrument("report", *paths, "-f", "heap").stdout
    return [" ".join(line.split()) for line in text.splitlines()]


def line_of(text):
    lines = (ROOT / "tests/projects/heap/blocks.c").read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if text in line)


def test_the_view_has_leaks_with_their_lines_the_peak_and_the_counts(blocks, out):
    instrument("run", "--heap", "-o", out, "--", blocks, "leaks", 1000)
    lines = heap_view(out)
    assert "Leaked: 47.7 MiB in 3 blocks" in lines
    assert f"47.7 MiB 100.0% 1 main > large_leak blocks.c:{line_of('50 * 1000')}" in lines
    in_tiny = f"main > churn > tiny blocks.c:{line_of('block = malloc(size)')}"
    assert f"100 B 0.0% 1 {in_tiny}" in lines
    assert "Peak: 47.7 MiB" in lines
    assert f"1,000 99.8% 97.7 KiB 999 {in_tiny}" in lines


def test_the_view_says_what_is_no_leak_and_what_is_an_estimate(blocks, tmp_path):
    heap_profile(tmp_path / "clean", blocks, "clean")
    lines = heap_view(tmp_path / "clean")
    assert lines[2] == "No leaks"
    assert lines[3].startswith("System libraries keep ")
    heap_profile(tmp_path / "killed", blocks, "killed", status=-signal.SIGKILL)
    assert heap_view(tmp_path / "killed")[2].startswith("Live when last recorded")
    heap_profile(tmp_path / "threads", blocks, "threads")
    assert "(an estimate, because of threads)" in " ".join(heap_view(tmp_path / "threads"))
    profile(tmp_path / "asleep", blocks, "clean")
    assert "instrument run --heap" in heap_view(tmp_path / "asleep")[-1]


def test_a_running_program_can_be_read(blocks, out, monkeypatch):
    monkeypatch.setenv("INSTRUMENT_HEAP", "1")
    with hanging(out, blocks, "stays", seconds=0):
        report = Report(out)
    assert by_path(report, "allocations")["main/churn/tiny"] == 1000
    assert by_path(report, "live_bytes") == {"main/churn/tiny": 100}


def test_pprof_has_its_usual_sample_types(blocks, out):
    heap_profile(out, blocks, "leaks", 1000)
    instrument("report", out, "-o", "out.pb.gz")
    expected = {"alloc_objects": 1000, "alloc_space": 100_000, "inuse_objects": 1}
    for name, value in {**expected, "inuse_space": 100}.items():
        options = ["-unit=byte"] if name.endswith("space") else []
        own, total = pprof_top(name, *options)
        assert (own["tiny"], total["churn"]) == (value, value)


def test_a_stored_report_keeps_the_figures(blocks, out):
    report = heap_profile(out, blocks, "leaks", 1000)
    instrument("report", out, "-o", "stored.json")
    stored = Report("stored.json")
    for name in ("allocations", "allocated_bytes", "live_bytes", "peak_bytes", "short_lived"):
        assert by_path(stored, name) == by_path(report, name) != {}


@pytest.mark.parametrize(("count", "status"), [(100_000, 0), (105_000, 0), (105_001, 1)])
def test_the_gate_on_allocations_is_exact(blocks, tmp_path, count, status):
    heap_profile(tmp_path / "before", blocks, "leaks", 100_000)
    heap_profile(tmp_path / "after", blocks, "leaks", count)
    result = instrument("diff", "before", "after", "--fail-on", "allocations:+5%", status=status)
    assert ("tiny breaks allocations:+5%: allocations +5,001" in result.stderr) == bool(status)
    assert ("allocations +5,000" in result.stdout) == (count == 105_000)
    assert result.stdout.count("allocations before") == status


def test_the_gate_on_leaks_finds_a_new_one_and_needs_both_sides(blocks, tmp_path):
    heap_profile(tmp_path / "clean", blocks, "clean")
    heap_profile(tmp_path / "leaks", blocks, "leaks", 10)
    profile(tmp_path / "asleep", blocks, "clean")
    instrument("diff", "clean", "clean", *LEAK_GATE)
    assert "tiny breaks" in instrument("diff", "clean", "leaks", *LEAK_GATE, status=1).stderr
    assert (
        "not recorded after" in instrument("diff", "clean", "asleep", *LEAK_GATE, status=1).stderr
    )


GREETER = """
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>
void *volatile block;
static inline __attribute__((%s)) void greet(void) { block = malloc(%d); %s }
static void *nap(void *unused) { usleep(1000); return unused; }
int main(void) {
    pthread_t thread;
    pthread_create(&thread, 0, nap, 0);
    for (int i = 0; i < 100; i++) greet();
    return pthread_join(thread, 0);
}
"""


def record_greeter(tree, side, inlining, size, release):
    source = write_project(Path("source"), "target_compile_options(app PRIVATE -O2)")
    (source / "main.c").write_text(GREETER % (inlining, size, release))
    configure(source, tree, ON, *compiler_options("gcc"))
    build(tree)
    instrument("run", "--heap", "-o", side, "--", tree / "app")
    instrument("report", side, "-o", f"{side}.json")
    return f"{side}.json"


@pytest.mark.slow
def test_a_new_leak_fails_the_gate_whatever_inlining_and_threads_do(tree):
    clean = record_greeter(tree, "clean", "always_inline", 64, "free(block);")
    inlined = record_greeter(tree, "inlined", "always_inline", 64, "")
    apart = record_greeter(tree, "apart", "noinline", 64, "")
    assert "greet breaks" in instrument("diff", clean, apart, *LEAK_GATE, status=1).stderr
    assert "main breaks" in instrument("diff", clean, inlined, *LEAK_GATE, status=1).stderr
    assert "more calls" not in instrument("diff", inlined, apart, *LEAK_GATE).stdout
    instrument("diff", apart, inlined, *LEAK_GATE)


@pytest.mark.slow
def test_blocks_of_no_bytes_are_leaks_and_runs_are_added_openly(tree):
    empty = record_greeter(tree, "empty", "noinline", 0, "")
    lines = heap_view(empty)
    assert "Leaked: 0 in 100 blocks" in lines
    assert "100 main > greet" in lines[lines.index("Leaked: 0 in 100 blocks") + 2]
    instrument("run", "--heap", "--repeat", 2, "-o", "twice", "--", tree / "app")
    assert "Leaked: 0 in 200 blocks, in 2 processes together" in heap_view("twice")


def test_a_run_with_the_heap_has_no_time_to_compare_with_one_without(blocks, tmp_path):
    profile(tmp_path / "asleep", blocks, "threads")
    heap_profile(tmp_path / "heap", blocks, "threads")
    said = instrument("diff", "asleep", "heap", "--fail-on", "cpu:+9000%", status=1).stdout
    assert said.startswith("No verdict on time: ")
    assert "(adaptive before, adaptive with --heap after)" in said
    assert "different modes" not in instrument("report", "heap", "-f", "overview").stderr


@pytest.mark.parametrize("modules", ["auto", "functions", "heap"])
def test_it_is_in_every_build_and_changes_no_target(modules):
    plan = plan_for(build_of(target("app")), MODULES=modules)
    assert [part.folder.name for part in plan.runtime_parts] == ["core", "functions", "heap"]
    assert plan.targets[0].modules == plan.used_modules() == ["functions"]


@pytest.mark.parametrize("flag", [1 << 5, 1 << 9], ids=["frees unseen", "blocks lost"])
def test_without_all_frees_there_are_counts_but_no_leaks(flag):
    process = struct.pack("<IIQ", 1, flag, 30)
    paths = struct.pack("<I4xII9q", 2, 1, 5, 3, 30, 0, 0, 0, 0, 0, 0, 0)
    records, thread, node = HeapRecords([process, paths]), Thread("main"), Node()
    records.count(1, thread, {5: node})
    assert node.metrics == {"allocations": 3, "allocated_bytes": 30}
    assert "leaks and the heap's peak are not shown" in records.warnings[0]


@pytest.mark.slow
def test_the_manual(tmp_path):
    source, unwanted = ROOT / "examples" / "catalogue", shutil.ignore_patterns("build")
    shutil.copytree(source, tmp_path / "examples" / "catalogue", ignore=unwanted)
    for page in ("memory-leaks.md", "allocations.md"):
        check_steps(steps_of(ROOT / "docs" / "how-to" / page), tmp_path)
