/* What core needs from any other processor. It comes from libc, which is safe here because the
 * portable hooks are ordinary calls. */
#pragma once

#include <pthread.h>
#include <string.h>
#include <unistd.h>

enum { LARGEST_PAGE = 64 * 1024 };

/* Makes a system call. It returns the kernel's own result, and leaves errno as it was. */
static inline long system_call(long number, long a, long b, long c, long d, long e, long f) {
    int before = errno;
    long result = syscall(number, a, b, c, d, e, f);
    if (result == -1) {
        result = -errno;
    }
    errno = before;
    return result;
}

/* Reads the clock. Here a tick is a nanosecond. */
static inline uint64_t read_ticks(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

/* Returns a value that tells live threads apart. An ended thread's value is soon used again. */
static inline uintptr_t thread_pointer(void) {
    return (uintptr_t)pthread_self();
}

/* The portable hooks have no inline counters. */
static inline void set_thread_counters(void *counters) {
    (void)counters;
}

#define CALL_LIBRARY(function, key, value) (function)(key, value)
