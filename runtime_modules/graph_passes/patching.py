"""Ways to wrap what a library defines, now or later."""

import functools
from collections.abc import Callable
from typing import Any

Function = Callable[..., Any]


def around(owner: Any, name: str, wrapper: Function) -> None:
    """`wrapper` gets the original first, and then its arguments."""
    found = vars(owner).get(name) or getattr(owner, name)
    binding = type(found) if isinstance(found, staticmethod | classmethod) else None
    original = found.__func__ if binding else found

    @functools.wraps(original)
    def wrapped(*arguments: Any, **options: Any) -> Any:
        return wrapper(original, *arguments, **options)

    setattr(owner, name, binding(wrapped) if binding else wrapped)


def for_each_subclass(base: Any, patch: Callable[[Any], None]) -> None:
    """The base itself too, and those that are defined later."""
    pending, seen = [base], set()
    while pending:
        if (kind := pending.pop()) not in seen:
            seen.add(kind)
            patch(kind)
            pending += kind.__subclasses__()

    def on_subclass(kind: Any, /, **options: Any) -> None:
        super(base, kind).__init_subclass__(**options)
        patch(kind)

    base.__init_subclass__ = classmethod(on_subclass)
