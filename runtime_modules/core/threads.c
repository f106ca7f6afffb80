/* Gives each thread its state. There is no thread-local storage: see seat_*.c.
 *
 * A state is handed on only once the kernel no longer knows its thread, so the last of its
 * destructors is still counted. */
#include "core.h"

enum {
    /* Later threads take over the records of ended ones, which bounds memory and the file. */
    SEPARATE_THREADS = 128,
    REUSE_TRIES = 16,
    GET_THREAD_NAME = 16,
    /* As large as a usual stack, because the program's SA_ONSTACK handlers run there too. */
    SIGNAL_STACK_BYTES = 8 * 1024 * 1024,
};

typedef struct {
    Block block;
    union {
        Thread thread;
        char whole_pages[(sizeof(Thread) / LARGEST_PAGE + 1) * LARGEST_PAGE];
    };
    char guard[LARGEST_PAGE];
    char signal_stack[SIGNAL_STACK_BYTES];
} ThreadMemory;

static void threads_forget_sites(void) {
    /* Only the keys are cleared, so a hook that has just matched one still finds its value. */
    for (Thread *thread = PROCESS->threads; thread; thread = thread->next) {
        for (size_t i = 0; i < SHORTCUT_COUNT; i++) {
            if (thread->shortcuts[i].site) {
                PUBLISH(thread->shortcuts[i].site, 0);
            }
        }
        for (size_t i = 0; i < TALLY_COUNT; i++) {
            if (thread->tallies[i].site) {
                PUBLISH(thread->tallies[i].site, 0);
            }
        }
    }
}

static Thread *thread_reuse(uint32_t tid) {
    Thread *found = NULL;
    SignalMask mask = lock();
    for (int i = 0; i < REUSE_TRIES && !found && PROCESS->thread_count >= SEPARATE_THREADS; i++) {
        Thread *thread = PROCESS->reuse_cursor ? PROCESS->reuse_cursor : PROCESS->threads;
        PROCESS->reuse_cursor = thread->next;
        if (seat_is_vacant(thread) &&
            SYSCALL(tgkill, PROCESS->pid, thread->record->tid, 0) == -ESRCH) {
            thread->record->tid = tid;
            found = thread;
        }
    }
    unlock(mask);
    return found;
}

static Thread *thread_create(uint32_t tid) {
    ThreadMemory *memory = map_private(sizeof(ThreadMemory));
    if (!memory) {
        return NULL;
    }
    SYSCALL(madvise, memory, sizeof(*memory), MADV_NOHUGEPAGE);
    SYSCALL(madvise, &memory->block.badge, PAGE_BYTES, MADV_WIPEONFORK);
    SYSCALL(mprotect, memory->guard, sizeof(memory->guard), PROT_NONE);
    Thread *thread = &memory->thread;
    thread->signal_stack = (stack_t){.ss_sp = memory->signal_stack, .ss_size = SIGNAL_STACK_BYTES};

    SignalMask mask = lock();
    ThreadRecord facts = {.id = PROCESS->thread_count + 1, .tid = tid};
    if ((thread->record = record_append(RECORD_THREAD, &facts, sizeof(facts), NULL, 0))) {
        PROCESS->thread_count++;
        counters_map(&memory->block, facts.id, 0);
        thread->next = PROCESS->threads;
        PROCESS->threads = thread;
    }
    unlock(mask);
    return thread->record ? thread : NULL;
}

static bool thread_start_tree(Thread *thread) {
    if (!thread->bottom && !stack_grow(thread)) {
        return false;
    }
    thread->bottom->anchor = UINTPTR_MAX;
    return thread->bottom->node || (thread->bottom->node = tree_start(thread));
}

static void thread_read_name(Thread *thread) {
    SYSCALL(prctl, GET_THREAD_NAME, thread->record->name);
}

/* libc keeps a thread's own data at the top of its stack, except for the first thread. */
static uintptr_t stack_top(uint32_t tid) {
    return (int)tid == PROCESS->pid && PROCESS->first_stack_top ? PROCESS->first_stack_top
                                                                : thread_pointer();
}

static Thread *thread_adopt_unsignalled(uintptr_t top_of_stack) {
    uint32_t tid = (uint32_t)SYSCALL(gettid, 0);
    Thread *thread = seat_regain(tid);
    if (thread) {
        return thread;
    }
    thread = thread_reuse(tid);
    if ((!thread && !(thread = thread_create(tid))) || !thread_start_tree(thread)) {
        return NULL;
    }
    thread->pointer = thread_pointer();
    if (!seat_take(thread)) {
        doubt(DOUBT_RECORDS_LOST);
        return NULL;
    }
    thread->busy = 0;
    thread->record->members++;
    thread_read_name(thread);
    thread->stack.start = thread->stack.end = top_of_stack ? top_of_stack : stack_top(tid);
    thread->stack_floor = 0;
    if (PROCESS->thread_started) {
        PROCESS->thread_started(thread);
    }
    stack_reset(thread);
    return thread;
}

/* Gives the calling thread a state of its own. `top_of_stack` is 0 unless it is known already. */
static Thread *thread_adopt(uintptr_t top_of_stack) {
    SignalMask before = block_signals();
    Thread *thread = thread_if_adopted(); /* a signal handler may have come first */
    thread = thread ? thread : thread_adopt_unsignalled(top_of_stack);
    restore_signals(before);
    return thread;
}

/* The calling thread's state, or null if it cannot have one. */
static Thread *thread_current(void) {
    if (PROCESS->has_stopped) {
        return NULL;
    }
    process_notice_fork();
    Thread *thread = thread_if_adopted();
    if (!thread) {
        PROCESS->has_strangers |= PROCESS->thread_count > 0;
        thread = thread_adopt(0);
    }
    return thread;
}
