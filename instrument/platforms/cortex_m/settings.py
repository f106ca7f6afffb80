"""The settings for Cortex-M firmware."""

import re
from typing import Any

from instrument.base.errors import InstrumentError
from instrument.base.settings import Setting, frequency, one_of, whole_number
from instrument.formats.reader import ReadingOption

_MOST_KIBIBYTES = 500  # a node's links have 16 bits
_MOST_MILLIONS = 2000


def _kibibytes(text: str) -> int:
    if not 1 <= whole_number(text) <= _MOST_KIBIBYTES:
        raise InstrumentError(f"{text} KiB is out of range", f"give 1 to {_MOST_KIBIBYTES}")
    return int(text) * 1024


def _clock(text: str) -> str | int:
    if not text.strip().lower().startswith("0x"):
        return one_of("auto", "cycles", "systick", "none")(text)
    if not re.fullmatch(r"0x[0-9a-f]{1,7}[048c]", text.strip().lower()):
        raise InstrumentError(f"'{text}' is not a register's address", "write it like 0x40054028")
    return int(text, 16)


def _hertz(text: str) -> int:
    if text and not 1 <= frequency(text) < 2**32:
        raise InstrumentError(f"{text} is out of range", "give 1Hz to 4GHz")
    return round(frequency(text)) if text else 0


def _log(text: str) -> str:
    if ":" not in text:
        return one_of("auto", "semihosting", "memory", "write:NAME", "puts:NAME", "putc:NAME")(text)
    if not re.fullmatch(r"(write|puts|putc):[A-Za-z_]\w*", text.strip(), re.ASCII):
        raise InstrumentError(
            f"'{text}' is not an output",
            "give write:, puts: or putc: and a function's linkage name",
        )
    return text.strip()


def _period(text: str) -> int:
    if whole_number(text) > _MOST_MILLIONS:
        raise InstrumentError(
            f"{text} million ticks is out of range", f"give 0 to {_MOST_MILLIONS}"
        )
    return int(text) * 10**6


def _variable(text: str) -> str:
    if not re.fullmatch(r"([A-Za-z_]\w*)?", text.strip(), re.ASCII):
        raise InstrumentError(f"'{text}' is not a variable's name", "write it like pxCurrentTCB")
    return text.strip()


MEMORY = Setting(
    lambda text: 0 if text.strip().lower() == "auto" else _kibibytes(text),
    "The KiB of a Cortex-M's RAM for its call tree; auto is an eighth of its RAM, up to 32",
    "auto",
    "INSTRUMENT_CORTEX_M_MEMORY",
)
ETDUMP_MEMORY = Setting(
    _kibibytes,
    "The KiB of a Cortex-M's RAM for the events of an ExecuTorch run",
    "16",
    "INSTRUMENT_CORTEX_M_ETDUMP_MEMORY",
)
CLOCK = Setting(
    _clock,
    "A Cortex-M's clock: cycles, systick, auto for the first that runs, none, or the address of "
    "a 32-bit counter",
    "auto",
    "INSTRUMENT_CORTEX_M_CLOCK",
)
FREQUENCY = Setting(
    _hertz,
    "That clock's rate, such as 64MHz, to show its ticks as time",
    "",
    "INSTRUMENT_CORTEX_M_FREQUENCY",
)
LOG = Setting(
    _log,
    "How a Cortex-M's records leave: auto, semihosting, memory (for GDB), or the program's own "
    "write:NAME, puts:NAME or putc:NAME",
    "auto",
    "INSTRUMENT_CORTEX_M_LOG",
)
PERIOD = Setting(
    _period,
    "The millions of ticks between a running Cortex-M's snapshots; 0 sends none until it stops",
    "256",
    "INSTRUMENT_CORTEX_M_PERIOD",
)
TASK = Setting(
    _variable,
    "The variable that points to the running task, for an RTOS that is not recognised",
    "",
    "INSTRUMENT_CORTEX_M_TASK",
)
SETTINGS: tuple[Setting[Any], ...] = (MEMORY, ETDUMP_MEMORY, CLOCK, FREQUENCY, LOG, PERIOD, TASK)

CPU_FREQUENCY = ReadingOption(
    "cpu_frequency", "RATE", "A Cortex-M's clock rate, to show its ticks as time.", frequency
)
