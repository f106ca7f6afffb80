"""The shorter ways to write a demangled name."""

import re

_CLONE = re.compile(r"( \[clone [^]]*\])+$|(\.(part|cold|isra|constprop|lto_priv|llvm)(\.\d+)?)+$")
_ABI_TAG = re.compile(r"\[abi:\w+\]")
# Brackets that are part of a name, and do not nest.
_LITERAL = re.compile(r"\(anonymous namespace\)|operator(\(\)|<=>|<<=?|>>=?|->\*?|[<>]=?)|->")
_BRACKET = re.compile(r"([(<{)>}])")
_PIECE = re.compile(r"\.(part|cold)\b")
_QUALIFIERS = re.compile(r"( const| volatile| &&?)+$")


def _blank_nested(name: str) -> str:
    """The name, at the same length, with NULs for what is inside brackets."""
    plain = _LITERAL.sub(lambda match: "_" * len(match[0]), name)
    result = []
    depth = 0
    for piece in _BRACKET.split(plain):
        depth -= piece in (")", ">", "}") and depth > 0
        result.append("\0" * len(piece) if depth else piece)
        depth += piece in ("(", "<", "{")
    return "".join(result)


def _split_clone(name: str) -> tuple[str, str]:
    match = _CLONE.search(name)
    return (name[: match.start()], match[0]) if match else (name, "")


def _qualified(name: str) -> str:
    """Without the return type and the parameters."""
    name = _QUALIFIERS.sub("", _ABI_TAG.sub("", name))
    outline = _blank_nested(name)
    end = outline.rfind("(")
    if end < 1 or not outline.endswith(")"):
        return name
    keyword = outline.find("operator ")
    start = outline.rfind(" ", 0, keyword if keyword >= 0 else end - 1) + 1
    if outline[start:].startswith("<"):  # as in `operator<< <int>`
        start = outline.rfind(" ", 0, start - 1) + 1
    return name[start:end]


def _without_template_arguments(name: str, stand_in: str) -> str:
    outline = _blank_nested(name)
    for match in reversed(list(re.finditer("<\0*>", outline))):
        name = name[: match.start()] + stand_in + name[match.end() :]
    return name


def spellings(name: str) -> list[str]:
    """What a `function:` pattern may match, from `void ns::f<int>(int)` down to `ns::f`."""
    uncloned, _ = _split_clone(name)
    qualified = _qualified(uncloned)
    return list(
        dict.fromkeys([name, uncloned, qualified, _without_template_arguments(qualified, "")])
    )


def short_name(name: str) -> str:
    """For a narrow column: no return type, template arguments or parameters."""
    if "(" not in name and "<" not in name:
        return name
    uncloned, clone = _split_clone(name)
    return _without_template_arguments(_qualified(uncloned), "<...>") + clone


def without_clone(name: str) -> tuple[str, str]:
    """The name, and `.part` or `.cold` if it is such a piece. Other clones replace a function."""
    if "." not in name:
        return name, ""
    uncloned, clone = _split_clone(name)
    return uncloned, "".join(f".{piece}" for piece in _PIECE.findall(clone))


def inline_mark(name: str, file: str | None) -> str:
    """Such as `push_back@stl_vector.h`: all that symbols and debug information both say."""
    last = spellings(name)[-1].rpartition("::")[2].strip()
    return f"{last}@{(file or '').rpartition('/')[2]}"
