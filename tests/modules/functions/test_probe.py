"""A compiler of an untested version is tried at configure time."""

import pytest

from tests.support.tools import ON, build, compiler_options, configure, profile, write_project

TOOLCHAINS = ["gcc", "clang", "newest-gcc", "newest-clang", "aarch64-gcc", "aarch64-clang"]
FUTURE = "set(CMAKE_C_COMPILER_VERSION 99.1.0)"


def gcc_with(tmp_path, flag):
    """Returns the option for a GCC that adds a flag to the commands that ask for hooks."""
    script = tmp_path / "future-gcc"
    script.write_text(
        f'#!/bin/sh\ncase "$*" in *-mfentry*) exec gcc "$@" {flag} ;; esac\nexec gcc "$@"\n'
    )
    script.chmod(0o755)
    return f"-DCMAKE_C_COMPILER={script}"


@pytest.mark.parametrize("patching", ["ON", "OFF"])
@pytest.mark.parametrize("toolchain", TOOLCHAINS)
def test_known_hooks_pass_in_silence(tmp_path, tree, toolchain, patching):
    options = (*compiler_options(toolchain), f"-DINSTRUMENT_PATCHING={patching}")
    result = configure(write_project(tmp_path / "source", FUTURE), tree, ON, *options)
    assert "in 1 of 1 targets" in result.stdout
    assert "instrument" not in result.stderr


def test_hooks_of_another_shape_are_pointed_out(tmp_path, tree):
    compiler = gcc_with(tmp_path, "-mfentry-name=__new_entry__")
    result = configure(write_project(tmp_path / "source", FUTURE), tree, ON, compiler)
    assert "GCC 99.1.0 writes hooks that this release does not recognise" in result.stderr


def test_a_compiler_that_rejects_the_hooks_stops_the_configure(tmp_path, tree):
    compiler = gcc_with(tmp_path, "-mno-such-option")
    source = write_project(tmp_path / "source", FUTURE)
    error = configure(source, tree, ON, compiler, status=1).stderr
    assert "GCC 99.1.0 cannot compile a function with hooks" in error
    assert "-mno-such-option" in error


def test_a_flag_that_changes_the_hooks_is_pointed_out(tmp_path, tree, out):
    source = write_project(tmp_path / "source", "add_executable(other main.c)")
    error = configure(source, tree, ON, "-DCMAKE_C_FLAGS=-mcmodel=large").stderr
    assert error.count("with -mcmodel=large writes hooks that this release does not") == 1
    build(tree)
    assert profile(out, tree / "app").calls == {"main": 1, "work": 3}


def test_a_probed_compiler_counts(tmp_path, tree, out):
    configure(write_project(tmp_path / "source", FUTURE), tree, ON)
    build(tree)
    assert profile(out, tree / "app").calls == {"main": 1, "work": 3}
