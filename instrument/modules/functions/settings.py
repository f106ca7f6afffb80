"""The settings of the functions module."""

from instrument.base.settings import Setting, boolean

PATCHING = Setting(
    boolean,
    "OFF for programs that may not change their own code, as on Android: hooks stay calls",
    "ON",
    cmake="INSTRUMENT_PATCHING",
)

SAMPLING = Setting(
    boolean,
    "1 or 0 to take samples or not. Unset, they are taken unless a debugger is attached, or the "
    "kernel is so old that one could end a sleep early",
    environment="INSTRUMENT_SAMPLING",
)
