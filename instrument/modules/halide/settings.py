"""The settings of the halide and hexagon modules. One helper serves both, and needs them all."""

from typing import TYPE_CHECKING

from instrument.base.errors import InstrumentError
from instrument.base.settings import Setting, Settings, one_of, whole_number

if TYPE_CHECKING:
    from instrument.modules.halide.dsp_toolchain import Toolchain


def _kibibytes(text: str) -> int:
    if not 1 <= whole_number(text) <= 2**20:
        raise InstrumentError(f"{text} KiB is out of range", f"give 1 to {2**20}")
    return int(text) * 1024


THRESHOLD = Setting(
    whole_number,
    "Halide Funcs and loops with fewer loads and stores an entry are not timed; 0 times them all",
    "256",
    "INSTRUMENT_HALIDE_THRESHOLD",
    "INSTRUMENT_HALIDE_THRESHOLD",
)
CLOCK = Setting(
    one_of("auto", "cycles", "timer", "packets"),
    "The DSP's clock: cycles, timer, packets (QEMU only), or auto for the first of them that runs",
    "auto",
    "INSTRUMENT_HEXAGON_CLOCK",
    "INSTRUMENT_HEXAGON_CLOCK",
)
LOG = Setting(
    one_of("auto", "farf", "print"),
    "How the DSP logs: farf, print (halide_print), or auto for FARF where the SDK is found",
    "auto",
    "INSTRUMENT_HEXAGON_LOG",
    "INSTRUMENT_HEXAGON_LOG",
)
MEMORY = Setting(
    _kibibytes,
    "The KiB of static memory for the DSP's figures",
    "128",
    "INSTRUMENT_HEXAGON_MEMORY",
    "INSTRUMENT_HEXAGON_MEMORY",
)


def toolchain(settings: Settings, named_sdk: str) -> "Toolchain":
    from instrument.modules.halide.dsp_toolchain import Toolchain, find_sdk

    sdk = find_sdk(named_sdk)
    if settings[LOG] == "farf" and not sdk:
        raise InstrumentError(
            f"{LOG.cmake} is farf, but no incs/HAP_farf.h was found", "set HEXAGON_SDK_ROOT"
        )
    return Toolchain(sdk, bool(sdk) and settings[LOG] != "print", settings[CLOCK], settings[MEMORY])
