/* Gives each thread its state. There is no thread-local storage: see seat_*.c.
 *
 * A state is handed on only once the kernel no longer knows its thread, so the last of its
 * destructors is still counted. */
#include "core.h"

enum {
    /* Later threads take over the records of ended ones, which bounds memory and the file. */
    SEPARATE_THREADS = 128,
    REUSE_TRIES = 16,
    CHILD_MEMORY_BYTES = 1024,
    SIGNAL_STACK_BYTES = 16 * 1024,
    SIGNAL_HANDLER_BYTES = 4 * 1024, /* beside the kernel's own frame */
    /* Gives our signal stacks a size that no program would choose. */
    SIGNAL_STACK_MARK = 0x58,
};

/* The first shortcuts end the thread's first page. */
#define FIRST_SHORTCUTS_AT (SMALLEST_PAGE - FIRST_SHORTCUTS * sizeof(Shortcut))
_Static_assert(offsetof(Block, first_walk[FIRST_WALK_CAPACITY]) <= FIRST_SHORTCUTS_AT, "one page");
_Static_assert(sizeof(Thread) + CHILD_MEMORY_BYTES < SMALLEST_PAGE, "one page");

static size_t shortcut_count(const Thread *thread) {
    return thread->shortcut_mask / sizeof(Shortcut) + 1;
}

static void threads_forget_sites(void) {
    /* Only the keys are cleared, so a hook that has just matched one still finds its value. */
    for (Thread *thread = PROCESS->threads; thread; thread = thread->next) {
        for (size_t i = 0; i < shortcut_count(thread); i++) {
            if (thread->shortcuts[i].site) {
                PUBLISH(thread->shortcuts[i].site, 0);
            }
        }
    }
}

static bool has_ended(uint32_t tid) {
    return SYSCALL(tkill, tid, 0) == -ESRCH;
}

/* Needs the lock. */
static Thread *thread_reuse(void) {
    for (int i = 0; i < REUSE_TRIES && PROCESS->thread_count >= SEPARATE_THREADS; i++) {
        Thread *thread = PROCESS->reuse_cursor ? PROCESS->reuse_cursor : PROCESS->threads;
        PROCESS->reuse_cursor = thread->next;
        if (seat_is_vacant(thread) && has_ended(thread->tid)) {
            return thread;
        }
    }
    return NULL;
}

/* Needs the lock. */
static Thread *thread_create(void) {
    size_t counter_bytes = counter_bytes_for_new_thread();
    Block *block = map_private(2 * PAGE_BYTES + PROCESS->signal_stack_bytes + counter_bytes);
    if (!block) {
        return NULL;
    }
    bool is_wiped = SYSCALL(madvise, block, PAGE_BYTES, MADV_WIPEONFORK) == 0;
    if (!PROCESS->threads) {
        PROCESS->wipes_on_fork = is_wiped && !PROCESS->is_emulated;
    }
    Thread *thread = (Thread *)((char *)block + PAGE_BYTES);
    thread->counters = counters_in(block);
    thread->counter_bytes = counter_bytes;
    thread->signal_stack.ss_sp = (char *)thread + PAGE_BYTES;
    thread->signal_stack.ss_size = PROCESS->signal_stack_bytes - SIGNAL_STACK_MARK;
    thread->top = thread->bottom = thread->first_activations;
    thread->last_slot = thread->bottom + FIRST_ACTIVATIONS - 1;
    thread->bottom->anchor = UINTPTR_MAX;
    thread->walk = block->first_walk;
    thread->walk_capacity = FIRST_WALK_CAPACITY;
    thread->memory_for_child = (char *)(thread + 1);
    arena_fill(&thread->allocator.memory, thread->memory_for_child + CHILD_MEMORY_BYTES,
               PAGE_BYTES - sizeof(Thread) - CHILD_MEMORY_BYTES);
    return thread;
}

/* The thread that was lent this signal stack, or null. It works after recording has stopped. */
__attribute__((unused)) static Thread *thread_with_signal_stack(const stack_t *stack) {
    if (stack->ss_size != PROCESS->signal_stack_bytes - SIGNAL_STACK_MARK) {
        return NULL;
    }
    return (Thread *)((char *)stack->ss_sp - PAGE_BYTES);
}

/* In a forked child, the nth thread continues the nth of the earlier process. Needs the lock. */
static ThreadRecord *thread_record(void) {
    uint64_t key = key_of(RECORD_THREAD, PROCESS->thread_count, 0);
    ThreadRecord *record = index_find(UNDER_LOCK, fork_index(), key, sizeof(*record));
    if (!record && (record = record_begin(UNDER_LOCK, sizeof(*record)))) {
        record->id = NEXT_NUMBER(PROCESS->file.header->thread_count);
        record->fork = PROCESS->fork ? PROCESS->fork->id : 0;
        record_commit(record, RECORD_THREAD);
        index_add(UNDER_LOCK, fork_index(), key, record);
    }
    return record;
}

/* Gives a thread its records, and forgets any that it had before a fork. Needs the lock. */
static bool thread_enrol(Thread *thread) {
    memset(&thread->tree, 0, sizeof(thread->tree));
    thread->allocator.file = (Arena){0};
    thread->count_block_limit = 0;
    thread->shortcut_mask = (FIRST_SHORTCUTS - 1) * sizeof(Shortcut);
    thread->shortcuts = (Shortcut *)((char *)block_of(thread) + FIRST_SHORTCUTS_AT);
    memset(thread->shortcuts, 0, FIRST_SHORTCUTS * sizeof(Shortcut));
    thread->has_timer = false;
    if (!PROCESS->threads) {
        block_of(thread)->badge.is_unforked = true;
        PROCESS->unforked = &block_of(thread)->badge.is_unforked;
    }
    if (!(thread->tree.record = thread_record())) {
        map_zeros_at(thread->counters, thread->counter_bytes);
        return false;
    }
    thread->tree.id = thread->tree.record->id;
    thread->next = PROCESS->threads;
    PUBLISH(PROCESS->threads, thread);
    PROCESS->thread_count++;
    counters_map(thread->counters, thread->tree.id);
    return true;
}

static void thread_read_name(Thread *thread) {
    char name[sizeof(thread->tree.record->name)];
    if (SYSCALL(prctl, GET_THREAD_NAME, name) == 0) {
        memcpy(thread->tree.record->name, name, sizeof(name));
    }
}

/* Makes an enrolled state the calling thread's. Signals must be blocked. A forked child has
 * inherited all that the kernel held for the thread, except its timer. */
static bool thread_begin(Thread *thread, bool is_inherited) {
    Node *root = thread->tree.edges ? thread->bottom->node : tree_start(thread);
    if (!root) {
        return false;
    }
    thread->bottom->node = root;
    thread->pointer = thread_pointer();
    if (!seat_take(thread, is_inherited)) {
        stop_recording(STOP_GS_TAKEN, 0);
        return false;
    }
    thread->busy = 0;
    thread->tree.record->tid = thread->tid;
    thread->tree.record->members++;
    if (!is_inherited || !*thread->tree.record->name) {
        thread_read_name(thread);
    }
    if (PROCESS->thread_started) {
        PROCESS->thread_started(thread, is_inherited);
    }
    stack_start_clocks(thread);
    return true;
}

/* libc keeps a thread's own data at the top of its stack, except for the first thread. */
static uintptr_t stack_top(uint32_t tid) {
    return (int)tid == PROCESS->pid && PROCESS->first_stack_top ? PROCESS->first_stack_top
                                                                : thread_pointer();
}

/* Gives the calling thread a state of its own. Signals must be blocked. `top_of_stack` is 0 unless
 * it is known already. */
RARE static Thread *thread_adopt(uintptr_t top_of_stack) {
    uint32_t tid = (uint32_t)SYSCALL(gettid, 0);
    Thread *thread = seat_regain(tid);
    if (thread) {
        return thread;
    }
    lock_take();
    if (!(thread = thread_reuse()) && (thread = thread_create()) && !thread_enrol(thread)) {
        thread = NULL;
    }
    if (thread) {
        thread->tid = tid;
    }
    lock_release();
    if (!thread) {
        return NULL;
    }
    thread->top = thread->bottom;
    thread->stack.start = thread->stack.end = top_of_stack ? top_of_stack : stack_top(tid);
    thread->stack_floor = 0;
    thread->program_signal_stack = (stack_t){.ss_flags = SS_DISABLE};
    thread->blocked_with_bus_errors = 0;
    return thread_begin(thread, false) ? thread : NULL;
}

RARE static Thread *thread_adopt_unseen(void) {
    SignalMask before = block_signals();
    Thread *thread = thread_if_adopted(); /* a signal handler may have come first */
    if (!thread && seat_is_foreign()) {
        stop_recording(STOP_GS_TAKEN, 0);
    }
    if (!thread && !PROCESS->has_stopped) {
        PROCESS->has_strangers |= PROCESS->thread_count > 0;
        thread = thread_adopt(0);
    }
    restore_signals(before);
    return thread;
}

/* The calling thread's state, or null if it cannot have one. */
static Thread *thread_current(void) {
    process_notice_fork();
    Thread *thread = thread_if_adopted();
    return thread || PROCESS->has_stopped || seat_is_shared() ? thread : thread_adopt_unseen();
}
