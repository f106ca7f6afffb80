"""Shortens demangled C++ names, for narrow columns and so that users need not type them in full.

A clone is a copy of a function that the compiler made, and named with a suffix. Most clones, such
as `f.constprop.0`, replace the function. `f.part.0` and `f.cold` are pieces that were split off.
"""

import re
from fnmatch import fnmatchcase

_CLONE = re.compile(r"( \[clone [^]]*\])+$|(\.(part|cold|isra|constprop|lto_priv|llvm)(\.\d+)?)+$")
_PIECE = re.compile(r"\.(part|cold)\b")
_ABI_TAG = re.compile(r"\[abi:\w+\]")
_QUALIFIERS = re.compile(r"( const| volatile| &&?)+$")
# Those of the method around a lambda or a local class.
_SCOPE_QUALIFIERS = re.compile(r"( const| volatile| &&?)+(?=::)")
# Brackets that are part of a name, and so do not open or close anything.
_LITERAL = re.compile(r"\(anonymous namespace\)|operator(\(\)|<=>|<<=?|>>=?|->\*?|[<>]=?)|->")
_BRACKET = re.compile(r"([(<{)>}])")
_MASKED_TEMPLATE_ARGUMENTS = re.compile("<\0*>")


def matches_glob(name: str, glob: str) -> bool:
    """Says whether a name matches a glob. It matches itself, even if it is like `operator[]`."""
    return name == glob or fnmatchcase(name, glob)


def _masked(name: str) -> str:
    """Returns the name with a NUL for each character inside brackets, so positions stay."""
    if "operator" in name or "->" in name or "(anonymous" in name:  # which is quicker to ask
        name = _LITERAL.sub(lambda match: "_" * len(match[0]), name)
    pieces = iter(_BRACKET.split(name))
    result = [next(pieces)]
    depth = 0
    hidden = 0  # the characters since the outermost open bracket
    for bracket, text in zip(pieces, pieces, strict=True):
        opens = bracket in "(<{"
        if depth > 1 or (depth and opens):
            hidden += 1 + len(text)
        elif opens:
            result.append(bracket)
            hidden = len(text)
        else:
            result += ["\0" * hidden, bracket, text]
            hidden = 0
        if opens:
            depth += 1
        elif depth:
            depth -= 1
    return "".join(result) + "\0" * hidden


def _split_clone(name: str) -> tuple[str, str]:
    """Returns the name without its clone suffix, and that suffix."""
    match = _CLONE.search(name) if "." in name or " [clone " in name else None
    if not match:
        return name, ""
    return name[: match.start()], match[0]


def _without_signature(name: str) -> str:
    """Returns the name without its return type and its parameters."""
    name = _ABI_TAG.sub("", name)
    if not name.endswith(")"):
        name = _QUALIFIERS.sub("", name)
    masked = _masked(name)
    end = masked.rfind("(")
    if end < 1 or not masked.endswith(")"):
        return name
    masked = _SCOPE_QUALIFIERS.sub(lambda match: "_" * len(match[0]), masked)
    # The return type ends at the last space, unless that is in a name such as `operator new`.
    search_end = masked.find("operator ")
    if search_end < 0:
        search_end = end - 1
    start = masked.rfind(" ", 0, search_end) + 1
    if masked[start:].startswith("<"):  # as in `operator<< <int>`
        start = masked.rfind(" ", 0, start - 1) + 1
    return name[start:end]


def _replace_template_arguments(name: str, replacement: str) -> str:
    if "<" not in name:
        return name
    matches = list(_MASKED_TEMPLATE_ARGUMENTS.finditer(_masked(name)))
    for match in reversed(matches):
        name = name[: match.start()] + replacement + name[match.end() :]
    return name


def spellings(name: str) -> list[str]:
    """Returns the ways to write a name, from `void ns::f<int>(int)` down to `ns::f`."""
    uncloned, _ = _split_clone(name)
    qualified = _without_signature(uncloned)
    shortest = _replace_template_arguments(qualified, "")
    return list(dict.fromkeys([name, uncloned, qualified, shortest]))


def name_with_template_arguments(name: str) -> str:
    """Returns a template's name without its return type and parameters, such as `ns::f<int>`."""
    return _without_signature(_split_clone(name)[0])


def short_name(name: str) -> str:
    """Returns the name without return type, template arguments or parameters: `ns::f<...>`."""
    if "(" not in name and "<" not in name:
        return name
    uncloned, clone = _split_clone(name)
    return _replace_template_arguments(_without_signature(uncloned), "<...>") + clone


def scopes_of(name: str) -> list[str]:
    """Splits a name at each `::` that is outside brackets, and not in a conversion's type."""
    has_brackets = "(" in name or "<" in name
    if not has_brackets and "operator " not in name:
        return name.split("::")
    masked = _masked(name) if has_brackets else name
    parts = []
    start = 0
    for match in re.finditer("::", masked.partition("operator ")[0]):
        parts.append(name[start : match.start()])
        start = match.end()
    return [*parts, name[start:]]


def without_clone(name: str) -> tuple[str, str]:
    """Returns the name without its clone suffix, and `.part` or `.cold` if it is such a piece."""
    if "." not in name:
        return name, ""
    uncloned, clone = _split_clone(name)
    return uncloned, "".join(f".{piece}" for piece in _PIECE.findall(clone))


def inline_mark(name: str, file: str | None) -> str:
    """Returns a key such as `push_back@stl_vector.h`, which names a function inlined or not.

    It holds only what the symbol table and the debug information of inlined code both tell.
    """
    unqualified = spellings(name)[-1].rpartition("::")[2].strip()
    file_name = (file or "").rpartition("/")[2]
    return f"{unqualified}@{file_name}"
