"""The assembler wrapper must know every way in which GCC for x86-64 calls the hooks.

A call that it misses still counts, but is never patched. So these tests look at the running code.
"""

import re

import pytest

from tests.support.tools import ON, PROJECTS, build, compiler_options, configure, profile

pytestmark = pytest.mark.slow

SOURCE = PROJECTS / "hook_forms"
FORMS = re.findall(r"(?m)^add_form\((\w+)", (SOURCE / "CMakeLists.txt").read_text())
CALLS = {"main": 1, "not__fentry__": 1, "leaf": 200_000}

INLINE_COUNTER = "65 48 83 04 25"  # addq $1, %gs:ADDRESS
GUARDED_COUNTER = "65 48 ff 00"  # incq %gs:(%rax)


@pytest.mark.parametrize("name", ["gcc-11", "newest-gcc"])
def test_hot_function_gets_an_inline_counter(tree, name):
    configure(SOURCE, tree, ON, *compiler_options(name))
    build(tree)
    for form in FORMS:
        report = profile(form, tree / form)
        assert report.calls == CALLS, form
        assert INLINE_COUNTER in report.output, form


def test_newest_gcc_without_patching(tree):
    configure(SOURCE, tree, ON, "-DINSTRUMENT_PATCHING=OFF", *compiler_options("newest-gcc"))
    forms = ("fixed", "no_plt", "unoptimised")
    build(tree, "--target", *forms)
    for form in forms:
        report = profile(form, tree / form)
        assert report.calls == CALLS, form
        assert GUARDED_COUNTER in report.output, form


def test_newest_clang(tree):
    configure(SOURCE, tree, ON, *compiler_options("newest-clang"))
    build(tree, "--target", "protected")
    report = profile("out", tree / "protected")
    assert report.calls == CALLS
    assert INLINE_COUNTER in report.output
