/* How a thread finds its state where no register is free: in a hash table, by its thread pointer.
 *
 * Pointers are used again, so a thread gives up its seat in the destructor of a pthread key. If it
 * cannot, the next thread with its pointer continues its record, which keeps the counts exact. */
#include "core.h"

#ifndef MACHINE_PORTABLE
extern int pthread_key_create(pthread_key_t *, void (*)(void *)) __attribute__((weak));
extern int pthread_setspecific(pthread_key_t, const void *) __attribute__((weak));
#endif

/* For later keys glibc calls malloc, which a hook may have interrupted. */
enum { GLIBC_STATIC_KEYS = 32 };

static const char *bindings_start(bool has_older_threads) {
    (void)has_older_threads;
    PROCESS->base_block = map_if_possible(sizeof(ThreadBlock));
    return PROCESS->base_block ? NULL : "there is no memory for it";
}

/* The hooks compute the same. */
static ThreadBlock **binding_bucket(uintptr_t pointer) {
    return &PROCESS->base_block
                ->buckets[((pointer ^ pointer >> BINDING_HASH_FOLD) >> BINDING_HASH_SHIFT) %
                          BINDING_BUCKETS];
}

/* May miss while another thread moves a block to a new chain: thread_state_rebind() does not. */
static Thread *thread_if_bound(void) {
    uintptr_t pointer = thread_pointer();
    ThreadBlock *block = PROCESS->has_stopped ? NULL : LOAD_ACQUIRE(*binding_bucket(pointer));
    while (block && block->binding.owner != pointer) {
        block = LOAD_ACQUIRE(block->binding.next);
    }
    return block ? block->binding.thread : NULL;
}

static void binding_activate(Thread *thread) {
    thread->is_unbound = false;
    STORE_RELEASE(block_of(thread)->binding.owner, thread->pointer);
    set_thread_counters(thread->counters);
    if (PROCESS->set_thread_end_key) {
        CALL_LIBRARY(PROCESS->set_thread_end_key, PROCESS->thread_end_key, thread);
    }
}

static bool thread_state_bind(Thread *thread, bool is_inherited) {
    (void)is_inherited;
    ThreadBlock *block = block_of(thread);
    SignalMask mask = lock();
    ThreadBlock **link = thread->bucket;
    while (link && *link != block) {
        link = &(*link)->binding.next;
    }
    if (link) {
        STORE_RELEASE(*link, block->binding.next);
    }
    thread->bucket = binding_bucket(thread->pointer);
    block->binding.thread = thread;
    STORE_RELEASE(block->binding.next, *thread->bucket);
    STORE_RELEASE(*thread->bucket, block);
    binding_activate(thread);
    unlock(mask);
    return true;
}

/* For a thread that ends, and for a new one that may find the seat of an ended one. */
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

/* The calling thread's earlier state: destructors of other keys may run after it left. */
static Thread *thread_state_rebind(uint32_t tid) {
    SignalMask mask = lock();
    ThreadBlock *block = *binding_bucket(thread_pointer());
    for (; block; block = block->binding.next) {
        Thread *thread = block->binding.thread;
        if (thread->pointer == thread_pointer() && (!thread->is_unbound || thread->tid == tid)) {
            binding_activate(thread);
            break;
        }
    }
    unlock(mask);
    return block ? block->binding.thread : NULL;
}

/* For a thread that is about to clone one with its own thread pointer. Hooks cannot tell the two
 * apart, so from now on both count atomically in the frames' records, and time nothing. */
MAYBE_UNUSED static bool thread_pointer_mark_shared(void) {
    uintptr_t pointer = thread_pointer();
    thread_state_unbind();
    for (size_t i = 0; i < COUNT_OF(PROCESS->shared_pointers); i++) {
        if (COMPARE_AND_SWAP(PROCESS->shared_pointers[i], 0, pointer) ||
            PROCESS->shared_pointers[i] == pointer) {
            return true;
        }
    }
    add_warning(WARNING_RECORDS_LOST);
    return true;
}

static bool program_has_set_gs_base(void) {
    return false;
}

static bool thread_pointer_is_shared(void) {
    for (size_t i = 0; i < COUNT_OF(PROCESS->shared_pointers); i++) {
        if (PROCESS->shared_pointers[i] == thread_pointer()) {
            return true;
        }
    }
    return false;
}

static bool thread_state_is_unbound(const Thread *ended) {
    return ended->is_unbound;
}

static void on_thread_end(void *thread) {
    (void)thread;
    process_notice_fork();
    if (!PROCESS->has_stopped) {
        thread_state_unbind();
    }
}

/* Only for an image whose code is resident. */
static void bindings_watch_thread_ends(void) {
    __typeof__(&pthread_key_create) create = pthread_key_create;
    __typeof__(&pthread_setspecific) set = pthread_setspecific;
    pthread_key_t key;
    if (!create || !set || create(&key, RESIDENT(on_thread_end))) {
        return;
    }
#ifdef __GLIBC__
    if (key >= GLIBC_STATIC_KEYS) {
        return;
    }
#endif
    PROCESS->thread_end_key = (unsigned)key;
    PROCESS->set_thread_end_key = (int (*)(unsigned, const void *))set;
}

/* In the child of a fork. Returns the state that the forking thread had, if it had one. */
static Thread *bindings_reset_after_fork(void) {
    Thread *parent = PROCESS->threads;
    while (parent && (parent->pointer != thread_pointer() || parent->is_unbound)) {
        parent = parent->next;
    }
    set_thread_counters(NULL);
    for (size_t i = 0; i < BINDING_BUCKETS; i++) {
        PROCESS->base_block->buckets[i] = NULL;
    }
    memset(PROCESS->shared_pointers, 0, sizeof(PROCESS->shared_pointers));
    if (parent) {
        parent->bucket = NULL;
    }
    return parent;
}
