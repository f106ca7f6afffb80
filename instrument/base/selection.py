"""Allow and block lists, which choose what is profiled by `kind:glob` patterns.

If the allow list has patterns of a kind, only what they match is chosen, even if the block list
matches it too. Otherwise everything is chosen that the block list does not match. A pattern with
`!` is an exception to the others in its list.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from instrument.base.errors import Code, InstrumentError, nearest

KINDS = ("target", "file", "function", "pipeline", "func", "op", "delegate")

# A comma also separates patterns, but only before a kind: signatures have commas of their own.
_SEPARATOR = re.compile(rf"[;\n]|,\s*(?=!?(?:{'|'.join(KINDS)}):(?!:))")


@dataclass(frozen=True)
class Pattern:
    """One entry of a list, such as `function:parse_*`."""

    kind: str
    glob: str
    negated: bool = False

    def __str__(self) -> str:
        if self.negated:
            return f"{self.kind}:!{self.glob}"
        return f"{self.kind}:{self.glob}"

    def matches(self, spellings: Sequence[str]) -> bool:
        """Says whether the glob matches any of the names that one thing goes by.

        A file's spellings are its path within the project, and then its full path.
        """
        glob = self.glob
        if self.kind == "file" and spellings:
            if glob.endswith("/"):
                glob += "*"
            spellings = _paths_to_match(glob, spellings[0], spellings[-1])
        # An equal name matches too, because a name such as `operator[]` would read as a glob.
        return any(name == glob or fnmatchcase(name, glob) for name in spellings)


def _paths_to_match(glob: str, relative: str, full: str) -> list[str]:
    """The folders above a project count only if the glob asks: `*test*` must not match /test/."""
    if glob.startswith(("/", "*/")):
        return [full]
    parts = relative.split("/")
    if "/" not in glob and not glob.startswith("*"):
        return [parts[-1]]
    return ["/".join(parts[start:]) for start in range(len(parts))]


Patterns = tuple[Pattern, ...]


def _unknown_kind(text: str, kind: str, glob: str) -> InstrumentError:
    cause = f"unknown kind '{kind}' in the pattern '{text}'"
    guess = nearest(kind, KINDS)
    if guess:
        return InstrumentError(cause, f"did you mean '{guess}:{glob}'?", Code.UNKNOWN_NAME)
    return InstrumentError(cause, f"use one of: {', '.join(KINDS)}", Code.UNKNOWN_NAME)


def _parse_pattern(text: str) -> Pattern:
    kind, colon, glob = text.removeprefix("!").partition(":")
    kind, glob = kind.strip(), glob.strip()
    if not colon or glob.startswith(":"):  # two colons are C++'s, as in ns::f
        fix = f"write it as KIND:GLOB, such as 'function:{text}'"
        raise InstrumentError(f"the pattern '{text}' has no kind", fix)
    if kind.lower() not in KINDS:
        raise _unknown_kind(text, kind, glob)
    negated = text.startswith("!") or glob.startswith("!")
    glob = glob.removeprefix("!")
    if not glob:
        fix = "put a name or a glob after the colon"
        raise InstrumentError(f"the pattern '{text}' is empty", fix)
    return Pattern(kind.lower(), glob.removeprefix("./"), negated)


def _without_repeats(patterns: Iterable[Pattern]) -> Patterns:
    return tuple(dict.fromkeys(patterns))


def parse_patterns(*texts: str) -> Patterns:
    """Parses lists as users write them. Raises InstrumentError for a bad pattern."""
    patterns = []
    for text in texts:
        for piece in _SEPARATOR.split(text):
            if piece.strip():
                patterns.append(_parse_pattern(piece.strip()))
    return _without_repeats(patterns)


def format_patterns(patterns: Patterns) -> str:
    """Writes a list so that parse_patterns reads it back."""
    return ";".join(map(str, patterns))


@dataclass(frozen=True)
class Selection:
    """An allow list and a block list. It is false if both are empty."""

    allow: Patterns = ()
    block: Patterns = ()

    def __bool__(self) -> bool:
        return bool(self.allow or self.block)

    def patterns(self) -> Patterns:
        """Returns the patterns of both lists."""
        return _without_repeats(self.allow + self.block)

    def of_kind(self, kind: str) -> "Selection":
        """Returns the lists with only the patterns of one kind."""
        return Selection(
            tuple(pattern for pattern in self.allow if pattern.kind == kind),
            tuple(pattern for pattern in self.block if pattern.kind == kind),
        )

    def then(self, later: "Selection") -> "Selection":
        """Adds lists that were given later. Blocks add up, and allows replace their own kind."""
        replaced = {pattern.kind for pattern in later.allow}
        kept = tuple(pattern for pattern in self.allow if pattern.kind not in replaced)
        return Selection(kept + later.allow, _without_repeats(self.block + later.block))


@dataclass
class Chooser:
    """Applies a selection, and remembers enough to warn of patterns that had no effect."""

    selection: Selection
    asked: set[str] = field(default_factory=set)  # the kinds that chooses() was called for
    _matched: set[Pattern] = field(default_factory=set)
    # Blocks that the allow list overrode, each with the first name that it happened for.
    _overridden: dict[Pattern, str] = field(default_factory=dict)

    def chooses(self, kind: str, spellings: Sequence[str]) -> bool:
        """Says whether to profile a thing. `spellings` are its names, the usual one first."""
        self.asked.add(kind)
        lists = self.selection.of_kind(kind)
        is_blocked = self._is_listed(lists.block, spellings)
        if not lists.allow:
            return not is_blocked
        is_allowed = self._is_listed(lists.allow, spellings)
        if is_allowed and is_blocked:
            for pattern in lists.block:
                if not pattern.negated and pattern.matches(spellings):
                    self._overridden.setdefault(pattern, spellings[0])
        return is_allowed

    def _is_listed(self, patterns: Patterns, spellings: Sequence[str]) -> bool:
        matching = [pattern for pattern in patterns if pattern.matches(spellings)]
        self._matched.update(matching)
        if not patterns or any(pattern.negated for pattern in matching):
            return False
        # A list that has only exceptions stands for everything else.
        return bool(matching) or all(pattern.negated for pattern in patterns)

    def unmatched(self) -> Patterns:
        """Returns the patterns that have matched nothing so far."""
        return tuple(each for each in self.selection.patterns() if each not in self._matched)

    def warnings(self, unmatched: Iterable[Pattern]) -> list[str]:
        """Returns warnings about overridden blocks, and about the patterns in `unmatched`.

        The caller passes only those that could have matched something that it asked about.
        """
        warnings = []
        for pattern, name in self._overridden.items():
            warnings.append(f"the allow list overrides the block '{pattern}', so '{name}' stays")
        for pattern in unmatched:
            warnings.append(f"the pattern '{pattern}' matches nothing")
        return warnings
