"""Plans how the tracer is compiled, and how it gets into each target that links ExecuTorch.

The tracer must be compiled against the project's own ExecuTorch headers. So a step of the build
runs building.py, with the flags of a target that has those headers.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from instrument.base.folders import GENERATED
from instrument.base.settings import Settings
from instrument.modules.etdump.building import (
    BOARD_RUNTIME_SOURCES,
    BOARD_SOURCES,
    HOST_SOURCES,
    TRACER_OBJECT,
    WRAP_OPTIONS_FILE,
)
from instrument.modules.etdump.settings import RUNS
from instrument.modules.etdump.usage import ExecuTorchUsage
from instrument.plan.build import Build, Target
from instrument.plan.files import step_script
from instrument.plan.model import ANY_LANGUAGE, Contribution, Step, TargetChange
from instrument.plan.runtime import SAMPLER

_STEP_TARGET = "instrument_etdump"
_STEP_MODULE = "instrument.modules.etdump.building"
_SCRIPT = "etdump/build"


class _Tracer(NamedTuple):
    """One of the two tracers: that for hosts, or that for firmware."""

    sources: Path
    included_folders: tuple[Path, ...]  # our other folders that its sources include files from
    # The project's flags that start like this can change what headers declare, so it gets them too.
    copied_flags: tuple[str, ...]


_HOST_TRACER = _Tracer(HOST_SOURCES, included_folders=(), copied_flags=("-D", "-I/", "-stdlib="))
_BOARD_TRACER = _Tracer(
    BOARD_SOURCES,
    included_folders=(HOST_SOURCES, BOARD_RUNTIME_SOURCES),
    # Firmware also chooses its C library with flags.
    copied_flags=(*_HOST_TRACER.copied_flags, "--specs=", "-specs=", "--sysroot=", "-isystem/"),
)


def _compiler_command(build: Build, target: Target, copied_flags: tuple[str, ...]) -> list[str]:
    """Returns a target's C++ compiler, with its flags that start with one of `copied_flags`."""
    command = list(build.compilers_of(target)["CXX"].command)
    for flag in target.compile_flags("CXX"):
        is_generator_expression = "$<" in flag
        if flag.startswith(copied_flags) and not is_generator_expression:
            command.append(flag)
    return command


def _property_argument(target: Target, name: str) -> str:
    """Returns an argument that CMake expands to NAME=ONE|ANOTHER, for a list property."""
    return f"{name}=$<JOIN:$<TARGET_PROPERTY:{target.name},{name}>,|>"


def _changes_to_executorch(usage: ExecuTorchUsage) -> dict[str, TargetChange]:
    # With LTO, GCC would inline the functions into their callers before the linker could wrap them.
    changes = {}
    for name, sources in usage.wrapped_sources.items():
        changes[name] = TargetChange(source_options={source: ["-fno-lto"] for source in sources})
    return changes


def _plan_tracer(
    usage: ExecuTorchUsage, targets: Sequence[Target], tracer: _Tracer, own_flags: Sequence[str]
) -> Contribution:
    """Returns the step that compiles a tracer, and the changes that link it."""
    folder = usage.build.binary_dir / GENERATED / "etdump"
    tracer_object = str(folder / TRACER_OBJECT)
    script_path = str(usage.build.binary_dir / GENERATED / _SCRIPT)
    with_headers = usage.target_with_headers()
    compiler = _compiler_command(usage.build, with_headers, tracer.copied_flags)
    arguments = [str(folder), str(tracer.sources), *compiler, *own_flags]
    script = step_script(_SCRIPT, _STEP_MODULE, arguments, tracer.sources, *tracer.included_folders)
    step = Step(
        _STEP_TARGET,
        output=tracer_object,
        command=(
            script_path,
            _property_argument(with_headers, "INCLUDE_DIRECTORIES"),
            _property_argument(with_headers, "COMPILE_DEFINITIONS"),
        ),
        depends=(script_path,),
        what="the ExecuTorch tracer",
        changes=_changes_to_executorch(usage),
    )
    result = Contribution(files=[script], steps=[step])
    user_names = {target.name for target in usage.users}
    for target in targets:
        if target.name in user_names:
            result.injected[target.name] = TargetChange(
                link_options={ANY_LANGUAGE: [tracer_object, f"@{folder / WRAP_OPTIONS_FILE}"]},
                dependencies=[_STEP_TARGET],
                link_depends=[tracer_object],
            )
        else:
            result.skipped[target.name] = "it does not link ExecuTorch"
    return result


def plan_host_tracer(build: Build, targets: Sequence[Target], settings: Settings) -> Contribution:
    """Returns the changes that add the tracer for systems such as Linux and Android."""
    usage = ExecuTorchUsage(build)
    may_be_shared = not usage.wrapped_sources  # a prebuilt ExecuTorch may be a shared library
    flags = [f"-DINSTRUMENT_ETDUMP_RUNS={settings[RUNS]}"]
    if may_be_shared:
        flags.append("-DINSTRUMENT_MAY_BE_SHARED")
    result = _plan_tracer(usage, targets, _HOST_TRACER, flags)
    result.required = [SAMPLER]
    if may_be_shared:
        result.footprint = ["two weak symbols that stand in for a shared ExecuTorch's"]
        for change in result.injected.values():
            change.libraries.append("dl")
    return result


def plan_board_tracer(
    build: Build, targets: Sequence[Target], settings: Settings, board_flags: Sequence[str]
) -> Contribution:
    """Returns the changes that add the tracer for firmware, compiled with `board_flags`."""
    flags = [*board_flags, f"-DINSTRUMENT_ETDUMP_RUNS={settings[RUNS]}"]
    return _plan_tracer(ExecuTorchUsage(build), targets, _BOARD_TRACER, flags)
