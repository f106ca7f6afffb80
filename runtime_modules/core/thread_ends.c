/* Notes in the file that a thread has ended. One that was cancelled, or has called pthread_exit(),
 * would otherwise seem to be still in its calls and its wait.
 *
 * libc tells of a thread's end through the destructor of a pthread key. Threads that have no such
 * key are looked for when the process ends. */
#include "core.h"

#ifndef MACHINE_PORTABLE
extern int pthread_key_create(pthread_key_t *, void (*)(void *)) __attribute__((weak));
extern int pthread_setspecific(pthread_key_t, const void *) __attribute__((weak));
#endif

/* To set a later key than these, glibc calls malloc, which a hook may have interrupted. */
enum { GLIBC_STATIC_KEYS = 32 };

/* This is the key's destructor. The destructors of other keys may still call hooks after it. */
static void on_thread_end(void *unused) {
    (void)unused;
    process_notice_fork();
    Thread *thread = thread_if_bound();
    if (thread && thread_try_mark_busy(thread, (uintptr_t)&thread)) {
        uint64_t now = ticks_now();
        stack_charge(thread, thread->top->node, now);
        while (innermost_wait(thread)) {
            wait_end(thread, now, false);
        }
        stack_pop_above(thread, thread->bottom);
        jumps_observe(thread, thread->bottom->node, false);
        thread_read_name(thread); /* It may have named itself since its last sample. */
        position_of(thread)->has_ended = true;
        thread_clear_busy(thread);
    }
    if (!PROCESS->has_stopped) {
        thread_state_unbind();
    }
}

/* Makes the key, if libc allows. Call it only after resident_prepare() has succeeded. */
static void thread_ends_watch(void) {
    /* These are variables so that they can be tested, even where the symbols are not weak. */
    __typeof__(&pthread_key_create) create = pthread_key_create;
    __typeof__(&pthread_setspecific) set = pthread_setspecific;
    pthread_key_t key;
    if (!create || !set || create(&key, RESIDENT(on_thread_end)) != 0) {
        return;
    }
#ifdef __GLIBC__
    if (key >= GLIBC_STATIC_KEYS) {
        return;
    }
#endif
    PROCESS->thread_end_key = (unsigned)key;
    PROCESS->set_thread_end_key = (int (*)(unsigned, const void *))set;
    set(key, PROCESS);
}

/* Asks to be told of the end of the calling thread, which libc must have started. A hook must not
 * call this. */
MAYBE_UNUSED static void thread_end_expect(void) {
    if (PROCESS->set_thread_end_key) {
        PROCESS->set_thread_end_key(PROCESS->thread_end_key, PROCESS);
    }
}

/* Marks the threads that have ended without telling. */
static void thread_ends_catch_up(void) {
    for (Thread *thread = LOAD_ACQUIRE(PROCESS->threads); thread; thread = thread->next) {
        if (PROCESS->thread_count > 1 && thread->tree.record && !position_of(thread)->has_ended &&
            thread_has_ended(thread->tid)) {
            position_of(thread)->has_ended = true;
        }
    }
}
