/* Prints snapshots, and decides when to do so: at intervals, and when the program ends. Each
 * snapshot holds all the figures since the start, so the reader needs only the latest. */
#include "cortex_m.h"

enum {
    /* The PIPELINE field of the log lines. This value tells a board's lines from a DSP's. */
    FIRMWARE_PIPELINE = 0,
    /* Each call after the program's end, such as a destructor, sends one more, up to this many. */
    MAX_FINAL_SNAPSHOTS = 32,
    WORDS_PER_NODE = sizeof(Node) / sizeof(uint32_t),
};

int main(void) WEAK;
void _exit(int status) WEAK;

_Static_assert(offsetof(State, nodes) % sizeof(Node) == 0, "a node is copied in one piece");

/* Prints the pending ETDumps in base64. Each dump starts on a new line. */
static void dumps_print(void) {
    const uint8_t *next = state.dumps;
    const uint8_t *end = next + state.dumps_size;
    const uint8_t *dump_end = next;
    while (next < end) {
        if (next == dump_end) { /* a dump starts with the size of the rest of it */
            dump_end += sizeof(uint32_t) + *(const uint32_t *)next;
        }
        uint32_t size = dump_end - next < PIECE_BYTES ? (uint32_t)(dump_end - next) : PIECE_BYTES;
        char *cursor = put_text(log_writer.text, "ETDump: ");
        line_print(log_writer.text, put_base64(cursor, next, size));
        next += size;
    }
    state.dumps_size = 0;
}

/* Returns an id that tells this boot's lines from those of others in the same log. Boots that are
 * alike to the tick get the same id. */
ALWAYS_INLINE uint64_t make_stream_id(void) {
    uint64_t high = (uint16_t)state.last_reading;
    return high << 32 | (state.fingerprint ^ (uint32_t)state.overhead);
}

/* Adds the words of the state to the message, and then the fingerprint. Interrupts may add nodes
 * meanwhile. Those are sent too, which is why the fingerprint comes again at the end. */
ALWAYS_INLINE void message_add_state(void) {
    const volatile uint32_t *next = &state.magic;
    for (;;) {
        /* Copy one node at a time with interrupts masked, so that none is seen half changed. */
        uint32_t words[WORDS_PER_NODE];
        uint32_t was_masked = mask_interrupts();
        uint32_t fingerprint = state.fingerprint;
        bool is_done = (const char *)next == (const char *)first_unused_node();
        for (int i = 0; i < WORDS_PER_NODE; i++) {
            words[i] = *next++;
        }
        restore_interrupts(was_masked);
        if (is_done) {
            message_add_number(fingerprint);
            return;
        }
        for (int i = 0; i < WORDS_PER_NODE; i++) {
            message_add_number(words[i]);
        }
    }
}

static void snapshot_print(void) {
    if (INSTRUMENT_ETDUMP) {
        dumps_print();
    }
    if (log_writer.sequence == 0) {
        log_writer.stream = make_stream_id();
    }
    message_begin(MESSAGE_SNAPSHOT, FIRMWARE_PIPELINE, state.snapshot_count++, 0);
    message_add_state();
    message_send_piece(true);
}

/* Prints a snapshot if a channel is ready. The interval then doubles, up to INSTRUMENT_PERIOD. */
NOINLINE void snapshot_send(bool is_last_chance) {
    state.is_snapshot_due = false;
    if (output_run(snapshot_print, is_last_chance)) {
        bool can_double = state.interval < INSTRUMENT_PERIOD / 2;
        state.interval = can_double ? 2 * state.interval : INSTRUMENT_PERIOD;
        state.interval_ticks_left = state.interval;
    }
}

/* Sends the final snapshot, because the program has ended. Destructors and the like may still run.
 * Any call clears `is_final`, and this function then sends another. */
NOINLINE void snapshot_at_end(Node *thread) {
    if (state.is_final) {
        return;
    }
    state.frame_at_end = thread->top;
    /* A program that goes on calling has not really ended. */
    state.has_ended = ++state.final_snapshot_count < MAX_FINAL_SNAPSHOTS;
    state.is_final = state.has_ended;
    snapshot_send(true);
}

/* Runs in each turn of an endless loop that only waits, such as `for (;;) __WFI();`. Only
 * interrupts can do any more work. If they are masked, or none has ever run, the profile is final.
 */
static void snapshot_in_idle_loop(uint32_t are_interrupts_masked) {
    bool is_finished = are_interrupts_masked || !state.was_interrupted;
    if (!state.is_final && (is_finished || state.is_snapshot_due || state.snapshot_count == 0)) {
        state.is_final = is_finished;
        snapshot_send(false);
    }
}

/* Returns whether the thread may print, now that `function` has returned at `stack`. The program's
 * output function must not be entered twice, so we wait for a moment when it cannot be running. */
ALWAYS_INLINE bool is_safe_to_print(const Node *thread, uint32_t function, uint32_t stack) {
    if (thread->address == MAIN_THREAD) {
        /* Wait until it is as far out as it came in the last interval, which is its main loop. */
        return stack >= state.previous_highest_stack && stack >= state.output_stack;
    }
    /* A task waits until that function has just returned. It may use semihosting at any time. */
    return function == program_output() || channel_choose(false) == LOG_SEMIHOSTING;
}

/* RAM outlives a reset. So a hook in the start-up code may find a snapshot due from the last boot,
 * while the output is not ready yet. A reset also stops SysTick, which gives it away. */
NOINLINE bool may_have_been_reset(void) {
    return state.systick_was_running && !systick_is_running();
}

/* Sends a snapshot if the time is right, now that `function` has returned at `stack`. */
NOINLINE void snapshot_after_return(Node *thread, uint32_t function, uint32_t stack,
                                    uint32_t are_interrupts_masked) {
    if (is_exception(thread)) {
        return;
    }
    bool is_back_at_end = state.has_ended && thread->top == state.frame_at_end;
    if (function == (uint32_t)main || (is_back_at_end && !may_have_been_reset())) {
        snapshot_at_end(thread);
    } else if (state.is_snapshot_due && !are_interrupts_masked &&
               is_safe_to_print(thread, function, stack) && !may_have_been_reset()) {
        snapshot_send(false);
    }
}
