/* Decides when a pipeline's figures go to the log. Each snapshot holds them all, from the start,
 * so the reader needs only the latest that arrived whole. */
#include "hexagon.h"

enum {
    /* For a reader that starts late, or whose log overflowed. */
    SNAPSHOTS_PER_DESCRIPTION = 16,
    /* Offloaded code prints into a ring of 64 KB, which the host empties after each call. */
    MOST_PIECES_AT_ONCE = 200,
};

static const uint64_t LONGEST_SILENCE_CYCLES = 4000000000;

static bool is_sending;

static void description_send(Pipeline *pipeline, uint32_t most_pieces) {
    output_begin(DESCRIPTION, pipeline, 0, pipeline->pieces_sent);
    while (pipeline->unsent && most_pieces-- > 0) {
        const char *cursor = pipeline->unsent;
        uint32_t size = 0;
        while (size < PIECE_BYTES && *cursor) {
            lines.bytes[size++] = (uint8_t)*cursor++;
        }
        lines.size = size;
        pipeline->unsent = *cursor ? cursor : NULL;
        pipeline->pieces_sent++;
        piece_send(!*cursor);
    }
}

static void context_send(const Context *context) {
    const Times *end = context->times + context->pipeline->layout[HALIDE_SITE_COUNT];
    message_add_number((uint32_t)(context->lane - state.lanes));
    message_add_number(context->link);
    const uint64_t *previous = context->words - 1;
    for (const uint64_t *word = context->words; word < (const uint64_t *)end; word++) {
        uint64_t value = *word; /* read once, because its thread may be running */
        if (value) {
            message_add_number((uint32_t)(word - previous));
            message_add_number(value);
            previous = word;
        }
    }
    message_add_number(0);
}

static void snapshot_send(Pipeline *pipeline, bool is_final) {
    bool repeats = is_final || pipeline->snapshots % SNAPSHOTS_PER_DESCRIPTION == 0;
    if (repeats && !pipeline->unsent) {
        pipeline->unsent = pipeline->description;
        pipeline->pieces_sent = 0;
    }
    output_begin(SNAPSHOT, pipeline, pipeline->snapshots++, 0);
    message_add_number(is_final);
    message_add_number(state.clock);
    message_add_number(OBSERVE(state.tasks_lost));
    for (const Context *context = OBSERVE(pipeline->contexts); context; context = context->next) {
        context_send(context);
    }
    piece_send(true);
    description_send(pipeline, is_final ? UINT32_MAX : MOST_PIECES_AT_ONCE);
}

/* Figures are due after 1, 2, ... 10, 20, ... 100, 200 runs and so on, or after a silence. */
static void snapshot_consider(Pipeline *pipeline, uint64_t now) {
    uint32_t runs = __atomic_add_fetch(&pipeline->runs, 1, __ATOMIC_RELAXED);
    bool is_due = runs >= pipeline->next_due ||
                  clock_between(pipeline->sent_at, now) > clock_span(LONGEST_SILENCE_CYCLES);
    if (!is_due || __atomic_exchange_n(&is_sending, true, __ATOMIC_ACQUIRE)) {
        return;
    }
    while (pipeline->next_due <= runs && pipeline->next_due < INT32_MAX) {
        pipeline->due_step *= pipeline->next_due == 10 * pipeline->due_step ? 10 : 1;
        pipeline->next_due += pipeline->due_step;
    }
    snapshot_send(pipeline, false);
    pipeline->sent_at = now;
    PUBLISH(is_sending, false);
}

/* Halide makes the start of this section an offloaded library's DT_FINI. */
#ifdef INSTRUMENT_OFFLOAD
__attribute__((used, section(".fini.halide")))
#endif
static void snapshots_finish(void) {
    if (!__atomic_exchange_n(&is_sending, true, __ATOMIC_ACQUIRE)) {
        for (Pipeline *pipeline = OBSERVE(state.pipelines); pipeline; pipeline = pipeline->next) {
            if (pipeline->runs != pipeline->finished_at_run) {
                pipeline->finished_at_run = pipeline->runs;
                snapshot_send(pipeline, true);
            }
        }
        PUBLISH(is_sending, false);
    }
}

/* Toolchains differ in which of these they run. */
#ifndef INSTRUMENT_OFFLOAD
__attribute__((used, section(".dtors"))) static void (*as_dtor)(void) = snapshots_finish;
__attribute__((used, section(".fini_array"))) static void (*as_fini)(void) = snapshots_finish;
#endif
