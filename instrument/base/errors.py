"""Problems that the user can fix, and the exception that carries one.

Any other exception is a bug of ours, and ends with a traceback.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum, auto

# The exceptions that code raises when data from a file does not have the expected shape.
MALFORMED_DATA = (LookupError, TypeError, AttributeError, ValueError, ArithmeticError, RuntimeError)

_MOST_LISTED_CHOICES = 12


class Code(Enum):
    """The kinds of problem. Code that reacts to a problem tests this, and never its text."""

    BAD_INPUT = auto()  # an argument, a setting or a file is wrong
    UNKNOWN_NAME = auto()  # a name is none of those that exist
    NO_DATA = auto()  # nothing was recorded there
    TOOL_FAILED = auto()  # another program is missing, or ended with an error
    UNSUPPORTED = auto()  # the platform, the compiler or a library cannot be profiled
    NOT_APPLICABLE = auto()  # the project has nothing for a module to profile
    NOT_PROFILED = auto()  # a built file lacks something that the plan gave it


@dataclass(frozen=True)
class Problem:
    """What is wrong, and what the user can do about it.

    The cause and the fix are clauses in lower case without a full stop, so that they can be put
    into a longer sentence. The fix is empty if there is nothing to do.
    """

    code: Code
    cause: str
    fix: str = ""

    def __str__(self) -> str:
        if self.fix:
            return f"{self.cause}; {self.fix}"
        return self.cause

    def with_other_fix(self, fix: str) -> "Problem":
        """Returns the same problem with one more way to fix it."""
        if self.fix:
            fix = f"{self.fix}, or {fix}"
        return Problem(self.code, self.cause, fix)

    def with_prefix(self, prefix: str) -> "Problem":
        """Returns the same problem with words before its cause, such as "in --option, "."""
        return Problem(self.code, prefix + self.cause, self.fix)


class InstrumentError(Exception):
    """Raised for a problem that the user can fix. Its `problem` has the code, cause and fix."""

    def __init__(self, cause: str, fix: str = "", code: Code = Code.BAD_INPUT) -> None:
        super().__init__(cause, fix, code)
        self.problem = Problem(code, cause, fix)

    @staticmethod
    def of(problem: Problem) -> "InstrumentError":
        """Returns the error that carries `problem`."""
        return InstrumentError(problem.cause, problem.fix, problem.code)

    def __str__(self) -> str:
        return str(self.problem)

    def with_prefix(self, prefix: str) -> "InstrumentError":
        """Returns the same error with words before its cause, such as "in --option, "."""
        return InstrumentError.of(self.problem.with_prefix(prefix))

    def sentence(self) -> str:
        """Returns the line that is printed for the user."""
        return f"instrument: {with_full_stop(str(self))}"


def with_full_stop(text: str) -> str:
    """Ends a sentence with a full stop, unless it is a question."""
    if text.endswith("?"):
        return text
    return f"{text}."


def nearest(word: str, choices: Iterable[str], cutoff: float = 0.6) -> str | None:
    """Returns the choice that `word` most resembles, or None if it resembles none."""
    import difflib

    by_folded = {choice.casefold(): choice for choice in choices}
    matches = difflib.get_close_matches(word.casefold(), by_folded, n=1, cutoff=cutoff)
    if not matches:
        return None
    return by_folded[matches[0]]


def unknown(
    what: str, word: str, choices: Iterable[str], may_be_many: bool = False
) -> InstrumentError:
    """Returns the error for a word that is none of `choices`.

    With `may_be_many`, the message lists only the first few choices.
    """
    choices = list(choices)
    cause = f"unknown {what} '{word}'"
    guess = nearest(word, choices)
    if guess:
        return InstrumentError(cause, f"did you mean '{guess}'?", Code.UNKNOWN_NAME)
    if may_be_many and len(choices) > _MOST_LISTED_CHOICES:
        choices = [*choices[:_MOST_LISTED_CHOICES], "..."]
    return InstrumentError(cause, f"use one of: {', '.join(choices)}", Code.UNKNOWN_NAME)
