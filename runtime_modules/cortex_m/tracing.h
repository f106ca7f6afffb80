/* The functions that the Cortex-M runtime offers to the ExecuTorch tracer in etdump/board/, and
 * the warnings that either of them can raise. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Snapshots hold these bits, so their values must not change. The reader, in
 * instrument/platforms/cortex_m/, has a sentence for each. */
enum {
    WARNING_CALLS_LOST = 1 << 0,        /* there was no node left to count a call in */
    WARNING_PATHS_FOLDED = 1 << 1,      /* new call paths went under [further paths] */
    WARNING_TOO_DEEP = 1 << 2,          /* there was no frame left for an open call */
    WARNING_TASKS_MIXED = 1 << 3,       /* tasks that we cannot tell apart took turns */
    WARNING_UNPRIVILEGED = 1 << 4,      /* a hook ran where it may not read the clock */
    WARNING_RUNS_LEFT_OUT = 1 << 5,     /* a run of an ExecuTorch method has no ETDump */
    WARNING_EVENTS_LOST = 1 << 6,       /* the buffer for ETDumps was full */
    WARNING_OWN_TRACER = 1 << 7,        /* the program gave a method a tracer of its own */
    WARNING_UNTRACED = 1 << 8,          /* ExecuTorch was built without tracing */
    WARNING_HOOK_INTERRUPTED = 1 << 9,  /* a call was lost, because another hook was running */
    WARNING_TOO_MANY_METHODS = 1 << 10, /* there was no tracer left for a method */
};

/* Returns false while the build is dormant, which means that it has not been told to start. */
bool instrument_is_recording(void);

/* Returns the clock's ticks so far, without those spent in the hooks. */
uint64_t instrument_ticks(void);

/* Adds a WARNING_ bit to the profile. */
void instrument_warn(uint32_t warning);

/* Prints whole ETDumps, each of which must be a multiple of 24 bytes long. If the output is not
 * ready, they stay pending in the caller's buffer, where GDB's instrument-save finds them too. */
void instrument_send_dumps(const uint8_t *dumps, uint32_t size);

/* Returns true if no ETDump is pending, so that the caller may use its buffer again. */
bool instrument_dumps_were_sent(void);

#ifdef __cplusplus
}
#endif
