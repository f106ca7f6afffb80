#pragma once
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

/* A function that stays one function, under its own name. */
#ifdef __clang__
#define KEEP __attribute__((noinline))
#else
#define KEEP __attribute__((noipa))
#endif

/* Work that cannot be removed, and that keeps the call before it from being a tail call. */
#define BARRIER() __asm__ volatile("" ::: "memory")

#define CASE(name) if (argc > 1 && strcmp(argv[1], name) == 0)

#define REQUIRE(condition)                                                                         \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            fprintf(stderr, "failed: %s\n", #condition);                                           \
            exit(1);                                                                               \
        }                                                                                          \
    } while (0)

/* For what an emulator is very slow at. */
#define SCALED(count) ((count) / (getenv("EMULATOR") ? 20 : 1))

/* Well past the calls after which a tiny function is demoted. */
enum { HOT = 20000 };

__attribute__((always_inline)) static inline double seconds_on(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec + now.tv_nsec * 1e-9;
}

/* Uses this much processor time in the calling function itself. It seldom reads that clock: on a
 * busy machine each reading may end the thread's turn, and then no tick finds it running. */
__attribute__((always_inline)) static inline void burn(double seconds) {
    double end = seconds_on(CLOCK_THREAD_CPUTIME_ID) + seconds;
    for (double left = seconds; left > 0; left = end - seconds_on(CLOCK_THREAD_CPUTIME_ID)) {
        for (double until = seconds_on(CLOCK_MONOTONIC) + left;
             seconds_on(CLOCK_MONOTONIC) < until;) {
            for (int i = 0; i < 100000; i++) {
                BARRIER();
            }
        }
    }
}
