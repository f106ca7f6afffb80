/* What an instrumented Halide pipeline shares with the hooks that it calls, on the host and on a
 * DSP. These words are used throughout:
 *
 *     task    the code that one thread runs without a break: a pipeline's body, an iteration of a
 *             parallel loop, or a branch of a fork
 *     site    a Func, an update stage or a loop. Each has a number, and may be timed
 *     row     the 64-bit words in which a task counts. The hooks lend it to the task
 *     mark    a store of the running site's number into the row, for the sampler to read
 *
 * Every field of the first two structures has 64 bits on every processor. This file has an include
 * guard, and no #pragma once, because it is also pasted into what Halide's C backend writes. */
#ifndef INSTRUMENT_HALIDE_TASK_H
#define INSTRUMENT_HALIDE_TASK_H

#include <stdint.h>

/* One run of a pipeline. It is on the stack of the pipeline's caller. */
typedef struct {
    uint64_t description; /* see pass/description.cpp */
    uint64_t id;          /* a hash of that */
    uint64_t frame;       /* the pipeline's frame pointer, or 0 if it has unwind tables */
    uint64_t link;        /* ties a DSP's records to the host's call; the host's hooks set it */
    /* then the arguments' values, then the live bytes of each Func and of all together */
} HalideRun;

/* A task in progress. It is on the stack of the thread that runs it. */
typedef struct {
    uint64_t parent; /* the task that started this one, or 0 */
    uint64_t run;    /* without a parent: a HalideRun, or 0 for a bounds query */
    uint64_t shape;  /* four numbers in one: see halide_task_shape() */
    uint64_t words;  /* the address of its row */

    /* These belong to the hooks. */
    uint64_t context;    /* 0 when nothing is recorded */
    uint64_t depth;      /* how many timed calls its thread has open */
    uint64_t outer_mark; /* what was running before the task, which its end puts back */
    /* then a spare row, for when nothing is recorded */
} HalideTask;

enum {
    HALIDE_SHAPE_BITS = 21, /* for each part of a shape but the last, which has one */
    /* This many different sets of arguments are kept, each as a count and then the values. */
    HALIDE_ARGUMENT_SETS = 8,
};

/* Each Func has these words, and so has the pipeline as a whole, after the last Func. */
enum { HALIDE_ALLOCATIONS, HALIDE_ALLOCATED_BYTES, HALIDE_PEAK_BYTES, HALIDE_MEMORY_WORDS };

/* Marks a Func's number for memory on the stack, which has a peak but is no allocation. */
enum { HALIDE_ON_STACK = 1 << 30 };

/* The numbers on a description's second line. Each site's parent follows them. */
enum {
    HALIDE_THRESHOLD, /* the loads and stores that make a site worth timing */
    HALIDE_SITE_COUNT,
    HALIDE_WORD_COUNT,  /* all the words that one thread counts in */
    HALIDE_VALUE_COUNT, /* the values in a set of arguments */
    HALIDE_VALUES_AT,   /* the first word of the sets of arguments */
    HALIDE_FUNC_COUNT,
    HALIDE_MEMORY_AT, /* the first word of the figures for memory */
    HALIDE_LAYOUT_SIZE,
};

/* The parts of a task's shape, from its lowest bits up. */
enum {
    HALIDE_SHAPE_SITE,   /* the task's own site */
    HALIDE_SHAPE_START,  /* the first word of its row */
    HALIDE_SHAPE_SIZE,   /* the number of words in its row */
    HALIDE_SHAPE_COPIES, /* 1 if some of its loops have a faster copy without marks */
};

/* The words of a row. */
enum {
    HALIDE_MARK_WORD,     /* the site that is running, for the sampler */
    HALIDE_UNMARKED_WORD, /* while it is set, loops that have a copy without marks run that */
    HALIDE_FIRST_COUNTER,
};

/* Returns one part of a task's shape. */
static inline uint32_t halide_task_shape(const HalideTask *task, int part) {
    uint32_t mask = (1u << HALIDE_SHAPE_BITS) - 1;
    return (uint32_t)(task->shape >> (part * HALIDE_SHAPE_BITS)) & mask;
}

/* Makes a task record nothing. It then counts in the spare row on its own stack. That row is filled
 * with ones, because a site whose word is not zero calls no hook. */
static inline void halide_task_disable(HalideTask *task) {
    uint64_t *spare = (uint64_t *)(task + 1);
    task->context = 0;
    task->words = (uintptr_t)spare;
    for (uint32_t size = halide_task_shape(task, HALIDE_SHAPE_SIZE); size > 0; size--) {
        *spare++ = 1;
    }
}

/* The hooks' addresses, for JIT code, which has no linker to find them. */
typedef struct {
    uint32_t threshold;
    int (*begin)(void *task);
    int (*enter)(void *task, int site);
    int (*leave)(void *task, int site, int word);
    int (*allocate)(void *task, int func, int64_t bytes);
    void (*end)(void *user_context, void *task);
} HalideHooks;

#endif
