"""Settings, which are CMake or environment variables.

Each is declared once, here or in its module. Its parsing, its cache entry and its line in
docs/settings.md follow from that declaration.
"""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from instrument.base.errors import Code, InstrumentError, nearest, unknown
from instrument.base.selection import Selection, parse_patterns

T = TypeVar("T")

MODES = ("adaptive", "callers", "exact", "off")
_OFF_WORDS = ("", "0", "false", "off", "no")
_ON_WORDS = ("1", "true", "on", "yes")


def boolean(text: str) -> bool:
    """Parses a switch. Every word that does not mean off means on."""
    return text.strip().lower() not in _OFF_WORDS


def one_of(*choices: str) -> Callable[[str], str]:
    """Returns a parser that takes one of `choices`, in any letter case."""

    def parse(text: str) -> str:
        if text.strip().lower() not in choices:
            raise unknown("value", text, choices)
        return text.strip().lower()

    return parse


def mode(text: str) -> str:
    """Parses one of MODES, or `on`: the build's own mode, or adaptive if the build is dormant."""
    if not boolean(text):
        return "off"
    if text.strip().lower() in _ON_WORDS:
        return "on"
    return one_of(*MODES)(text)


def whole_number(text: str) -> int:
    """Parses a number from 0 up to what the runtime can hold in a C int."""
    if not text.strip().isdecimal() or int(text) >= 2**31:
        raise InstrumentError(f"'{text}' is not a count", "give a whole number, 0 or more")
    return int(text)


_FREQUENCY = re.compile(r"(?P<number>\d+\.?\d*(?:e\d\d?)?)\s*(?P<prefix>[kmg]?)(?P<unit>hz)?")
_PREFIX_FACTORS = {"": 1, "k": 1e3, "m": 1e6, "g": 1e9}
_LEAST_BARE_RATE = 10_000  # a smaller number without a unit was more likely meant as megahertz


def frequency(text: str) -> float:
    """Parses a rate such as 1.2GHz, and returns it in hertz."""
    match = _FREQUENCY.fullmatch(text.strip().lower())
    if not match or not float(match["number"]):
        raise InstrumentError(f"'{text}' is not a frequency", "write it like 1.2GHz or 800MHz")
    number = match["number"]
    if float(number) < _LEAST_BARE_RATE and not match["prefix"] and not match["unit"]:
        raise InstrumentError(f"'{text}' needs its unit", f"write {number}MHz or {number}Hz")
    return float(number) * _PREFIX_FACTORS[match["prefix"]]


def words(text: str) -> tuple[str, ...]:
    """Parses a list that has semicolons, commas or spaces between its words."""
    return tuple(text.lower().replace(";", " ").replace(",", " ").split())


def names(text: str) -> tuple[str, ...]:
    """Parses a list that has semicolons between its names, which may hold commas and spaces."""
    return tuple(name.strip() for name in text.split(";") if name.strip())


@dataclass(frozen=True)
class Setting(Generic[T]):
    """One setting. It has a CMake variable, an environment variable, or both."""

    parse: Callable[[str], T]
    help: str
    default: str = ""
    cmake: str | None = None
    environment: str | None = None
    in_cache: bool = True  # whether an ON build offers it in ccmake and cmake-gui

    def read(self, name: str | None, values: Mapping[str, str]) -> T:
        """Parses the value of the variable `name`, or the default if that is unset or empty."""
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
    "The mode when the environment names none: adaptive, callers, exact, or off for a "
    "dormant build",
    "adaptive",
    cmake="INSTRUMENT_DEFAULT_MODE",
)
UNSUPPORTED = Setting(
    one_of("error", "skip"),
    "On an unsupported platform or compiler: error, or skip to build plain",
    "error",
    cmake="INSTRUMENT_UNSUPPORTED",
)
KEPT_MEGABYTES = Setting(
    whole_number,
    "The most that a build tree keeps of earlier builds, for the names in their runs; 0 keeps none",
    "1024",
    cmake="INSTRUMENT_KEPT_MEGABYTES",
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
    "adaptive, callers (also count each call by its caller), exact (time every call), off, or on "
    "(wake a dormant build)",
    environment="INSTRUMENT_MODE",
)
OUTPUT = Setting(str, "The folder for profiles", environment="INSTRUMENT_OUTPUT")
LABEL = Setting(str, "The job's name, by which diff pairs runs", environment="INSTRUMENT_LABEL")
TEST = Setting(str, "The test's name; ctest sets it", environment="INSTRUMENT_TEST")
RUN = Setting(str, "Processes with the same value form one run", environment="INSTRUMENT_RUN")
WATCH = Setting(
    names,
    "Functions to time however small they are, for their latency, with semicolons between them",
    environment="INSTRUMENT_WATCH",
)
TIMELINE = Setting(
    boolean,
    "1 keeps the latest calls and waits, for a Perfetto trace",
    environment="INSTRUMENT_TIMELINE",
)
REAL_CMAKE = Setting(
    str, "The cmake that the shim runs, if not the next on PATH", environment="INSTRUMENT_CMAKE"
)

COMMON: tuple[Setting[Any], ...] = (
    ENABLE_PROFILING,
    ENABLE,
    MODULES,
    ALLOW,
    BLOCK,
    DEFAULT_MODE,
    UNSUPPORTED,
    KEPT_MEGABYTES,
    PYTHON,
    LAUNCHER,
    MODE,
    OUTPUT,
    LABEL,
    TEST,
    RUN,
    WATCH,
    TIMELINE,
    REAL_CMAKE,
)

# Above this likeness to one of our names, an unknown name is a typo and not the project's own.
_TYPO_LIKENESS = 0.7
_PREFIX = "INSTRUMENT_"


@dataclass(frozen=True)
class Settings:
    """The values that one configure was given. `settings[SETTING]` is the parsed value."""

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
        """The allow and block lists."""
        return Selection(self[ALLOW], self[BLOCK])

    def given(self, declared: Iterable[Setting[Any]]) -> dict[str, str]:
        """Returns the value of each setting that goes into the CMake cache."""
        values = {}
        for setting in declared:
            if setting.cmake and setting.in_cache:
                values[setting.cmake] = self.values.get(setting.cmake) or setting.default
        return values

    def check(self, declared: Sequence[Setting[Any]]) -> list[str]:
        """Raises for a bad value or a misspelt name. Returns warnings about other strange names."""
        known = []
        for setting in declared:
            if setting.cmake:
                setting.read(setting.cmake, self.values)
                known.append(setting.cmake)
        warnings = []
        for name in sorted(self.from_command_line.difference(known)):
            _refuse_environment_variable(name, declared)
            _refuse_typo(name, known)
            warnings.append(f"{name} is not an option of instrument, which ignores it")
        return warnings


def _refuse_environment_variable(name: str, declared: Iterable[Setting[Any]]) -> None:
    if any(setting.environment == name for setting in declared):
        fix = f"drop it with -U{name} and set it in the environment"
        if name == MODE.environment:
            fix += f", or use {DEFAULT_MODE.cmake}"
        raise InstrumentError(f"{name} is not a CMake option", fix)


def _refuse_typo(name: str, known: Iterable[str]) -> None:
    """The prefix is left out of the comparison, because it makes all names look alike."""
    endings = [other.removeprefix(_PREFIX) for other in known if other.startswith(_PREFIX)]
    guess = nearest(name.removeprefix(_PREFIX), endings, _TYPO_LIKENESS)
    if guess:
        cause = f"unknown option {name} (drop it with -U{name})"
        raise InstrumentError(cause, f"did you mean {_PREFIX}{guess}?", Code.UNKNOWN_NAME)
