"""Keeps a link from stripping or merging the symbols and lines that a report needs."""

import re
from collections.abc import Sequence

from instrument.plan.build import Target
from instrument.plan.model import ANY_LANGUAGE, TargetChange

_STRIP_FLAG = re.compile(
    r"(?<![^\s;:])(?:-s|(?:-Wl,|LINKER:)(?:-s|-S|--strip-all|--strip-debug))(?![^\s;>])"
)
# The name in CMAKE_<name>_FLAGS of each type of target's linker flags.
_LINKER_FLAGS_NAME = {
    "EXECUTABLE": "EXE_LINKER",
    "SHARED_LIBRARY": "SHARED_LINKER",
    "MODULE_LIBRARY": "MODULE_LINKER",
}


def keep_symbols(target: Target, link_options: Sequence[str] = ()) -> TargetChange:
    """Returns the changes to a linked target, starting with the platform's `link_options`."""
    change = TargetChange()
    options = list(link_options)
    for name, value in target.properties.items():
        if name.startswith("LINK_") and _STRIP_FLAG.search(value):
            change.properties[name] = _STRIP_FLAG.sub("", value)
            change.notes.append(f"the strip flag in its {name} is dropped")

    directory = target.directory
    linker_flags = directory.flags(_LINKER_FLAGS_NAME[target.type])
    inherited = " ".join(linker_flags + directory.flags("C") + directory.flags("CXX"))
    if "--icf" in " ".join([inherited, *target.properties.values()]):
        options.append("LINKER:--icf=none")
        change.notes.append("identical functions are not folded, so that each has its own count")
    if _STRIP_FLAG.search(inherited):
        # A folder's variables can no longer be changed, but a linker obeys its last strip flag.
        options.append("LINKER:--strip-debug")
        change.notes.append("its folder's flags strip it, so reports will have names but no lines")

    if options:
        change.link_options[ANY_LANGUAGE] = options
    return change
