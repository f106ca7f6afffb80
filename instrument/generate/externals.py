"""Decides which of a superbuild's ExternalProjects are profiled."""

import os
import re
from collections.abc import Mapping

from instrument.base.selection import Chooser, Selection
from instrument.base.settings import Settings
from instrument.plan.build import Build
from instrument.plan.model import ExternalPlan

_EMPTY_TOOLCHAIN = re.compile(r"CMAKE_TOOLCHAIN_FILE(:\w+)?=(;|$)")
_CHOOSES_PLATFORM = re.compile(r"TOOLCHAIN|CMAKE_SYSTEM_NAME|_COMPILER_TARGET|--toolchain")
_COMPILER = re.compile(r"CMAKE_(?:C|CXX)_COMPILER(?::\w+)?=([^;]*)")


def _is_for_build_machine(build: Build, arguments: str) -> bool:
    """Says whether an ExternalProject's CMake arguments build a tool that the build runs."""
    if _EMPTY_TOOLCHAIN.search(arguments):
        return True
    is_cross_build = build.top.variables.get("CMAKE_CROSSCOMPILING") == "TRUE"
    if not is_cross_build or _CHOOSES_PLATFORM.search(arguments):
        return False
    cross_compilers = {os.path.basename(each.command[0]) for each in build.compilers.values()}
    named_compilers = {os.path.basename(path) for path in _COMPILER.findall(arguments)}
    if cross_compilers:
        return named_compilers.isdisjoint(cross_compilers)
    return not named_compilers


def _reason_to_skip(build: Build, external: Mapping[str, str], blocks: Chooser) -> str:
    arguments = external["_INSTRUMENT_ARGUMENTS"]
    if not arguments:
        return "its CONFIGURE_COMMAND does not run cmake directly"
    if not external["_INSTRUMENT_REACHED"]:
        return "its arguments take both of the variables that can load a plugin"
    if _is_for_build_machine(build, arguments):
        return "it is a tool for the build machine"
    if not blocks.chooses("target", [external["name"]]):
        return "the block list names it"
    return ""


def plan_externals(build: Build, settings: Settings) -> list[ExternalPlan]:
    """Returns the plan for each ExternalProject.

    Only the block list counts here, because an allow list names the targets inside them.
    """
    blocks = Chooser(Selection(block=settings.selection.block))
    plans = []
    for external in build.externals:
        reason = _reason_to_skip(build, external, blocks)
        plans.append(ExternalPlan(external["name"], external["_EP_BINARY_DIR"], reason))
    return plans
