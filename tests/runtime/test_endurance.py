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
    program = build_faults(built, compiler) / "endure"
    for _ in range(200):
        run(program, "race", 20_000, env={"INSTRUMENT_OUTPUT": out})
    result = load([out])
    (inner,) = (frame for frame in result.frames.values() if frame.name == "inner")
    counts = [thread.calls[inner.id] for thread in result.threads if inner.id in thread.calls]
    assert (inner.timing, counts) == ("sampled", [20_000] * 64 * 200)


@pytest.mark.parametrize(
    ("case", "count", "calls", "most_memory", "most_disk"),
    [
        # The limits are about twice the figures in docs/reference/performance.md.
        ("threads", 20_000, 200_000, 5e6, 3e6),
        ("forks", 1000, 10_000, 1e6, 1.4e6),
        pytest.param("seconds", 600, None, 50e6, 100e6, marks=pytest.mark.extended),
    ],
)
def test_memory_and_disk_stay_small(built, out, case, count, calls, most_memory, most_disk):
    plain = run(build_faults(built, "gcc", "OFF") / "endure", case, count if calls else 2)
    command = [build_faults(built, "gcc") / "endure", case, str(count)]
    ours = subprocess.check_output(command, env={"INSTRUMENT_OUTPUT": out})
    added = int(ours) - int(plain.stdout)
    disk = sum(512 * path.stat().st_blocks for path in out.rglob("*"))
    print(f"{added / 1e6:.1f} MB of memory, {disk / 1e6:.1f} MB of disk")
    assert added < most_memory
    assert disk < most_disk
    report = Report(out)
    assert report.complete
    assert report["inner"]["calls"] == (calls or 1000 * report["outer"]["calls"])


def test_every_profile_opens_after_a_kill_at_any_moment(built, compiler, out):
    """Half of the moments are in the first milliseconds, when the file is laid out.

    The others are counted from when the file appears, so that a slow machine leaves files too.
    """
    chance = random.Random(1)
    command = [build_faults(built, compiler) / "endure", "seconds", "60"]
    for number in range(200):
        folder = out / str(number)
        environment = {**os.environ, "INSTRUMENT_OUTPUT": str(folder)}
        with subprocess.Popen(command, env=environment) as process:
            if number % 2:
                while process.poll() is None and not any(folder.rglob("*.iprof")):
                    time.sleep(0.001)
                time.sleep(chance.random() * 0.04)
            else:
                time.sleep(chance.random() * 0.004)
            process.kill()
    files = list(out.rglob("*.iprof"))
    profiles = list(read_all(files, Reading((), (), {})))
    assert len(profiles) == len(files) >= 100
    for each in profiles:
        assert not each.complete
        assert all(
            0 <= row.self_time <= row.total + 1e-9 for row in flat_rows(each, merged_tree(each))
        )
    assert not Report(out).complete
