/* What cases.c needs from each target:
 *
 *     FUNCTION       declares a function that the compiler must keep as it is
 *     ENTER()        is the first statement of each; only the DSP needs it
 *     WORK(units)    spends that much time in the function itself
 *     ATTEMPT(call)  makes a call, which may FAIL()
 *     FAIL()         goes back to ATTEMPT, and skips the exit hooks of the functions between */
#pragma once

#if defined(__hexagon__)

#include "pipeline.h"

#define FUNCTION __attribute__((noinline))
#define ENTER() __attribute__((cleanup(site_leave))) int site = site_enter(__func__)
#define ATTEMPT(call) (task_begin(), call, task_finish())
#define FAIL() task_fail()
#define main pipeline_body

/* A unit is 50,000 turns of two packets. */
#define WORK(units)                                                                                \
    do {                                                                                           \
        int turns = 50000 * (units);                                                               \
        __asm__ volatile("1: { %0 = add(%0, #-1) }\n"                                              \
                         "{ p0 = cmp.eq(%0, #0); if (!p0.new) jump:t 1b }"                         \
                         : "+r"(turns)                                                             \
                         :                                                                         \
                         : "p0");                                                                  \
    } while (0)

#else

#include <setjmp.h>

static jmp_buf attempt;

#define FUNCTION __attribute__((noipa))
#define ENTER()
#define ATTEMPT(call)                                                                              \
    do {                                                                                           \
        if (!setjmp(attempt)) {                                                                    \
            call;                                                                                  \
        }                                                                                          \
    } while (0)
#define FAIL() longjmp(attempt, 1)

#if defined(__linux__)

#include <time.h>

static inline __attribute__((always_inline)) long long nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

/* A unit is a millisecond. On a busy machine it may take longer, but never less. */
#define WORK(units)                                                                                \
    for (long long end = nanoseconds() + (units) * 1000000LL; nanoseconds() < end;) {              \
    }

#else

#include "../cortex_m/board.h"

/* A unit is 50,000 turns of two instructions. */
#define WORK(units) SPIN(50000 * (units))

#endif
#endif
