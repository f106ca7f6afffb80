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

static const char *seats_start(bool has_older_threads) {
    (void)has_older_threads;
    PROCESS->home = map_if_possible(sizeof(Block));
    return PROCESS->home ? NULL : "there is no memory for it";
}

/* The hooks compute the same. */
static Block **seat_chain(uintptr_t pointer) {
    return &PROCESS->home->seats[((pointer ^ pointer >> SEAT_FOLD) >> SEAT_SHIFT) % SEAT_COUNT];
}

/* May miss while another thread moves a block to a new chain: seat_regain() does not. */
static Thread *thread_if_adopted(void) {
    uintptr_t pointer = thread_pointer();
    Block *block = PROCESS->has_stopped ? NULL : OBSERVE(*seat_chain(pointer));
    while (block && block->badge.owner != pointer) {
        block = OBSERVE(block->badge.next);
    }
    return block ? block->badge.thread : NULL;
}

static void seat_occupy(Thread *thread) {
    thread->has_left = false;
    PUBLISH(block_of(thread)->badge.owner, thread->pointer);
    set_own_counters(thread->counters);
    if (PROCESS->set_key) {
        CALL_LIBRARY(PROCESS->set_key, PROCESS->key, thread);
    }
}

static bool seat_take(Thread *thread, bool is_inherited) {
    (void)is_inherited;
    Block *block = block_of(thread);
    SignalMask mask = lock();
    Block **link = thread->chain;
    while (link && *link != block) {
        link = &(*link)->badge.next;
    }
    if (link) {
        PUBLISH(*link, block->badge.next);
    }
    thread->chain = seat_chain(thread->pointer);
    block->badge.thread = thread;
    PUBLISH(block->badge.next, *thread->chain);
    PUBLISH(*thread->chain, block);
    seat_occupy(thread);
    unlock(mask);
    return true;
}

/* For a thread that ends, and for a new one that may find the seat of an ended one. */
static void seat_leave(void) {
    SignalMask mask = lock();
    Thread *thread = thread_if_adopted();
    set_own_counters(NULL);
    if (thread) {
        block_of(thread)->badge.owner = 0;
        thread->has_left = true;
    }
    unlock(mask);
}

/* The calling thread's earlier state: destructors of other keys may run after it left. */
static Thread *seat_regain(uint32_t tid) {
    SignalMask mask = lock();
    Block *block = *seat_chain(thread_pointer());
    for (; block; block = block->badge.next) {
        Thread *thread = block->badge.thread;
        if (thread->pointer == thread_pointer() && (!thread->has_left || thread->tid == tid)) {
            seat_occupy(thread);
            break;
        }
    }
    unlock(mask);
    return block ? block->badge.thread : NULL;
}

/* For a thread that is about to clone one with its own thread pointer. Hooks cannot tell the two
 * apart, so from now on both count atomically in the frames' records, and time nothing. */
__attribute__((unused)) static bool seat_share(void) {
    uintptr_t pointer = thread_pointer();
    seat_leave();
    for (size_t i = 0; i < COUNT_OF(PROCESS->shared_pointers); i++) {
        if (REPLACE(PROCESS->shared_pointers[i], 0, pointer) ||
            PROCESS->shared_pointers[i] == pointer) {
            return true;
        }
    }
    doubt(DOUBT_RECORDS_LOST);
    return true;
}

static bool seat_is_foreign(void) {
    return false;
}

static bool seat_is_shared(void) {
    for (size_t i = 0; i < COUNT_OF(PROCESS->shared_pointers); i++) {
        if (PROCESS->shared_pointers[i] == thread_pointer()) {
            return true;
        }
    }
    return false;
}

static bool seat_is_vacant(const Thread *ended) {
    return ended->has_left;
}

static void on_thread_end(void *thread) {
    (void)thread;
    process_notice_fork();
    if (!PROCESS->has_stopped) {
        seat_leave();
    }
}

/* Only for an image whose code is resident. */
static void seats_watch_thread_ends(void) {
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
    PROCESS->key = (unsigned)key;
    PROCESS->set_key = (int (*)(unsigned, const void *))set;
}

/* In the child of a fork. Returns the state that the forking thread had, if it had one. */
static Thread *seats_clear(void) {
    Thread *parent = PROCESS->threads;
    while (parent && (parent->pointer != thread_pointer() || parent->has_left)) {
        parent = parent->next;
    }
    set_own_counters(NULL);
    for (size_t i = 0; i < SEAT_COUNT; i++) {
        PROCESS->home->seats[i] = NULL;
    }
    memset(PROCESS->shared_pointers, 0, sizeof(PROCESS->shared_pointers));
    if (parent) {
        parent->chain = NULL;
    }
    return parent;
}
