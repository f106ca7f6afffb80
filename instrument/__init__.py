"""Profile an untouched CMake project with one switch, and read the results from Python.

    import instrument

    for frame in instrument.load("build").frames[:5]:
        print(frame.name, frame.calls, frame.self)

load() and compare() raise InstrumentError for anything that the caller can fix. They, and the
classes of their results, are defined in instrument.api. All other modules are private.
"""

from instrument.base.version import __version__

__all__ = ["InstrumentError", "__version__", "compare", "load"]

# Every command and every configure imports this file, so the API is imported only on first use.
# Even `typing` is too slow to import here. Type checkers take this name as true.
TYPE_CHECKING = False

if TYPE_CHECKING:
    from instrument.api import InstrumentError, compare, load
else:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from instrument import api

        return getattr(api, name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
