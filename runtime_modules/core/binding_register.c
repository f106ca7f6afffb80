/* How a thread finds its state on x86-64: its GS base is the distance from the base block to its
 * own. The base block's address is below 2 GiB, where an instruction can hold it.
 *
 * A thread that is older than the runtime has a base of zero, so it lands in the base block itself.
 * Without such threads nothing has to be there, and the program keeps all its low addresses. */
#include "core.h"

/* Far from zero, so that with a base that the program has set, a counter is likely to fault. */
enum { UNMAPPED_BASE_BLOCK = 0x7f000000 };
enum { TSC_FAULTS = 2 };

_Static_assert(SMALLEST_PAGE == X86_64_THREAD_IN_BLOCK, "layout.h");

static uintptr_t own_block_distance(void) {
    uintptr_t distance = 0;
    SYSCALL(arch_prctl, GET_GS, &distance);
    return distance;
}

static bool set_own_block_distance(uintptr_t distance) {
    return SYSCALL(arch_prctl, SET_GS, distance) == 0;
}

/* Returns why the process cannot be recorded, or null. */
static const char *bindings_start(bool has_older_threads) {
    int clock_state = 0;
    SYSCALL(prctl, GET_TSC, &clock_state);
    if (clock_state == TSC_FAULTS) {
        return "it has turned the time stamp counter off";
    }
    if (own_block_distance()) {
        return "it uses the GS register";
    }
    PROCESS->base_block = (ThreadBlock *)UNMAPPED_BASE_BLOCK;
    if (has_older_threads) {
        size_t size = 2 * PAGE_BYTES + PROCESS->signal_stack_bytes + PROCESS->counter_bytes;
        if (!(PROCESS->base_block =
                  map(NULL, size, MAP_PRIVATE | MAP_ANONYMOUS | MAP_32BIT, -1, 0))) {
            return "it has no free address below 2 GiB";
        }
        PROCESS->base_counter_bytes = PROCESS->counter_bytes;
        /* The exit hook reads a thread's innermost call before it knows whose block it has. */
        PROCESS->no_call.stack_address = UINTPTR_MAX;
        ((Thread *)((char *)PROCESS->base_block + PAGE_BYTES))->top = &PROCESS->no_call;
    }
    return NULL;
}

static void bindings_watch_thread_ends(void) {
}

static Thread *thread_if_bound(void) {
    const ThreadBinding *binding = &PROCESS->base_block->binding;
    bool has_block = !PROCESS->has_stopped && PROCESS->threads;
    return has_block && read_thread_block_word(&binding->owner) == thread_pointer()
               ? (Thread *)read_thread_block_word(&binding->thread)
               : NULL;
}

/* Whether the program has set this thread's GS base by a way that was not seen. */
static bool program_has_set_gs_base(void) {
    uintptr_t distance = own_block_distance();
    const Thread *thread = LOAD_ACQUIRE(PROCESS->threads);
    while (thread && (uintptr_t)block_of(thread) - (uintptr_t)PROCESS->base_block != distance) {
        thread = thread->next;
    }
    return distance && !thread;
}

static bool thread_state_bind(Thread *thread, bool is_inherited) {
    ThreadBlock *block = block_of(thread);
    block->binding.thread = thread;
    block->binding.owner = thread->pointer;
    return is_inherited ||
           set_own_block_distance((uintptr_t)block - (uintptr_t)PROCESS->base_block);
}

/* A new thread needs only to take a seat of its own, whatever its thread pointer. */
MAYBE_UNUSED static void thread_state_unbind(void) {
}

MAYBE_UNUSED static bool thread_pointer_mark_shared(void) {
    return false;
}

static bool thread_pointer_is_shared(void) {
    return false;
}

static Thread *thread_state_rebind(uint32_t tid) {
    (void)tid;
    return NULL;
}

static bool thread_state_is_unbound(const Thread *ended) {
    (void)ended;
    return true;
}

/* In the child of a fork. Returns the state that the forking thread had, if it had its own. */
static Thread *bindings_reset_after_fork(void) {
    if (PROCESS->thread_count == 1 && !PROCESS->has_unseen_threads) {
        return PROCESS->threads;
    }
    uintptr_t distance = own_block_distance();
    Thread *parent = (Thread *)((uintptr_t)PROCESS->base_block + distance + PAGE_BYTES);
    return distance && parent->pointer == thread_pointer() ? parent : NULL;
}
