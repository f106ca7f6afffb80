/* The state that the runtime keeps for each thread (threads.c).
 *
 * A thread's memory is one mapping, with these parts in order:
 *
 *     one page    its ThreadBlock, and at the end its first call cache
 *     one page    its Thread, and then the first memory for its allocator
 *                 its signal stack
 *                 its inline counters (counters.c)
 *
 * The runtime uses no thread-local storage. Instead a state is bound to a thread, in a way that
 * depends on the processor: see binding_register.c and binding_table.c. */
#pragma once

#include "common.h"
#include "latency.h"
#include "memory.h"
#include "tree.h"
#include "waits.h"

enum {
    /* A thread starts with tables of these sizes, and they grow as it needs. */
    FIRST_CALL_CACHE_SIZE = 64,
    FIRST_WALK_CAPACITY = 120,
    FIRST_ACTIVATIONS = 16,
    /* The most frames that one stack walk collects. */
    WALK_CAPACITY = 1024,
    /* The room for inline counters that every thread has: see counters.c. */
    NARROW_BYTES = 32 * 1024,
};

/* A thread's state. */
typedef struct Thread {
    /* The hooks' assembly uses the fields from here to `tree.open_calls`: see layout.h. */

    /* The stack pointer of the code that is changing this state, or 0. While it is set, hooks in
     * signal handlers leave the state alone. */
    uintptr_t busy;
    Activation *top;        /* the innermost timed call */
    Activation *last_slot;  /* the last entry that the stack of timed calls has room for */
    uint64_t charged_at;    /* the tick up to which time has been added to the tree */
    uint64_t long_interval; /* LONG_INTERVAL_NS in ticks: see schedule.c */
    int64_t countdown;      /* calls until the next one is measured: see functions/demotion.c */
    CallCacheEntry *call_cache;
    uintptr_t call_cache_mask; /* turns a hash into an entry's offset in bytes */
    uint64_t **count_blocks;   /* this and the next two are for counters.c */
    uintptr_t count_block_limit;
    char *counters;
    Tree tree;

    size_t counter_bytes;
    struct Thread *next;
    uintptr_t pointer;           /* the thread's thread_pointer() */
    uint32_t tid;                /* the kernel's number for the thread */
    struct ThreadBlock **bucket; /* this and the next are for binding_table.c */
    bool is_unbound;
    Allocator allocator;
    char *memory_for_child; /* spare room on this page, which a forked child has to copy anyway */
    Activation *bottom;     /* the first entry of the stack of timed calls, for the tree's root */
    uint32_t call_cache_misses;
    Schedule schedule;
    Waits waits;
    History history;
    uint64_t sampled_at; /* the tick of its last sample, or 0 */
    Range stack;         /* the part of its stack that is known to be readable */
    uintptr_t stack_floor;
    uint32_t random;
    uint32_t sample_count;
    stack_t signal_stack; /* the one that the runtime lends it */
    /* What the program has asked for, and the kernel is not told: see functions/handlers.c. */
    stack_t program_signal_stack;
    SignalMask blocked_with_bus_errors;
    bool has_timer; /* the sampler's */
    int timer;
    /* The frames that a stack walk has passed, innermost first. One more step follows them, whose
     * address is that in the timed call at which the walk ended. */
    WalkStep *walk;
    size_t walk_capacity;
    TailCall tail_call;
    uint64_t walk_scratch[23]; /* room for the stack walker, kept off the program's stack */
    Activation first_activations[FIRST_ACTIVATIONS];
} Thread;

/* Says which thread a state is bound to. On x86-64 a new thread inherits its parent's block, and
 * can tell because the owner differs. A forked child finds the whole page wiped by the kernel. */
typedef struct {
    uintptr_t owner; /* that thread's thread_pointer(), or 0 */
    Thread *thread;
    struct ThreadBlock *next; /* in the same bucket of binding_table.c's hash table */
    bool is_unforked;         /* Process.unforked points here, in the first thread's block */
} ThreadBinding;

/* The first page of a thread's memory.
 *
 * The process has one more block, the base block, which belongs to no thread. The hooks start from
 * its address to find the calling thread's own block. */
typedef struct ThreadBlock {
    ThreadBinding binding;
    union {
        struct ThreadBlock *buckets[BINDING_BUCKETS]; /* in the base block: see binding_table.c */
        WalkStep first_walk[FIRST_WALK_CAPACITY];     /* in a thread's block */
    };
} ThreadBlock;
