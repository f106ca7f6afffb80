"""The method of `diff`, on simulated runs whose truth is known, and on real ones."""

import json
import math
import random
from dataclasses import dataclass, field
from itertools import count, permutations

import pytest

from instrument.comparison.changes import compare
from instrument.comparison.evidence import critical_t
from instrument.comparison.gate_syntax import parse_gate
from instrument.comparison.gates import apply_gates
from instrument.comparison.limits import Minimums
from instrument.comparison.verdict import Outcome, cause_of, verdicts
from instrument.profile.model import (
    BLOCKED,
    MEASURED,
    RUNNABLE,
    SAMPLED,
    THREAD_STATES,
    WAITING,
    Frame,
    Node,
    Profile,
    Tally,
    Thread,
)
from instrument.profile.waits import Wait
from instrument.views.changes import CHANGE_VIEWS, ChangeLayout
from tests.support import profiles
from tests.support.tools import ON, PROJECTS, instrument, once, run
from tests.support.wait_tools import busy_processor

PERIOD = 0.004
TIMES = {"fifth": 0.4, "large": 0.7, "middle": 0.4, "small": 0.1}
SAMPLED_TIMES = {f"tiny_{number}": 0.02 for number in range(20)}
GATES = ("calls:+5%", "cpu:+10%", "self:+10%", "total:+10%", "blocked:+10%")


@dataclass
class Machine:
    """Runs a made-up program, with noise in each function and in the whole run."""

    seed: int
    run_noise: float = 0.1
    frame_noise: float = 0.03
    clock: count = field(default_factory=lambda: count(1))

    def __post_init__(self):
        self.chance = random.Random(self.seed)

    def _add(self, profile, thread, name, time, calls):
        timing = SAMPLED if name in SAMPLED_TIMES else MEASURED
        time *= self.chance.lognormvariate(0, self.frame_noise)
        samples = round(time / PERIOD)
        if timing == SAMPLED:
            samples = sum(self.chance.random() < time / PERIOD / 100 for _ in range(100))
            time = samples * PERIOD
        frame = profile.add_frame(Frame(name, "function", timing=timing))
        thread.root.child(frame).add(Node(calls=calls, self_time=time, samples=samples))
        thread.calls[frame] = calls
        return thread.root.child(frame)

    def run(self, profile, slowness=1, times=None, calls=None, runnable=0, build="a"):
        number = next(self.clock)
        thread = Thread("app", "app", number, number, repeats=frozenset([str(number)]))
        thread.started, thread.metrics = number, THREAD_STATES
        thread.binaries = frozenset([("app", build)])
        slowness *= self.chance.lognormvariate(0, self.run_noise)
        for name, time in (times or TIMES | SAMPLED_TIMES).items():
            node = self._add(profile, thread, name, time * slowness, (calls or {}).get(name, 5000))
            if runnable:
                wait(profile, node, RUNNABLE, runnable * node.self_time)
        profile.threads.append(thread)
        return thread

    def sides(self, repeats, in_turn=False, before=None, **after):
        sides = Profile(), Profile()
        order = [0, 1] * repeats if in_turn else [0] * repeats + [1] * repeats
        for side in order:
            self.run(sides[side], **(after if side else before or {}))
        return sides


def wait(profile, node, metric, seconds, kind="mutex"):
    node.add_metrics({metric.name: seconds})
    node.child(profile.add_frame(WAITING)).add(Node(calls=None, self_time=seconds))
    if metric == BLOCKED:
        node.add_tally(Wait(kind), Tally(1, seconds))


def gated(sides, *gates):
    comparison = compare(*sides)
    apply_gates(comparison, [parse_gate(text, THREAD_STATES) for text in gates], Minimums())
    return comparison


def failing(sides, *gates):
    return {change.frame.name for change in gated(sides, *gates).failed}


def table(comparison):
    return CHANGE_VIEWS["table"](comparison, ChangeLayout())


@pytest.mark.parametrize(
    ("chance", "degrees", "from_tables"),
    [(0.01, 4, 4.604), (0.01, 8, 3.355), (0.001, 16, 4.015), (0.05, 120, 1.980)],
)
def test_critical_values_are_those_of_students_tables(chance, degrees, from_tables):
    assert critical_t(chance, degrees) == pytest.approx(from_tables, rel=0.03)


@pytest.mark.parametrize(("repeats", "in_turn"), [(1, False), (5, False), (5, True)])
def test_an_unchanged_program_on_a_drifting_machine_raises_no_alarm(repeats, in_turn):
    alarms = wrong_verdicts = 0
    for seed in range(100):
        drift = 1 if in_turn else math.exp(random.Random(seed).uniform(-0.25, 0.25))
        machine = Machine(seed, run_noise=0.1 if repeats > 1 else 0.03)
        comparison = gated(machine.sides(repeats, in_turn, slowness=drift, runnable=1), *GATES)
        alarms += not comparison.passes
        wrong_verdicts += verdicts(comparison)[0].outcome is not Outcome.UNCHANGED
    assert alarms <= 1
    assert wrong_verdicts <= 3  # At a rate of 1%, 98 sets of seeds in 100 give no more.


@pytest.mark.parametrize("drift", [0.85, 1, 1.15])
def test_a_fifth_of_the_time_that_is_a_fifth_slower_is_named(drift):
    times = TIMES | SAMPLED_TIMES | {"fifth": 1.2 * TIMES["fifth"]}
    found = [
        failing(Machine(seed).sides(5, slowness=drift, times=times), "cpu:+10%")
        for seed in range(20)
    ]
    assert found.count({"fifth"}) >= 18


def test_a_speed_up_of_the_largest_function_is_not_blamed_on_the_other():
    before, after = {"large": 1.6, "fifth": 0.4}, {"large": 1.2, "fifth": 0.4}
    for seed in range(20):
        sides = Machine(seed, run_noise=0.03).sides(5, True, {"times": before}, times=after)
        comparison = gated(sides, "cpu:+10%")
        assert comparison.passes
        assert table(comparison).startswith("Faster: CPU time -")


def test_a_control_with_a_sample_or_none_adds_no_noise_to_the_others():
    machine, sides = Machine(0, run_noise=0, frame_noise=0), (Profile(), Profile())
    for stray in (PERIOD, 1e-5, PERIOD):
        for profile, time in zip(sides, (0.2, 0.26), strict=True):
            thread = machine.run(profile, times={"large": time, "tiny_0": 0})
            thread.root.children[Frame("tiny_0", "function").id].self_time = stray
            thread.root.children[Frame("tiny_0", "function").id].samples = round(stray / PERIOD)
    assert failing(sides, "cpu:+10%") == {"large"}


def test_a_change_in_everything_needs_the_sides_in_turn_unless_it_is_large():
    def first_line(slowness, in_turn):
        sides = Machine(1, run_noise=0.02).sides(5, in_turn, slowness=slowness)
        return table(gated(sides)).splitlines()[0]

    assert first_line(1.2, in_turn=True).startswith("Slower")
    assert first_line(2, in_turn=False).startswith("Slower")
    undecided = first_line(1.2, in_turn=False)
    assert undecided.startswith("No measurable change")
    assert "in turn" in undecided


def test_the_number_of_repeats_that_it_asks_for_does_decide():
    times = TIMES | {"fifth": 1.15 * TIMES["fifth"]}
    quiet = {"run_noise": 0, "frame_noise": 0}
    one = gated(Machine(0, **quiet).sides(1, before={"times": TIMES}, times=times), "cpu:+10%")
    assert one.passes
    (warning,) = (text for text in one.warnings if "cannot decide: fifth" in text)
    repeats = int(warning.partition("about ")[2].split()[0])
    sides = Machine(0, **quiet).sides(repeats, before={"times": TIMES}, times=times)
    assert failing(sides, "cpu:+10%") == {"fifth"}


def test_causes_are_told_apart_and_noise_is_folded_away():
    times = TIMES | SAMPLED_TIMES | {"large": 1.4, "middle": 0.7, "small": 0.04}
    calls = {"large": 10_000, "small": 2000}
    comparison = gated(Machine(3).sides(5, True, times=times, calls=calls, build="b"))
    causes = {change.frame.name: cause_of(change) for change in comparison.changes}
    assert {name: cause for name, cause in causes.items() if cause} == {
        "large": "called more often",
        "middle": "each call costs more",
        "small": "called less often",
    }
    verdict, *_, first, second, third, rest = table(comparison).splitlines()
    assert verdict.startswith("Slower: CPU time +4")
    assert [line.split()[-1] for line in (first, second, third)] == ["large", "middle", "small"]
    assert rest.endswith("differences within noise")


def test_calls_that_grew_lead_the_table_where_the_times_cannot_tell():
    calls = {"large": 5500, "tiny_0": 6000}
    lines = table(gated(Machine(2, run_noise=0).sides(1, calls=calls))).splitlines()
    assert lines[0].startswith("No measurable change")
    assert [line.split()[-1] for line in lines if "called more" in line] == ["large", "tiny_0"]
    lines = table(gated(Machine(2, run_noise=0).sides(1, calls={"small": 17_000}))).splitlines()
    assert lines[1] == "But there are 10.0% more calls."


def test_counts_that_vary_are_judged_against_their_spread():
    def sides(usual):
        machine, both = Machine(0), (Profile(), Profile())
        for index in range(10):
            calls = round(machine.chance.gauss(usual if index % 2 else 10_000, 1000))
            machine.run(both[index % 2], calls={"fifth": calls})
        return both

    assert failing(sides(10_000), "calls:+0%") == set()
    assert failing(sides(20_000), "calls:+5%") == {"fifth"}


@pytest.mark.parametrize(
    ("kind", "build", "fails"), [("join", "b", True), ("join", "a", False), ("mutex", "b", False)]
)
def test_one_run_of_threads_decides_only_if_they_are_independent(kind, build, fails):
    machine, sides = Machine(0), (Profile(), Profile())
    for profile, calls, its_build in zip(sides, (5000, 9000), ("a", build), strict=True):
        worker = machine.run(profile, calls={"fifth": calls}, build=its_build)
        worker.tid += 1000
        wait(profile, next(iter(worker.root.children.values())), BLOCKED, 0.1, kind)
    comparison = gated(sides, "calls:+5%")
    assert comparison.passes is not fails
    assert ("3 repeats a side would tell" in " ".join(comparison.warnings)) is not fails


def test_a_new_sleep_breaks_a_gate_on_total_and_a_busy_machine_does_not():
    before, after = Machine(0, run_noise=0).sides(1, runnable=3)
    assert failing((before, after), "total:+10%") == set()
    node = after.threads[0].root.children[Frame("fifth", "function").id]
    wait(after, node, BLOCKED, 0.5, "sleep")
    assert failing((before, after), "total:+10%", "blocked:+10%") == {"fifth"}
    assert failing((before, after), "cpu:+10%") == set()


def test_a_baseline_from_before_the_metrics_serves_a_gate_on_cpu():
    before, after = Machine(0, run_noise=0).sides(3, times=TIMES | SAMPLED_TIMES | {"fifth": 0.8})
    for thread in before.threads:
        thread.metrics = ()
    assert failing((before, after), "cpu:+10%") == {"fifth"}


def test_the_json_has_the_verdict_and_the_order_of_the_runs_survives_it():
    sides = Machine(1, run_noise=0.02).sides(5, True, slowness=1.2)
    files = [profiles.stored(side, f"{number}.json") for number, side in enumerate(sides)]
    (verdict,) = json.loads(instrument("diff", *files, "-f", "json").stdout)["verdicts"]
    assert (verdict["outcome"], verdict["unit"]) == ("slower", "s")
    assert abs(verdict["change"] - 0.2 * verdict["before"]) < verdict["margin"]


@pytest.fixture
def regressions(built):
    return built("regressions", PROJECTS / "regressions", ON, "-DCMAKE_BUILD_TYPE=Release") / "app"


def record(folder, *command):
    run(*command, env={"INSTRUMENT_OUTPUT": folder, "INSTRUMENT_RUN": str(random.random())})


def test_the_same_program_on_a_busy_machine_is_unchanged(regressions):
    record("before", regressions, "crunch", 300)
    with busy_processor(1) as pinned:
        record("same", *pinned, regressions, "crunch", 300)
        record("faster", *pinned, regressions, "crunch", 100)
    gates = [f"--fail-on={name}:+10%" for name in ("cpu", "time", "total")]
    assert instrument("diff", "before", "same", *gates).stdout.startswith("No measurable change")
    assert instrument("diff", "before", "faster", *gates).stdout.startswith("Faster")


@pytest.mark.parametrize("gate", ["cpu", "time", "total"])
def test_a_slower_function_is_named_beside_idle_threads_and_under_load(regressions, gate, shared):
    def record_both(folder):
        for rivals in (0, 1, 0):
            with busy_processor(rivals) as pinned:
                record(folder / "before", *pinned, regressions, "crunch-beside-pool", 200)
                record(folder / "after", *pinned, regressions, "crunch-beside-pool", 360)

    folder = once(shared / "slower-function", record_both)
    result = instrument(
        "diff", folder / "before", folder / "after", f"--fail-on={gate}:+10%", status=1
    )
    assert "crunch breaks" in result.stderr


def test_an_unchanged_program_that_spins_for_a_thread_passes_a_gate_on_calls(regressions):
    for number in range(4):
        record(str(number), regressions, "spin")
    for before, after in permutations(range(4), 2):
        result = instrument("diff", before, after, "--fail-on=calls:+5%")
        assert "may vary with the timing of threads" in result.stdout
