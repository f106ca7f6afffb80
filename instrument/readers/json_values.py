"""Checks the types of values from a JSON file. Each function raises TypeError for a wrong one."""

import math
from typing import Any, TypeVar

T = TypeVar("T")


def typed(value: Any, kind: type[T]) -> T:
    """Returns the value if it has this type."""
    if not isinstance(value, kind):
        raise TypeError(f"{value!r:.40} is no {kind.__name__}")
    return value


def text(value: Any) -> str:
    """Returns a string."""
    return value if type(value) is str else typed(value, str)


def optional_text(value: Any) -> str | None:
    """Returns a string or None."""
    return value if value is None or type(value) is str else typed(value, str)


def texts(values: Any) -> list[str]:
    """Returns a list of strings."""
    return list(map(text, typed(values, list)))


def integer(value: Any) -> int:
    """Returns an integer. It also takes 3.0, which some tools write for 3."""
    if type(value) is int:
        return value
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return typed(value, int)


def optional_integer(value: Any) -> int | None:
    """Returns an integer or None."""
    return None if value is None else integer(value)


def number(value: Any) -> float:
    """Returns a finite number. An integer stays as it is, so that large counts stay exact."""
    if type(value) not in (int, float) or not math.isfinite(value):
        raise TypeError(f"{value!r:.40} is no float")
    result: float = value
    return result
