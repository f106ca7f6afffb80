/* The hexagon module, as one unit. instrument/hexagon/toolchain.py compiles it, and defines
 * INSTRUMENT_CLOCK, INSTRUMENT_MEMORY and perhaps INSTRUMENT_FARF and INSTRUMENT_OFFLOAD. */

/* Offloaded code is linked by Halide itself, which knows neither weak nor common symbols. */
#ifdef INSTRUMENT_OFFLOAD
#define INSTRUMENT_PRINT_BINDING
#define INSTRUMENT_MEMORY_BINDING static
#else
#define INSTRUMENT_PRINT_BINDING __attribute__((weak))
#define INSTRUMENT_MEMORY_BINDING __attribute__((common, visibility("hidden")))
#endif

/* clang-format off */
#include "clock.c"
#include "../log/lines.c"
#include "output.c"
#include "snapshots.c"
#include "contexts.c"
#include "hooks.c"
/* clang-format on */
