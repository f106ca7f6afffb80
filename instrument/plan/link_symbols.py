"""Keeps a link from merging the functions that a report tells apart, or losing their names."""

from collections.abc import Sequence

from instrument.plan import flags
from instrument.plan.model import ANY_LANGUAGE, TargetChange

BUILD_ID = "LINKER:--build-id"
_NO_FOLDING = "LINKER:--icf=none"


def keep_symbols(link_options: Sequence[str] = ()) -> TargetChange:
    """Returns the changes to a linked target, starting with the platform's `link_options`."""
    change = TargetChange(keeps_symbols=True)
    change.link_options[ANY_LANGUAGE] = [*link_options, _NO_FOLDING]
    change.only_with(flags.FOLDING, [_NO_FOLDING])  # GNU ld does not know the option
    change.not_with(flags.BUILD_ID, [BUILD_ID])
    return change
