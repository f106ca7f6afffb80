/* A thread's timed calls in progress, and the time that passes between events.
 *
 * Every event charges the time since the last one to the innermost timed frame. Totals are sums
 * over the tree, so they need no exit to be seen and survive a kill. */
#include "core.h"

enum {
    /* After this long it is worth a system call to ask how much of the time was spent waiting. */
    LONG_INTERVAL_NS = 50 * 1000,
    /* A thread that has not waited in so many such intervals is asked less often. */
    CALM_INTERVALS = 256,
    CALM_SLOWDOWN = 10,
    /* The two clocks disagree by less than a fixed part plus a share of the interval. */
    WAITING_NOISE_NS = 5 * 1000,
    WAITING_NOISE_SHARE = 128,
    /* Keeps a probed call from matching in the exit hook's fast path. */
    STACK_ADDRESS_PROBED = 1,
};

static uintptr_t stack_address_of(const Activation *activation) {
    return activation->stack_address & ~(uintptr_t)STACK_ADDRESS_PROBED;
}

NOINLINE static bool stack_grow(Thread *thread) {
    const size_t growth = 4;
    Activation *old = thread->bottom;
    size_t capacity = (size_t)(thread->last_slot + 1 - old);
    SignalMask mask = lock();
    Activation *longer = allocate(PROCESS_ALLOCATOR, growth * capacity * sizeof(Activation));
    if (longer) {
        /* The old one stays: a hook that a signal handler switched away from may yet use it. */
        thread->bottom = memcpy(longer, old, capacity * sizeof(Activation));
        thread->top = longer + (thread->top - old);
        thread->last_slot = longer + growth * capacity - 1;
    }
    unlock(mask);
    return longer;
}

/* Null if recording has stopped. */
static Activation *stack_push(Thread *thread, Node *node, uintptr_t stack_address) {
    if (thread->top == thread->last_slot && !stack_grow(thread)) {
        return NULL;
    }
    Activation *activation = thread->top + 1;
    activation->stack_address = stack_address;
    activation->node = node;
    STORE_RELEASE(thread->top, activation);
    return activation;
}

/* Ticks spent off the processor since this was last asked. */
static uint64_t read_waiting(Thread *thread, uint64_t now) {
    uint64_t cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    int64_t busy = (int64_t)ticks_from_ns(cpu_ns - thread->cpu_ns);
    int64_t passed = (int64_t)(now - thread->cpu_read_at);
    bool comparable = cpu_ns >= thread->cpu_ns; /* the child of a vfork has a clock of its own */
    thread->cpu_ns = cpu_ns;
    thread->cpu_read_at = now;
    return comparable && passed > busy ? (uint64_t)(passed - busy) : 0;
}

/* Starts the clocks for a thread that begins to use this state. */
static void stack_start_clocks(Thread *thread) {
    thread->long_interval = ticks_from_ns(LONG_INTERVAL_NS);
    thread->charged_at = ticks_now();
    read_waiting(thread, thread->charged_at);
}

static void stack_charge(Thread *thread, Node *node, uint64_t now) {
    uint64_t interval = now > thread->charged_at ? now - thread->charged_at : 0;
    thread->charged_at = now;
    node->record->ticks += interval;
    if (interval >= thread->long_interval &&
        (thread->intervals_without_wait < CALM_INTERVALS ||
         now - thread->cpu_read_at >= CALM_SLOWDOWN * thread->long_interval)) {
        thread->intervals_without_wait++;
        clock_refine(now);
        uint64_t waiting = read_waiting(thread, now);
        if (waiting > ticks_from_ns(WAITING_NOISE_NS) + interval / WAITING_NOISE_SHARE) {
            node->record->waiting += waiting < interval ? waiting : interval;
            thread->intervals_without_wait =
                waiting < thread->long_interval / 2 ? thread->intervals_without_wait : 0;
        }
    }
}

/* As the kernel decides it. */
static bool is_on_stack(const stack_t *stack, uintptr_t stack_pointer) {
    return stack_pointer - (uintptr_t)stack->ss_sp - 1 < stack->ss_size;
}

NOINLINE static bool on_signal_stack(const Thread *thread, uintptr_t stack_pointer) {
    stack_t current = {.ss_flags = 0};
    SYSCALL(sigaltstack, 0, &current);
    return (current.ss_flags & SS_ONSTACK) ||
           is_on_stack(&thread->program_signal_stack, stack_pointer);
}

/* Marks the thread busy. False in a signal handler that broke into the runtime. A mark left by
 * a handler that never returned (it called longjmp) lies below the caller, and is taken over. */
static bool thread_try_mark_busy(Thread *thread, uintptr_t stack_pointer) {
    if (thread->busy && (stack_pointer < thread->busy || on_signal_stack(thread, stack_pointer))) {
        return false;
    }
    thread->busy = stack_pointer;
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    return true;
}

static void thread_clear_busy(Thread *thread) {
    STORE_RELEASE(thread->busy, 0);
}
