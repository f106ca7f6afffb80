import os
import shlex
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import click

from instrument.base import folders
from instrument.base.errors import InstrumentError
from instrument.base.permissions import hand_over, make_folder
from instrument.base.shim import SHIM_COMMAND, shim_environment
from instrument.base.tools import find_tool
from instrument.cli.options import (
    PATH,
    list_options,
    open_option,
    say,
    selection_from,
    view_options,
)
from instrument.cli.output import open_page, page_to_open
from instrument.cli.process import exit_like, run_name, run_profiled
from instrument.cli.showing import write_report
from instrument.plan.stored import load_plan, target_files
from instrument.readers.load import load
from instrument.views import TEXT_VIEWS, Layout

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
    """Only the report goes to standard output."""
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


def _command_to_run(build: Path, program: Sequence[str]) -> tuple[list[str], Path | None]:
    """The command, and the folder that it needs, if any."""
    files = target_files(build)
    built = [t.name for t in load_plan(build).targets if t.type == "EXECUTABLE"]
    programs = {name: files[name] for name in built if files[name].exists()}
    if not program and len(programs) == 1:
        program = list(programs)
    elif not program and (build / "CTestTestfile.cmake").exists():
        program = ["ctest"]
    elif not program:
        choice = ", ".join(list(programs)[:_NAMED_PROGRAMS]) or "none is built"
        raise InstrumentError(f"cannot tell which program to run ({choice})", "name it after --")
    name, *arguments = program
    if name == "ctest":
        return [find_tool("ctest") or name, *arguments], build
    for candidate in (programs.get(name), build / name):
        if candidate and candidate.is_file() and os.access(candidate, os.X_OK):
            return [str(candidate), *arguments], None
    return list(program), None


@click.command(cls=_WithProgram, options_metavar="[OPTIONS]")
@click.argument("source", type=PATH, default=".", metavar="[SOURCE] [-- PROGRAM ARGS]")
@click.option(
    "-B", "build", type=PATH, metavar="DIR", help="The build tree. Default: in your cache."
)
@click.option("-D", "definitions", multiple=True, metavar="NAME=VALUE", help="Passed to cmake.")
@click.option("-G", "generator", metavar="NAME", help="Passed to cmake.")
@view_options
@open_option
@list_options
def command(
    source: Path,
    build: Path | None,
    definitions: tuple[str, ...],
    generator: str | None,
    view: str | None,
    opens: bool,
    output: Path | None,
    top: int | None,
    allow: tuple[str, ...],
    block: tuple[str, ...],
    program: list[str],
) -> None:
    """Configure, build, run and report in one go.

    PROGRAM is a target, a path in the build tree, or any command. Without it, the project's only
    program runs, or else its tests.
    """
    selection = selection_from(allow, block)
    if not (source / "CMakeLists.txt").is_file():
        raise InstrumentError(f"{source} has no CMakeLists.txt", "name the project's top folder")
    is_in_cache = build is None
    build = (build or folders.default_build_tree(source)).absolute()
    choices = [f"-D{definition}" for definition in definitions]
    choices += ["-G", generator] if generator else []
    if opens:
        output, view = page_to_open(output, view), "html"
    named = os.environ.get("INSTRUMENT_OUTPUT")
    profiles = Path(named).absolute() if named else build / folders.PROFILES
    report_is_data = view not in (None, *TEXT_VIEWS) and not output

    with _writing_to(build, is_in_cache):
        # By its own name, the switch leaves alone a project's option of the other name.
        _cmake("-S", source, "-B", build, "-DINSTRUMENT_ENABLE=ON", *choices)
        jobs = os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL") or str(len(os.sched_getaffinity(0)))
        _cmake("--build", build, "--parallel", jobs)

        arguments, folder = _command_to_run(build, program)
        # A binary outside the build tree would write elsewhere, but a named folder is never pruned.
        stays_inside = not named and (folder or Path(arguments[0]).is_relative_to(build))
        environment = {} if stays_inside else {"INSTRUMENT_OUTPUT": str(profiles)}
        say(f"running {shlex.join(arguments)}")
        status = run_profiled(
            arguments, environment, folder, _STANDARD_ERROR if report_is_data else None
        )

    places = (profiles / run_name(), folders.state_folder() / run_name())
    recorded = [place for place in places if place.is_dir()]
    if not recorded:
        raise InstrumentError(
            f"'{arguments[0]}' wrote no profile",
            "run a program that this project builds, with INSTRUMENT_MODE=on",
        )
    profile = load(recorded, selection, build_trees=[build])
    write_report(profile, view, output, Layout(top=top), [str(recorded[0] if named else build)])
    if output and opens:
        open_page(output)
    exit_like(status)
