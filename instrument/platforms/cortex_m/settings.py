"""The settings for Cortex-M firmware, and its option of `instrument report`."""

import re
from typing import Any

from instrument.base.errors import InstrumentError
from instrument.base.settings import Setting, frequency, one_of, whole_number
from instrument.formats.reader import ReadingOption

_MOST_KIBIBYTES = 500  # the runtime refers to a node by 16 bits, in units of 8 bytes
_MOST_MILLIONS_OF_TICKS = 2000
_IDENTIFIER = r"[A-Za-z_][A-Za-z0-9_]*"
_WORD_ALIGNED_ADDRESS = r"0x[0-9a-f]{1,7}[048c]"


def _parse_kibibytes(text: str) -> int:
    """Returns the size in bytes."""
    kibibytes = whole_number(text)
    if not 1 <= kibibytes <= _MOST_KIBIBYTES:
        raise InstrumentError(f"{text} KiB is out of range", f"give 1 to {_MOST_KIBIBYTES}")
    return kibibytes * 1024


def _parse_memory(text: str) -> int | None:
    """Returns the size in bytes, or None for auto."""
    if text.strip().lower() == "auto":
        return None
    return _parse_kibibytes(text)


def _parse_clock(text: str) -> str | int:
    """Returns a clock's name, or the address of a counter."""
    word = text.strip().lower()
    if not word.startswith("0x"):
        return one_of("auto", "cycles", "systick", "none")(text)
    if not re.fullmatch(_WORD_ALIGNED_ADDRESS, word):
        raise InstrumentError(f"'{text}' is not a register's address", "write it like 0x40054028")
    return int(word, 16)


def _parse_hertz(text: str) -> int:
    """Returns 0 if no rate is given, as the runtime expects."""
    if not text:
        return 0
    hertz = frequency(text)
    if not 1 <= hertz < 2**32:
        raise InstrumentError(f"{text} is out of range", "give 1Hz to 4GHz")
    return round(hertz)


def _parse_log(text: str) -> str:
    if ":" not in text:
        # The last three cannot match. They are there for the error's list of choices.
        return one_of("auto", "semihosting", "memory", "write:NAME", "puts:NAME", "putc:NAME")(text)
    if not re.fullmatch(f"(write|puts|putc):{_IDENTIFIER}", text.strip()):
        fix = "give write:, puts: or putc: and a function's linkage name"
        raise InstrumentError(f"'{text}' is not an output", fix)
    return text.strip()


def _parse_period(text: str) -> int:
    """Returns the period in ticks."""
    millions = whole_number(text)
    if millions > _MOST_MILLIONS_OF_TICKS:
        fix = f"give 0 to {_MOST_MILLIONS_OF_TICKS}"
        raise InstrumentError(f"{text} million ticks is out of range", fix)
    return millions * 10**6


def _parse_variable(text: str) -> str:
    name = text.strip()
    if name and not re.fullmatch(_IDENTIFIER, name):
        raise InstrumentError(f"'{text}' is not a variable's name", "write it like pxCurrentTCB")
    return name


MEMORY = Setting(
    _parse_memory,
    "The KiB of a Cortex-M's RAM for its call tree; auto is an eighth of its RAM, up to 32",
    default="auto",
    cmake="INSTRUMENT_CORTEX_M_MEMORY",
)
ETDUMP_MEMORY = Setting(
    _parse_kibibytes,
    "The KiB of a Cortex-M's RAM for the events of an ExecuTorch run",
    default="16",
    cmake="INSTRUMENT_CORTEX_M_ETDUMP_MEMORY",
)
CLOCK = Setting(
    _parse_clock,
    "A Cortex-M's clock: cycles, systick, auto for the first that runs, none, or the address of "
    "a 32-bit counter",
    default="auto",
    cmake="INSTRUMENT_CORTEX_M_CLOCK",
)
FREQUENCY = Setting(
    _parse_hertz,
    "That clock's rate, such as 64MHz, to show its ticks as time",
    cmake="INSTRUMENT_CORTEX_M_FREQUENCY",
)
LOG = Setting(
    _parse_log,
    "How a Cortex-M's records leave: auto, semihosting, memory (for GDB), or the program's own "
    "write:NAME, puts:NAME or putc:NAME",
    default="auto",
    cmake="INSTRUMENT_CORTEX_M_LOG",
)
PERIOD = Setting(
    _parse_period,
    "The millions of ticks between a running Cortex-M's snapshots; 0 sends none until it stops",
    default="256",
    cmake="INSTRUMENT_CORTEX_M_PERIOD",
)
TASK = Setting(
    _parse_variable,
    "The variable that points to the running task, for an RTOS that is not recognised",
    cmake="INSTRUMENT_CORTEX_M_TASK",
)
SETTINGS: tuple[Setting[Any], ...] = (MEMORY, ETDUMP_MEMORY, CLOCK, FREQUENCY, LOG, PERIOD, TASK)

CPU_FREQUENCY = ReadingOption(
    "cpu_frequency", "RATE", "A Cortex-M's clock rate, to show its ticks as time.", frequency
)
