"""`instrument bisect` finds the operators whose delegation makes a script fail."""

import math
from itertools import combinations

import pytest

from instrument.modules.graph_passes.search import smallest_failing
from tests.support.tools import PROJECTS, instrument, refusal

SOURCE = PROJECTS / "export"


@pytest.mark.parametrize("size", [1, 2])
def test_the_search_is_exact_and_logarithmic(size):
    suspects = [f"op{number:02}" for number in range(40)]
    for culprits in combinations(suspects, size):
        trials = []

        def fails(names, culprits=culprits, trials=trials):
            trials.append(names)
            return set(culprits) <= set(names)

        assert smallest_failing(suspects, fails) == list(culprits)
        assert len(trials) <= size * (math.ceil(math.log2(len(suspects))) + 1)


@pytest.mark.slow
def test_bisect_names_one_operator_and_a_pair(warm_python):
    result = instrument("bisect", "--", *warm_python, SOURCE / "faulty.py")
    assert result.stdout.splitlines() == [
        "It fails when it delegates abs and exp together.",
        "It fails when it delegates tanh.",
        "It passes with: --block delegate:abs --block delegate:exp --block delegate:tanh",
    ]
    assert "instrument: run 2, delegating nothing: passes" in result.stderr


def test_bisect_with_nothing_to_find():
    assert "never fails" in instrument("bisect", "--", "true", status=1).stderr
    result = instrument("bisect", "--", "sh", "-c", "echo broken; false", status=1)
    assert "  broken\ninstrument: the command fails with nothing delegated" in result.stderr
    assert "cannot run" in refusal("bisect", "--", "./nowhere")
