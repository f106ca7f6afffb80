"""Tells from a binary's debug information which of its sources were compiled with optimisation."""

import os
import re
import zlib
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from elftools.common.exceptions import ELFError

from instrument.symbols.units import Unit, compile_units

UNOPTIMISED_BUILD = (
    "the code was compiled without optimisation, so its times are not those of a release; "
    "configure with -DCMAKE_BUILD_TYPE=RelWithDebInfo, or give a multi-config build "
    "--config RelWithDebInfo"
)

_NOTABLE_SHARE = 0.1  # of the CPU time of the functions with hooks

_GCC_WITH_OPTIONS = re.compile(r"GNU C\S* .* -")
_LOW_PC = b"\x11"
# DW_AT_call_all_calls, and DW_AT_GNU_all_call_sites before it, as they are encoded.
_LISTS_ITS_CALLS = {b"\x7a", b"\x97\x42"}


def _is_optimised(unit: Unit) -> bool | None:
    """GCC records its options. Clang does not, but it lists the calls only in optimised code."""
    if _GCC_WITH_OPTIONS.match(unit.producer):
        levels = [word for word in unit.producer.split() if word.startswith("-O")]
        return bool(levels) and levels[-1] != "-O0"
    if "clang version" in unit.producer and unit.version >= 4:
        attributes = unit.function_attributes()
        if _LOW_PC in attributes:
            return bool(attributes & _LISTS_ITS_CALLS)
    return None


class Optimisation:
    """Says which of one binary's source files were optimised."""

    def __init__(self, debug_file: Path | None) -> None:
        # By file name, because prefix maps and symbolizers spell the folders in many ways.
        self._findings: dict[str, set[bool]] = {}
        self._all_findings: set[bool] = set()
        if debug_file is None:
            return
        try:
            for unit in compile_units(debug_file):
                finding = _is_optimised(unit)
                if finding is not None:
                    self._findings.setdefault(os.path.basename(unit.source), set()).add(finding)
                    self._all_findings.add(finding)
        except (OSError, ELFError, ValueError, zlib.error):
            pass  # A report does not depend on this.

    @property
    def is_lacking_anywhere(self) -> bool:
        """Whether any unit is known not to be optimised."""
        return False in self._all_findings

    def of(self, source: str) -> bool | None:
        """Returns whether the code from a file is optimised, or None if that is not known.

        A header is no unit, so for that it is known only if all units agree.
        """
        findings = self._findings.get(os.path.basename(source), self._all_findings)
        if len(findings) != 1:
            return None
        return True in findings


class RanFunction(NamedTuple):
    """A function with hooks that has run, or several from one source file."""

    source: str
    is_optimised: bool | None
    time: float  # its own, on a processor, in any unit


def optimisation_warnings(functions: Sequence[RanFunction]) -> list[str]:
    """Returns one warning if no function is optimised, or if those that are not took much time."""
    optimised_times = [function.time for function in functions if function.is_optimised]
    time_by_source: dict[str, float] = defaultdict(float)
    for function in functions:
        if function.is_optimised is False:
            time_by_source[function.source] += function.time
    if not time_by_source:
        return []
    if not optimised_times:
        return [UNOPTIMISED_BUILD]

    unoptimised_time = sum(time_by_source.values())
    if unoptimised_time <= _NOTABLE_SHARE * (unoptimised_time + sum(optimised_times)):
        return []
    busiest = os.path.basename(max(time_by_source, key=time_by_source.__getitem__))
    return [
        f"some of the busy code, such as {busiest}, was compiled without optimisation, so its "
        "times are not those of a release; give it -O2, or configure its project with "
        "-DCMAKE_BUILD_TYPE=RelWithDebInfo"
    ]
