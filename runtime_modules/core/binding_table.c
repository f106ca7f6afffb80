/* Binds a state to each thread where no register is free for that. The base block holds a hash
 * table of the threads' blocks, by thread pointer. binding_register.c has the same functions for
 * x86-64.
 *
 * libc gives an ended thread's pointer to a new thread. So a thread unbinds its state as it ends,
 * in thread_ends.c. If it cannot, the next thread with its pointer continues its
 * record, which keeps the counts exact. */
#include "core.h"

/* Makes each bucket hold only the base block, which no thread owns. Every list ends in it, so the
 * hooks need no test for an empty bucket. */
static void bindings_clear(ThreadBlock *base) {
    for (size_t i = 0; i < BINDING_BUCKETS; i++) {
        base->buckets[i] = base;
    }
}

/* Sets up the base block. Returns why the process cannot be recorded, or null if it can. */
static const char *bindings_start(bool has_older_threads) {
    (void)has_older_threads;
    PROCESS->base_block = map_if_possible(sizeof(ThreadBlock));
    if (!PROCESS->base_block) {
        return "there is no memory for it";
    }
    bindings_clear(PROCESS->base_block);
    return NULL;
}

/* Returns the bucket for a thread pointer. aarch64's hooks compute the same in assembly. */
static ThreadBlock **binding_bucket(uintptr_t pointer) {
    uintptr_t hash = (pointer ^ (pointer >> BINDING_HASH_FOLD)) >> BINDING_HASH_SHIFT;
    return &PROCESS->base_block->buckets[hash % BINDING_BUCKETS];
}

/* Returns the state that is bound to the calling thread, or null. It takes no lock, so it may miss
 * while another thread moves a block to a new bucket. thread_state_rebind() does not miss. */
static Thread *thread_if_bound(void) {
    uintptr_t pointer = thread_pointer();
    if (PROCESS->has_stopped) {
        return NULL;
    }
    ThreadBlock *block = LOAD_ACQUIRE(*binding_bucket(pointer));
    while (block && block->binding.owner != pointer) {
        block = LOAD_ACQUIRE(block->binding.next);
    }
    return block ? block->binding.thread : NULL;
}

/* Makes a state in the right bucket the calling thread's, and asks libc to tell of the thread's
 * end. Needs the lock. */
static void binding_activate(Thread *thread) {
    thread->is_unbound = false;
    STORE_RELEASE(block_of(thread)->binding.owner, thread->pointer);
    set_thread_counters(thread->counters);
    if (PROCESS->set_thread_end_key) {
        CALL_LIBRARY(PROCESS->set_thread_end_key, PROCESS->thread_end_key, thread);
    }
}

/* Takes a state out of the bucket that its last thread had, if any. Needs the lock. */
static void binding_leave_bucket(Thread *thread) {
    ThreadBlock *block = block_of(thread);
    ThreadBlock **link = thread->bucket;
    if (!link) {
        return;
    }
    while (*link != block) {
        link = &(*link)->binding.next;
    }
    STORE_RELEASE(*link, block->binding.next);
}

/* Binds a state to the calling thread. Here that cannot fail. */
static bool thread_state_bind(Thread *thread, bool is_inherited) {
    (void)is_inherited;
    ThreadBlock *block = block_of(thread);
    SignalMask mask = lock();
    binding_leave_bucket(thread);
    thread->bucket = binding_bucket(thread->pointer);
    block->binding.thread = thread;
    /* Hooks read the bucket without the lock, so the block is whole before it goes in. */
    STORE_RELEASE(block->binding.next, *thread->bucket);
    STORE_RELEASE(*thread->bucket, block);
    binding_activate(thread);
    unlock(mask);
    return true;
}

/* Unbinds whatever state the calling thread's pointer has. A thread calls this as it ends. A new
 * thread calls it too, in case an ended one with the same pointer could not. */
static void thread_state_unbind(void) {
    SignalMask mask = lock();
    Thread *thread = thread_if_bound();
    set_thread_counters(NULL);
    if (thread) {
        block_of(thread)->binding.owner = 0;
        thread->is_unbound = true;
    }
    unlock(mask);
}

/* Binds the calling thread's earlier state again and returns it, or returns null if it had none.
 * The destructors of other keys may call hooks after the thread has unbound its state. */
static Thread *thread_state_rebind(uint32_t tid) {
    SignalMask mask = lock();
    Thread *found = NULL;
    for (ThreadBlock *block = *binding_bucket(thread_pointer()); block != PROCESS->base_block;
         block = block->binding.next) {
        Thread *thread = block->binding.thread;
        if (thread->pointer == thread_pointer() && (!thread->is_unbound || thread->tid == tid)) {
            binding_activate(thread);
            found = thread;
            break;
        }
    }
    unlock(mask);
    return found;
}

/* Returns whether a state may go to another thread. While it is bound, a thread that has its
 * pointer may be using it. */
static bool thread_state_is_unbound(const Thread *ended) {
    return ended->is_unbound;
}

/* Prepares a thread that is about to clone one with the same thread pointer. Hooks cannot tell the
 * two apart, so from now on both count atomically in the frames' records, and time nothing. Returns
 * true, which says that the new thread must get no state. */
MAYBE_UNUSED static bool thread_pointer_mark_shared(void) {
    uintptr_t pointer = thread_pointer();
    thread_state_unbind();
    for (size_t i = 0; i < COUNT_OF(PROCESS->shared_pointers); i++) {
        if (COMPARE_AND_SWAP(PROCESS->shared_pointers[i], 0, pointer) ||
            PROCESS->shared_pointers[i] == pointer) {
            return true;
        }
    }
    add_warning(WARNING_RECORDS_LOST); /* the list is full */
    return true;
}

static bool thread_pointer_is_shared(void) {
    for (size_t i = 0; i < COUNT_OF(PROCESS->shared_pointers); i++) {
        if (PROCESS->shared_pointers[i] == thread_pointer()) {
            return true;
        }
    }
    return false;
}

/* Only binding_register.c uses GS. */
static bool program_has_set_gs_base(void) {
    return false;
}

/* Runs in the child of a fork, and empties the table. Returns the state that the forking thread
 * had, or null. */
static Thread *bindings_reset_after_fork(void) {
    Thread *parent = PROCESS->threads;
    while (parent && (parent->pointer != thread_pointer() || parent->is_unbound)) {
        parent = parent->next;
    }
    set_thread_counters(NULL);
    bindings_clear(PROCESS->base_block);
    memset(PROCESS->shared_pointers, 0, sizeof(PROCESS->shared_pointers));
    if (parent) {
        parent->bucket = NULL;
    }
    return parent;
}
