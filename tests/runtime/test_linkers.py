"""The runtime must build, link and unwind whichever linker a project uses."""

import os
import shutil

import pytest

from tests.support.tools import (
    ON,
    PROJECTS,
    build,
    compiler_options,
    configure,
    profile,
    run,
    write_project,
)

pytestmark = pytest.mark.slow

HOT = 20000
LINKERS = ["bfd", "gold", "lld", "mold"]
# What each linker writes into the files that it makes. GNU ld writes nothing.
SIGNATURES = {"gold": b"gold 1.", "lld": b"Linker: ", "mold": b"mold "}


def linker_of(binary):
    content = binary.read_bytes()
    for linker, signature in SIGNATURES.items():
        if signature in content:
            return linker
    return "bfd"


@pytest.mark.parametrize("route", ["default", "option"])
@pytest.mark.parametrize("linker", LINKERS)
def test_program_and_unloaded_plugins(tmp_path, tree, monkeypatch, linker, route):
    run("gcc", "-O2", PROJECTS / "programs" / "loader.c", "-o", "plain_loader")
    if route == "default":
        (tmp_path / "ld").symlink_to(shutil.which(f"ld.{linker}"))
        monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    else:
        monkeypatch.setenv("LDFLAGS", f"-fuse-ld={linker}")
    configure(PROJECTS / "linkers", tree, ON, "-DCMAKE_C_COMPILER=gcc", "-DCMAKE_C_FLAGS=-O2")
    build(tree)
    assert linker_of(tree / "calls") == linker_of(tree / "libplugin_a.so") == linker

    report = profile("program", tree / "calls", "many", HOT)
    assert report.calls == {"main": 1, "branch": HOT, "leaf": 10 * HOT}

    # After the last dlclose a thread starts and is sampled, which runs the runtime's resident copy.
    report = profile("plugins", "./plain_loader", "cycle", tree, 5)
    assert (report.calls, report.complete) == ({"run": 10, "in_a": 5000, "in_b": 50}, True)
    assert report["idle_thread"]["samples"] > 0


@pytest.mark.parametrize(
    ("name", "programs"),
    [("gcc", ["bfd", "lld", "lld_protected", "mold"]), ("aarch64-clang", ["bfd", "lld", "mold"])],
)
def test_samples_in_the_plt_keep_their_callers(tree, name, programs):
    configure(PROJECTS / "plt", tree, ON, *compiler_options(name))
    build(tree)
    for program in programs:
        assert "main/caller/[plt]" in profile(program, tree / program).paths, program


def test_the_plt_is_not_a_callee_of_the_function_that_it_leads_to(tmp_path, tree, out):
    """An emulator takes signals at the start of any block. A processor seldom does in a stub."""
    library = "add_library(leaf SHARED leaf.c)\ntarget_link_libraries(app PRIVATE leaf)"
    source = write_project(tmp_path / "s", library)
    (source / "leaf.c").write_text("void leaf(void) {}\n")
    (source / "main.c").write_text(
        "#include <time.h>\nvoid leaf(void);\nint main(void) {\n"
        "    while (clock() < 2 * CLOCKS_PER_SEC) for (int i = 0; i < 100000; i++) leaf();\n}\n"
    )
    configure(source, tree, ON, "-DCMAKE_C_FLAGS=-O2", *compiler_options("aarch64-gcc"))
    build(tree)
    paths = profile(out, tree / "app").paths
    assert "main/leaf/[plt]" not in paths
    assert "main/[plt]" in paths


def test_object_library_links_with_and_without_the_runtime(tmp_path, tree):
    source = write_project(tmp_path / "s", "add_library(objects OBJECT main.c)")
    configure(source, tree, ON, *compiler_options("gcc"))
    build(tree)
    (hooked,) = tree.glob("CMakeFiles/objects.dir/*.o")
    (runtime,) = tree.glob("CMakeFiles/instrument-*/instrument_runtime.o")
    for linker in LINKERS:
        run("gcc", f"-fuse-ld={linker}", hooked, "-o", "alone")
        run("./alone")
        # The object's stand-in hooks come first, so the linker chooses them.
        run("gcc", f"-fuse-ld={linker}", hooked, runtime, "-o", "together")
        assert profile(linker, "./together").calls == {"main": 1, "work": 3}, linker
