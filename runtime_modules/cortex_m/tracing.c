/* The functions for the ExecuTorch tracer. tracing.h says what each one does. They are left out,
 * to save flash, unless the build has the etdump module. */
#include "cortex_m.h"

#if INSTRUMENT_ETDUMP

bool instrument_is_recording(void) {
    instrument_ticks(); /* like any hook, this starts the runtime if it may */
    return state.magic == MAGIC;
}

uint64_t instrument_ticks(void) {
    uint32_t was_masked = mask_interrupts();
    Node *thread = hook_begin();
    uint64_t ticks = state.program_ticks;
    if (thread) {
        hook_end(thread);
    }
    restore_interrupts(was_masked);
    return ticks;
}

void instrument_warn(uint32_t warning) {
    if (!instrument_is_recording()) {
        return;
    }
    uint32_t was_masked = mask_interrupts();
    uint32_t earlier_warnings = state.warnings;
    state.warnings |= warning;
    restore_interrupts(was_masked);
    /* Without function hooks, no snapshot would ever carry a new warning to the log. */
    if (!INSTRUMENT_FUNCTIONS && !(earlier_warnings & warning)) {
        instrument_send();
    }
}

void instrument_send_dumps(const uint8_t *dumps, uint32_t size) {
    state.dumps = dumps;
    state.dumps_size = size;
    /* Without function hooks, we would never see the program use its output, so we do not wait. */
    bool is_last_chance = !INSTRUMENT_FUNCTIONS;
    output_run(dumps_print, is_last_chance);
}

bool instrument_dumps_were_sent(void) {
    return state.dumps_size == 0;
}

#endif
