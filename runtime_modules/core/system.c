/* System calls, the signal mask, and the one lock. */
#include "core.h"

enum { HIGHEST_ERRNO = 4095 };
enum { UNLOCKED, LOCKED, CONTENDED };
enum { PRIVATE_FUTEX_WAIT = 128, PRIVATE_FUTEX_WAKE = 129 }; /* musl has no kernel headers */

static bool is_forbidden(long number) {
    return PROCESS && LOAD_ACQUIRE(PROCESS->forbidden_calls[number / 64]) >> number % 64 & 1;
}

static void forbid(long number) {
    ATOMIC_OR(PROCESS->forbidden_calls[number / 64], (uint64_t)1 << number % 64);
}

/* A call for which a seccomp filter would kill the program is refused here instead. */
NOINLINE static long call_if_allowed(long number, long a, long b, long c, long d, long e, long f) {
    return is_forbidden(number) ? -EPERM : system_call(number, a, b, c, d, e, f);
}

static bool is_error(long result) {
    return result < 0 && result >= -HIGHEST_ERRNO;
}

static SignalMask signal_bit(int number) {
    return (SignalMask)1 << (number - 1);
}

/* Blocking a fault would turn it into a kill. */
static SignalMask all_but_faults(void) {
    return ~(signal_bit(SIGSEGV) | signal_bit(SIGBUS) | signal_bit(SIGSYS));
}

static SignalMask block_signals(void) {
    SignalMask blocked = all_but_faults();
    SignalMask before = 0;
    SYSCALL(rt_sigprocmask, SIG_BLOCK, &blocked, &before, sizeof(SignalMask));
    return before;
}

static void restore_signals(SignalMask before) {
    SYSCALL(rt_sigprocmask, SIG_SETMASK, &before, 0, sizeof(SignalMask));
}

/* For a caller that has blocked signals itself. */
static void lock_take(void) {
    if (!COMPARE_AND_SWAP(PROCESS->lock, UNLOCKED, LOCKED)) {
        while (__atomic_exchange_n(&PROCESS->lock, CONTENDED, __ATOMIC_ACQUIRE) != UNLOCKED) {
            SYSCALL(futex, &PROCESS->lock, PRIVATE_FUTEX_WAIT, CONTENDED, 0);
        }
    }
}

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

/* Signals wait while the lock is held: a handler with hooks would wait for its own thread, and
 * one that calls longjmp would never unlock. That takes two system calls, so it must be rare. */
NOINLINE static SignalMask lock(void) {
    SignalMask before = block_signals();
    lock_take();
    return before;
}

NOINLINE static void unlock(SignalMask before) {
    lock_release();
    restore_signals(before);
}

/* Takes the lock, unless the allocator shows that the caller holds it. */
static SignalMask lock_for(const Allocator *allocator) {
    return allocator == PROCESS_ALLOCATOR ? 0 : lock();
}

static void unlock_for(const Allocator *allocator, SignalMask before) {
    if (allocator != PROCESS_ALLOCATOR) {
        unlock(before);
    }
}
