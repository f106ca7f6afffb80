"""Tells the functions among a file's code symbols from the labels inside them.

A compiler gives each function a type and a size. Hand-written assembly often has neither, and its
labels are symbols too.
"""

from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(slots=True)
class CodeSymbol:
    """A symbol in a section of code."""

    start: int
    size: int
    end: int  # without a size, it is as far as it may reach if no function follows
    name: bytes
    is_typed: bool  # as a function
    is_exported: bool  # it is global in the linked file
    is_public: bool  # it was global in its object file, though the link may have hidden it


def _preference(symbol: CodeSymbol) -> tuple[object, ...]:
    """Of aliases, the greatest is what a programmer would write: malloc, not __libc_malloc."""
    name = symbol.name
    is_plain = not name.startswith(b"__")
    rank = symbol.size > 0, symbol.is_typed, symbol.is_exported, symbol.is_public
    return *rank, is_plain, -len(name), name


def _is_label_in(function: CodeSymbol, symbol: CodeSymbol) -> bool:
    """Says whether a symbol that lies before a function's end is only a place in that function."""
    if function.size:
        # Functions that share their last instructions overlap, and each is public and has a size.
        reaches_further = symbol.start + symbol.size > function.end
        return not (symbol.size and (symbol.is_public or reaches_further))
    if symbol.size or symbol.is_public:
        return False
    return not symbol.is_typed or symbol.name.startswith(function.name + b".")  # as in NASM


def functions_among(symbols: Iterable[CodeSymbol]) -> list[CodeSymbol]:
    """Returns the functions in order of their starts. Where they overlap, the later one counts.

    It moves the end of a function without a size to where the next one starts.
    """
    by_start: dict[int, CodeSymbol] = {}
    for symbol in symbols:
        alias = by_start.get(symbol.start)
        if alias is None or _preference(symbol) > _preference(alias):
            by_start[symbol.start] = symbol

    functions: list[CodeSymbol] = []
    for start in sorted(by_start):
        symbol = by_start[start]
        if functions and start < functions[-1].end:
            if _is_label_in(functions[-1], symbol):
                continue
            if not functions[-1].size:
                functions[-1].end = start
        functions.append(symbol)
    return functions
