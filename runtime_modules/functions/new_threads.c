/* Gives a new thread its own state before it runs any of the program's code. On x86-64 it inherits
 * its parent's GS base, and an inline counter would count in its parent's block. */
#include <sched.h>

#include "functions.h"

typedef struct {
    uintptr_t routine;
    uintptr_t argument;
} ThreadStart;

static void attach_new_thread(const NewThread *new_thread) {
    thread_state_unbind(); /* that of an ended thread with the same thread pointer */
    SignalMask mask = block_signals();
    Thread *thread = thread_attach(new_thread->stack_top);
    if (thread) {
        thread->blocked_with_bus_errors = new_thread->blocked_with_bus_errors;
        /* The timer of another process cannot be deleted from this one. */
        thread->has_timer &= !new_thread->clone_flags || (new_thread->clone_flags & CLONE_THREAD);
    }
    restore_signals(mask);
}

/* Runs first in a new thread, and returns what the program asked it to run. */
WEAK_HIDDEN ThreadStart __instrument_thread_begin(NewThread *new_thread) {
    ThreadStart start = {new_thread->routine, new_thread->argument};
    if (new_thread->stack_top && !(new_thread->clone_flags & CLONE_VM)) {
        process_continue_in_child();
    } else if (!PROCESS->has_stopped) {
        attach_new_thread(new_thread);
    }
    STORE_RELEASE(new_thread->is_taken, false);
    return start;
}

static NewThread *new_thread_reserve(void) {
    const int most_tries = 64; /* one for a thread that failed to start stays taken */
    NewThread *new_thread = LOAD_ACQUIRE(FUNCTIONS->new_threads);
    for (int i = 0; new_thread && i < most_tries; i++, new_thread = new_thread->next) {
        if (COMPARE_AND_SWAP(new_thread->is_taken, false, true)) {
            return new_thread;
        }
    }
    SignalMask mask = lock();
    new_thread = allocate(PROCESS_ALLOCATOR, sizeof(NewThread));
    if (new_thread) {
        *new_thread = (NewThread){.next = FUNCTIONS->new_threads, .is_taken = true};
        STORE_RELEASE(FUNCTIONS->new_threads, new_thread);
    }
    unlock(mask);
    return new_thread;
}

static void new_thread_describe(NewThread *new_thread, uintptr_t *routine, uintptr_t *argument) {
    const Thread *parent = thread_if_bound();
    new_thread->blocked_with_bus_errors = parent ? parent->blocked_with_bus_errors : 0;
    new_thread->routine = *routine;
    new_thread->argument = *argument;
    *routine = (uintptr_t)__instrument_thread_entry;
    *argument = (uintptr_t)new_thread;
}

static void intercept_thread_start(uintptr_t *routine, uintptr_t *argument) {
    process_notice_fork();
    NewThread *new_thread = new_thread_reserve();
    if (new_thread) {
        new_thread_describe(new_thread, routine, argument);
    }
}

/* `arguments` are those of clone(): routine, stack, flags, argument. */
static void intercept_clone(uintptr_t *arguments) {
    const unsigned long of_libc =
        CLONE_THREAD | CLONE_SETTLS | CLONE_SYSVSEM | CLONE_CHILD_CLEARTID;
    unsigned long flags = (uint32_t)arguments[2];
    bool shares_memory = flags & CLONE_VM;
    if (!arguments[0] || !arguments[1] || (shares_memory && (flags & CLONE_VFORK))) {
        return; /* a mistake, or a child that runs while its parent waits */
    }
    if ((flags & of_libc) == of_libc && FUNCTIONS->is_detoured[WATCH_clone]) {
        return; /* pthread_create is calling */
    }
    process_notice_fork();
    if (shares_memory && !(flags & CLONE_SETTLS) && thread_pointer_mark_shared()) {
        return;
    }
    uintptr_t top = arguments[1];
    NewThread *new_thread = (NewThread *)round_down(top - sizeof(NewThread), 2 * sizeof(uintptr_t));
    *new_thread = (NewThread){.clone_flags = flags, .stack_top = top};
    new_thread_describe(new_thread, &arguments[0], &arguments[3]);
    arguments[1] = (uintptr_t)new_thread;
}

/* Forks that run no handlers. An inline counter would count in the parent's records. */
static long wrap_fork(long a, long b, long c, long d, long e, LibraryCall original) {
    long child = original(a, b, c, d, e);
    if ((int)child == 0) {
        process_continue_in_child();
    }
    return child;
}

/* libc starts a thread of its own for these, unseen, and takes the sampler's signal for it. */
static long wrap_hidden_thread_start(long a, long b, long c, long d, long e, LibraryCall original) {
    if (!PROCESS->has_unseen_threads) {
        PROCESS->has_unseen_threads = true;
        inline_counters_remove();
    }
    long result = original(a, b, c, d, e);
    if (FUNCTIONS->may_sample) {
        claim_sample_signal();
    }
    return result;
}
