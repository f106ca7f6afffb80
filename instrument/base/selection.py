"""Allow and block lists of `kind:glob` patterns. Allow wins."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from instrument.base.errors import InstrumentError, nearest

KINDS = ("target", "file", "function", "pipeline", "func", "op", "delegate")

# A comma also separates patterns, but only before a kind: signatures have commas of their own.
_SEPARATOR = re.compile(rf"[;\n]|,\s*(?=!?(?:{'|'.join(KINDS)}):(?!:))")


@dataclass(frozen=True)
class Pattern:
    kind: str
    glob: str
    negated: bool = False

    def __str__(self) -> str:
        return f"{self.kind}:{'!' if self.negated else ''}{self.glob}"

    def matches(self, spellings: Sequence[str]) -> bool:
        """A file's spellings are its path within the project, then its full path."""
        glob = self.glob
        if self.kind == "file" and spellings:
            glob += "*" if glob.endswith("/") else ""
            spellings = _paths_for(glob, spellings[0], spellings[-1])
        # A name as it stands matches too, though `operator[]` reads as a glob.
        return any(name == glob or fnmatchcase(name, glob) for name in spellings)


def _paths_for(glob: str, relative: str, full: str) -> list[str]:
    """The folders above a project count only if the glob asks: `*test*` must not match /test/."""
    if glob.startswith(("/", "*/")):
        return [full]
    parts = relative.split("/")
    if "/" not in glob and not glob.startswith("*"):
        return parts[-1:]
    return ["/".join(parts[start:]) for start in range(len(parts))]


Patterns = tuple[Pattern, ...]


def _parse_pattern(text: str) -> Pattern:
    kind, colon, glob = (part.strip() for part in text.removeprefix("!").partition(":"))
    if not colon or glob.startswith(":"):
        raise InstrumentError(
            f"the pattern '{text}' has no kind", f"write it as KIND:GLOB, such as 'function:{text}'"
        )
    if kind.lower() not in KINDS:
        guess = nearest(kind, KINDS)
        fix = f"did you mean '{guess}:{glob}'?" if guess else f"use one of: {', '.join(KINDS)}"
        raise InstrumentError(f"unknown kind '{kind}' in the pattern '{text}'", fix)
    negated = text.startswith("!") or glob.startswith("!")
    glob = glob.removeprefix("!")
    if not glob:
        raise InstrumentError(
            f"the pattern '{text}' is empty", "put a name or a glob after the colon"
        )
    return Pattern(kind.lower(), glob.removeprefix("./"), negated)


def parse_patterns(*texts: str) -> Patterns:
    pieces = (piece.strip() for text in texts for piece in _SEPARATOR.split(text))
    return tuple(dict.fromkeys(_parse_pattern(piece) for piece in pieces if piece))


def format_patterns(patterns: Patterns) -> str:
    return ";".join(map(str, patterns))


@dataclass(frozen=True)
class Selection:
    allow: Patterns = ()
    block: Patterns = ()

    def __bool__(self) -> bool:
        return bool(self.allow or self.block)

    def of_kind(self, kind: str) -> "Selection":
        return Selection(
            tuple(pattern for pattern in self.allow if pattern.kind == kind),
            tuple(pattern for pattern in self.block if pattern.kind == kind),
        )

    def then(self, later: "Selection") -> "Selection":
        """Adds lists given later: blocks add up, and an allow list replaces its kind's."""
        replaced = {pattern.kind for pattern in later.allow}
        kept = tuple(pattern for pattern in self.allow if pattern.kind not in replaced)
        return Selection(kept + later.allow, tuple(dict.fromkeys(self.block + later.block)))


@dataclass
class Chooser:
    """Applies a selection, and remembers enough to warn about it afterwards."""

    selection: Selection
    asked: set[str] = field(default_factory=set)  # kinds
    _matched: set[Pattern] = field(default_factory=set)
    _overridden: dict[Pattern, str] = field(default_factory=dict)

    def chooses(self, kind: str, spellings: Sequence[str]) -> bool:
        """`spellings` are the names that one thing goes by, the usual one first."""
        self.asked.add(kind)
        lists = self.selection.of_kind(kind)
        blocked = self._lists(lists.block, spellings)
        if not lists.allow:
            return not blocked
        allowed = self._lists(lists.allow, spellings)
        for pattern in lists.block if allowed and blocked and spellings else ():
            if not pattern.negated and pattern.matches(spellings):
                self._overridden.setdefault(pattern, spellings[0])
        return allowed

    def _lists(self, patterns: Patterns, spellings: Sequence[str]) -> bool:
        hits = [pattern for pattern in patterns if pattern.matches(spellings)]
        self._matched.update(hits)
        if not patterns or any(pattern.negated for pattern in hits):
            return False
        return bool(hits) or all(pattern.negated for pattern in patterns)

    def unmatched(self) -> Patterns:
        patterns = dict.fromkeys(self.selection.allow + self.selection.block)
        return tuple(pattern for pattern in patterns if pattern not in self._matched)

    def warnings(self, unmatched: Iterable[Pattern]) -> list[str]:
        """About overridden blocks, and about those unmatched patterns that the caller can judge."""
        return [
            f"the allow list overrides the block '{pattern}', so '{name}' stays"
            for pattern, name in self._overridden.items()
        ] + [f"the pattern '{pattern}' matches nothing" for pattern in unmatched]
