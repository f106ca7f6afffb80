"""The one kind of error that is the user's to fix. Anything else is a bug, with a traceback."""

from collections.abc import Iterable

# What code raises when data from a file is not as it expects.
DAMAGE = (LookupError, TypeError, AttributeError, ValueError, ArithmeticError, RuntimeError)


class InstrumentError(Exception):
    """Its message is one sentence, without the full stop: the fact, the cause and the fix."""

    def sentence(self) -> str:
        return f"instrument: {self}" + ("" if str(self).endswith("?") else ".")


class NoDataError(InstrumentError):
    """Nothing was recorded there. For a gate, that is a failure and not bad usage."""


def nearest(word: str, choices: Iterable[str], cutoff: float = 0.6) -> str | None:
    import difflib

    by_folded = {choice.casefold(): choice for choice in choices}
    matches = difflib.get_close_matches(word.casefold(), by_folded, n=1, cutoff=cutoff)
    return by_folded[matches[0]] if matches else None


def unknown(what: str, word: str, choices: Iterable[str]) -> InstrumentError:
    """The error for a word that is none of `choices`."""
    choices = list(choices)
    guess = nearest(word, choices)
    fix = f"did you mean '{guess}'?" if guess else f"use one of: {', '.join(choices)}"
    return InstrumentError(f"unknown {what} '{word}'; {fix}")
