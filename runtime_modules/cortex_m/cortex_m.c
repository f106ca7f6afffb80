/* The runtime for bare-metal Cortex-M, as one unit. instrument/cortex_m/runtime.py defines the
 * INSTRUMENT_ macros. docs/cortex-m.md explains the method. */

/* clang-format off */
#include "../log/lines.c"
#include "clock.c"
#include "tree.c"
#include "lanes.c"
#include "output.c"
#include "snapshots.c"
#include "hooks.c"
/* clang-format on */

#define QUOTED(text) #text
#define AS_WRITTEN(text) QUOTED(text)

/* Says that a binary has the runtime, as core/note.c does. It is not loaded, so no linker script
 * can put it in the way of the vector table. Its name escapes those that discard `.note*`. */
/* clang-format off */
__asm__(".pushsection .instrument, \"\", %note\n"
        ".balign 4\n"
        ".word 2f - 1f, 4f - 3f, 0x49500001\n"
        "1: .asciz \"instrument\"\n"
        "2: .balign 4\n"
        "3: .asciz " AS_WRITTEN(INSTRUMENT_NOTE) "\n"
        "4: .balign 4\n"
        ".popsection");
/* clang-format on */
