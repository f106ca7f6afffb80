/* The runtime's one lock, a futex that guards the process's shared state. A comment that says
 * "Needs the lock" means that the caller must hold it. It is not recursive.
 *
 * Signals are blocked while it is held. Otherwise a signal handler with hooks would wait for its
 * own thread, and one that calls longjmp would never unlock. Blocking them takes two system calls,
 * so a hook's usual path must not take the lock. */
#include "core.h"

enum { UNLOCKED, LOCKED, CONTENDED };
enum { PRIVATE_FUTEX_WAIT = 128, PRIVATE_FUTEX_WAKE = 129 }; /* musl has no kernel headers */

/* Takes the lock, for a caller that has blocked signals itself. */
static void lock_take(void) {
    if (COMPARE_AND_SWAP(PROCESS->lock, UNLOCKED, LOCKED)) {
        return;
    }
    while (__atomic_exchange_n(&PROCESS->lock, CONTENDED, __ATOMIC_ACQUIRE) != UNLOCKED) {
        SYSCALL(futex, &PROCESS->lock, PRIVATE_FUTEX_WAIT, CONTENDED, 0);
    }
}

/* Undoes lock_take(). It also closes the profile file, if file_open() has opened that. */
static void lock_release(void) {
    long fd = PROCESS->file.fd;
    if (fd >= 0) {
        STORE_RELEASE(PROCESS->file.fd, -1);
        SYSCALL(close, fd);
    }
    if (__atomic_exchange_n(&PROCESS->lock, UNLOCKED, __ATOMIC_RELEASE) == CONTENDED) {
        SYSCALL(futex, &PROCESS->lock, PRIVATE_FUTEX_WAKE, 1);
    }
}

/* Blocks signals and takes the lock. Returns the signal mask for unlock(). */
NOINLINE static SignalMask lock(void) {
    SignalMask before = block_signals();
    lock_take();
    return before;
}

NOINLINE static void unlock(SignalMask before) {
    lock_release();
    restore_signals(before);
}

/* Takes the lock, unless the caller shows that it holds it by passing the process's allocator. */
static SignalMask lock_for(const Allocator *allocator) {
    return allocator == PROCESS_ALLOCATOR ? 0 : lock();
}

static void unlock_for(const Allocator *allocator, SignalMask before) {
    if (allocator != PROCESS_ALLOCATOR) {
        unlock(before);
    }
}
