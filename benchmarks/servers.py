"""What servers do: they keep many threads idle, or fork for every request."""

from collections.abc import Iterator
from pathlib import Path
from statistics import median

from benchmarks import builds, counts, slowdown

THREAD_HEADING = ("compiler", "added at the start", "added for each thread")
FORK_HEADING = ("compiler", "plain", "instrument", "quartiles", "files", "disk")
THREADS = 1_000
FORKS = 50_000
_STEPS_IN_A_FORK = 3  # as in workloads/forks
_BLOCK_BYTES = 512  # the unit of st_blocks


def _address_space(entry: builds.Entry) -> tuple[int, int]:
    """Returns the kilobytes before the threads start, and those that they add."""
    with builds.Job(*entry) as outcome:
        alone, with_threads = map(int, outcome.output.split())
    return alone, with_threads - alone


def thread_rows(compilers: list[str], rounds: int) -> Iterator[list[str]]:
    """Yields the address space (VmSize) that is taken beyond the plain build's."""
    arguments = [str(THREADS)]
    for compiler in compilers:
        plain = (builds.PLAIN, builds.build("idle_threads", compiler, "plain"), arguments)
        ours = (builds.OURS, builds.build("idle_threads", compiler, "ours"), arguments)
        with builds.Job(*ours) as outcome:
            counts.require_exact(outcome, {"main": 1, "idle": THREADS, "step": THREADS})

        at_start, for_each = [], []
        for _ in range(rounds):
            plain_start, plain_growth = _address_space(plain)
            our_start, our_growth = _address_space(ours)
            at_start.append(our_start - plain_start)
            for_each.append((our_growth - plain_growth) / THREADS)
        yield [compiler, f"{median(at_start):,.0f} KB", f"{median(for_each):,.1f} KB"]


def _disk_use(folder: Path) -> tuple[int, int]:
    """Returns the number of files under `folder`, and the bytes of disk that it all takes."""
    files = blocks = 0
    for path in (folder, *folder.rglob("*")):
        blocks += path.lstat().st_blocks
        if path.is_file():
            files += 1
    return files, blocks * _BLOCK_BYTES


def fork_rows(compilers: list[str], rounds: int) -> Iterator[list[str]]:
    """Yields the CPU time of the parent and all its children, and what their profiles take."""
    arguments = [str(FORKS)]
    expected = {"main": 1, "serve": FORKS, "step": FORKS * _STEPS_IN_A_FORK}
    for compiler in compilers:
        entries = {
            "plain": (builds.PLAIN, builds.build("forks", compiler, "plain"), arguments),
            "instrument": (builds.OURS, builds.build("forks", compiler, "ours"), arguments),
        }
        with builds.Job(*entries["instrument"]) as outcome:
            files, size = _disk_use(outcome.folder / builds.PROFILES)
            counts.require_exact(outcome, expected)

        plain_seconds, ratios = slowdown.interleaved(entries, rounds)
        yield [
            compiler,
            f"{plain_seconds:.2f} s",
            *slowdown.with_quartiles(ratios["instrument"]),
            f"{files:,}",
            f"{size / 1e6:.1f} MB",
        ]
