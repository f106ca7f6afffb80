"""Many threads, many children, long runs, and kills."""

import os
import random
import subprocess
import time

import pytest

from instrument.formats.reader import Reading
from instrument.profile.merge import merged_tree
from instrument.profile.totals import flat_rows
from instrument.readers.load import load, read_all
from tests.support.fault_tools import build_faults
from tests.support.tools import Report, run

pytestmark = pytest.mark.slow


def test_sixty_four_threads_two_hundred_times(built, compiler, out):
    for _ in range(200):
        run(
            build_faults(built, compiler) / "endure", "race", 20_000, env={"INSTRUMENT_OUTPUT": out}
        )
    result = load([out])
    (inner,) = (frame for frame in result.frames.values() if frame.name == "inner")
    counts = [thread.calls[inner.id] for thread in result.threads if inner.id in thread.calls]
    assert (inner.timing, counts) == ("sampled", [20_000] * 64 * 200)


@pytest.mark.parametrize(
    ("case", "count", "calls"),
    [
        ("threads", 20_000, 200_000),
        ("forks", 1000, 10_000),
        pytest.param("seconds", 600, None, marks=pytest.mark.extended),
    ],
)
def test_memory_and_disk_stay_small(built, out, case, count, calls):
    plain = run(build_faults(built, "gcc", "OFF") / "endure", case, count if calls else 2)
    command = [build_faults(built, "gcc") / "endure", case, str(count)]
    ours = subprocess.check_output(command, env={"INSTRUMENT_OUTPUT": out})
    added = int(ours) - int(plain.stdout)
    disk = sum(512 * path.stat().st_blocks for path in out.rglob("*"))
    print(f"{added / 1e6:.1f} MB of memory, {disk / 1e6:.1f} MB of disk")
    assert added < 50e6
    assert disk < 100e6
    report = Report(out)
    assert report.complete
    assert report["inner"]["calls"] == (calls or 1000 * report["outer"]["calls"])


def test_every_profile_opens_after_a_kill_at_any_moment(built, compiler, out):
    """Half of the moments are in the first milliseconds, when the file is laid out."""
    chance, environment = random.Random(1), {**os.environ, "INSTRUMENT_OUTPUT": str(out)}
    command = [build_faults(built, compiler) / "endure", "seconds", "60"]
    for number in range(200):
        with subprocess.Popen(command, env=environment) as process:
            time.sleep(chance.random() * (0.04 if number % 2 else 0.004))
            process.kill()
    files = list(out.rglob("*.iprof"))
    profiles = list(read_all(files, Reading((), (), {})))
    assert len(profiles) == len(files) > 50
    for each in profiles:
        assert not each.complete
        assert all(
            0 <= row.self_time <= row.total + 1e-9 for row in flat_rows(each, merged_tree(each))
        )
    assert not Report(out).complete
