/* Makes system calls and blocks signals, without libc. */
#include "core.h"

enum { HIGHEST_ERRNO = 4095 };

/* Returns whether a seccomp filter would kill the program for this system call. */
static bool is_forbidden(long number) {
    if (!PROCESS) {
        return false;
    }
    uint64_t word = LOAD_ACQUIRE(PROCESS->forbidden_calls[number / 64]);
    return (word >> (number % 64)) & 1;
}

/* Keeps the runtime from making this system call from now on. */
static void forbid(long number) {
    ATOMIC_OR(PROCESS->forbidden_calls[number / 64], (uint64_t)1 << (number % 64));
}

/* Makes the system call for SYSCALL(). A forbidden call is not made, and fails with EPERM. */
NOINLINE static long call_if_allowed(long number, long a, long b, long c, long d, long e, long f) {
    if (is_forbidden(number)) {
        return -EPERM;
    }
    return system_call(number, a, b, c, d, e, f);
}

/* Tells a negative errno from an address, in the result of a call such as mmap. */
static bool is_error(long result) {
    return result < 0 && result >= -HIGHEST_ERRNO;
}

/* Returns the mask that holds only this signal. */
static SignalMask signal_bit(int number) {
    return (SignalMask)1 << (number - 1);
}

/* Returns the signals that are safe to block. The kernel kills a program for a blocked fault. */
static SignalMask all_but_faults(void) {
    return ~(signal_bit(SIGSEGV) | signal_bit(SIGBUS) | signal_bit(SIGSYS));
}

/* Blocks all signals but faults on this thread. Returns the mask for restore_signals(). */
static SignalMask block_signals(void) {
    SignalMask blocked = all_but_faults();
    SignalMask before = 0;
    SYSCALL(rt_sigprocmask, SIG_BLOCK, &blocked, &before, sizeof(SignalMask));
    return before;
}

static void restore_signals(SignalMask before) {
    SYSCALL(rt_sigprocmask, SIG_SETMASK, &before, 0, sizeof(SignalMask));
}
