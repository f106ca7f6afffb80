"""Decides which of a superbuild's ExternalProjects are profiled."""

import os
import re
from collections.abc import Mapping

from instrument.base.selection import Chooser, Selection
from instrument.base.settings import Settings
from instrument.plan.build import Build
from instrument.plan.model import ExternalPlan

_NO_TOOLCHAIN = re.compile(r"CMAKE_TOOLCHAIN_FILE(:\w+)?=(;|$)")
_CHOOSES_PLATFORM = re.compile(r"TOOLCHAIN|CMAKE_SYSTEM_NAME|_COMPILER_TARGET|--toolchain")
_COMPILER = re.compile(r"CMAKE_(?:C|CXX)_COMPILER(?::\w+)?=([^;]*)")


def _is_for_the_target(build: Build, arguments: str) -> bool:
    own = {os.path.basename(compiler.command[0]) for compiler in build.compilers.values()}
    named = {os.path.basename(path) for path in _COMPILER.findall(arguments)}
    return bool(_CHOOSES_PLATFORM.search(arguments) or (named & own if own else named))


def _reason_to_skip(build: Build, external: Mapping[str, str], blocks: Chooser) -> str:
    arguments = external["_INSTRUMENT_ARGUMENTS"]
    is_cross = build.directories[0].variables.get("CMAKE_CROSSCOMPILING") == "TRUE"
    if not arguments:
        return "it has a configure command of its own"
    if not external["_INSTRUMENT_REACHED"]:
        return "its arguments take both of the variables that can load a plugin"
    if _NO_TOOLCHAIN.search(arguments) or (is_cross and not _is_for_the_target(build, arguments)):
        return "it is a tool for the build machine"
    return "" if blocks.chooses("target", [external["name"]]) else "the block list names it"


def plan_externals(build: Build, settings: Settings) -> list[ExternalPlan]:
    """An allow list names targets inside them, so only the block list counts here."""
    blocks = Chooser(Selection(block=settings.selection.block))
    return [
        ExternalPlan(each["name"], each["_EP_BINARY_DIR"], _reason_to_skip(build, each, blocks))
        for each in build.externals
    ]
