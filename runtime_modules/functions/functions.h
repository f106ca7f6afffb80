/* The functions module: hooks that time calls, demotion of hot tiny functions to counters, and a
 * sampler for all that is not timed. docs/how-it-works.md explains the method. */
#pragma once

#include "core/core.h"
#include "hooks_layout.h"

enum { RULE_BUCKETS = 8192, WATCHED_CAPACITY = 18, LONGEST_SLED = 32 };

typedef enum { SLED_ENTRY, SLED_EXIT, SLED_TAIL_CALL } SledKind;

/* How to find a frame's canonical frame address (CFA): the stack pointer before the call. */
typedef enum {
    CFA_UNKNOWN,
    CFA_FROM_SP,
    CFA_FROM_FP,
    CFA_STORED_NEAR_FP, /* in functions that realign the stack */
    CFA_SIGNAL,         /* the frame is the kernel's record of interrupted code */
    CFA_OUTERMOST,
} CfaRule;

typedef enum { FP_UNCHANGED, FP_NEAR_CFA, FP_NEAR_FP, FP_LOST } FpRule;

/* How to step from one instruction to its caller. */
typedef struct {
    CfaRule cfa;
    FpRule fp;
    int32_t cfa_offset;
    int32_t fp_offset;
    int32_t return_offset; /* 0: it is still in the link register */
} Step;

/* All that is known about one code address. It never changes once it is in the table. */
typedef struct Rule {
    struct Rule *next;
    uintptr_t pc;
    uintptr_t bias;
    Frame *frame;
    Range function;
    Step step;
} Rule;

/* The registers that a stack walk follows. */
typedef struct {
    uintptr_t pc;
    uintptr_t sp;
    uintptr_t fp;
    bool interrupted; /* pc is the next instruction to run, not a return address */
    uintptr_t link;   /* the link register, which only interrupted code has; else 0 */
} Cursor;

/* As the kernel has it, which is not how libc has it. */
typedef struct {
    void (*handler)(int, siginfo_t *, void *);
    unsigned long flags;
    void (*restorer)(void);
    SignalMask mask;
} SignalAction;

typedef struct Launch {
    struct Launch *next_free;
    uintptr_t routine;
    uintptr_t argument;
} Launch;

typedef struct Functions {
    Frame *unknown_callers;
    SignalAction our_action;
    SignalAction earlier_action;
    bool threads_unwatched;         /* the program can start threads without passing a redirect */
    const char *is_single_threaded; /* glibc's flag, or null */
    uintptr_t watched[WATCHED_CAPACITY];
    Launch *free_launches;
    uint64_t exec_tried_at;
    Rule *rule_buckets[RULE_BUCKETS];
} Functions;

#define FUNCTIONS (PROCESS->functions)

/* Other threads may be running in these pages, so they stay executable throughout. */
static inline bool text_open(Range range) {
    return MAY_PATCH && protect(range, PROT_READ | PROT_WRITE | PROT_EXEC);
}

static inline void text_close(Range range) {
    protect(range, PROT_READ | PROT_EXEC);
}

/* In each machine's assembly. */
#pragma GCC visibility push(hidden)
extern void __instrument_hooks_end(void);
extern void __instrument_redirects(void);
extern void __instrument_thread_entry(void);
extern void __instrument_signal_return(void);
#pragma GCC visibility pop
