/* A forked child writes into its parent's file, under a record of its own. Once there are many, it
 * takes over the record of one that has ended, and adds to that one's tree. */
#include "core.h"

enum { SEPARATE_FORKS = 128, ROOMY_FILE_BYTES = 8 * 1024 * 1024 };

static uint64_t fork_key(uint32_t id) {
    return key_of(RECORD_FORK, id, 0);
}

/* For an owner that has not given the record up, the kernel is asked. Across PID namespaces it
 * cannot be. */
static bool fork_is_vacant(const ForkRecord *fork, uint32_t owner) {
    if (fork->flags & FORK_HAS_MODULES) {
        return false;
    }
    bool can_ask = !PROCESS->pid_is_foreign && !(fork->flags & FORK_PID_IS_FOREIGN);
    return !owner || (can_ask && SYSCALL(kill, owner, 0) == -ESRCH);
}

/* The flag comes first, or another process could ask the kernel about a foreign number. */
static bool fork_claim(ForkRecord *fork, uint32_t earlier_owner) {
    if (PROCESS->pid_is_foreign) {
        ATOMIC_OR(fork->flags, FORK_PID_IS_FOREIGN);
    }
    return COMPARE_AND_SWAP(fork->owner, earlier_owner, PROCESS->pid);
}

static ForkRecord *fork_take_over(void) {
    FileHeader *header = PROCESS->file.header;
    bool is_crowded = header->fork_count >= SEPARATE_FORKS || header->file_size > ROOMY_FILE_BYTES;
    for (int i = 0; i < REUSE_TRIES && is_crowded; i++) {
        uint32_t id =
            LOAD_ACQUIRE(header->fork_cursor) % larger(LOAD_ACQUIRE(header->fork_count), 1) + 1;
        ForkRecord *fork = index_find(PROCESS_ALLOCATOR, file_index(), fork_key(id), sizeof(*fork));
        uint32_t owner = fork ? LOAD_ACQUIRE(fork->owner) : 0;
        if (fork && fork_is_vacant(fork, owner) && fork_claim(fork, owner)) {
            fork->killed += fork->state == STATE_RUNNING;
            return fork;
        }
        ATOMIC_INCREMENT(header->fork_cursor);
    }
    return NULL;
}

static ForkRecord *fork_create(void) {
    ForkRecord *fork = record_begin(PROCESS_ALLOCATOR, sizeof(*fork));
    if (fork) {
        fork->id = ATOMIC_INCREMENT(PROCESS->file.header->fork_count);
        fork_claim(fork, 0);
        record_commit(fork, RECORD_FORK);
        index_add(PROCESS_ALLOCATOR, file_index(), fork_key(fork->id), fork);
    }
    return fork;
}

/* Needs the lock. */
static bool fork_register(void) {
    ATOMIC_INCREMENT(PROCESS->file.header->forked);
    ForkRecord *fork = fork_take_over();
    if (!(PROCESS->fork = fork ? fork : fork_create())) {
        return false;
    }
    PROCESS->fork->state = STATE_RUNNING;
    PROCESS->fork->use_count++;
    PROCESS->fork->pid = (uint32_t)PROCESS->pid;
    PROCESS->fork->started_ns = clock_ns(CLOCK_BOOTTIME);
    if (PROCESS->base_counter_bytes) {
        counters_map(counters_in(PROCESS->base_block), 0);
    }
    return true;
}

/* Moves the calls in progress to the child's tree, without counting them again. */
static void continue_calls(Thread *thread, const Node *old_root) {
    const Node *old_caller = old_root;
    for (Activation *call = thread->bottom + 1; call <= thread->top; call++) {
        const Node *old = call->node;
        call->node = old->parent == old_caller ? tree_child(thread, call[-1].node, old->frame)
                                               : tree_copy_path(thread, old);
        if (!call->node) {
            thread->top = call - 1;
            return;
        }
        call->stack_address = stack_address_of(call);
        if (!old->frame->object) {
            call->context = NULL;
        }
        old_caller = old;
    }
}

/* The child keeps the memory of the thread that forked, which saves it many page faults. */
NOINLINE static void process_continue_in_child(void) {
    /* An emulator does not wipe the page, and a new PID namespace may give the same number. */
    int pid = (int)SYSCALL(getpid, 0);
    if (pid == PROCESS->pid && *PROCESS->unforked) {
        return;
    }
    /* The kernel copied the descriptors before the memory, so this number may be another file's. */
    PROCESS->file.fd = -1;
    if (PROCESS->has_stopped) {
        PROCESS->pid = pid;
        PROCESS->lock = UNLOCKED;
        *PROCESS->unforked = true;
        return;
    }
    SignalMask mask = block_signals();
    PROCESS->lock = LOCKED; /* its holder is not in this process */
    PROCESS->unforked = &PROCESS->always_true;
    Thread *thread = bindings_reset_after_fork();
    PROCESS->pid = pid;
    PROCESS->pid_is_foreign |= pid == 1 || PROCESS->children_are_foreign;
    PROCESS->generation++;
    PROCESS->first_stack_top = 0;
    PROCESS->threads = PROCESS->reuse_cursor = NULL;
    PROCESS->thread_count = 0;
    PROCESS->allocator.file = (Arena){0};
    bool has_record = fork_register();
    bool is_registered = thread && thread_register(thread);
    lock_release();

    if (has_record && is_registered) {
        const Node *old_root = thread->bottom->node;
        thread->tid = (uint32_t)pid;
        if (thread->memory_for_child) {
            arena_fill(&thread->allocator.memory, thread->memory_for_child, CHILD_MEMORY_BYTES);
            thread->memory_for_child = NULL;
        }
        if (thread_begin(thread, true)) {
            continue_calls(thread, old_root);
        }
    } else if (has_record && !thread) {
        thread_attach(0);
    }
    restore_signals(mask);
}

/* Catches forks that ran no handlers. */
static void process_notice_fork(void) {
    if (!*PROCESS->unforked) {
        process_continue_in_child();
    }
}

/* For pthread_atfork. The child may have been noticed already. */
static void process_after_fork(void) {
    if (!*PROCESS->unforked || !PROCESS->wipes_on_fork) {
        process_continue_in_child();
    }
}

/* Does once, in the parent, what every child would have to do. */
static void process_prepare_fork(void) {
    File *file = &PROCESS->file;
    if (PROCESS->has_stopped || !file->header->fork_count) {
        return;
    }
    if (file->header->file_size > file->mapped_for_forks) {
        SignalMask mask = lock();
        uint64_t size = 2 * file->header->file_size;
        if (file->header->file_size > file->mapped_for_forks && window_add(NULL, 0, size)) {
            file->mapped_for_forks = size;
        }
        unlock(mask);
    }
    if (PROCESS->before_fork) {
        PROCESS->before_fork();
    }
}

static uint32_t *process_state(void) {
    return PROCESS->fork ? &PROCESS->fork->state : &PROCESS->file.header->state;
}

/* The child of a vfork runs in its parent's memory, and must leave the state as it is. */
static bool is_vfork_child(void) {
    process_notice_fork();
    return SYSCALL(getpid, 0) != PROCESS->pid;
}

/* Says how the process ends. A mark is withdrawn if it turns out to go on. True if it was made. */
static bool process_set_state(ProcessState state) {
    if (PROCESS->has_stopped || is_vfork_child()) {
        return false;
    }
    Thread *thread = thread_if_bound();
    if (thread && thread_try_mark_busy(thread, (uintptr_t)&thread)) {
        stack_charge(thread, thread->top->node, ticks_now());
        thread_clear_busy(thread);
    }
    STORE_RELEASE(*process_state(), state);
    if (!PROCESS->has_stopped && file_was_emptied()) {
        stop_recording(STOP_FILE_EMPTIED, 0);
    }
    return true;
}

/* For the last moment of a process. It gives its record up if no other thread can write there: the
 * kernel knows a process until its parent has waited for it, which may be never. */
MAYBE_UNUSED static void process_exit(void) {
    if (process_set_state(STATE_EXITED) && PROCESS->fork && PROCESS->thread_count == 1 &&
        !PROCESS->has_unseen_threads && !PROCESS->shared_pointers[0]) {
        block_signals();
        STORE_RELEASE(PROCESS->fork->owner, 0);
    }
}
