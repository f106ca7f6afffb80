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
#define FIRST_CALL_CACHE_OFFSET (SMALLEST_PAGE - FIRST_CALL_CACHE_SIZE * sizeof(CallCacheEntry))
_Static_assert(offsetof(ThreadBlock, first_walk[FIRST_WALK_CAPACITY]) <= FIRST_CALL_CACHE_OFFSET,
               "one page");
_Static_assert(sizeof(Thread) + CHILD_MEMORY_BYTES < SMALLEST_PAGE, "one page");

static size_t call_cache_size(const Thread *thread) {
    return thread->call_cache_mask / sizeof(CallCacheEntry) + 1;
}

static void call_caches_clear(void) {
    /* Only the keys are cleared, so a hook that has just matched one still finds its value. */
    for (Thread *thread = PROCESS->threads; thread; thread = thread->next) {
        for (size_t i = 0; i < call_cache_size(thread); i++) {
            if (thread->call_cache[i].site) {
                STORE_RELEASE(thread->call_cache[i].site, 0);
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
        if (thread_state_is_unbound(thread) && has_ended(thread->tid)) {
            return thread;
        }
    }
    return NULL;
}

/* Needs the lock. */
static Thread *thread_create(void) {
    size_t counter_bytes = counter_bytes_for_new_thread();
    ThreadBlock *block = map_private(2 * PAGE_BYTES + PROCESS->signal_stack_bytes + counter_bytes);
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
    thread->bottom->stack_address = UINTPTR_MAX;
    thread->walk = block->first_walk;
    thread->walk_capacity = FIRST_WALK_CAPACITY;
    thread->memory_for_child = (char *)(thread + 1);
    arena_fill(&thread->allocator.memory, thread->memory_for_child + CHILD_MEMORY_BYTES,
               PAGE_BYTES - sizeof(Thread) - CHILD_MEMORY_BYTES);
    return thread;
}

/* The thread that was lent this signal stack, or null. It works after recording has stopped. */
MAYBE_UNUSED static Thread *thread_with_signal_stack(const stack_t *stack) {
    if (stack->ss_size != PROCESS->signal_stack_bytes - SIGNAL_STACK_MARK) {
        return NULL;
    }
    return (Thread *)((char *)stack->ss_sp - PAGE_BYTES);
}

/* In a forked child, the nth thread continues the nth of the earlier process. Needs the lock. */
static ThreadRecord *thread_record(void) {
    uint64_t key = key_of(RECORD_THREAD, PROCESS->thread_count, 0);
    ThreadRecord *record = index_find(PROCESS_ALLOCATOR, fork_index(), key, sizeof(*record));
    if (!record && (record = record_begin(PROCESS_ALLOCATOR, sizeof(*record)))) {
        record->id = ATOMIC_INCREMENT(PROCESS->file.header->thread_count);
        record->fork = PROCESS->fork ? PROCESS->fork->id : 0;
        record_commit(record, RECORD_THREAD);
        index_add(PROCESS_ALLOCATOR, fork_index(), key, record);
    }
    return record;
}

/* Gives a thread its records, and forgets any that it had before a fork. Needs the lock. */
static bool thread_register(Thread *thread) {
    memset(&thread->tree, 0, sizeof(thread->tree));
    thread->allocator.file = (Arena){0};
    thread->count_block_limit = 0;
    thread->call_cache_mask = (FIRST_CALL_CACHE_SIZE - 1) * sizeof(CallCacheEntry);
    thread->call_cache = (CallCacheEntry *)((char *)block_of(thread) + FIRST_CALL_CACHE_OFFSET);
    memset(thread->call_cache, 0, FIRST_CALL_CACHE_SIZE * sizeof(CallCacheEntry));
    thread->has_timer = false;
    if (!PROCESS->threads) {
        block_of(thread)->binding.is_unforked = true;
        PROCESS->unforked = &block_of(thread)->binding.is_unforked;
    }
    if (!(thread->tree.record = thread_record())) {
        map_zeros_at(thread->counters, thread->counter_bytes);
        return false;
    }
    thread->tree.id = thread->tree.record->id;
    thread->next = PROCESS->threads;
    STORE_RELEASE(PROCESS->threads, thread);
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
    if (!thread_state_bind(thread, is_inherited)) {
        stop_recording(STOP_GS_TAKEN, 0);
        return false;
    }
    thread->busy = 0;
    thread->tree.record->tid = thread->tid;
    thread->tree.record->use_count++;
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
NOINLINE static Thread *thread_attach(uintptr_t top_of_stack) {
    uint32_t tid = (uint32_t)SYSCALL(gettid, 0);
    Thread *thread = thread_state_rebind(tid);
    if (thread) {
        return thread;
    }
    lock_take();
    if (!(thread = thread_reuse()) && (thread = thread_create()) && !thread_register(thread)) {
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

NOINLINE static Thread *thread_attach_unseen(void) {
    SignalMask before = block_signals();
    Thread *thread = thread_if_bound(); /* a signal handler may have come first */
    if (!thread && program_has_set_gs_base()) {
        stop_recording(STOP_GS_TAKEN, 0);
    }
    if (!thread && !PROCESS->has_stopped) {
        PROCESS->has_unseen_threads |= PROCESS->thread_count > 0;
        thread = thread_attach(0);
    }
    restore_signals(before);
    return thread;
}

/* The calling thread's state, or null if it cannot have one. */
static Thread *thread_current(void) {
    process_notice_fork();
    Thread *thread = thread_if_bound();
    return thread || PROCESS->has_stopped || thread_pointer_is_shared() ? thread
                                                                        : thread_attach_unseen();
}
