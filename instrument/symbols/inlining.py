"""Tells from a binary's debug information whose functions cannot have been inlined elsewhere."""

import os
import zlib
from functools import cache
from pathlib import Path

from elftools.common.exceptions import ELFError

from instrument.symbols.units import compile_units

_GCC_AT_LINK_TIME = "GNU GIMPLE"  # as a producer


@cache
def separate_sources(debug_file: Path) -> frozenset[str]:
    """Returns the names, without folders, of the files that were compiled each by itself.

    A header is none of those, and nor is a part of a unity build. With link-time optimisation, or
    if the debug information cannot be read, there are none.
    """
    names = set()
    try:
        for unit in compile_units(debug_file):
            if unit.producer.startswith(_GCC_AT_LINK_TIME) or unit.inlines_from_other_units():
                return frozenset()
            names.add(os.path.basename(unit.source))
    except (OSError, ELFError, ValueError, zlib.error):
        return frozenset()
    return frozenset(names)
