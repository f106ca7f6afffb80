/* Keeps a thread's stack of timed calls in progress, and divides the passing time among them.
 *
 * Each entry or exit charges the time since the last one to the innermost timed call. A total is a
 * sum over the tree, so it needs no exit to be seen, and survives a kill. */
#include "core.h"

enum {
    /* This bit is set in the stack address of a call whose length is being measured. The exit
     * hook's fast path then does not match the call, and leaves it to C. */
    STACK_ADDRESS_PROBED = 1,
    STACK_GROWTH = 4,
};

/* Returns a call's stack address, without the bit above. */
static uintptr_t stack_address_of(const Activation *activation) {
    return activation->stack_address & ~(uintptr_t)STACK_ADDRESS_PROBED;
}

/* Moves the timed calls to a larger array. Returns false if there is no memory. The old array stays
 * valid, because a hook that a signal handler has switched away from may yet use it. */
NOINLINE static bool stack_grow(Thread *thread) {
    Activation *old = thread->bottom;
    size_t capacity = (size_t)(thread->last_slot + 1 - old);
    SignalMask mask = lock();
    Activation *longer = allocate(PROCESS_ALLOCATOR, STACK_GROWTH * capacity * sizeof(Activation));
    if (longer) {
        memcpy(longer, old, capacity * sizeof(Activation));
        thread->bottom = longer;
        thread->top = longer + (thread->top - old);
        thread->last_slot = longer + STACK_GROWTH * capacity - 1;
    }
    unlock(mask);
    return longer != NULL;
}

/* Begins a timed call. Returns its entry, or null if recording has stopped. */
static Activation *stack_push(Thread *thread, Node *node, uintptr_t stack_address) {
    if (thread->top == thread->last_slot && !stack_grow(thread)) {
        return NULL;
    }
    Activation *activation = thread->top + 1;
    activation->stack_address = stack_address;
    activation->node = node;
    activation->entered_at = thread->charged_at;
    STORE_RELEASE(thread->top, activation); /* last, so that a signal handler sees it whole */
    return activation;
}

/* Returns the innermost timed call's place in the timeline's list of calls in progress. */
static inline size_t place_of_top(const Thread *thread) {
    return JUMP_CAPACITY + (size_t)(thread->top - thread->bottom) - 1;
}

/* Ends the innermost timed call, at the tick up to which time has been charged. */
static void stack_pop(Thread *thread) {
    Activation *call = thread->top;
    uint64_t entered_at = call->entered_at;
    if (entered_at && thread->history.jump_count) {
        jumps_return(thread, stack_address_of(call));
    }
    timeline_show_call(thread, place_of_top(thread), call->node, 0, 0);
    STORE_RELEASE(thread->top, call - 1); /* first, so that no call is recorded twice */
    if (entered_at) {
        call_record(thread, call->node, entered_at, thread->charged_at, true);
    }
}

/* Does the same for what is only one part of a call, such as a task of a parallel loop. The
 * timeline shows it, but it has no latency. */
MAYBE_UNUSED static void stack_pop_part(Thread *thread) {
    Activation part = *thread->top;
    thread->top->entered_at = 0;
    stack_pop(thread);
    if (part.entered_at) {
        Activity activity = {.kind = ACTIVITY_CALL, .node = part.node->index};
        timeline_add(thread, activity, part.entered_at, thread->charged_at);
    }
}

/* Ends the timed calls that began after `call`. */
static inline void stack_pop_above(Thread *thread, const Activation *call) {
    while (thread->top > call) {
        stack_pop(thread);
    }
}

/* Forgets the calls of whoever had this state before. A forked child is still in its parent's
 * calls, but it is the parent that records their durations. */
static void stack_forget_history(Thread *thread) {
    thread->history.cause_count = 0;
    thread->history.jump_count = 0;
    for (Activation *call = thread->top; call > thread->bottom; call--) {
        call->entered_at = 0;
    }
}

/* Starts the clocks for a thread that begins to use this state. */
static void stack_start_clocks(Thread *thread) {
    thread->charged_at = ticks_now();
    schedule_start(thread, thread->charged_at);
}

/* Adds the time since the thread's last event to a node, and returns that time. */
static inline uint64_t stack_add_interval(Thread *thread, Node *node, uint64_t now) {
    uint64_t interval = now > thread->charged_at ? now - thread->charged_at : 0;
    thread->charged_at = now;
    node->record->ticks += interval;
    return interval;
}

/* Notes how the interval that has just been added to a node was spent: `time_off` ticks of it off
 * the processor, and `blocked` of those asleep. */
NOINLINE static void stack_note_causes(Thread *thread, const Node *node, uint64_t interval,
                                       uint64_t time_off, uint64_t blocked) {
    const Wait *wait = innermost_wait(thread);
    bool is_in_wait = wait && wait->timed == node;
    uint32_t where = is_in_wait ? wait->leaf->index : node->index;
    Activity asleep = {.kind = ACTIVITY_BLOCKED, .node = where};
    if (is_in_wait && wait->has_waited && time_off) {
        asleep.call = wait->place.call;
        asleep.lock = wait->place.lock;
        timeline_add(thread, asleep, thread->charged_at - interval, thread->charged_at);
    }
    jumps_observe_wait(thread);
    causes_add(thread, asleep, blocked);
    causes_add(thread, (Activity){.kind = ACTIVITY_RUNNABLE, .node = where}, time_off - blocked);
    /* This comes last, for causes_add_sample(). */
    causes_add(thread, (Activity){.kind = ACTIVITY_CPU, .node = where}, interval - time_off);
}

/* Finds out how much of the interval that has just been added to a node was waiting. Returns the
 * ticks that were spent asleep. */
NOINLINE static uint64_t stack_examine_interval(Thread *thread, Node *node, uint64_t interval,
                                                uint64_t now) {
    uint64_t waiting = node->record->waiting;
    uint64_t blocked = schedule_charge(thread, node, interval, now);
    if (blocked || interval >= thread->long_interval) {
        stack_note_causes(thread, node, interval, node->record->waiting - waiting, blocked);
    }
    return blocked;
}

/* Adds the time since the thread's last event to a node, and notes how much of it was waiting. */
static void stack_charge(Thread *thread, Node *node, uint64_t now) {
    uint64_t interval = stack_add_interval(thread, node, now);
    if (is_worth_reading(thread, interval, now)) {
        stack_examine_interval(thread, node, interval, now);
    } else if (interval >= thread->long_interval) {
        stack_note_causes(thread, node, interval, 0, 0);
    }
}

/* Leaves the runtime's own work since the last event out of every function's time. If the thread
 * was preempted meanwhile, that part is charged, or it would come off the next interval. */
MAYBE_UNUSED static void stack_skip_own_time(Thread *thread) {
    uint64_t now = ticks_now();
    uint64_t before = thread->charged_at;
    thread->charged_at = now;
    if (now > before + thread->long_interval) {
        Node *node = thread->top->node;
        uint64_t waiting = node->record->waiting;
        schedule_charge(thread, node, now - before, now);
        uint64_t time_off = node->record->waiting - waiting;
        node->record->ticks += time_off;
        causes_add(thread, (Activity){.kind = ACTIVITY_RUNNABLE, .node = node->index}, time_off);
    }
}

/* Returns whether a stack pointer is on a signal stack. As in the kernel, the stack's top counts as
 * on it, and its bottom does not. */
static bool is_on_stack(const stack_t *stack, uintptr_t stack_pointer) {
    return stack_pointer - (uintptr_t)stack->ss_sp - 1 < stack->ss_size;
}

/* Returns whether the caller runs on a signal stack, be it the runtime's or the program's. */
NOINLINE static bool on_signal_stack(const Thread *thread, uintptr_t stack_pointer) {
    stack_t current = {.ss_flags = 0};
    SYSCALL(sigaltstack, 0, &current);
    return (current.ss_flags & SS_ONSTACK) ||
           is_on_stack(&thread->program_signal_stack, stack_pointer);
}

/* Marks the thread busy, which the caller must do before it changes the thread's state. Returns
 * false in a signal handler that has interrupted such a change.
 *
 * A handler that calls longjmp leaves the mark behind. Such a stale mark is deeper in the stack
 * than the caller, and is taken over. */
static bool thread_try_mark_busy(Thread *thread, uintptr_t stack_pointer) {
    if (thread->busy && (stack_pointer < thread->busy || on_signal_stack(thread, stack_pointer))) {
        return false;
    }
    thread->busy = stack_pointer;
    __atomic_signal_fence(__ATOMIC_SEQ_CST); /* no change may be moved before the mark */
    return true;
}

/* Ends the waits that the thread has left unseen, as by a longjmp out of a signal handler. Their
 * stack frames lie below the code that has marked the thread busy. */
NOINLINE static void end_abandoned_waits(Thread *thread) {
    for (Wait *wait; (wait = innermost_wait(thread)) && wait->stack_address < thread->busy;) {
        if (wait->stack_address && on_signal_stack(thread, thread->busy)) {
            return;
        }
        stack_charge(thread, thread->top->node, ticks_now());
        wait_end(thread, thread->charged_at, false);
    }
}

/* Says in the file where the thread stands, as the hooks' fast paths do too. */
static inline void show_position(Thread *thread) {
    Position *position = position_of(thread);
    if (position->node != thread->top->node->index) {
        position->node = thread->top->node->index;
        position->moved_at = thread->charged_at;
    }
    position->charged_at = thread->charged_at;
    if (thread->tree.open_calls && thread->top > thread->bottom) {
        const Activation *call = thread->top;
        timeline_show_call(thread, place_of_top(thread), call->node, call->entered_at, 0);
    }
}

/* Removes the mark, after all of the caller's changes. */
static inline void thread_clear_busy_keeping_waits(Thread *thread) {
    if (!PROCESS->has_stopped) {
        jumps_observe_wait(thread);
        show_position(thread);
    }
    STORE_RELEASE(thread->busy, 0);
}

/* Does the same, and first ends the waits that the caller's place in the stack shows to be over. */
static void thread_clear_busy(Thread *thread) {
    if (thread->waits.depth && !PROCESS->has_stopped) {
        end_abandoned_waits(thread);
    }
    thread_clear_busy_keeping_waits(thread);
}
