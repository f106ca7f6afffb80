/* Sets up the runtime's state, and measures what the hooks cost. The first hook that finds no
 * MAGIC in the state does this, because firmware need not run constructors. */
#include "cortex_m.h"

/* The first periodic snapshot comes after 1/64 of INSTRUMENT_PERIOD. */
enum { FIRST_INTERVAL_SHIFT = 6 };

/* An empty function with hooks. It is in entry_points.c. */
static void calibration_function(void);

/* Makes an empty profile, and starts the clock. */
NOINLINE void state_reset(void) {
    /* The pointer is volatile, or the compiler would turn this loop into a call of memset. */
    for (volatile uint32_t *word = &state.magic; word < (uint32_t *)(&state + 1); word++) {
        *word = 0;
    }
    for (Frame *frame = state.frames; frame < state.frames + FRAME_COUNT; frame++) {
        frame->outer = state.free_frames;
        state.free_frames = frame;
    }
    state.nodes_offset = offsetof(State, nodes);
    state.size = state.nodes_offset;
    state.current_thread = thread_for(MAIN_THREAD);
    state.interval = INSTRUMENT_PERIOD >> FIRST_INTERVAL_SHIFT;
    state.interval_ticks_left = state.interval;
    clock_start();
    state.last_reading = state.counter ? *state.counter : 0;
    state.magic = MAGIC;
}

/* Starts recording. It first profiles an empty function: whatever time that and its caller get is
 * the cost of the hooks, which the reader subtracts from every call. */
NOINLINE void state_start(void) {
    uint32_t cost_to_callee = 0;
    uint32_t cost_to_caller = 0;
    state_reset();
    if (INSTRUMENT_FUNCTIONS) {
        calibration_function(); /* the first call adds the node, which takes longer */
        Node *callee = first_unused_node() - 1;
        Node *caller = node_at(callee->parent);
        caller->self_ticks = 0;
        callee->self_ticks = 0;
        for (int i = 0; i < CALIBRATION_CALLS; i++) {
            calibration_function();
        }
        cost_to_callee = (uint32_t)callee->self_ticks;
        cost_to_caller = (uint32_t)caller->self_ticks;
        state_reset();
    }
    state.cost_to_callee = cost_to_callee;
    state.cost_to_caller = cost_to_caller;
}
