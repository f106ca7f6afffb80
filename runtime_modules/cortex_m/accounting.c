/* What every hook does first and last: it finds out which thread is running, and accounts for the
 * time. The time since the last hook belongs to the call that was open. The time inside a hook is
 * overhead, and belongs to no function. */
#include "cortex_m.h"

/* Makes a periodic snapshot due, and starts the next interval. A period of 0 means never. */
NOINLINE void interval_end(void) {
    state.is_snapshot_due = INSTRUMENT_PERIOD != 0;
    state.previous_highest_stack = state.highest_stack;
    state.highest_stack = 0;
    state.interval_ticks_left = INSTRUMENT_PERIOD ? state.interval : UINT32_MAX;
}

/* Adds `ticks` to the thread's innermost open call, or to the overhead if it is printing for us. */
ALWAYS_INLINE void charge_ticks(Node *thread, uint32_t ticks) {
    if (thread == state.printing_thread) {
        state.overhead += ticks;
        return;
    }
    innermost_node(thread)->self_ticks += ticks;
    if (INSTRUMENT_ETDUMP) {
        state.program_ticks += ticks;
    }
    if (__builtin_sub_overflow(state.interval_ticks_left, ticks, &state.interval_ticks_left)) {
        interval_end();
    }
}

ALWAYS_INLINE bool is_privileged(void) {
    return current_exception() || !(read_control() & CONTROL_UNPRIVILEGED);
}

/* Sets `is_in_hook` for an unprivileged task, and returns false if it was set already. Such a task
 * cannot mask interrupts, so it needs an atomic exchange. ARMv6-M has none, and always fails. */
NOINLINE bool try_lock_unprivileged(void) {
    state.warnings |= WARNING_UNPRIVILEGED;
#ifdef __ARM_FEATURE_LDREX
    return !__atomic_exchange_n(&state.is_in_hook, true, __ATOMIC_RELAXED);
#else
    return false;
#endif
}

/* Starts a hook, whose caller must have masked interrupts. Returns the running thread, which must
 * then be passed to hook_end(). Returns null if the hook may not record: for example, an NMI or a
 * fault ignores the mask, and can arrive in the middle of another hook. */
static Node *hook_begin(void) {
    uint32_t thread_id = current_exception(); /* MAIN_THREAD if there is none */
    uint32_t control = thread_id ? 0 : read_control();
    bool is_unprivileged = control & CONTROL_UNPRIVILEGED;
    if (state.magic != MAGIC) {
        if (is_unprivileged || (INSTRUMENT_IS_DORMANT && state.wake_request != MAGIC)) {
            return NULL;
        }
        state_start();
    }
    if (is_unprivileged ? !try_lock_unprivileged() : state.is_in_hook) {
        state.warnings |= WARNING_HOOK_INTERRUPTED;
        return NULL;
    }
    state.is_in_hook = true;
    COMPILER_BARRIER(); /* an NMI must see the flag before anything else changes */

    Node *thread = state.current_thread;
    if (!is_unprivileged) {
        charge_ticks(thread, clock_elapsed());
    }
    if (control & CONTROL_PROCESS_STACK) { /* which is what an RTOS gives its tasks */
        thread_id = current_task();
    }
    if (thread->address != thread_id) {
        thread = thread_switch(thread_id);
        if (!thread) {
            state.warnings |= WARNING_CALLS_LOST;
            state.is_in_hook = false;
        }
    }
    return thread;
}

/* Ends a hook that hook_begin() started. */
static void hook_end(Node *thread) {
    if (!thread->top && is_exception(thread)) {
        thread_return_from(thread);
    }
    if (is_privileged()) {
        state.overhead += clock_elapsed();
    }
    COMPILER_BARRIER(); /* every change must be stored before the flag is cleared */
    state.is_in_hook = false;
}
