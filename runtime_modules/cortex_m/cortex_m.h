/* It is freestanding: no libc, no libgcc, no heap, no constructor and no floating point. All its
 * state starts as zeros, and it may be called before the start-up code has made them so. */
#pragma once

#include <stddef.h>

#include "any_abi.h"
#include "tracing.h"

#define HOT static inline __attribute__((always_inline))
#define COLD static __attribute__((noinline))
#define WEAK __attribute__((weak))
#define REGISTER(address) (*(volatile uint32_t *)(address))

enum { MAGIC = 0x314d4349 }; /* "ICM1" */
enum { CLOCK_NONE, CLOCK_CYCLES, CLOCK_SYSTICK, CLOCK_COUNTER, CLOCK_AUTO };
/* A lane's address is one of these, an exception's number, or a task's control block. */
enum { MAIN_LANE = 0, UNKNOWN_TASK = 1, SYSTICK_EXCEPTION = 15, EXCEPTION_COUNT = 512 };
enum { FURTHER_PATHS = 0 }; /* as a node's address */
enum { CONTROL_UNPRIVILEGED = 1, CONTROL_PROCESS_STACK = 2, CONTROL_FPU_IN_USE = 4 };

/* A node's place in the state, in steps of 8 bytes. Zero is none. */
typedef uint16_t Link;

/* A call path. A root is a lane: the main program, a task or an exception. */
typedef struct Node {
    uint32_t address; /* of the function, with the Thumb bit */
    Link parent;
    Link child;
    Link sibling;
    union {
        uint16_t calls_high;
        Link preempted; /* an exception's lane: what it interrupted */
    };
    union {
        uint32_t calls;
        struct Frame *top; /* a lane's innermost open call */
    };
    uint64_t self;
} Node;

/* An open call. It is known by its stack pointer, so longjmp and exceptions heal themselves. */
typedef struct Frame {
    uint32_t stack;
    Node *node;
    struct Frame *outer;
} Frame;

enum {
    FRAME_COUNT = INSTRUMENT_MEMORY / 6 / sizeof(Frame),
    NODE_COUNT = (INSTRUMENT_MEMORY - FRAME_COUNT * sizeof(Frame)) / sizeof(Node),
};

/* A snapshot is this, up to `size`. instrument/cortex_m/state.py and instrument.gdb read the
 * fields before `lane`, and the nodes. */
typedef struct {
    uint32_t magic; /* first, so that the start-up code clears it first */
    uint32_t size;
    uint32_t nodes_at;
    uint32_t is_woken; /* MAGIC, in a dormant build */
    const uint8_t *dumps;
    uint32_t dumps_size;
    uint32_t fingerprint; /* of the nodes' code, to know the ELF file by */
    uint32_t is_final;
    uint32_t doubts;
    uint32_t clock;
    uint32_t hertz;
    uint32_t systick_period;
    uint64_t overhead;
    /* The hooks' ticks that are outside their readings of the clock, for TRIAL_CALLS calls. */
    uint32_t cost_to_callee;
    uint32_t cost_to_caller;

    Node *lane; /* that is running */
    Node *sender;
    Frame *free_frames;
    uint32_t is_busy;
    const volatile uint32_t *counter;
    uint32_t reading;
    uint32_t has_wrapped;
    uint32_t ticks_left; /* of the interval */
    uint64_t ticks;

    /* See snapshots.c. */
    uint32_t highest_stack;
    uint32_t calm_stack;
    uint32_t interval;
    bool is_due;
    bool has_ended;
    bool has_written;
    bool has_semihosting;
    bool was_interrupted;
    bool lacked_frames;
    bool had_systick;
    uint8_t farewells;
    Frame *ended_in;
    uint32_t snapshots;
    uint32_t output_stack; /* of the latest call of the program's output */

    Link lanes;
    Node nodes[NODE_COUNT];
    Frame frames[FRAME_COUNT];
} State;

State instrument_state;
#define state instrument_state

HOT Node *node_at(Link link) {
    return (Node *)((uint64_t *)&state + link);
}

HOT Link link_to(const Node *node) {
    return (Link)((const uint64_t *)node - (const uint64_t *)&state);
}

HOT bool is_exception(const Node *lane) {
    return lane->address - (UNKNOWN_TASK + 1) < EXCEPTION_COUNT - (UNKNOWN_TASK + 1);
}

HOT uint32_t read_control(void) {
    uint32_t value;
    __asm__ volatile("mrs %0, control" : "=r"(value));
    return value;
}

HOT uint32_t current_exception(void) {
    uint32_t value;
    __asm__ volatile("mrs %0, ipsr" : "=r"(value));
    return value;
}

/* Returns PRIMASK as it was. Unprivileged code can change nothing by it. */
HOT uint32_t mask_interrupts(void) {
    uint32_t mask;
    __asm__ volatile("mrs %0, primask\n cpsid i" : "=r"(mask) : : "memory");
    return mask;
}

HOT void restore_interrupts(uint32_t mask) {
    __asm__ volatile("msr primask, %0" : : "r"(mask) : "memory");
}
