/* Keeps a thread's stack of timed calls in progress, and divides the passing time among them.
 *
 * Each entry or exit charges the time since the last one to the innermost timed call. A total is a
 * sum over the tree, so it needs no exit to be seen, and survives a kill. */
#include "core.h"

enum {
    /* After this long it is worth a system call to ask how much of the time was spent waiting. */
    LONG_INTERVAL_NS = 50 * 1000,
    /* A thread that has not waited in this many long intervals is asked less often: once in
     * CPU_BOUND_SLOWDOWN times LONG_INTERVAL_NS, at most. */
    CPU_BOUND_INTERVALS = 256,
    CPU_BOUND_SLOWDOWN = 10,
    /* The tick counter and the thread's CPU clock disagree by less than this fixed part plus one
     * WAITING_NOISE_SHARE-th of the interval. A smaller difference is not taken for waiting. */
    WAITING_NOISE_NS = 5 * 1000,
    WAITING_NOISE_SHARE = 128,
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
    STORE_RELEASE(thread->top, activation); /* last, so that a signal handler sees it whole */
    return activation;
}

/* Returns the ticks that the thread has spent off the processor since this was last called. */
static uint64_t read_waiting(Thread *thread, uint64_t now) {
    uint64_t cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    int64_t running = (int64_t)ticks_from_ns(cpu_ns - thread->cpu_ns);
    int64_t passed = (int64_t)(now - thread->cpu_read_at);
    bool is_same_clock = cpu_ns >= thread->cpu_ns; /* the child of a vfork has one of its own */
    thread->cpu_ns = cpu_ns;
    thread->cpu_read_at = now;
    if (is_same_clock && passed > running) {
        return (uint64_t)(passed - running);
    }
    return 0;
}

/* Starts the clocks for a thread that begins to use this state. */
static void stack_start_clocks(Thread *thread) {
    thread->long_interval = ticks_from_ns(LONG_INTERVAL_NS);
    thread->charged_at = ticks_now();
    read_waiting(thread, thread->charged_at);
}

/* Returns whether an interval is worth the system call that says how much of it was waiting. */
static inline bool should_read_waiting(const Thread *thread, uint64_t interval, uint64_t now) {
    if (interval < thread->long_interval) {
        return false;
    }
    return thread->intervals_without_wait < CPU_BOUND_INTERVALS ||
           now - thread->cpu_read_at >= CPU_BOUND_SLOWDOWN * thread->long_interval;
}

/* Adds the time since the thread's last event to a node, and notes how much of it was waiting. */
static void stack_charge(Thread *thread, Node *node, uint64_t now) {
    uint64_t interval = now > thread->charged_at ? now - thread->charged_at : 0;
    thread->charged_at = now;
    node->record->ticks += interval;
    if (!should_read_waiting(thread, interval, now)) {
        return;
    }
    thread->intervals_without_wait++;
    clock_refine(now);
    uint64_t waiting = read_waiting(thread, now);
    uint64_t noise = ticks_from_ns(WAITING_NOISE_NS) + interval / WAITING_NOISE_SHARE;
    if (waiting > noise) {
        node->record->waiting += smaller(waiting, interval);
        if (waiting >= thread->long_interval / 2) {
            thread->intervals_without_wait = 0;
        }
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

/* Removes the mark, after all of the caller's changes. */
static void thread_clear_busy(Thread *thread) {
    STORE_RELEASE(thread->busy, 0);
}
