/* The runtime for bare-metal Cortex-M firmware. It counts and times calls in a static buffer, and
 * prints the results to the board's log. Start reading at cortex_m.h; docs/how-to/cortex-m.md
 * explains the method.
 *
 * This file joins the others into one translation unit. Each uses only those above it. The plan
 * defines the INSTRUMENT_ macros from the user's settings: see instrument/platforms/cortex_m/. */

/* clang-format off */
#include "../log/lines.c"
#include "clock.c"
#include "tree.c"
#include "threads.c"
#include "startup.c"
#include "accounting.c"
#include "output.c"
#include "snapshots.c"
#include "hooks.c"
#include "entry_points.c"
#include "tracing.c"
/* clang-format on */

/* This ELF note says that a binary has the runtime, as core/note.c does on Linux. Its section is
 * not loaded, so no linker script can put it in the way of the vector table. The section is not
 * named `.note...`, because many linker scripts discard those. */
/* clang-format off */
__asm__(".pushsection .instrument, \"\", %note\n"
        ".balign 4\n"
        ".word 2f - 1f, 4f - 3f, 0x49500001\n" /* the name's size, the text's size, the type */
        "1: .asciz \"instrument\"\n"
        "2: .balign 4\n"
        "3: .asciz " STRINGIFY(INSTRUMENT_NOTE) "\n"
        "4: .balign 4\n"
        ".popsection");
/* clang-format on */
