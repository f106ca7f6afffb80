/* Finds or makes a thread's lane, a pipeline's state, and a lane's share in it. Lists only grow,
 * at their heads, so they are read without a lock. */
#include "hexagon.h"

/* A site is worth timing if it takes this long for each load or store of the threshold. */
enum { CYCLES_PER_THRESHOLD_UNIT = 16 };

INSTRUMENT_MEMORY_BINDING uint64_t instrument_hexagon_memory[INSTRUMENT_MEMORY / sizeof(uint64_t)];

/* Zeroed memory, or null. */
static void *take_memory(uint32_t size) {
    uint32_t words = (size + sizeof(uint64_t) - 1) / sizeof(uint64_t);
    uint32_t used = OBSERVE(state.memory_used);
    do {
        if (used + words > INSTRUMENT_MEMORY / sizeof(uint64_t)) {
            return NULL;
        }
    } while (!__atomic_compare_exchange_n(&state.memory_used, &used, used + words, false,
                                          __ATOMIC_RELAXED, __ATOMIC_RELAXED));
    return instrument_hexagon_memory + used;
}

/* QuRT and Linux both keep a thread's own pointer in this register. Never zero. */
static uint32_t thread_identity(void) {
    uint32_t pointer;
    __asm__ volatile("%0 = ugp" : "=r"(pointer));
    return pointer | 1;
}

static bool lane_take(Lane *lane, uint32_t thread) {
    bool taken = __sync_bool_compare_and_swap(&lane->holder, 0, thread);
    if (taken) {
        lane->last_holder = thread;
    }
    return taken;
}

/* The lane that the thread had before, or else a new one, or else any that is idle. */
static Lane *lane_claim(void) {
    uint32_t thread = thread_identity();
    Lane *end = state.lanes + LANE_COUNT;
    for (Lane *lane = state.lanes; lane < end; lane++) {
        if (OBSERVE(lane->holder) == thread) {
            return lane;
        }
        if (!lane->last_holder && !OBSERVE(lane->holder)) {
            break; /* lanes are first used in order */
        }
    }
    for (Lane *lane = state.lanes; lane < end; lane++) {
        /* A new lane is booked first: another thread may use it and let it go at any moment. */
        uint32_t last = OBSERVE(lane->last_holder);
        bool is_own =
            last ? last == thread : __sync_bool_compare_and_swap(&lane->last_holder, 0, thread);
        if (is_own && lane_take(lane, thread)) {
            return lane;
        }
    }
    for (Lane *lane = state.lanes; lane < end; lane++) {
        if (lane_take(lane, thread)) {
            return lane;
        }
    }
    return NULL;
}

static Pipeline *pipeline_of(const HalideRun *run) {
    for (Pipeline *made = NULL;;) {
        Pipeline *first = OBSERVE(state.pipelines);
        for (Pipeline *pipeline = first; pipeline; pipeline = pipeline->next) {
            if (pipeline->id == run->id) {
                return pipeline;
            }
        }
        if (!made && !(made = take_memory(sizeof(Pipeline)))) {
            return NULL;
        }
        made->id = run->id;
        made->description = (const char *)(uintptr_t)run->description;
        halide_read_layout(made->description, made->layout);
        made->shortest_timed =
            clock_span((uint64_t)made->layout[HALIDE_THRESHOLD] * CYCLES_PER_THRESHOLD_UNIT);
        made->next_due = made->due_step = 1;
        made->next = first;
        __sync_bool_compare_and_swap(&state.pipelines, first, made);
    }
}

static Context *context_for(Pipeline *pipeline, Lane *lane, uint64_t link) {
    Context *context = OBSERVE(pipeline->contexts);
    while (context && (context->lane != lane || context->link != link)) {
        context = context->next;
    }
    if (context) {
        return context;
    }
    uint32_t words = pipeline->layout[HALIDE_WORD_COUNT],
             sites = pipeline->layout[HALIDE_SITE_COUNT];
    context = take_memory(sizeof(Context) + words * sizeof(uint64_t) +
                          sites * (sizeof(Times) + sizeof(SiteState)));
    if (context) {
        context->pipeline = pipeline;
        context->lane = lane;
        context->link = link;
        context->times = (Times *)(context->words + words);
        context->sites = (SiteState *)(context->times + sites);
        do {
            context->next = OBSERVE(pipeline->contexts);
        } while (!__sync_bool_compare_and_swap(&pipeline->contexts, context->next, context));
    }
    return context;
}
