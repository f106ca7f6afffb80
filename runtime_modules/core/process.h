/* The state that all the images (the program and its libraries) of one process share. The first
 * image to load makes it, in process.c. */
#pragma once

#include "common.h"
#include "file.h"
#include "instrument_core.h"
#include "memory.h"
#include "objects.h"
#include "threads.h"

/* Images share a state only if they have the same version. Raise it with any change to a structure
 * in core's headers or in the functions module's. */
#define STATE_VERSION 9

enum { SYSTEM_CALL_LIMIT = 512, MODULE_SLOTS = 16 };

/* Where a module that is compiled with core keeps its own state and hook: see modules.c. */
typedef struct {
    uint64_t id; /* a constant that the module chooses; 0 in a free slot */
    void *state;
    /* Says which path below one of the module's open regions is running now, or returns null if it
     * cannot tell. A stack walk asks this of a region that lacks unwind tables and whose activation
     * has a `context`. The hook may be null. It runs in signal handlers, and must be resident. */
    Node *(*find_running_node)(const Activation *region, bool is_sample);
} ModuleSlot;

/* The state of a process. */
typedef struct Process {
    uint64_t version;     /* STATE_MARK, by which the state can be recognised in memory */
    InstrumentCore table; /* for modules that are compiled by themselves */
    ThreadBlock *base_block;
    size_t base_counter_bytes; /* the base block's inline counters; 0 if it has none mapped */
    Mode mode;
    int pid;

    /* Forks: see forks.c. `*unforked` is false in a child that has not yet noticed its fork. It
     * lies on a page that the kernel wipes, or, until there is a thread, is `always_true`. */
    bool *unforked;
    bool always_true;
    uint32_t generation;       /* the number of forks between the first process and this one */
    ForkRecord *fork;          /* null in the first process */
    bool pid_is_foreign;       /* it is in another PID namespace than the first process */
    bool children_are_foreign; /* its children will be */

    bool can_populate;          /* the kernel has MADV_POPULATE_READ */
    bool is_emulated;           /* as by QEMU */
    bool wakes_dormant_images;  /* INSTRUMENT_MODE is set */
    bool follows_other_release; /* another release is recording already: see releases.c */
    bool is_debugged;
    bool wipes_on_fork; /* MADV_WIPEONFORK works */
    bool has_stopped;   /* recording has stopped for good: see stop.c */
    int lock;
    char ***environment; /* the address of libc's `environ`, or null */
    Allocator allocator;
    /* A bit for each system call for which a seccomp filter would kill the program. */
    uint64_t forbidden_calls[SYSTEM_CALL_LIMIT / 64];

    /* The clock: see clock.c. A name that ends in q32 is a ratio times 2^32. */
    uint64_t first_ticks;
    uint64_t first_ns;
    uint64_t calibrated_at;
    uint64_t tick_ns_q32;  /* nanoseconds in a tick */
    uint64_t ns_ticks_q32; /* ticks in a nanosecond */

    File file;
    Property *properties;
    TimelineRecord *timeline; /* null unless the run has one */
    uint32_t live_images;     /* those whose destructors have not yet run */

    Object *objects;
    uint64_t no_search_before; /* the tick before which object_at() does not read the maps again */
    Frame *root_frame;
    Frame *overflow_frame;     /* holds new call paths once the tree is full */
    uint32_t counter_segments; /* a bit for each segment of inline counters that is in use */
    size_t counter_bytes;      /* the room for inline counters that all threads have */
    size_t wide_bytes_given;   /* the room for wide counters, summed over the threads */
    uint32_t node_count;       /* this and the next are of the first process */
    uint32_t address_count;
    uint32_t kept_call_count; /* see slow_calls.c */

    Activation no_call; /* the innermost call that the base block shows: see binding_register.c */
    Thread *threads;
    Thread *reuse_cursor; /* where the search for an ended thread's state goes on */
    uint32_t thread_count;
    size_t signal_stack_bytes;
    uintptr_t first_stack_top;
    uintptr_t entry_stack_pointer; /* 0 unless the program has no libc: see Image */
    bool has_unseen_threads;       /* threads may exist whose start the runtime did not see */

    bool has_started_threads; /* even if none of them has a state yet */
    unsigned thread_end_key;  /* a pthread key: see thread_ends.c */
    int (*set_thread_end_key)(unsigned key, const void *value); /* pthread_setspecific, or null */
    uintptr_t shared_pointers[8]; /* that several threads have at once: see binding_table.c */

    char **death_request; /* these two are for death_time.c */
    char *death_entry;

    Lock **locks; /* a hash table by address, or null: see locks.c */
    bool has_too_many_locks;
    LockGate lock_gate;

    /* These are for run_queue.c. */
    bool lacks_run_queue;        /* /proc does not have the figure */
    bool sees_descriptors_close; /* before_descriptor_closes() is called whenever one does */
    bool is_reading_run_queue;
    uint64_t run_queue_read_at;
    uint64_t descriptor_closed_at;
    uint64_t preempted; /* ticks, of all threads */

    /* These belong to the functions module, which shares core's hot paths. */
    uint32_t functions_called; /* this and the next are for its demotion.c */
    uint64_t cost_paid_at;
    struct Functions *functions;
    /* Each of its hooks may be null. This one runs on a thread that has just got its state. */
    void (*thread_started)(Thread *, bool is_inherited);
    /* Takes the inline counters out of the code, and returns whether it could. Needs the lock. */
    bool (*remove_inline_counters)(void);
    /* Runs in the parent, before a fork. */
    void (*before_fork)(void);
    /* Walks the stack to find the call path under which a region opens. */
    Node *(*find_caller)(Thread *, uintptr_t frame_pointer, uintptr_t stack_address);

    ModuleSlot modules[MODULE_SLOTS]; /* for all other modules */

    Object scratch_object;         /* describes the object that is being registered */
    char program[KEY_CAPACITY];    /* the program's name */
    char run[KEY_CAPACITY];        /* the run's name: see runs.c */
    char path[PATH_CAPACITY];      /* of the profile file */
    char fork_path[PATH_CAPACITY]; /* see table_profile_path() */
    char root[PATH_CAPACITY];      /* what the program gave to chroot */
    /* For reading /proc/self/maps, and for other long text. Needs the lock. */
    char maps_buffer[2 * PATH_CAPACITY];
} Process;
