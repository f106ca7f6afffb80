"""The settings of the Vulkan layer. The layer itself reads the environment variables."""

from instrument.base.settings import Setting, boolean, one_of, whole_number

STATISTICS_VARIABLE = "EXECUTORCH_VGF_ENABLE_NEURAL_STATISTICS"

STATISTICS = Setting(
    boolean,
    "The gate for Arm's neural statistics",
    environment=STATISTICS_VARIABLE,
)
MODE = Setting(
    one_of("0", "1"),
    "Which statistics the driver collects: 0 for statistics0, or 1 for statistics1",
    default="0",
    environment="INSTRUMENT_VGF_STATISTICS_MODE",
)
MEGABYTES = Setting(
    whole_number,
    "The most that a process keeps of neural statistics",
    default="64",
    cmake="INSTRUMENT_VGF_MEGABYTES",
    environment="INSTRUMENT_VGF_MEGABYTES",
)
DISABLE = Setting(
    str,
    "If set, Vulkan does not load the layer",
    environment="INSTRUMENT_VGF_DISABLE",
)
