/* The functions that an instrumented pipeline calls. They pass each call on to the runtime's hook,
 * if the binary has the runtime.
 *
 * This goes into every file that a generator writes, so that the file links with or without the
 * runtime. It is also appended to what Halide's C backend writes, so it must be valid C++. */
#ifndef INSTRUMENT_HALIDE_TASK_H
#include "task.h"
#endif

#ifdef __cplusplus
extern "C" {
#endif

#define HALIDE_LINK __attribute__((weak, visibility("hidden"), no_instrument_function))

/* The runtime's hooks. Each is null in a binary without it. */
HALIDE_LINK int __instrument_halide_begin(void *task);
HALIDE_LINK int __instrument_halide_enter(void *task, int site);
HALIDE_LINK int __instrument_halide_leave(void *task, int site, int word);
HALIDE_LINK int __instrument_halide_allocate(void *task, int func, int64_t bytes);
HALIDE_LINK void __instrument_halide_end(void *user_context, void *task);

HALIDE_LINK int instrument_halide_begin(void *task) {
    if (__instrument_halide_begin) {
        return __instrument_halide_begin(task);
    }
    halide_task_disable((HalideTask *)task);
    return 0;
}

/* A disabled task calls neither of the next two, so they need no check. */
HALIDE_LINK int instrument_halide_enter(void *task, int site) {
    return __instrument_halide_enter(task, site);
}

HALIDE_LINK int instrument_halide_leave(void *task, int site, int word) {
    return __instrument_halide_leave(task, site, word);
}

HALIDE_LINK int instrument_halide_allocate(void *task, int func, int64_t bytes) {
    if (((HalideTask *)task)->context) {
        return __instrument_halide_allocate(task, func, bytes);
    }
    return 0;
}

/* Ends a task that has run to its end. */
HALIDE_LINK int instrument_halide_finish(void *task) {
    if (((HalideTask *)task)->context) {
        __instrument_halide_end(0, task);
    }
    return 0;
}

/* Ends a task that fails with an error. Halide calls this as a destructor. */
HALIDE_LINK void instrument_halide_end(void *user_context, void *task) {
    (void)user_context;
    instrument_halide_finish(task);
}

#ifdef __cplusplus
/* Marks the running site, in code from the C backend. The store is volatile so that it stays. */
__attribute__((always_inline)) inline int instrument_halide_mark(void *words, uint64_t site) {
    *(volatile uint64_t *)words = site;
    return 0;
}
}
#endif
