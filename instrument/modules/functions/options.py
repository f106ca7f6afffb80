"""The compiler options that put hooks into functions, and that describe the code for reports."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from instrument.plan.build import Compiler, Target
from instrument.plan.machines import AARCH64, PORTABLE, X86_64, hook_kind
from instrument.plan.model import TargetChange
from instrument.plan.prefixes import prefix_options


@dataclass(frozen=True)
class HookOptions:
    """The options for one compiler and one kind of machine."""

    on: Sequence[str]
    off: Sequence[str]  # for one source, after its target's `on`
    link: Sequence[str] = ()  # with LTO, the link makes the code
    wrapper: str = ""  # the template of the assembler wrapper's rewriter: see wrapper.py


_XRAY = ["-fxray-instrument", "-fxray-instruction-threshold=1"]
_NO_XRAY = ["-fno-xray-instrument", "-Qunused-arguments"]
_FENTRY = ["-mfentry", "-minstrument-return=call"]
_MARK_ENTRIES = ["-fpatchable-function-entry=1", "-dp"]
_HOOK_OPTIONS = {
    (X86_64, "GNU"): HookOptions(
        on=["-p", *_FENTRY],  # -pg would be an error beside -fomit-frame-pointer
        off=["-fno-profile"],
        link=["-fprofile", *_FENTRY],  # -p would bring in gprof's start-up code
        wrapper="as-x86_64.in",
    ),
    (X86_64, "Clang"): HookOptions(
        on=[*_XRAY, "-falign-functions=16"],  # so that one store can replace each XRay sled
        off=_NO_XRAY,
    ),
    (AARCH64, "GNU"): HookOptions(
        on=_MARK_ENTRIES,
        off=["-fno-profile", "-fpatchable-function-entry=0"],
        link=_MARK_ENTRIES,
        wrapper="as-aarch64.in",
    ),
    (AARCH64, "Clang"): HookOptions(on=_XRAY, off=_NO_XRAY),
    (PORTABLE, "GNU"): HookOptions(
        # These hooks come before inlining, where the C++ library would make most of the calls.
        on=["-finstrument-functions", "-finstrument-functions-exclude-file-list=/include/c++/"],
        off=["-fno-profile", "-fno-instrument-functions"],
    ),
    (PORTABLE, "Clang"): HookOptions(
        on=["-finstrument-functions-after-inlining"],
        off=[],  # Clang cannot take that option back, so the file lists apply when reporting
    ),
}
# These run Clang's parser with the compiler's flags, and it rejects GCC's hook flags.
_LINTERS = ("CLANG_TIDY", "INCLUDE_WHAT_YOU_USE")


def hook_options(compiler: Compiler) -> HookOptions:
    """Returns the options that add and remove hooks with a supported compiler."""
    return _HOOK_OPTIONS[hook_kind(compiler.machine), compiler.id]


def debug_options(own_flags: Sequence[str], prefix_maps: Mapping[str, str]) -> list[str]:
    """Returns the options that give reports their source lines. They do not change the code."""
    options = ["-g"]
    if not any("-gdwarf-" in flag for flag in own_flags):
        # With version 5, addr2line can put GCC's functions in the wrong file, and Valgrind 3.19
        # gives up on Clang's.
        options.append("-gdwarf-4")
    return options + prefix_options(prefix_maps, own_flags)


def turn_off_linters(change: TargetChange, target: Target, language: str) -> None:
    """Adds to `change` what a target needs whose `language` is compiled with GCC's hook flags."""
    for name in _LINTERS:
        linter = f"{language}_{name}"
        if linter in target.properties:
            change.properties[linter] = ""
            change.notes.append(f"{linter} is off, because it rejects GCC's hook flags")
