"""Every option, declared once. Parsing, cache entries and docs/settings.md follow from it."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from instrument.base.errors import InstrumentError, nearest, unknown
from instrument.base.selection import Selection, parse_patterns

T = TypeVar("T")

MODES = ("adaptive", "exact", "off")
_OFF_WORDS = ("", "0", "false", "off", "no")
_ON_WORDS = ("1", "true", "on", "yes")


def boolean(text: str) -> bool:
    return text.strip().lower() not in _OFF_WORDS


def one_of(*choices: str) -> Callable[[str], str]:
    def parse(text: str) -> str:
        if text.strip().lower() not in choices:
            raise unknown("value", text, choices)
        return text.strip().lower()

    return parse


def mode(text: str) -> str:
    """One of MODES, or `on`: the build's own mode, or adaptive if the build is dormant."""
    if not boolean(text):
        return "off"
    return "on" if text.strip().lower() in _ON_WORDS else one_of(*MODES)(text)


def whole_number(text: str) -> int:
    if not text.strip().isdecimal() or int(text) >= 2**31:
        raise InstrumentError(f"'{text}' is not a count", "give a whole number, 0 or more")
    return int(text)


_LEAST_BARE_RATE = 10_000  # a smaller number was more likely meant as megahertz


def frequency(text: str) -> float:
    """In hertz."""
    match = re.fullmatch(r"\s*(\d+\.?\d*(?:e\d\d?)?)\s*([kmg]?)(?:hz)?\s*", text.lower())
    if not match or not float(match[1]):
        raise InstrumentError(f"'{text}' is not a frequency", "write it like 1.2GHz or 800MHz")
    if float(match[1]) < _LEAST_BARE_RATE and not text.strip()[-1].isalpha():
        raise InstrumentError(f"'{text}' needs its unit", f"write {match[1]}MHz or {match[1]}Hz")
    return float(match[1]) * {"": 1, "k": 1e3, "m": 1e6, "g": 1e9}[match[2]]


def words(text: str) -> tuple[str, ...]:
    return tuple(text.lower().replace(";", " ").replace(",", " ").split())


@dataclass(frozen=True)
class Setting(Generic[T]):
    parse: Callable[[str], T]
    help: str
    default: str = ""
    cmake: str | None = None
    environment: str | None = None
    in_cache: bool = True  # whether an ON build offers it in ccmake and cmake-gui

    def read(self, name: str | None, values: Mapping[str, str]) -> T:
        try:
            return self.parse(values.get(name or "") or self.default)
        except InstrumentError as error:
            raise error.with_prefix(f"in {name}, ") from None

    def from_environment(self, environment: Mapping[str, str]) -> T:
        """Returns the value that an environment gives it, or its default."""
        return self.read(self.environment, environment)


ENABLE_PROFILING = Setting(boolean, "The switch", "OFF", cmake="ENABLE_PROFILING", in_cache=False)
ENABLE = Setting(
    boolean,
    "The switch, for projects that own the name ENABLE_PROFILING; when set, it wins",
    cmake="INSTRUMENT_ENABLE",
    in_cache=False,
)
MODULES = Setting(
    words,
    "auto for every module that applies, or a list of modules that must all work",
    "auto",
    cmake="INSTRUMENT_MODULES",
)
ALLOW = Setting(
    parse_patterns,
    "Profile only what these kind:glob patterns match",
    cmake="INSTRUMENT_ALLOW",
    environment="INSTRUMENT_ALLOW",
)
BLOCK = Setting(
    parse_patterns,
    "Leave out what these kind:glob patterns match",
    cmake="INSTRUMENT_BLOCK",
    environment="INSTRUMENT_BLOCK",
)
DEFAULT_MODE = Setting(
    mode,
    "The mode when the environment names none: adaptive, exact, or off for a dormant build",
    "adaptive",
    cmake="INSTRUMENT_DEFAULT_MODE",
)
UNSUPPORTED = Setting(
    one_of("error", "skip"),
    "On an unsupported platform or compiler: error, or skip to build plain",
    "error",
    cmake="INSTRUMENT_UNSUPPORTED",
)
PYTHON = Setting(
    str,
    "The Python that runs the generator, if the one that has the package is not found",
    cmake="INSTRUMENT_PYTHON",
    environment="INSTRUMENT_PYTHON",
    in_cache=False,
)
LAUNCHER = Setting(
    str,
    "A launcher for compiling the runtime. Default: the project's, if that is ccache or sccache",
    cmake="INSTRUMENT_LAUNCHER",
    environment="INSTRUMENT_LAUNCHER",
    in_cache=False,
)
MODE = Setting(
    mode,
    "adaptive, exact (time every call), off, or on (wake a dormant build)",
    environment="INSTRUMENT_MODE",
)
OUTPUT = Setting(str, "The folder for profiles", environment="INSTRUMENT_OUTPUT")
LABEL = Setting(str, "The job's name, by which diff pairs runs", environment="INSTRUMENT_LABEL")
TEST = Setting(str, "The test's name; ctest sets it", environment="INSTRUMENT_TEST")
RUN = Setting(str, "Processes with the same value form one run", environment="INSTRUMENT_RUN")
REAL_CMAKE = Setting(
    str, "The cmake that the shim runs, if not the next on PATH", environment="INSTRUMENT_CMAKE"
)

COMMON: tuple[Setting[Any], ...] = (
    *(ENABLE_PROFILING, ENABLE, MODULES, ALLOW, BLOCK, DEFAULT_MODE, UNSUPPORTED, PYTHON),
    *(LAUNCHER, MODE, OUTPUT, LABEL, TEST, RUN, REAL_CMAKE),
)

# Above this likeness to one of our names, an unknown name is a typo and not the project's own.
_TYPO_LIKENESS = 0.7
_PREFIX = "INSTRUMENT_"


@dataclass(frozen=True)
class Settings:
    """The values that one configure was given."""

    values: Mapping[str, str] = field(default_factory=dict)
    from_command_line: frozenset[str] = frozenset()

    def __getitem__(self, setting: Setting[T]) -> T:
        return setting.read(setting.cmake, self.values)

    def is_given(self, setting: Setting[Any]) -> bool:
        """Says whether the setting has a value other than an empty one."""
        return bool(setting.cmake and self.values.get(setting.cmake))

    def with_value(self, setting: Setting[Any], value: str) -> "Settings":
        """Returns these settings with one of them replaced."""
        return Settings({**self.values, str(setting.cmake): value}, self.from_command_line)

    @property
    def selection(self) -> Selection:
        return Selection(self[ALLOW], self[BLOCK])

    def given(self, declared: Iterable[Setting[Any]]) -> dict[str, str]:
        """The value of each cached setting."""
        cached = (setting for setting in declared if setting.in_cache)
        return {s.cmake: self.values.get(s.cmake) or s.default for s in cached if s.cmake}

    def check(self, declared: Iterable[Setting[Any]]) -> list[str]:
        """Raises for a bad value or a misspelt name. Returns warnings about other strange names."""
        declared = list(declared)
        known = [setting.cmake for setting in declared if setting.cmake]
        for setting in declared:
            if setting.cmake:
                self[setting]
        warnings = []
        for name in sorted(self.from_command_line.difference(known)):
            tails = (other.removeprefix(_PREFIX) for other in known if other.startswith(_PREFIX))
            guess = nearest(name.removeprefix(_PREFIX), tails, _TYPO_LIKENESS)
            if any(setting.environment == name for setting in declared):
                hint = f", or use {DEFAULT_MODE.cmake}" if name == MODE.environment else ""
                raise InstrumentError(
                    f"{name} is not a CMake option",
                    f"drop it with -U{name} and set it in the environment{hint}",
                )
            if guess:
                raise InstrumentError(
                    f"unknown option {name} (drop it with -U{name})",
                    f"did you mean {_PREFIX}{guess}?",
                )
            warnings.append(f"{name} is not an option of instrument, which ignores it")
        return warnings
