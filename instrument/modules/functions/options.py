"""The compiler options that put hooks into functions, and that describe the code for reports."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from instrument.plan import flags
from instrument.plan.build import Build, Compiler, Target
from instrument.plan.machines import AARCH64, PORTABLE, X86_64, hook_kind
from instrument.plan.model import TargetChange
from instrument.plan.prefixes import prefix_options


@dataclass(frozen=True)
class HookOptions:
    """The options for one compiler and one kind of machine."""

    compile: Sequence[str]
    link: Sequence[str] = ()  # with LTO, the link makes the code
    wrapper: str = ""  # the template of the assembler wrapper's rewriter: see wrapper.py
    # Whether the hooks go where -fpatchable-function-entry puts the project's own.
    takes_patchable_entry: bool = False


# From -O2 on, GCC makes one function of identical ones, which would then share a count.
KEEP_TWINS = "-fno-ipa-icf"

_XRAY = ["-fxray-instrument", "-fxray-instruction-threshold=1"]
_FENTRY = ["-mfentry", "-minstrument-return=call", KEEP_TWINS]
_MARK_ENTRIES = ["-fpatchable-function-entry=1", "-dp", KEEP_TWINS]
_HOOK_OPTIONS = {
    (X86_64, "GNU"): HookOptions(
        compile=["-p", *_FENTRY],  # -pg would be an error beside -fomit-frame-pointer
        link=["-fprofile", *_FENTRY],  # -p would bring in gprof's start-up code
        wrapper="as-x86_64.in",
    ),
    (X86_64, "Clang"): HookOptions(
        compile=[*_XRAY, "-falign-functions=16"],  # so that one store can replace each XRay sled
        takes_patchable_entry=True,
    ),
    (AARCH64, "GNU"): HookOptions(
        compile=_MARK_ENTRIES,
        link=_MARK_ENTRIES,
        wrapper="as-aarch64.in",
        takes_patchable_entry=True,
    ),
    (AARCH64, "Clang"): HookOptions(compile=_XRAY, takes_patchable_entry=True),
    (PORTABLE, "GNU"): HookOptions(
        # These hooks come before inlining, where the C++ library would make most of the calls.
        ["-finstrument-functions", "-finstrument-functions-exclude-file-list=/include/c++/"]
    ),
    (PORTABLE, "Clang"): HookOptions(["-finstrument-functions-after-inlining"]),
}

# With version 5, addr2line can put GCC's functions in the wrong file, and Valgrind 3.19 gives up on
# Clang's.
_DWARF_4 = "-gdwarf-4"
# Without -g, the project's -gsplit-dwarf does nothing. With ours it would move the lines away.
_NO_SPLITTING = "-gno-split-dwarf"


def hook_options(compiler: Compiler) -> HookOptions:
    """Returns the options that add hooks with a supported compiler."""
    return _HOOK_OPTIONS[hook_kind(compiler.machine), compiler.id]


def add_hook_options(change: TargetChange, language: str, options: Sequence[str]) -> None:
    """Adds compile options that the sources which the lists leave out do not get."""
    change.compile_options.setdefault(language, []).extend(options)
    change.hook_options += options


def add_debug_options(change: TargetChange, language: str, prefix_maps: Mapping[str, str]) -> None:
    """Adds the compile options that give reports their lines. They do not change the code."""
    unless_asked = [_NO_SPLITTING, *prefix_options(prefix_maps)]
    change.compile_options.setdefault(language, []).extend(["-g", _DWARF_4, *unless_asked])
    change.not_with(flags.DWARF_VERSION, [_DWARF_4])
    change.not_with(flags.DEBUG_INFORMATION, unless_asked)


def add_lto_options(
    change: TargetChange,
    build: Build,
    target: Target,
    language: str,
    options: Sequence[str],
    prefix_maps: Mapping[str, str],
) -> None:
    """Adds the `options` with which GCC's link makes hooks, and those for its debug information."""
    options = list(options)
    if not flags.DEBUG_INFORMATION.find(build.compile_flags_of(target, language)):
        options += prefix_options(prefix_maps)
        change.not_with(flags.DEBUG_INFORMATION, prefix_options(prefix_maps))
    change.link_options[language] = options
    if target.directory.variables.get("CMAKE_Fortran_COMPILER_ID") == "GNU":
        change.link_options["Fortran"] = list(options)  # its driver links the C code too
