/* What the files of the functions module share. docs/how-it-works.md explains the method.
 *
 * A hook is a routine that the compiler makes each function call on entry and on exit. A site is
 * the few instructions in the function that call the hook. Clang leaves room for a site, which XRay
 * calls a sled. A function is in one of three states:
 *
 *     timed      the hooks count and time each call, under its call path (hooks.c)
 *     demoted    it is too small to time, so the entry hook only counts (demotion.c)
 *     patched    it is demoted, and its site is now an inline counter (patching.c)
 *
 * The time of untimed code comes from samples (sampler.c), each of which walks the stack
 * (walk.c). */
#pragma once

#include "core/core.h"
#include "hooks_layout.h"

enum { LONGEST_SLED = 32 /* bytes */, SIGNAL_COUNT = 64 };

/* The kinds of sled that the module uses, with XRay's numbers. */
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

/* Says where a function keeps its caller's frame pointer (FP). */
typedef enum { FP_UNCHANGED, FP_NEAR_CFA, FP_NEAR_FP, FP_LOST } FpRule;

/* Says how to get from the registers at one instruction to those of the function's caller. */
typedef struct {
    CfaRule cfa : 8;
    FpRule fp : 8;
    int32_t cfa_offset;
    int32_t fp_offset;
    int32_t return_offset; /* from the CFA; 0 if the address is still in the link register */
} UnwindStep;

/* Where an instruction calls or jumps to. Both are 0 if that depends on a register. */
typedef struct {
    uintptr_t target;
    uintptr_t slot; /* or else the word from which it loads the target */
} Branch;

/* The same past the PLT, in a form that holds wherever the object is loaded: see tail_sites.c. */
typedef struct {
    uint64_t address : 63; /* in the object's file, or 0 if it is unknown */
    uint64_t is_slot : 1;  /* the word at that address has the target */
} Destination;

/* The unwinding rule for one code address, and the function that the address is in. A rule never
 * changes once it is in its object's table. */
typedef struct Rule {
    struct Rule *next;
    uint64_t address; /* in the object's file */
    Frame *frame;
    UnwindStep step;
    Destination called; /* if this is the last byte of a call */
} Rule;

/* The registers that a stack walk follows. */
typedef struct {
    uintptr_t pc;
    uintptr_t sp;
    uintptr_t fp;
    bool interrupted; /* pc is the next instruction to run, not a return address */
    uintptr_t link;   /* the link register, which only interrupted code has; else 0 */
} Registers;

enum { TRAIL_CAPACITY = 24 };

/* The return addresses that a stack walk has read, and where it read them. While they are all still
 * there, another walk from the same place would find the same path. */
typedef struct {
    uintptr_t start; /* the stack pointer at which the walk began */
    size_t length;   /* more than TRAIL_CAPACITY if the trail cannot stand for the walk */
    struct {
        uint32_t distance; /* from `start` */
        uint32_t low_bits; /* of the return address */
    } marks[TRAIL_CAPACITY];
} Trail;

/* Notes that the return address `address` lies at `slot`. */
static inline void trail_add(Trail *trail, uintptr_t slot, uintptr_t address) {
    if (trail->length >= TRAIL_CAPACITY || slot - trail->start > UINT32_MAX) {
        trail->length = TRAIL_CAPACITY + 1;
        return;
    }
    trail->marks[trail->length].distance = (uint32_t)(slot - trail->start);
    trail->marks[trail->length].low_bits = (uint32_t)address;
    trail->length++;
}

/* Numbers the watched functions of watched.h. All but the derived ones may get detours. */
#define AS_INDEX(name, ...) WATCH_##name,
/* clang-format off */
typedef enum {
    BASIC_FUNCTIONS(AS_INDEX)
    WATCH_GO_EXIT,
    WAIT_FUNCTIONS(AS_INDEX)
    OPENMP_FUNCTIONS(AS_INDEX)
    DERIVED_FUNCTIONS(AS_INDEX)
} Watch;
enum {
    FIRST_WAIT = WATCH_GO_EXIT + 1,
    FIRST_OPENMP = FIRST_WAIT WAIT_FUNCTIONS(COUNT_ONE),
    FIRST_DERIVED = FIRST_OPENMP OPENMP_FUNCTIONS(COUNT_ONE),
};
/* clang-format on */

/* So many objects can have detours: libc, an older glibc's libpthread, OpenMP's library, and Go.
 * The heap module adds its own for libc and for the program. */
enum { DETOURED_OBJECTS = 6 };

/* Carries what a new thread is to run from the thread that starts it: see new_threads.c. */
typedef struct NewThread {
    struct NewThread *next;
    bool is_taken;                      /* its thread has not yet read it */
    SignalMask blocked_with_bus_errors; /* inherited from the parent: see handlers.c */
    unsigned long clone_flags;          /* this and the next are 0 unless clone() started it */
    uintptr_t stack_top;
    uintptr_t routine;
    uintptr_t argument;
} NewThread;

/* The module's state, which all the images of a process share. */
typedef struct Functions {
    Frame *unknown_callers; /* stands for the frames that a stack walk could not reach */

    /* For sampler.c. */
    bool may_sample;
    SignalAction sampler_action;
    SignalAction libc_action; /* what libc or the program has set for the sampler's signal */

    /* For handlers.c. */
    bool leaves_signal_stacks; /* Go or Valgrind manages them */
    bool forwards_signals;     /* the forwarder stands in for the program's handlers */
    void (*forwarder)(int, siginfo_t *, void *);
    SignalAction program_actions[SIGNAL_COUNT]; /* what the forwarder stands in for */

    const char *is_single_threaded; /* glibc's flag, or null */
    int *(*errno_location)(void);

    /* For redirects.c. Both arrays are indexed by Watch. */
    uintptr_t originals[REDIRECT_COUNT]; /* the code that each stub goes on to */
    bool is_detoured[REDIRECT_COUNT];
    uintptr_t first_stub;
    Range detours[DETOURED_OBJECTS]; /* the pages that hold each object's detours */
    Range detoured_code; /* libc's code, until fork_costs.c has unmapped its unchanged pages */

    /* The resident code, whose frames stack walks leave out. */
    Range wrappers;
    bool wrappers_have_tables; /* they are not in a copy, so they can be unwound */

    Frame *wait_frames[FIRST_DERIVED]; /* by Watch: see named_waits.c */

    uint64_t hints_taken;   /* the header's hint_count when fork_costs.c last read the hints */
    NewThread *new_threads; /* a pool that only grows */
    uint64_t exec_tried_at; /* the tick of the program's last call of exec */

    /* The heap module builds on this one. Its state is null while it sleeps. */
    struct Heap *heap;
    bool has_heap_decision;
} Functions;

#define FUNCTIONS (PROCESS->functions)

/* Lets the runtime change this code, and returns false if that is not allowed. Other threads may be
 * running in these pages, so they stay executable throughout. */
static inline bool code_make_writable(Range range) {
    return MAY_PATCH && protect(range, PROT_READ | PROT_WRITE | PROT_EXEC);
}

/* Undoes code_make_writable(). */
static inline void code_make_read_only(Range range) {
    protect(range, PROT_READ | PROT_EXEC);
}

/* Returns where a function's code is in memory. */
static inline Range function_range(const Frame *function) {
    uintptr_t start = function->object->bias + function->address;
    return (Range){start, start + function->size};
}

/* Returns whether an address is that of a hook, in any of this image's copies of the runtime. */
static inline bool is_hook(uintptr_t address, HookKind kind) {
    const Image *copy = IMAGE.object ? IMAGE.object->image : &IMAGE; /* a dormant one has no list */
    while (copy && copy->hooks[kind] != address) {
        copy = copy->next_copy;
    }
    return address && copy; /* a copy that is still starting has zeros */
}

/* Returns whether an address is inside the hooks' assembly. `object` has the address, or is null.
 */
static inline bool is_in_hooks(const Object *object, uintptr_t address) {
    const Image *copy = object ? LOAD_ACQUIRE(object->image) : NULL;
    while (copy && !within(copy->hook_code, address)) {
        copy = copy->next_copy;
    }
    return copy != NULL;
}

/* Sets errno and returns -1, so that a wrapper fails as libc's function would. */
static inline int fail_with(int error) {
    if (FUNCTIONS->errno_location) {
        *FUNCTIONS->errno_location() = error;
    }
    return -1;
}

/* caller_stubs.c defines these two, which files before it call. This one returns the end of the
 * site that has jumped to a stub, or 0 if `pc` is in no stub. */
static uintptr_t site_end_for_stub(uintptr_t pc);
/* Gives the pair that the running entry hook has just counted a stub, if that is worth it. */
static void caller_stub_offer(const Thread *thread, Frame *function, const uintptr_t *hook_stack);

/* Each processor's assembly defines these. */
#pragma GCC visibility push(hidden)
extern void __instrument_hooks_start(void);
extern void __instrument_hooks_end(void);
extern void __instrument_redirects(void);
extern void __instrument_thread_entry(void);
extern void __instrument_forwarder(int number, siginfo_t *info, void *context);
#pragma GCC visibility pop

/* static.S defines this table, and only a static program is linked with that file. */
extern const uintptr_t __instrument_static_functions[] __attribute__((weak, visibility("hidden")));

/* Returns the address of a watched function in a static program, or else 0. */
static inline uintptr_t static_function(Watch index) {
    return __instrument_static_functions ? __instrument_static_functions[index] : 0;
}

/* This symbol exists if the process has Go's runtime. Only an image's constructor may use it. */
extern const char _cgo_topofstack[] __attribute__((weak));
