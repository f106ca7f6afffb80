"""The flags of a project that change which of our options a command gets.

CMake does not tell a script all of a target's flags: libraries pass some on, and others depend on
the source or the configuration. So the launchers look for these flags in the real command. The
planner looks for them too, in the flags that it knows, so that it can give reasons.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cache


@dataclass(frozen=True)
class Flag:
    """One thing that a command can ask for, in any of its spellings."""

    name: str
    patterns: tuple[str, ...]  # as in a shell's `case`
    cancelled_by: tuple[str, ...] = ()  # the later of the two kinds wins

    @property
    def variable(self) -> str:
        """The shell variable in which a launcher notes it."""
        return variable_for(self.name)

    def find(self, words: Iterable[str]) -> str | None:
        """Returns the word that asks for this, or None if none does or it is cancelled."""
        found = None
        for word in _with_joined_targets(words):
            if _matches(word, self.cancelled_by):
                found = None
            elif _matches(word, self.patterns):
                found = word
        return found


def variable_for(name: str) -> str:
    """Returns Flag.variable for the flag of that name."""
    return "has_" + re.sub(r"\W+", "_", name).strip("_")


@cache
def _matches(word: str, patterns: tuple[str, ...]) -> bool:
    for pattern in patterns:
        # Most words differ early, and this saves a configure from compiling the pattern.
        fixed_start = pattern.partition("*")[0].partition("[")[0]
        if word.startswith(fixed_start) and fnmatchcase(word, pattern):
            return True
    return False


def _with_joined_targets(words: Iterable[str]) -> Iterator[str]:
    """Clang takes both `-target NAME` and `--target=NAME`. This yields only the second form."""
    previous = ""
    for word in words:
        yield f"--target={word}" if previous == "-target" else word
        previous = word


DEBUG_INFORMATION = Flag(
    "-g",
    ("-g", "-g[123]", "-ggdb", "-ggdb[123]", "-gdwarf", "-gdwarf-[0-9]", "-gmlt", "-gline-*-only"),
    cancelled_by=("-g0", "-ggdb0"),
)
DWARF_VERSION = Flag("-gdwarf-N", ("-gdwarf-[0-9]",))
OWN_HOOKS = Flag(
    "-fpatchable-function-entry",
    ("-fpatchable-function-entry=[1-9]*",),
    cancelled_by=("-fpatchable-function-entry=0*",),
)
CXX_MODULES = Flag("-fmodule-file", ("-fmodule*", "-fprebuilt-module*", "c++-module", "*.cppm"))
OTHER_ABI = Flag(
    "-m32", ("-m32", "-mx32", "-m16", "-mabi=ilp32", "-mbig-endian"), cancelled_by=("-m64",)
)

STATIC = Flag("-static", ("-static", "--static", "-static-pie", "--static-pie"))
STATIC_PIE = Flag("-static-pie", ("-static-pie", "--static-pie"))
NO_START_FILES = Flag("-nostartfiles", ("-nostartfiles", "-nostdlib"))
NO_LIBC = Flag("-nolibc", ("-nolibc", "-nodefaultlibs", "-nostdlib"))
# -Ttext, -Tdata and -Tbss only give addresses.
LINKER_SCRIPT = Flag(
    "-T",
    (
        "-T",
        "-T[!tdb]*",
        "-Wl,-T[!tdb]*",
        "-Wl,*,-T[!tdb]*",
        "-Wl,-T",
        "*--script*",
        "*.ld",
        "*.lds",
    ),
)
NOT_A_PROGRAM = Flag("-shared", ("-shared", "--shared", "-r"))
FOLDING = Flag("--icf", ("--icf*", "-Wl,--icf*", "-Wl,*,--icf*", "-Wl,-icf=*", "-Wl,*,-icf=*"))
BUILD_ID = Flag(
    "--build-id",
    ("--build-id*", "-Wl,--build-id*", "-Wl,*,--build-id*"),
    cancelled_by=("*--build-id=none*",),
)

# The flags that TargetChange.conditions can name.
BY_NAME = {
    flag.name: flag
    for flag in (
        *(DEBUG_INFORMATION, DWARF_VERSION, OWN_HOOKS, CXX_MODULES),
        *(STATIC, STATIC_PIE, NO_START_FILES, NO_LIBC, LINKER_SCRIPT, NOT_A_PROGRAM),
        *(FOLDING, BUILD_ID),
    )
}

_SAME_PROCESSOR = (("x86_64", "amd64"), ("aarch64", "arm64"), ("powerpc64le", "ppc64le"))


def other_machine(machine: str) -> Flag:
    """Returns the flag that makes Clang compile for another machine than the triple `machine`."""
    processor = machine.partition("-")[0]
    names = next((same for same in _SAME_PROCESSOR if processor in same), (processor,))
    if "linux" in machine:
        own = [f"--target={name}-*linux*" for name in names]
    elif processor.startswith(("arm", "thumb")):
        own = ["--target=arm*", "--target=thumb*"]  # one Arm core has many names
    else:
        own = [f"--target={processor}*"]
    return Flag("--target", ("--target=*",), cancelled_by=tuple(own))
