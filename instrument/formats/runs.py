"""Finds recorded runs. A run is a folder of profiles: see runtime_modules/core/runs.c."""

import glob
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from instrument.base import folders
from instrument.base.errors import Code, InstrumentError
from instrument.base.settings import OUTPUT
from instrument.formats.iprof import MAGIC, SUFFIX, Header, parse_header, parse_recording
from instrument.plan.stored import external_trees, load_plan, target_files

_BOOT_ID_DIGITS = 8
_START_TIME_FIELD = 19  # counted from the one after the process's name
_KEPT_RUNS = 50  # as in runtime_modules/core/runs.c
_HEADER_READ = 256
_RUN_KEY = re.compile(r"[0-9a-f]*-\d+-\d+")


def process_key(pid: int) -> str | None:
    """BOOT-START-PID, as the runtime writes it. None unless the process is alive."""
    try:
        boot = Path("/proc/sys/kernel/random/boot_id").read_text()[:_BOOT_ID_DIGITS]
        fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
    except OSError:
        return None
    has_ended = fields[0] == b"Z" and len(os.listdir(f"/proc/{pid}/task")) == 1
    return None if has_ended else f"{boot}-{int(fields[_START_TIME_FIELD])}-{pid}"


def is_alive(key: str) -> bool:
    pid = key.rpartition("-")[2]
    return pid.isascii() and pid.isdigit() and process_key(int(pid)) == key


def is_fork_alive(parent_key: str, pid: int, started_ns: int) -> bool:
    """Whether `pid` is still the process that had begun `started_ns` after the machine booted."""
    key = process_key(pid)
    if key is None:
        return False
    boot, start_ticks, _ = key.split("-")
    has_begun = int(start_ticks) / os.sysconf("SC_CLK_TCK") <= started_ns / 1e9
    return has_begun and parent_key.startswith(f"{boot}-")


@dataclass(frozen=True)
class Run:
    files: tuple[Path, ...]
    started: float  # seconds since 1970

    @property
    def folders(self) -> list[Path]:
        """Two, if only some of its programs lie in the build tree."""
        return list(dict.fromkeys(file.parent for file in self.files))

    def count_processes(self) -> int:
        """Each file has a first process, and those that it forked."""
        headers = map(_header, self.files)
        return sum(1 + (header.forked if header else 0) for header in headers)


def _header(file: Path) -> Header | None:
    """None for a broken file, which must still be found and named."""
    try:
        with file.open("rb") as stream:
            head = stream.read(_HEADER_READ)
        return parse_header(file, head, file.stat().st_size) if head.startswith(MAGIC) else None
    except (InstrumentError, OSError):
        return None


def _started(file: Path) -> float:
    """From the header, which a copy preserves."""
    if header := _header(file):
        return header.started_ns / 1e9
    return file.stat().st_mtime if file.exists() else 0.0


def runs_in(folders: Iterable[Path]) -> list[Run]:
    """Oldest first. Each of `folders` holds runs, or is one."""
    by_run: dict[str, list[Path]] = {}
    for folder in dict.fromkeys(folder.resolve() for folder in folders):
        for file in sorted([*folder.glob(f"*{SUFFIX}"), *folder.glob(f"*/*{SUFFIX}")]):
            key = file.parent.name if _RUN_KEY.fullmatch(file.parent.name) else str(file.parent)
            by_run.setdefault(key, []).append(file)
    runs = (Run(tuple(files), min(map(_started, files))) for files in by_run.values())
    return sorted(runs, key=lambda run: run.started)


def _subfolders(folder: Path) -> list[Path]:
    try:
        with os.scandir(folder) as entries:
            return [Path(entry) for entry in entries if entry.is_dir() and entry.name != ".git"]
    except OSError:
        return []


def _is_configured_from(tree: Path, source: Path) -> bool:
    try:
        cache = os.fsdecode((tree / "CMakeCache.txt").read_bytes())
    except OSError:
        return False
    match = re.search(r"^CMAKE_HOME_DIRECTORY:INTERNAL=(.*)$", cache, re.MULTILINE)
    return match is not None and Path(match[1]).resolve() == source


def _nearby_build_trees(here: Path) -> Iterator[Path]:
    """Around `here`, in it (as build/ or out/build/release), beside it, or made by `profile`."""
    yield from (folder for folder in (here, *here.parents) if folders.is_build_tree(folder))
    level = [here]
    for depth in range(3):
        level = [child for folder in level for child in _subfolders(folder)]
        yield from (folder for folder in level if folders.is_build_tree(folder))
        level = [f for f in level if depth or re.search("build|out", f.name, re.IGNORECASE)]
        level = [folder for folder in level if not folders.is_build_tree(folder)]
    yield from (tree for tree in _subfolders(here.parent) if _is_configured_from(tree, here))
    yield folders.default_build_tree(here)


def default_folders() -> list[Path]:
    """Where a program that was just run from here has most likely written."""
    if named := OUTPUT.read(OUTPUT.environment, os.environ):
        return [Path(named)]
    nearby = _nearby_build_trees(Path.cwd().resolve())
    trees = [each for tree in nearby for each in (tree, *external_trees(tree))]
    return [*(tree / folders.PROFILES for tree in trees), folders.state_folder()]


def require_existing(paths: Sequence[Path]) -> None:
    for path in paths:
        if not path.exists():
            raise InstrumentError(
                f"{path} does not exist", "name a profile, a folder of profiles or a build tree"
            )


def build_trees_for(paths: Sequence[Path]) -> list[Path]:
    """Those that are named, or with no path those nearby."""
    trees = paths or _nearby_build_trees(Path.cwd().resolve())
    return [tree for tree in trees if folders.is_build_tree(tree)]


def _ran_any(file: Path, binaries: set[str]) -> bool:
    try:
        return any(binary.path in binaries for binary in parse_recording(file).objects.values())
    except (InstrumentError, OSError):
        return False


def _run_folders_of(tree: Path) -> Iterator[Path]:
    """A program that the project puts outside its build tree writes to the state folder."""
    yield tree / folders.PROFILES
    for child in external_trees(tree):
        yield from _run_folders_of(child)
    files = (file.resolve() for file in target_files(tree).values())
    outside = {str(file) for file in files if not file.is_relative_to(tree.resolve())}
    for run in runs_in([folders.state_folder()] if outside else []):
        if any(_ran_any(file, outside) for file in run.files):
            yield from run.folders


def recorded_runs(paths: Sequence[Path]) -> list[Run]:
    """The runs of build trees and in folders, or with no path those in the default places."""
    require_existing(paths)
    groups = (_run_folders_of(path) if folders.is_build_tree(path) else [path] for path in paths)
    return runs_in([folder for group in groups for folder in group] if paths else default_folders())


def _chosen_runs(build_tree: Path | None, every_run: bool) -> list[Path]:
    runs = recorded_runs([build_tree] if build_tree else [])
    if not runs and build_tree and not (build_tree / folders.PLAN).exists():
        raise InstrumentError(
            f"no profile in {build_tree}, which is configured with profiling off",
            "configure it with `instrument cmake -DENABLE_PROFILING=ON`, build, and run",
            Code.NO_DATA,
        )
    if not runs and build_tree and load_plan(build_tree).device_output:
        raise InstrumentError(
            f"{build_tree} holds firmware, whose records are not there",
            f"name its serial log or what GDB saved, with --symbols {build_tree}",
            Code.NO_DATA,
        )
    if not runs and build_tree:
        raise InstrumentError(
            f"no profile in {build_tree} yet",
            "run one of its programs, with INSTRUMENT_OUTPUT unset; a dormant build also "
            "needs INSTRUMENT_MODE=on",
            Code.NO_DATA,
        )
    if not runs:
        raise InstrumentError(
            "found no profile near this folder",
            "run a program that was built with -DENABLE_PROFILING=ON, or name its build tree",
        )
    if every_run and not build_tree:
        # Runs from other places belong to other projects.
        place = runs[-1].folders[0].parent
        runs = [run for run in runs if any(folder.parent == place for folder in run.folders)]
    return [folder for run in (runs if every_run else runs[-1:]) for folder in run.folders]


def choose_inputs(paths: Sequence[Path], every_run: bool = False) -> list[Path]:
    """A build tree, or no path, stands for its latest run. Other paths stand for themselves."""
    require_existing(paths)
    if not paths:
        return _chosen_runs(None, every_run)
    return [
        chosen
        for path in paths
        for chosen in (_chosen_runs(path, every_run) if folders.is_build_tree(path) else [path])
    ]


def delete(run: Run) -> None:
    """Deletes the run's profiles, and its folder if that was all."""
    for file in run.files:
        for dump in file.parent.glob(f"{glob.escape(file.stem)}.*.etdump"):
            dump.unlink(missing_ok=True)
        file.unlink(missing_ok=True)
    for folder in run.folders:
        if _RUN_KEY.fullmatch(folder.name) and not any(folder.iterdir()):
            folder.rmdir()


def drop_old(folder: Path) -> None:
    """As a profiled program does in a default folder. The hooks in Python leave it to this."""
    with suppress(OSError):
        for run in runs_in([folder])[:-_KEPT_RUNS]:
            names = [each.name for each in run.folders]
            if all(map(_RUN_KEY.fullmatch, names)) and not any(map(is_alive, names)):
                delete(run)
