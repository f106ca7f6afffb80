"""Allow and block lists that are given at configure time."""

import pytest

from tests.support.tools import (
    ON,
    PROJECTS,
    Report,
    build,
    compiler_options,
    configure,
    run,
    write_project,
)

pytestmark = pytest.mark.slow


def has_hooks(tree, stem):
    (file,) = tree.rglob(f"{stem}.c*.o")
    content = file.read_bytes()
    return b"__fentry__" in content or b"xray_instr_map" in content


@pytest.mark.parametrize(
    ("options", "hooked", "shown"),
    [
        (["BLOCK=target:dynamic;file:four.c;function:two"], "main two three", "main three"),
        (["ALLOW=target:archive"], "three four", "three four"),
        (["ALLOW=target:objects", "BLOCK=target:objects"], "two", "two"),
        (["ALLOW=file:t*.c"], "two three", "two three"),
    ],
    ids=["block", "allow-archive", "allow-wins", "allow-files"],
)
def test_lists_at_configure_time(tree, compiler, options, hooked, shown):
    options = [f"-DINSTRUMENT_{option}" for option in options]
    result = configure(
        PROJECTS / "libraries",
        tree,
        ON,
        *compiler_options(compiler),
        "-DCMAKE_C_FLAGS=-Werror",
        *options,
    )
    assert ("overrides" in result.stderr) == (len(options) == 2)
    build(tree)
    counts = {"main": 1, "two": 2, "three": 3, "four": 4, "five": 5}
    assert [name for name in counts if has_hooks(tree, name)] == hooked.split()
    run(tree / "app" / "app")
    assert Report(tree).calls == {name: counts[name] for name in shown.split()}


def test_configure_warns_of_patterns_that_match_nothing(tree):
    patterns = "-DINSTRUMENT_BLOCK=target:nope;file:nope.c;file:numbers.h"
    warnings = configure(PROJECTS / "libraries", tree, ON, patterns).stderr
    assert "'target:nope' matches nothing" in warnings
    assert "'file:nope.c' matches nothing" in warnings
    assert "numbers.h" not in warnings


@pytest.mark.parametrize(
    ("block", "shown"),
    [
        ("target:numbers", {"main", "work"}),
        ("target:app", {"two"}),
        ("file:three.c", {"main", "work", "two"}),
    ],
)
def test_lists_do_not_break_precompiled_headers(tmp_path, tree, compiler, block, shown):
    libraries = PROJECTS / "libraries"
    body = f"""
        add_library(numbers STATIC {libraries}/two.c {libraries}/three.c)
        target_precompile_headers(numbers PRIVATE <stdio.h>)
        target_precompile_headers(app REUSE_FROM numbers)
        target_link_libraries(app numbers)
    """
    source = write_project(tmp_path / "s", body)
    main = source / "main.c"
    main.write_text("void two(void);\n" + main.read_text().replace("return", "two(); return"))
    options = [
        *compiler_options(compiler),
        "-DCMAKE_C_FLAGS=-Werror",
        f"-DINSTRUMENT_BLOCK={block}",
    ]
    configure(source, tree, ON, *options)
    build(tree)
    run(tree / "app")
    assert set(Report(tree).calls) == shown
