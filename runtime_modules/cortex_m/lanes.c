/* What every hook does first and last: finds out who is running, and charges the time.
 * The time before a hook belongs to the call that was open, and the time inside it is overhead. */
#include "cortex_m.h"

enum { FIRST_INTERVAL_LOG2 = 6 }; /* so much shorter than the period */

/* Each kernel's pointer to its running task, at that place in the variable. */
#define DECLARE_TASK(name, index) extern const volatile uint32_t name[] WEAK;
#define READ_TASK(name, index) name ? name[index]:
INSTRUMENT_TASKS(DECLARE_TASK)

COLD uint32_t current_task(void) {
    uint32_t task = INSTRUMENT_TASKS(READ_TASK) 0;
    return task < EXCEPTION_COUNT ? UNKNOWN_TASK : task;
}

COLD Node *lane_for(uint32_t address) {
    Node *lane = node_find(state.lanes, address);
    return lane ? lane : node_add(&state.lanes, 0, address);
}

COLD Node *lane_switch(uint32_t address) {
    Node *lane = lane_for(address);
    if (lane && is_exception(lane) && !lane->top) {
        lane->preempted = link_to(state.lane);
        state.was_interrupted = true;
    }
    state.lane = lane ? lane : state.lane;
    return lane;
}

/* As an exception returns, perhaps to another task. */
COLD void lane_resume(Node *exception) {
    Node *lane = node_at(exception->preempted);
    state.lane = lane;
    if (lane->address >= EXCEPTION_COUNT) {
        lane_switch(current_task());
    }
}

COLD void state_clear(void) {
    for (volatile uint32_t *word = &state.magic; word < (uint32_t *)(&state + 1); word++) {
        *word = 0;
    }
    for (Frame *frame = state.frames; frame < state.frames + FRAME_COUNT; frame++) {
        frame->outer = state.free_frames;
        state.free_frames = frame;
    }
    state.size = state.nodes_at = offsetof(State, nodes);
    state.lane = lane_for(MAIN_LANE);
    state.ticks_left = state.interval = INSTRUMENT_PERIOD >> FIRST_INTERVAL_LOG2;
    clock_start();
    state.reading = state.counter ? *state.counter : 0;
    state.magic = MAGIC;
}

static void trial_function(void);

/* First measures the hooks on an empty function, so that a report can take their cost out. */
COLD void state_start(void) {
    uint32_t to_callee = 0, to_caller = 0;
    state_clear();
    if (INSTRUMENT_FUNCTIONS) {
        trial_function();
        Node *callee = (Node *)((char *)&state + state.size) - 1, *caller = node_at(callee->parent);
        callee->self = caller->self = 0;
        for (int i = 0; i < TRIAL_CALLS; i++) {
            trial_function();
        }
        to_callee = (uint32_t)callee->self;
        to_caller = (uint32_t)caller->self;
        state_clear();
    }
    state.cost_to_callee = to_callee;
    state.cost_to_caller = to_caller;
}

COLD void interval_end(void) {
    state.is_due = INSTRUMENT_PERIOD != 0;
    state.calm_stack = state.highest_stack;
    state.highest_stack = 0;
    state.ticks_left = INSTRUMENT_PERIOD ? state.interval : UINT32_MAX;
}

/* The calls that print a snapshot are not the program's. But unknown tasks all share one lane. */
HOT bool is_muted(const Node *lane) {
    return lane == state.sender && lane->address != UNKNOWN_TASK;
}

HOT void charge(Node *lane, uint32_t ticks) {
    if (lane == state.sender) {
        state.overhead += ticks;
        return;
    }
    innermost(lane)->self += ticks;
    if (INSTRUMENT_ETDUMP) {
        state.ticks += ticks;
    }
    if (__builtin_sub_overflow(state.ticks_left, ticks, &state.ticks_left)) {
        interval_end();
    }
}

HOT bool is_privileged(void) {
    return current_exception() || !(read_control() & CONTROL_UNPRIVILEGED);
}

/* Tasks that cannot mask interrupts need an atomic operation, which ARMv6-M lacks. */
COLD bool claim_unprivileged(void) {
    state.doubts |= UNPRIVILEGED;
#ifdef __ARM_FEATURE_LDREX
    return !__atomic_exchange_n(&state.is_busy, true, __ATOMIC_RELAXED);
#else
    return false;
#endif
}

/* With interrupts masked. Returns the caller's lane, for hook_end(), or null if it may not record:
 * an NMI or a fault can arrive in the middle of a hook. */
static Node *hook_begin(void) {
    uint32_t address = current_exception(), control = address ? 0 : read_control();
    if (state.magic != MAGIC) {
        if (control & CONTROL_UNPRIVILEGED || (INSTRUMENT_IS_DORMANT && state.is_woken != MAGIC)) {
            return NULL;
        }
        state_start();
    }
    if (control & CONTROL_UNPRIVILEGED ? !claim_unprivileged() : state.is_busy) {
        state.doubts |= HOOK_WAS_BUSY;
        return NULL;
    }
    state.is_busy = true;
    __asm__ volatile("" ::: "memory");
    Node *lane = state.lane;
    if (!(control & CONTROL_UNPRIVILEGED)) {
        charge(lane, clock_lap());
    }
    if (control & CONTROL_PROCESS_STACK) {
        address = current_task();
    }
    if (lane->address != address && !(lane = lane_switch(address))) {
        state.doubts |= CALLS_LOST;
        state.is_busy = false;
    }
    return lane;
}

static void hook_end(Node *lane) {
    if (!lane->top && is_exception(lane)) {
        lane_resume(lane);
    }
    if (is_privileged()) {
        state.overhead += clock_lap();
    }
    __asm__ volatile("" ::: "memory");
    state.is_busy = false;
}
