"""Keeps in a binary what a report needs from it: a build id, symbols and lines."""

import re

from instrument.generate.build import Target
from instrument.generate.plan import TargetChange

_STRIP_FLAG = re.compile(
    r"(?<![^\s;:])(?:-s|(?:-Wl,|LINKER:)(?:-s|-S|--strip-all|--strip-debug))(?![^\s;>])"
)
_LINKER_TOOL = {
    "EXECUTABLE": "EXE_LINKER",
    "SHARED_LIBRARY": "SHARED_LINKER",
    "MODULE_LIBRARY": "MODULE_LINKER",
}


def keep_symbols(target: Target) -> TargetChange:
    """For a target that is linked."""
    change = TargetChange(link_options={"": ["LINKER:--build-id", "LINKER:--eh-frame-hdr"]})
    for name, value in target.properties.items():
        if name.startswith("LINK_") and _STRIP_FLAG.search(value):
            change.properties[name] = _STRIP_FLAG.sub("", value)
            change.notes.append(f"the strip flag in its {name} is dropped")
    tools = (_LINKER_TOOL[target.type], "C", "CXX")
    inherited = " ".join(flag for tool in tools for flag in target.directory.flags(tool))
    if any("--icf" in text for text in (inherited, *target.properties.values())):
        change.link_options[""].append("LINKER:--icf=none")
        change.notes.append("identical functions are not folded, so that each has its own count")
    if _STRIP_FLAG.search(inherited):
        # A folder's variables are out of reach by now, but a linker obeys its last strip flag.
        change.link_options[""].append("LINKER:--strip-debug")
        change.notes.append("its folder's flags strip it, so reports will have names but no lines")
    return change
