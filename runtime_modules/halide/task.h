/* What an instrumented pipeline shares with the hooks that it calls, on the host and on a DSP.
 *
 * A task is the code that one thread runs without a break: a pipeline's body, an iteration of a
 * parallel loop, a branch of a fork. A site is a Func, an update stage or a loop. Each task counts
 * in a row of words that the hooks lend it. Every field has 64 bits on every processor. */
#ifndef INSTRUMENT_HALIDE_TASK_H
#define INSTRUMENT_HALIDE_TASK_H

#include <stdint.h>

/* On the stack of a pipeline's caller, while it runs. */
typedef struct {
    uint64_t description; /* see pass/description.cpp */
    uint64_t id;          /* a hash of that */
    uint64_t frame;       /* the pipeline's frame pointer, or 0 if it has unwind tables */
    uint64_t link;        /* ties a DSP's records to the host's call; the host's hooks set it */
    /* then the arguments' values, then the live bytes of each Func and of all together */
} HalideRun;

typedef struct {
    uint64_t parent; /* the task that started this one, or 0 */
    uint64_t run;    /* without a parent: a HalideRun, or 0 for a bounds query */
    uint64_t shape;  /* its site, the start and size of its row, and whether it has twins */
    uint64_t words;  /* the row */

    /* These belong to the hooks. */
    uint64_t context; /* 0 when nothing is recorded */
    uint64_t depth;
    uint64_t outer_mark;
    /* then a spare row */
} HalideTask;

enum {
    HALIDE_SHAPE_BITS = 21,
    /* So many different sets of arguments are kept, each as a count and then the values. */
    HALIDE_ARGUMENT_SETS = 8,
};

/* Each Func has these words, and so has the pipeline as a whole, after the last Func. */
enum { HALIDE_ALLOCATIONS, HALIDE_ALLOCATED_BYTES, HALIDE_PEAK_BYTES, HALIDE_MEMORY_WORDS };

/* Marks a Func's number for memory on the stack, which has a peak but is no allocation. */
enum { HALIDE_ON_STACK = 1 << 30 };

/* The numbers on a description's second line. Each site's parent follows them. */
enum {
    HALIDE_THRESHOLD,
    HALIDE_SITE_COUNT,
    HALIDE_WORD_COUNT,
    HALIDE_VALUE_COUNT,
    HALIDE_VALUES_AT,
    HALIDE_FUNC_COUNT,
    HALIDE_MEMORY_AT,
    HALIDE_LAYOUT_SIZE,
};

enum { HALIDE_SHAPE_SITE, HALIDE_SHAPE_START, HALIDE_SHAPE_SIZE, HALIDE_SHAPE_TWINS };

enum {
    HALIDE_MARK_WORD,     /* the site that is running, for the sampler */
    HALIDE_UNMARKED_WORD, /* while it is set, loops that have a twin without marks run that */
    HALIDE_FIRST_COUNTER,
};

static inline uint32_t halide_task_shape(const HalideTask *task, int part) {
    return (uint32_t)(task->shape >> part * HALIDE_SHAPE_BITS) & ((1u << HALIDE_SHAPE_BITS) - 1);
}

/* Lets a task count on its own stack. A site whose word is not zero calls no hook. */
static inline void halide_task_rest(HalideTask *task) {
    uint64_t *spare = (uint64_t *)(task + 1);
    task->context = 0;
    task->words = (uintptr_t)spare;
    for (uint32_t size = halide_task_shape(task, HALIDE_SHAPE_SIZE); size > 0; size--) {
        *spare++ = 1;
    }
}

/* For JIT code, which has no linker to find them. */
typedef struct {
    uint32_t threshold;
    int (*begin)(void *task);
    int (*enter)(void *task, int site);
    int (*leave)(void *task, int site, int word);
    int (*allocate)(void *task, int func, int64_t bytes);
    void (*end)(void *user_context, void *task);
} HalideHooks;

#endif
