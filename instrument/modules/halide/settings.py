"""The settings of the halide and hexagon modules.

They are together because one lowering pass serves both modules, and needs them all.
"""

from instrument.base.errors import InstrumentError
from instrument.base.settings import Setting, one_of, whole_number

_MOST_KIBIBYTES = 2**20


def _parse_kibibytes(text: str) -> int:
    """Returns the size in bytes."""
    kibibytes = whole_number(text)
    if not 1 <= kibibytes <= _MOST_KIBIBYTES:
        raise InstrumentError(f"{text} KiB is out of range", f"give 1 to {_MOST_KIBIBYTES}")
    return kibibytes * 1024


THRESHOLD = Setting(
    whole_number,
    "Halide Funcs and loops with fewer loads and stores an entry are not timed; 0 times them all",
    default="256",
    cmake="INSTRUMENT_HALIDE_THRESHOLD",
    environment="INSTRUMENT_HALIDE_THRESHOLD",
)
DSP_CLOCK = Setting(
    one_of("auto", "cycles", "timer", "packets"),
    "The DSP's clock: cycles, timer, packets (QEMU only), or auto for the first of them that runs",
    default="auto",
    cmake="INSTRUMENT_HEXAGON_CLOCK",
    environment="INSTRUMENT_HEXAGON_CLOCK",
)
DSP_LOG = Setting(
    one_of("auto", "farf", "print"),
    "How the DSP logs: farf, print (halide_print), or auto for FARF where the SDK is found",
    default="auto",
    cmake="INSTRUMENT_HEXAGON_LOG",
    environment="INSTRUMENT_HEXAGON_LOG",
)
DSP_MEMORY = Setting(
    _parse_kibibytes,
    "The KiB of static memory for the DSP's figures",
    default="128",
    cmake="INSTRUMENT_HEXAGON_MEMORY",
    environment="INSTRUMENT_HEXAGON_MEMORY",
)
