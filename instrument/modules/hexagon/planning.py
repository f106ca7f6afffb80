"""Checks that this machine can build the DSP's hooks, and plans how they get into a build."""

from instrument.base.errors import InstrumentError, Problem
from instrument.base.settings import DEFAULT_MODE, Settings
from instrument.base.tools import find_tool
from instrument.modules.halide.dsp_toolchain import toolchain_from_settings
from instrument.modules.halide.planning import is_chosen, plan_lowering_pass
from instrument.modules.halide.usage import HalideUsage
from instrument.plan.build import Build
from instrument.plan.model import Contribution


def tools_problem(named_sdk: str = "") -> Problem | None:
    """Returns which tool for Hexagon is missing, or None if none is."""
    try:
        toolchain_from_settings(Settings(), named_sdk).linker()  # which finds the compiler first
    except InstrumentError as error:
        return error.problem
    return None


def describe_tools() -> str:
    """Returns what `instrument doctor` says when no tool is missing."""
    toolchain = toolchain_from_settings(Settings())
    found = f"with {toolchain.compiler}, and {toolchain.sdk or 'no SDK'}"
    qemu = find_tool("qemu-hexagon")
    if qemu:
        return f"{found}; {qemu} runs its code"
    return f"{found}; qemu-user would run its code here"


def plan_dsp_pipelines(build: Build, settings: Settings) -> Contribution:
    """Returns the module's changes. The lowering pass adds the hooks, so no link is changed."""
    usage = HalideUsage(build)
    result = plan_lowering_pass(usage, settings)
    result.reached = [name for name in usage.hexagon_libraries if is_chosen(name, settings)]
    toolchain = toolchain_from_settings(settings, usage.hexagon_sdk)
    log_function = "FARF" if toolchain.uses_farf else "halide_print"
    result.footprint = [f"hooks to each pipeline, which log by {log_function}"]
    if settings[DEFAULT_MODE] == "off":
        result.warnings.append(
            "a DSP has no environment, so it stays dormant only under a profiled host"
        )
    return result
