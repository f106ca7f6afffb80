/* The functions module: hooks that time calls, demotion of hot tiny functions to counters, and a
 * sampler for all that is not timed. docs/how-it-works.md explains the method. */
#pragma once

#include "core/core.h"
#include "hooks_layout.h"

enum { LONGEST_SLED = 32, SIGNAL_COUNT = 64 };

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
    CfaRule cfa : 8;
    FpRule fp : 8;
    int32_t cfa_offset;
    int32_t fp_offset;
    int32_t return_offset; /* 0: it is still in the link register */
} UnwindStep;

/* All that is known about one code address. It never changes once it is in its object's table. */
typedef struct Rule {
    struct Rule *next;
    uint64_t address; /* in the object's file */
    Frame *frame;
    UnwindStep step;
} Rule;

/* The registers that a stack walk follows. */
typedef struct {
    uintptr_t pc;
    uintptr_t sp;
    uintptr_t fp;
    bool interrupted; /* pc is the next instruction to run, not a return address */
    uintptr_t link;   /* the link register, which only interrupted code has; else 0 */
} Registers;

#define AS_INDEX(name, ...) WATCH_##name,
typedef enum { BASIC_FUNCTIONS(AS_INDEX) WATCH_GO_EXIT, DERIVED_FUNCTIONS(AS_INDEX) } Watch;

/* What a new thread is to run, on its way from the thread that starts it. */
typedef struct NewThread {
    struct NewThread *next;
    bool is_taken;
    SignalMask blocked_with_bus_errors;
    unsigned long clone_flags; /* these two are for clone() only */
    uintptr_t stack_top;
    uintptr_t routine;
    uintptr_t argument;
} NewThread;

typedef struct Functions {
    Frame *unknown_callers;

    bool may_sample;
    SignalAction sampler_action;
    SignalAction libc_action;

    bool leaves_signal_stacks; /* to Go or Valgrind: see handlers.c */
    bool forwards_signals;     /* see handlers.c */
    void (*forwarder)(int, siginfo_t *, void *);
    SignalAction program_actions[SIGNAL_COUNT];

    const char *is_single_threaded; /* glibc's flag, or null */
    int *(*errno_location)(void);
    uintptr_t originals[REDIRECT_COUNT]; /* where each stub goes on to */
    bool is_detoured[REDIRECT_COUNT];
    Range detours;
    Range detoured_code; /* libc's, until fork_costs.c has dealt with it */
    uint64_t hints_taken;
    NewThread *new_threads;
    uint64_t exec_tried_at;
} Functions;

#define FUNCTIONS (PROCESS->functions)

/* Other threads may be running in these pages, so they stay executable throughout. */
static inline bool code_make_writable(Range range) {
    return MAY_PATCH && protect(range, PROT_READ | PROT_WRITE | PROT_EXEC);
}

static inline void code_make_read_only(Range range) {
    protect(range, PROT_READ | PROT_EXEC);
}

static inline Range function_range(const Frame *function) {
    uintptr_t start = function->object->bias + function->address;
    return (Range){start, start + function->size};
}

/* For a wrapper that fails as libc's function would. */
static inline int fail_with(int error) {
    if (FUNCTIONS->errno_location) {
        *FUNCTIONS->errno_location() = error;
    }
    return -1;
}

/* In each machine's assembly. */
#pragma GCC visibility push(hidden)
extern void __instrument_hooks_end(void);
extern void __instrument_redirects(void);
extern void __instrument_thread_entry(void);
extern void __instrument_forwarder(int number, siginfo_t *info, void *context);
#pragma GCC visibility pop

/* From static.S, which only a static program has. */
extern const uintptr_t __instrument_static_functions[] __attribute__((weak, visibility("hidden")));

static inline uintptr_t static_function(Watch basic) {
    return __instrument_static_functions ? __instrument_static_functions[basic] : 0;
}

/* Go's runtime has this, and exports it. Only an image's constructor may use it. */
extern const char _cgo_topofstack[] __attribute__((weak));
