"""Programs that other profilers break. They are in tests/projects/faults."""

import pytest

from tests.support.fault_tools import WAYS, build_faults
from tests.support.tools import (
    ON,
    PROJECTS,
    compiler_options,
    flag_options,
    profile,
    quick_only_for,
)


@pytest.fixture(params=quick_only_for(["gcc"], WAYS))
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
