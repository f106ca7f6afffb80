"""Wraps the functions and methods of a library, also those of classes that it defines later."""

import functools
from collections.abc import Callable
from typing import Any

Function = Callable[..., Any]


def _wrapped(original: Function, wrapper: Function) -> Function:
    @functools.wraps(original)
    def wrapped(*args: Any, **kwargs: Any) -> Any:
        return wrapper(original, *args, **kwargs)

    return wrapped


def wrap(owner: Any, name: str, wrapper: Function) -> None:
    """Makes each call of a module's function or a class's method go to `wrapper` instead.

    `wrapper` gets the original function first, and then the call's arguments.
    """
    # Unlike getattr(), vars() shows whether it is a static method or a class method.
    found = vars(owner).get(name) or getattr(owner, name)
    if isinstance(found, staticmethod | classmethod):
        decorator = type(found)
        setattr(owner, name, decorator(_wrapped(found.__func__, wrapper)))
    else:
        setattr(owner, name, _wrapped(found, wrapper))


def for_each_subclass(base: Any, patch: Callable[[Any], None]) -> None:
    """Calls `patch` on a class and on all its subclasses, also those that are defined later."""
    seen = set()
    pending = [base]
    while pending:
        cls = pending.pop()
        if cls not in seen:
            seen.add(cls)
            patch(cls)
            pending += cls.__subclasses__()

    def on_new_subclass(cls: Any, /, **kwargs: Any) -> None:
        super(base, cls).__init_subclass__(**kwargs)
        patch(cls)

    base.__init_subclass__ = classmethod(on_new_subclass)
