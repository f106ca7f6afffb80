"""Binaries that hold several copies of the runtime, which the linker could not join."""

import pytest

from tests.support.tools import (
    ON,
    PROJECTS,
    Report,
    build,
    compiler_options,
    configure,
    profile,
    run,
    write_project,
)

pytestmark = pytest.mark.slow

CALLS = {"main": 1, "run": 1, "hidden": 100_000, "listed": 100_000, "objects": 100_000}


@pytest.fixture(params=["gcc", "clang", "aarch64-gcc"])
def sealed(request, built):
    options = compiler_options(request.param)
    return built(f"sealed-{request.param}", PROJECTS / "sealed", ON, *options)


@pytest.mark.parametrize("program", ["app", "static_app"])
def test_all_copies_count_in_one_tree_and_are_patched(sealed, out, program):
    report = profile(out, sealed / program)
    assert (report.calls, report.complete, report.output) == (CALLS, True, "1 1\n")
    assert {"main/run/hidden", "main/run/listed", "main/run/objects"} <= set(report.paths)
    assert len(list(out.rglob("*.iprof"))) == 1


def test_copies_find_each_others_notes_as_mold_lays_them_out(built, out):
    options = ("-DCMAKE_EXE_LINKER_FLAGS=-fuse-ld=mold", *compiler_options("gcc"))
    tree = built("sealed-mold", PROJECTS / "sealed", ON, *options)
    assert profile(out, tree / "app").calls == CALLS


def test_plugin_with_several_copies_is_loaded_again(built, out):
    tree = built("sealed-gcc", PROJECTS / "sealed", ON, *compiler_options("gcc"))
    for name in ("plugin_a", "plugin_b"):
        run("cp", tree / "libplugin.so", f"lib{name}.so")
    run("gcc", "-O2", PROJECTS / "programs" / "loader.c", "-o", "plain_loader")
    report = profile(out, "./plain_loader", "cycle", ".", 2)
    assert report.calls == {name: 4 * count for name, count in CALLS.items() if name != "main"}


def test_no_sample_falls_in_the_start_of_a_library_s_copy(tmp_path, tree, out):
    """Under an emulator, so many starts take several ticks."""
    libraries = """
        foreach(number RANGE 19)
            add_library(library${number} SHARED library.c)
            target_link_libraries(app library${number})
        endforeach()
        target_link_options(app PRIVATE LINKER:--no-as-needed)
    """
    source = write_project(tmp_path / "source", libraries)
    (source / "library.c").write_text("void unused(void) {}\n")
    configure(source, tree, ON, *compiler_options("aarch64-gcc"))
    build(tree)
    for _ in range(10):
        run(tree / "app", env={"INSTRUMENT_OUTPUT": out})
    report = Report(out)
    assert report.calls == {"main": 10, "work": 30}
    assert [path for path in report.paths if "__instrument" in path] == []
