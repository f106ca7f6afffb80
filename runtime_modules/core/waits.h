/* What the runtime knows about a thread's time off the processor: how the kernel has scheduled it
 * (schedule.c), the calls in which it waits (waits.c), and the locks that it waits for (locks.c).
 */
#pragma once

#include "common.h"
#include "format.h"
#include "tree.h"

enum { NESTED_WAITS = 3, WAIT_SITE_SLOTS = 16, LOCK_BUCKETS = 256 };

/* The kernel's figures for a thread, as they were when they were last read. */
typedef struct {
    uint64_t cpu_ns;
    uint64_t cpu_read_at;            /* the tick of that reading */
    uint64_t asked_at;               /* the last tick at which it was checked for waiting */
    uint64_t switch_seen_at;         /* the last tick at which the counts below had grown */
    uint64_t intervals_without_wait; /* long intervals since it last waited */
    uint64_t sleeps;                 /* voluntary context switches */
    uint64_t preemptions;            /* involuntary ones */

    /* These two come from intervals without a sleep, and give a preemption's usual length. */
    uint64_t timed_preemptions;
    uint64_t timed_preemption_ticks;

    /* These are for run_queue.c. */
    uint64_t queued_ns;         /* its time in the run queue, or 0 before the first reading */
    uint64_t preempted_since;   /* ticks, since that reading */
    uint64_t wake_weight_since; /* the weight of its waits since then */
} Schedule;

/* A lock that some thread has waited for, or another object to wait on. */
typedef struct Lock {
    struct Lock *next; /* in its bucket */
    uintptr_t address;
    uint32_t id;             /* of its record */
    uint64_t account;        /* the waiting that no holder has been charged with yet */
    WaitRecord *last_holder; /* the place at which it was last released with waiters, or null */
} Lock;

/* What the wrappers of locks look at first: see functions/lock_wrappers.c. */
typedef struct {
    const void *base_block;               /* the process's, or null while it must not be used */
    bool was_contended[CONTENTION_FLAGS]; /* by a hash of the lock's address */
} LockGate;

/* A call in progress that may wait. */
typedef struct {
    /* An address in the stack frame of the wrapper that will see the call return. 0 if none will:
     * the wait then ends at the thread's next event. */
    uintptr_t stack_address;
    Node *timed; /* these two are the nodes that `place` has the numbers of */
    Node *leaf;
    WaitPlace place;
    Lock *lock; /* null unless the thread is counted among this lock's waiters */
    uintptr_t argument;
    uintptr_t released_lock;
    uint64_t started_at;
    bool has_waited; /* and so is in its record's count */
    uint8_t call;    /* this and the next two are for functions/named_waits.c */
    bool may_repeat;
    struct WaitSite *site;
} Wait;

/* A thread's calls that may wait. They nest if one runs the program's code, as OpenMP's do. */
typedef struct {
    size_t depth;
    size_t free_tries; /* in a row: see functions/lock_wrappers.c */
    /* The site of the last call, if that has ended and open[0] and the file still describe it. */
    struct WaitSite *quiet_site;
    Wait open[NESTED_WAITS];
    struct WaitSite *sites[WAIT_SITE_SLOTS]; /* see functions/wait_sites.c */
} Waits;
