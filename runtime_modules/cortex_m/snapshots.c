/* Decides when the figures go to the log. Each snapshot holds them all, from the start. */
#include "cortex_m.h"

enum { FIRMWARE = 0 };        /* as the lines' subject */
enum { MOST_FAREWELLS = 32 }; /* snapshots for calls after the end, such as destructors */
enum { WORDS_AT_ONCE = sizeof(Node) / sizeof(uint32_t) };

int main(void) WEAK;
void _exit(int) WEAK;

_Static_assert(offsetof(State, nodes) % sizeof(Node) == 0, "a node is read in one piece");

static void dumps_print(void) {
    const uint8_t *next = state.dumps, *end = next + state.dumps_size;
    for (const uint8_t *dump_end = next; next < end;) {
        if (next == dump_end) {
            dump_end += sizeof(uint32_t) + *(const uint32_t *)next;
        }
        uint32_t size = dump_end - next < PIECE_BYTES ? (uint32_t)(dump_end - next) : PIECE_BYTES;
        line_print(lines.text, put_base64(put_text(lines.text, "ETDump: "), next, size));
        next += size;
    }
    state.dumps_size = 0;
}

static void snapshot_print(void) {
    if (INSTRUMENT_ETDUMP) {
        dumps_print();
    }
    if (!lines.sequence) { /* boots that are alike to the tick get the same */
        lines.stream = (uint64_t)(uint16_t)state.reading << 32 |
                       (state.fingerprint ^ (uint32_t)state.overhead);
    }
    message_begin(SNAPSHOT, FIRMWARE, state.snapshots++, 0);
    const volatile uint32_t *next = &state.magic;
    /* Interrupts may add nodes meanwhile. Those are sent too, and then their fingerprint. */
    for (;;) {
        uint32_t words[WORDS_AT_ONCE], mask = mask_interrupts(), fingerprint = state.fingerprint;
        bool is_done = (const char *)next == (const char *)&state + state.size;
        for (int i = 0; i < WORDS_AT_ONCE; i++) {
            words[i] = *next++;
        }
        restore_interrupts(mask);
        if (is_done) {
            message_add_number(fingerprint);
            break;
        }
        for (int i = 0; i < WORDS_AT_ONCE; i++) {
            message_add_number(words[i]);
        }
    }
    piece_send(true);
}

COLD void snapshot_send(bool is_last_chance) {
    state.is_due = false;
    if (output_run(snapshot_print, is_last_chance)) {
        bool is_short = state.interval < INSTRUMENT_PERIOD / 2;
        state.ticks_left = state.interval = is_short ? 2 * state.interval : INSTRUMENT_PERIOD;
    }
}

/* The program is over, though destructors and the like may follow. */
COLD void program_end(Node *lane) {
    if (!state.is_final) {
        state.ended_in = lane->top;
        state.has_ended = ++state.farewells < MOST_FAREWELLS;
        state.is_final = state.has_ended;
        snapshot_send(true);
    }
}

/* A loop that nothing leaves. Only interrupts can do any more. */
static void program_park(uint32_t mask) {
    bool is_over = mask || !state.was_interrupted;
    if (!state.is_final && (is_over || state.is_due || !state.snapshots)) {
        state.is_final = is_over;
        snapshot_send(false);
    }
}

/* The program's output must not be entered twice. So a snapshot that is due waits until that
 * function has just returned in a task, or the main program is as far out as it came in the last
 * interval. A task may use semihosting at any time. */
HOT bool is_calm(const Node *lane, uint32_t closed, uint32_t stack) {
    if (lane->address == MAIN_LANE) {
        return stack >= state.calm_stack && stack >= state.output_stack;
    }
    return closed == own_output() || channel_choose(false) == LOG_SEMIHOSTING;
}

/* RAM outlives a reset, so start-up code may find a snapshot due, and the output not yet ready. */
COLD bool may_have_been_reset(void) {
    return state.had_systick && !systick_runs();
}

COLD void snapshot_consider(Node *lane, uint32_t closed, uint32_t stack, uint32_t mask) {
    if (is_exception(lane)) {
        return;
    }
    if (closed == (uint32_t)main ||
        (state.has_ended && lane->top == state.ended_in && !may_have_been_reset())) {
        program_end(lane);
    } else if (state.is_due && !mask && is_calm(lane, closed, stack) && !may_have_been_reset()) {
        snapshot_send(false);
    }
}

void instrument_send(void) {
    if (state.magic == MAGIC) {
        snapshot_send(true);
    }
}

#if INSTRUMENT_ETDUMP
void instrument_send_dumps(const uint8_t *dumps, uint32_t size) {
    state.dumps = dumps;
    state.dumps_size = size;
    /* Without function hooks, nothing would ever show that the output is in use. */
    output_run(dumps_print, !INSTRUMENT_FUNCTIONS);
}

bool instrument_dumps_have_left(void) {
    return !state.dumps_size;
}

void instrument_doubt(uint32_t doubt) {
    if (!instrument_is_recording()) {
        return;
    }
    uint32_t mask = mask_interrupts(), known = state.doubts;
    state.doubts |= doubt;
    restore_interrupts(mask);
    if (!INSTRUMENT_FUNCTIONS && !(known & doubt)) { /* nothing else would send it */
        instrument_send();
    }
}
#endif
