"""`instrument profile`: configures, builds, runs and reports in one go."""

import os
import shlex
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import click

from instrument.base.errors import InstrumentError
from instrument.base.folders import PROFILES, default_build_tree, state_folder
from instrument.base.permissions import hand_over, make_folder
from instrument.base.shim import SHIM_COMMAND, shim_environment
from instrument.base.tools import find_tool
from instrument.cli.latest_change import show_latest_change
from instrument.cli.options import (
    PATH,
    list_options,
    open_option,
    say,
    selection_from,
    source_option,
    view_options,
)
from instrument.cli.output import format_for, open_page, page_has_source, page_to_open
from instrument.cli.process import exit_like
from instrument.cli.repeats import Recorded, repeat_option, run_repeats
from instrument.cli.showing import write_report
from instrument.formats.reader import LinesOf, Reading
from instrument.formats.runs import Run, runs_in
from instrument.plan.stored import load_plan, target_files
from instrument.readers.combine import combine
from instrument.readers.load import read_all
from instrument.views import ENDINGS, LINES_IN_VIEW, TEXT_VIEWS, VIEWS, VIEWS_OF_LATENCIES, Layout

_STANDARD_ERROR = 2
_NAMED_PROGRAMS = 8


class _WithProgram(click.Command):
    """Keeps what follows `--` apart, which click would mix with SOURCE."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        split = args.index("--") if "--" in args else len(args)
        rest = super().parse_args(ctx, args[:split])
        ctx.params["program"] = args[split + 1 :]
        return rest


def _cmake(*arguments: str | Path) -> None:
    """Runs cmake with its output on standard error, which leaves standard output to the report."""
    command = [*SHIM_COMMAND, *arguments]
    status = subprocess.run(command, env=shim_environment(), stdout=_STANDARD_ERROR).returncode
    if status:
        exit_like(status)


@contextmanager
def _writing_to(build: Path, is_in_cache: bool) -> Iterator[None]:
    """Under `sudo -E`, a build tree in the user's cache must stay one that the user can build."""
    if not is_in_cache:
        yield
        return
    make_folder(build)
    try:
        yield
    finally:
        hand_over(build)


def _built_programs(build: Path) -> dict[str, Path]:
    files = target_files(build)
    programs = {}
    for target in load_plan(build).targets:
        if target.type == "EXECUTABLE" and files[target.name].exists():
            programs[target.name] = files[target.name]
    return programs


def _default_program(build: Path, programs: dict[str, Path]) -> str:
    if len(programs) == 1:
        return next(iter(programs))
    if (build / "CTestTestfile.cmake").exists():
        return "ctest"
    choices = ", ".join(list(programs)[:_NAMED_PROGRAMS]) or "none is built"
    raise InstrumentError(f"cannot tell which program to run ({choices})", "name it after --")


def _command_to_run(build: Path, program: Sequence[str]) -> tuple[list[str], Path | None]:
    """Returns the command, and the folder that it must run in, if any."""
    programs = _built_programs(build)
    name, *arguments = program or [_default_program(build, programs)]
    if name == "ctest":
        return [find_tool("ctest") or name, *arguments], build
    for candidate in (programs.get(name), build / name):
        if candidate and candidate.is_file() and os.access(candidate, os.X_OK):
            return [str(candidate), *arguments], None
    return [name, *arguments], None


def _configure_and_build(
    source: Path, build: Path, definitions: Sequence[str], generator: str | None
) -> None:
    options = [f"-D{definition}" for definition in definitions]
    if generator:
        options += ["-G", generator]
    # By its own name, the switch leaves alone a project's option called ENABLE_PROFILING.
    _cmake("-S", source, "-B", build, "-DINSTRUMENT_ENABLE=ON", *options)
    jobs = os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL") or str(len(os.sched_getaffinity(0)))
    _cmake("--build", build, "--parallel", jobs)


def _run(build: Path, program: Sequence[str], repeats: int, stdout: int | None) -> Recorded:
    """Runs the program. Raises InstrumentError if that leaves no profile."""
    arguments, folder = _command_to_run(build, program)
    named_output = os.environ.get("INSTRUMENT_OUTPUT")
    profiles = Path(named_output).absolute() if named_output else build / PROFILES
    # Old runs are deleted only from a default folder. So the folder is named only where it must
    # be: for a binary outside the build tree, which would write elsewhere.
    is_in_build_tree = folder or Path(arguments[0]).is_relative_to(build)
    variables = {}
    if named_output or not is_in_build_tree:
        variables["INSTRUMENT_OUTPUT"] = str(profiles)
    say(f"running {shlex.join(arguments)}")
    places = (profiles, state_folder())
    recorded = run_repeats(arguments, variables, repeats, lambda: places, folder, stdout)
    if not recorded.folders:
        raise InstrumentError(
            f"'{arguments[0]}' wrote no profile",
            "run a program that this project builds, with INSTRUMENT_MODE=on",
        )
    return recorded


def _runs_up_to(recorded: Recorded) -> list[Run]:
    """Returns the runs beside those just recorded, without any that others have started since."""
    runs = runs_in(folder.parent for folder in recorded.folders)
    while runs and runs[-1].folders[0].name != recorded.folders[-1].name:
        runs.pop()
    return runs


@click.command(cls=_WithProgram, options_metavar="[OPTIONS]")
@click.argument("source", type=PATH, default=".", metavar="[SOURCE] [-- PROGRAM ARGS]")
@click.option(
    "-B", "build", type=PATH, metavar="DIR", help="The build tree. Default: in your cache."
)
@click.option("-D", "definitions", multiple=True, metavar="NAME=VALUE", help="Passed to cmake.")
@click.option("-G", "generator", metavar="NAME", help="Passed to cmake.")
@repeat_option
@view_options
@open_option
@source_option
@list_options
def command(
    source: Path,
    build: Path | None,
    definitions: tuple[str, ...],
    generator: str | None,
    repeats: int,
    view: str | None,
    opens: bool,
    with_source: bool | None,
    output: Path | None,
    top: int | None,
    allow: tuple[str, ...],
    block: tuple[str, ...],
    program: list[str],
) -> None:
    """Configure, build, run and report in one go.

    PROGRAM is a target, a path in the build tree, or any command. Without it, the project's only
    program runs, or else its tests. If it has run before, a text report ends with what changed.
    """
    selection = selection_from(allow, block)
    if not (source / "CMakeLists.txt").is_file():
        raise InstrumentError(f"{source} has no CMakeLists.txt", "name the project's top folder")
    is_in_cache = build is None
    build = (build or default_build_tree(source)).absolute()
    is_temporary = opens and not output
    if opens:
        output, view = page_to_open(output, view), "html"
    view = view or format_for(output, VIEWS, ENDINGS)
    layout = Layout(top=top, has_source=page_has_source(with_source, [view], is_temporary))
    # The program's own output must not get mixed into a report that is meant for another program.
    report_is_data = view not in TEXT_VIEWS and not output
    stdout = _STANDARD_ERROR if report_is_data else None
    with _writing_to(build, is_in_cache):
        _configure_and_build(source, build, definitions, generator)
        recorded = _run(build, program, repeats, stdout)

    may_be_compared = view == "json"
    reading = Reading(
        build_trees=[build],
        wants_inlined=may_be_compared,
        lines_of=LINES_IN_VIEW.get(view, LinesOf.NOTHING),
        wants_latencies=view in VIEWS_OF_LATENCIES,
    )
    profile = combine(read_all(recorded.folders, reading), selection, keeps_repeats=may_be_compared)
    same_data = recorded.folders if os.environ.get("INSTRUMENT_OUTPUT") else [build]
    arguments = list(map(str, same_data))
    arguments += [f"--allow={pattern}" for pattern in allow]
    arguments += [f"--block={pattern}" for pattern in block]
    write_report(profile, view, output, layout, arguments)
    if output and opens:
        open_page(output)
    if view in TEXT_VIEWS and recorded.status == 0:  # a failed run may have done less work
        with suppress(OSError):
            show_latest_change(_runs_up_to(recorded), build, selection)
    exit_like(recorded.status)
