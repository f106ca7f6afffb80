"""What the heap module records, in programs whose allocations are known."""

import os
import re
import signal
import sysconfig
from pathlib import Path

import pytest

from instrument.formats.iprof import parse_recording
from tests.support.heap_tools import VARIANTS, build_heap_programs, by_path, heap_profile, whole
from tests.support.tools import profile, run, scaled
from tests.support.wait_tools import metric

HOT, MIB = 20000, 2**20
LIBRARIES = Path("/usr/lib", sysconfig.get_config_var("MULTIARCH"))
IN_CI = ("gcc", "aarch64")


def variants(*names):
    """Each is a build, and most take the same paths through the runtime as those of IN_CI."""
    parameters = []
    for name in names:
        mark = pytest.mark.slow if name in IN_CI else pytest.mark.extended
        parameters.append(pytest.param(name, marks=[] if name == "gcc" else [mark]))
    return pytest.mark.parametrize("programs", parameters, indirect=True)


everywhere = variants(*(name for name in VARIANTS if name != "riscv64"))
with_cxx = variants("gcc", "clang", "unpatched", "static", "aarch64", "aarch64-clang")
with_plugins = variants("gcc", "clang", "aarch64")
with_other_allocators = variants("gcc", "clang")


@pytest.fixture
def programs(request, built):
    return build_heap_programs(built, getattr(request, "param", "gcc"))


def check_counts(report):
    allocations, sizes = by_path(report, "allocations"), by_path(report, "allocated_bytes")
    expected = {
        "main/every_kind": (8, 1000 + 1 + 20 + 256 + 3000 + 40000 + 500000 + 7),
        "main/failures": (2, 15),
        "main/left/tiny": (HOT, 8 * HOT),
        "main/right/tiny": (HOT, 24 * HOT),
        "main/right/tail_calls_malloc": (HOT, 16 * HOT),
    }
    assert {path: (allocations.get(path), sizes.get(path)) for path in expected} == expected
    assert by_path(report, "live_bytes") == {"main/failures": 10}
    assert by_path(report, "short_lived")["main/left/tiny"] == HOT
    assert report.calls["tiny"] == 2 * HOT
    assert "the heap" not in report.warnings


@everywhere
def test_each_path_has_its_exact_counts(programs, out):
    check_counts(heap_profile(out, programs / "blocks", "counts"))


def test_all_memory_can_be_locked_under_the_usual_limit(programs, out):
    launcher = ["prlimit", f"--memlock={8 * MIB}"]
    if os.geteuid() == 0:
        launcher += ["setpriv", "--bounding-set=-ipc_lock", "--inh-caps=-ipc_lock"]
    report = heap_profile(out, *launcher, programs / "blocks", "locked")
    counts = [count for path, count in by_path(report, "allocations").items() if "callee" in path]
    assert counts == [1] * 32 * 32
    assert by_path(report, "live_bytes") == {"main/caller_b33/call_all/callee_b33": 8}


def test_exact_mode_gives_the_same(programs, out):
    check_counts(heap_profile(out, programs / "blocks", "counts", mode="exact"))


@pytest.mark.parametrize("command", [("blocks", "counts"), ("operators", "forms")])
def test_valgrind_counts_the_same(programs, out, command):
    program, case = command
    off = {"INSTRUMENT_MODE": "off"}
    said = run("valgrind", programs / program, case, env=off).stderr.replace(",", "")
    allocations, size = re.search(r"usage: (\d+) allocs \d+ frees (\d+) bytes", said).groups()
    if case == "counts":  # Valgrind also counts the realloc that fails.
        allocations, size = int(allocations) - 1, int(size) - (2**64 - 1) // 2
    report = heap_profile(out, programs / program, case)
    assert whole(report, "allocations") == int(allocations)
    assert whole(report, "allocated_bytes") == int(size)


@everywhere
def test_a_small_leak_among_millions_and_a_large_one(programs, out):
    count = scaled(programs / "blocks", 10_000_000)
    report = heap_profile(out, programs / "blocks", "leaks", count)
    leaks = by_path(report, "live_bytes")
    assert (leaks.pop("main/churn/tiny"), leaks.pop("main/large_leak")) == (100, 50_000_000)
    assert by_path(report, "allocations")["main/churn/tiny"] == count
    # musl has no unwind tables, and a static program's strdup is not known to be libc's.
    ((path, size),) = leaks.items()
    assert size == 13
    assert path == "main/leaks_a_copy" or programs.name.endswith(("static", "musl"))


@everywhere
def test_a_program_without_leaks_shows_none(programs, out):
    report = heap_profile(out, programs / "blocks", "clean")
    assert "live_bytes" in report.data["metrics"]
    assert by_path(report, "live_bytes") == {}


@everywhere
def test_the_peak_is_what_was_held_at_one_moment(programs, out):
    report = heap_profile(out, programs / "blocks", "peak")
    peak = {path: size for path, size in by_path(report, "peak_bytes").items() if "main" in path}
    assert peak == {"main/before_peak/tiny": MIB, "main/at_peak/tiny": 3 * MIB}


def test_massif_finds_the_same_peak(programs, out):
    massif = ("valgrind", "--tool=massif", "--peak-inaccuracy=0", "--massif-out-file=massif.out")
    run(*massif, programs / "operators", "forms", env={"INSTRUMENT_MODE": "off"})
    sizes = re.findall(r"mem_heap_B=(\d+)", Path("massif.out").read_text())
    report = heap_profile(out, programs / "operators", "forms")
    assert whole(report, "peak_bytes") == pytest.approx(max(map(int, sizes)), rel=0.05)


@everywhere
def test_anonymous_mappings_count_and_may_be_freed_in_part(programs, out):
    report = heap_profile(out, programs / "blocks", "mappings")
    assert metric(report["unmaps_all"], "allocated_bytes") == 4 * MIB
    assert by_path(report, "live_bytes") == {"main/unmaps_the_middle/map": 3 * MIB}
    assert by_path(report, "live_blocks") == {"main/unmaps_the_middle/map": 2}


@everywhere
def test_64_threads_that_free_each_others_blocks(programs, out):
    report = heap_profile(out, programs / "blocks", "threads")
    allocations = by_path(report, "allocations")
    assert (allocations["worker/tiny"], allocations["worker/left/tiny"]) == (64_000, 63_999)
    assert by_path(report, "live_bytes") == {"worker/tiny": 500}
    assert metric(report["worker"], "peak_bytes") == pytest.approx(64_000 * 500, rel=0.05)


@everywhere
def test_a_forked_child_has_only_its_own_blocks(programs, out):
    report = heap_profile(out, programs / "blocks", "forks")
    leaks = by_path(report, "live_bytes")
    assert leaks == {"main/forks/tiny": 1000, "main/forks/in_child/tiny": 33}
    assert all("live_bytes" in thread["metrics"] for thread in report.data["threads"])


def test_many_children_share_records_and_their_figures_add_up(programs, tmp_path):
    records = []
    for count in (160, 400):
        out = tmp_path / str(count)
        report = heap_profile(out, programs / "blocks", "many_forks", count)
        recording = parse_recording(next(out.rglob("*.iprof")))
        heaps = [modules["heap"] for modules in recording.module_records.values()]
        records.append((len(recording.forks), sum(map(len, heaps))))
    assert records[0] == records[1]

    numbers = [number for number in range(400) if number % 4]
    serve, largest = "main/many_forks/serve", sum(2990 + number for number in numbers)
    assert by_path(report, "allocations") == {
        serve: 300,
        f"{serve}/tiny": 300,
        f"{serve}/after_peak_of_child": 300,
        "main/many_forks/left/tiny": 100,
    }
    assert by_path(report, "allocated_bytes")[f"{serve}/tiny"] == largest
    assert by_path(report, "live_bytes") == {serve: 3000, f"{serve}/after_peak_of_child": 2100}
    assert by_path(report, "peak_bytes") == {serve: 3000, f"{serve}/tiny": largest}


@everywhere
def test_a_killed_process_has_its_figures(programs, out):
    report = heap_profile(out, programs / "blocks", "killed", status=-signal.SIGKILL)
    assert not report.complete
    assert by_path(report, "allocations")["main/churn/tiny"] == 1000
    assert by_path(report, "live_bytes") == {"main/churn/tiny": 100}


def check_operators(program, out, env=None):
    report = heap_profile(out, program, "forms", env=env)
    assert by_path(report, "allocations")["main/every_form"] == 8
    assert by_path(report, "allocated_bytes")["main/every_form"] == 8 * 64
    assert by_path(report, "live_bytes") == {"main/leaks_an_array": 100}
    assert "the heap" not in report.warnings


def check_bad_alloc(program, out, env=None):
    report = heap_profile(out, program, "bad_alloc", env=env)
    assert report.output == "handler\nbad_alloc\nbad_alloc\n"
    assert by_path(report, "live_bytes") == {"main/leaks_an_array": 100}


@with_cxx
def test_new_in_all_its_forms(programs, out):
    check_operators(programs / "operators", out)


@with_cxx
def test_bad_alloc_and_the_new_handler_work_as_ever(programs, out):
    check_bad_alloc(programs / "operators", out)


@pytest.mark.parametrize("library", ["libjemalloc.so.2", "libmimalloc.so.2"])
def test_a_shared_allocator(programs, tmp_path, library):
    env = {"LD_PRELOAD": LIBRARIES / library}
    check_counts(heap_profile(tmp_path / "c", programs / "blocks", "counts", env=env))
    check_operators(programs / "operators", tmp_path / "forms", env)
    if "jemalloc" in library:  # mimalloc's own operator new aborts
        check_bad_alloc(programs / "operators", tmp_path / "bad_alloc", env)


@with_other_allocators
@pytest.mark.parametrize("name", ["static_jemalloc", "own_new"])
def test_operators_in_the_program(programs, tmp_path, name):
    check_operators(programs / name, tmp_path / "forms")
    check_bad_alloc(programs / name, tmp_path / "bad_alloc")


@with_other_allocators
def test_a_programs_own_malloc(programs, out):
    report = heap_profile(out, programs / "own_malloc", "counts")
    check_counts(report)
    assert report.calls["malloc"] > 3 * HOT  # it keeps its hooks


@with_other_allocators
def test_an_allocator_in_a_file_of_its_own_shows_its_leaks(programs, out):
    report = heap_profile(out, programs / "free_apart")
    assert by_path(report, "live_bytes") == {"main": 7}
    assert report.warnings == ""


@with_other_allocators
@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("free_included", "small_malloc.c was not compiled by itself"),
        ("free_with_lto", "or not without link-time optimisation"),
        ("free_reused", "some blocks were freed without a call of free"),
        ("inlined_delete", "main is in inlined_delete.cpp too"),
    ],
)
def test_a_free_that_may_be_inlined_shows_no_leak(programs, out, name, reason):
    report = heap_profile(out, programs / name)
    assert "leaks and the heap's peak are not shown" in report.warnings
    assert reason in report.warnings
    assert not {"live_bytes", "peak_bytes", "short_lived"} & report.data["metrics"].keys()
    assert metric(report["main"], "allocations") > 0


@variants("unpatched", "aarch64")
def test_a_malloc_that_cannot_be_watched_gives_no_figures(programs, out):
    report = heap_profile(out, programs / "own_malloc", "counts")
    assert "the heap was not recorded, because the calls of the program's malloc" in report.warnings
    assert "allocations" not in report.data["metrics"]


def test_a_hidden_malloc_is_pointed_out_and_gives_no_false_leak(programs, out):
    report = heap_profile(out, programs / "hidden_malloc", "peak")
    assert "leave out calls of a malloc of the program's own" in report.warnings
    assert by_path(report, "live_bytes") == {}


def test_a_hidden_operator_new_is_pointed_out(programs, out):
    report = heap_profile(out, programs / "hidden_new")
    assert "leave out what the program's own operator new does not get" in report.warnings


@variants("riscv64")
def test_other_processors_say_that_they_cannot(programs, out):
    report = heap_profile(out, programs / "blocks", "peak")
    assert "only on Linux, on x86-64 and aarch64" in report.warnings
    assert report.calls["tiny"] == 4


@with_plugins
@pytest.mark.parametrize(
    "command",
    [
        ("loader", "libplugin.so"),
        ("loader", "libunprofiled.so"),
        ("host", "libplugin.so"),
        ("host", "libplugin.so", "with a thread"),
    ],
    ids=" ".join,
)
def test_plugins_are_seen_and_may_be_unloaded(programs, out, command):
    program, plugin, *more = command
    report = heap_profile(out, programs / program, programs / plugin, *more)
    assert report.output == "unloaded\nunloaded\n"
    owner = "main" if "unprofiled" in plugin else "plugin_work"  # the block list hides its frames
    assert metric(report[owner], "allocations", "self") >= 6  # `main` has dlopen's too
    assert metric(report[owner], "live_bytes", "self") == whole(report, "live_bytes") == 140


def test_a_leak_in_a_plugins_constructor_is_not_the_loaders(programs, out):
    env = {"LEAK_ON_LOADING": "1"}
    report = heap_profile(out, programs / "loader", programs / "libplugin.so", env=env)
    assert metric(report["on_loading"], "live_bytes", "self") == 2 * 11


def test_asleep_it_records_nothing(programs, out):
    report = profile(out, programs / "blocks", "peak", env={"INSTRUMENT_HEAP": "0"})
    assert "allocations" not in report.data["metrics"]
    assert "the heap" not in report.warnings
