/* What the runtime offers to the ExecuTorch tracer. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* instrument/cortex_m/profiles.py has a warning for each. */
enum {
    CALLS_LOST = 1 << 0,
    PATHS_FOLDED = 1 << 1,
    TOO_DEEP = 1 << 2,
    TASKS_MIXED = 1 << 3,
    UNPRIVILEGED = 1 << 4,
    RUNS_LEFT_OUT = 1 << 5,
    EVENTS_LOST = 1 << 6,
    OWN_TRACER = 1 << 7,
    UNTRACED = 1 << 8,
    HOOK_WAS_BUSY = 1 << 9,
    TOO_MANY_METHODS = 1 << 10,
};

/* False while the build is dormant. */
bool instrument_is_recording(void);
/* The ticks so far, without those of the hooks. */
uint64_t instrument_ticks(void);
void instrument_doubt(uint32_t doubt);
/* Prints whole ETDumps, each a multiple of 24 bytes. If it cannot yet, they wait, where GDB
 * finds them too. */
void instrument_send_dumps(const uint8_t *dumps, uint32_t size);
/* Whether none waits. */
bool instrument_dumps_have_left(void);

#ifdef __cplusplus
}
#endif
