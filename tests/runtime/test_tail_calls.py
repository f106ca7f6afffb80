"""A function that ends in a tail call is its callee's caller, though it has left the stack."""

import pytest

from tests.support import tools
from tests.support.tail_tools import TAIL_VARIANTS, build_tail_calls

HOT = 200_000  # calls, after which a small function has been demoted


@pytest.fixture(params=TAIL_VARIANTS)
def program(request, built):
    return build_tail_calls(built, request.param) / "tail_calls"


def skip_if_built_with(program, *words, because):
    if any(word in program.parent.name for word in words):
        pytest.skip(because)


@pytest.fixture
def run_case(program, out):
    """Runs a case, and returns the nodes under its function by their paths from there."""

    def run(name, count, mode="adaptive"):
        report = tools.profile(out, program, name, count, mode=mode)
        nodes = {}
        for path, node in report.paths.items():
            _, found, below = path.partition(f"case_{name}")
            if found:
                nodes[below.removeprefix("/")] = node
        return nodes

    return run


def calls_in(nodes):
    return {path: node["calls"] for path, node in nodes.items() if path and node["calls"]}


def test_chains_in_the_program_and_through_the_plt(run_case, mode):
    nodes = run_case("chain", 3, mode)
    paths = [
        *("first", "first/second", "first/second/last", "last"),
        *("to_library", "to_library/library_entry", "to_library/library_entry/library_work"),
        *("library_entry", "library_entry/library_work"),
    ]
    assert calls_in(nodes) == dict.fromkeys(paths, 3)


def test_mutual_tail_recursion_of_any_length(run_case):
    rounds = 100_000
    assert calls_in(run_case("mutual", rounds, "exact")) == {
        "ping": 2,
        "ping/pong": 2,
        "ping/pong/ping": 2 * rounds,
        "ping/pong/ping/pong": 2 * rounds - 2,
    }


def test_small_functions_in_a_long_chain_are_still_demoted(program, out):
    report = tools.profile(out, program, "mutual", HOT)
    assert (report.calls["ping"], report.calls["pong"]) == (2 * HOT + 2, 2 * HOT)
    assert (report["ping"]["timing"], report["pong"]["timing"]) == ("sampled", "sampled")


def test_calls_and_jumps_through_pointers(run_case):
    expected = {"last": 300, "to_libc": 100}
    for name in ("second", "by_register", "by_member", "by_index", "by_variable"):
        expected |= {name: 100, f"{name}/last": 100}
    assert calls_in(run_case("pointers", 100, "exact")) == expected


def test_a_thin_wrapper_of_slow_work_stays_timed(run_case):
    assert calls_in(run_case("wrapper", 3000)) == {"second": 3000, "second/last": 3000}


def test_samples_in_a_chain_of_demoted_functions(run_case):
    nodes = run_case("demoted", HOT)
    assert nodes["first/second/last"]["calls"] is None
    assert nodes["first/second/last"]["samples"] > 0
    assert not {"last", "second", "first/last"} & nodes.keys()


def test_a_timed_callee_of_demoted_functions(run_case):
    assert calls_in(run_case("seldom", HOT)) == {"seldom/seldom_inner/last": 5}


def test_a_step_that_cannot_be_known_is_left_out(run_case):
    nodes = run_case("choice", HOT)
    # These two paths are from the first calls, which were timed.
    by_a_way = nodes["either/left/last"]["samples"] + nodes["either/right/last"]["samples"]
    assert nodes["either/last"]["samples"] > by_a_way


def test_the_time_in_libc_is_the_callers_and_the_time_after_it_is_not(run_case, program, mode):
    skip_if_built_with(program, "musl", because="musl has no unwind tables")
    nodes = run_case("libc", tools.scaled(program, 4000), mode)
    assert sum(node["samples"] for path, node in nodes.items() if path.startswith("measure/")) > 0
    assert not any("strlen" in path.partition("/")[0] for path in nodes)
    assert nodes["measure"]["self"] < nodes[""]["self"]


@pytest.mark.parametrize("earlier_calls", [0, HOT])
def test_a_wait_for_a_lock_is_under_the_function_that_jumped(run_case, program, earlier_calls):
    skip_if_built_with(program, "aarch64-unpatched", because="its calls of libc are not watched")
    assert run_case("lock", earlier_calls)["take"]["total"] > 0.15


def test_sleeps_after_a_chain_and_after_a_pointer(run_case, program):
    skip_if_built_with(program, "musl", because="musl has no unwind tables")
    skip_if_built_with(program, "aarch64-unpatched", because="its calls of libc are not watched")
    nodes = run_case("sleep", 4)
    for path, sleeps in {"rest/nap": 1, "nap": 2, "doze": 2}.items():
        assert nodes[path]["total"] > 0.045 * sleeps
    in_wrappers = sum(nodes[name]["total"] for name in ("rest", "nap", "doze"))
    assert nodes[""]["total"] - in_wrappers > 0.045


def test_a_cold_part_is_not_a_callee(run_case):
    nodes = run_case("cold", HOT)
    assert sum(node["samples"] for path, node in nodes.items() if path.startswith("split")) > 0
    assert [path for path in nodes if path.startswith("split/split")] == []


def test_a_pointer_that_has_changed_names_no_caller(run_case):
    nodes = run_case("state", HOT)
    assert nodes["change_state/last"]["samples"] > 0
    assert [path for path in nodes if "/change_state" in path] == []


def test_a_fork_inside_a_recursion_through_tail_calls(run_case):
    """The parent stops at the depth 3, the child goes on to 0, and both return all the way."""
    assert calls_in(run_case("fork", 10, "exact")) == {
        "descend": 1,
        "descend/last": 2,
        "descend/step_down": 1,
        "descend/step_down/descend": 10,
        "descend/step_down/descend/step_down": 9,
        "descend/step_down/descend/last": 7 + 10,
    }
