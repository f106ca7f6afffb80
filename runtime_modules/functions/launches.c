/* Gives a new thread its own state before it runs any of the program's code. On x86-64 it inherits
 * its parent's GS base, and an inline counter would count in its parent's block. */
#include <sched.h>

#include "functions.h"

typedef struct {
    uintptr_t routine;
    uintptr_t argument;
} ThreadStart;

static void adopt_new_thread(const Launch *launch) {
    thread_state_unbind(); /* that of an ended thread with the same thread pointer */
    SignalMask mask = block_signals();
    Thread *thread = thread_attach(launch->stack_top);
    if (thread) {
        thread->blocked_with_bus_errors = launch->blocked_with_bus_errors;
        /* The timer of another process cannot be deleted from this one. */
        thread->has_timer &= !launch->clone_flags || (launch->clone_flags & CLONE_THREAD);
    }
    restore_signals(mask);
}

/* Runs first in a new thread, and returns what the program asked it to run. */
WEAK_HIDDEN ThreadStart __instrument_thread_begin(Launch *launch) {
    ThreadStart start = {launch->routine, launch->argument};
    if (launch->stack_top && !(launch->clone_flags & CLONE_VM)) {
        process_continue_in_child();
    } else if (!PROCESS->has_stopped) {
        adopt_new_thread(launch);
    }
    STORE_RELEASE(launch->is_taken, false);
    return start;
}

static Launch *launch_take(void) {
    const int most_tries = 64; /* one for a thread that failed to start stays taken */
    Launch *launch = LOAD_ACQUIRE(FUNCTIONS->launches);
    for (int i = 0; launch && i < most_tries; i++, launch = launch->next) {
        if (COMPARE_AND_SWAP(launch->is_taken, false, true)) {
            return launch;
        }
    }
    SignalMask mask = lock();
    launch = allocate(PROCESS_ALLOCATOR, sizeof(Launch));
    if (launch) {
        *launch = (Launch){.next = FUNCTIONS->launches, .is_taken = true};
        STORE_RELEASE(FUNCTIONS->launches, launch);
    }
    unlock(mask);
    return launch;
}

static void launch_fill(Launch *launch, uintptr_t *routine, uintptr_t *argument) {
    const Thread *parent = thread_if_bound();
    launch->blocked_with_bus_errors = parent ? parent->blocked_with_bus_errors : 0;
    launch->routine = *routine;
    launch->argument = *argument;
    *routine = (uintptr_t)__instrument_thread_entry;
    *argument = (uintptr_t)launch;
}

static void divert_thread(uintptr_t *routine, uintptr_t *argument) {
    process_notice_fork();
    Launch *launch = launch_take();
    if (launch) {
        launch_fill(launch, routine, argument);
    }
}

/* `arguments` are those of clone(): routine, stack, flags, argument. */
static void divert_clone(uintptr_t *arguments) {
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
    Launch *launch = (Launch *)round_down(top - sizeof(Launch), 2 * sizeof(uintptr_t));
    *launch = (Launch){.clone_flags = flags, .stack_top = top};
    launch_fill(launch, &arguments[0], &arguments[3]);
    arguments[1] = (uintptr_t)launch;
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
static long wrap_thread_user(long a, long b, long c, long d, long e, LibraryCall original) {
    if (!PROCESS->has_unseen_threads) {
        PROCESS->has_unseen_threads = true;
        promotions_undo();
    }
    long result = original(a, b, c, d, e);
    if (FUNCTIONS->may_sample) {
        take_signal();
    }
    return result;
}
