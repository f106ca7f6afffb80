/* The structures of the profile file, as docs/reference/file-format.md specifies them.
 *
 * The file is mapped, so every store lands in it at once, and a process may be killed between any
 * two instructions. So whatever makes a record or an entry visible is stored last. */
#pragma once

#include <stdint.h>

#include "layout.h"

#define FORMAT_MAGIC "INSTPROF"
#define FORMAT_SUFFIX ".iprof"

enum { FORMAT_VERSION = 3, RECORD_ALIGNMENT = 8, BUILD_ID_CAPACITY = 32, HINT_CAPACITY = 31 };

/* Adaptive mode stops timing hot tiny functions, and only counts them. Exact mode times all.
 * Callers mode is adaptive, and also counts every call by its caller. */
typedef enum { MODE_OFF, MODE_ADAPTIVE, MODE_EXACT, MODE_CALLERS } Mode;

/* A process that was killed still seems to be running. One that called exec is replaced. */
typedef enum { STATE_RUNNING, STATE_EXITED, STATE_REPLACED } ProcessState;

/* What the reader should warn about. Bit 5 was used in version 1. */
typedef enum {
    WARNING_RECORDS_LOST = 1 << 0,
    WARNING_PATHS_FOLDED = 1 << 1,
    WARNING_NO_SAMPLER = 1 << 2,
    WARNING_NO_PATCHING = 1 << 3,
    WARNING_NO_HOOKS = 1 << 4,
    WARNING_OLD_KERNEL = 1 << 6,
    WARNING_DEBUGGED = 1 << 7,
    WARNING_OTHER_RELEASE = 1 << 8,  /* an image of another release could not record */
    WARNING_NO_LIBC = 1 << 9,        /* so the runtime does not see the program end */
    WARNING_TIMELINE_FULL = 1 << 10, /* a thread found no free page */
} Warning;

/* Why a process stopped recording before its end. */
typedef enum {
    STOP_FILE_CANNOT_GROW = 1,
    STOP_FILE_EMPTIED,
    STOP_OUT_OF_MEMORY,
    STOP_SECCOMP,
    STOP_GS_TAKEN,
    STOP_CLOCK_TAKEN,
    STOP_OTHER_RELEASE, /* another release was recording already */
    STOP_GUARDED_STACK, /* aarch64's guarded control stack is on */
} StopCause;

/* A place in the file, in units of RECORD_ALIGNMENT. 0 is none. */
typedef uint32_t FileLink;

/* The start of the file. The first process shares the file with all that it forks, so the fields
 * from `used` on are changed with atomic operations. */
typedef struct {
    char magic[8];
    uint32_t version;
    uint32_t header_size;
    uint64_t file_size;
    uint32_t state; /* of the first process */
    uint32_t warnings;
    uint32_t mode;
    uint32_t pid;
    uint64_t started_ns;    /* since 1970 */
    uint64_t tick_ns_q32;   /* nanoseconds in a tick, times 2^32 */
    uint64_t sample_period; /* in nanoseconds */

    uint64_t used;       /* where the records end */
    uint32_t stop_cause; /* of the first process that stopped */
    uint32_t stop_error; /* an errno, or 0 */
    uint64_t stopped_after_ns;
    uint64_t forked; /* the number of forked processes */

    uint64_t first_tick; /* this and the next are one moment near the start, on two clocks */
    uint64_t first_ns;   /* CLOCK_MONOTONIC */
    uint64_t inode;      /* of this file, which tells it from a copy: see death_time.c */
    uint32_t death_word; /* the kernel writes here when it kills the first process */

    /* The rest means nothing to a reader. Each count is the last number given out. */
    uint32_t lock_count;
    uint32_t object_count;
    uint32_t frame_count;
    uint32_t thread_count;
    uint32_t counter_count;
    uint32_t fork_count;
    uint32_t fork_cursor; /* where the search for a ForkRecord to take over goes on */
    FileLink index;       /* see index.c */
    uint32_t wide_counter_count;
    uint64_t hint_count; /* see functions/fork_costs.c */
    uint64_t hints[HINT_CAPACITY];
} FileHeader;

typedef enum {
    RECORD_FREE = 1,
    RECORD_PROPERTY,
    RECORD_OBJECT,
    RECORD_FRAME,
    RECORD_THREAD,
    RECORD_NODES,
    RECORD_SAMPLES,
    RECORD_COUNTERS,
    RECORD_MODULE,
    RECORD_COUNTS,
    RECORD_FORK,
    RECORD_FORK_MODULE,
    RECORD_INDEX,
    RECORD_ADDRESSES,
    RECORD_WAITS,
    RECORD_LOCK,
    RECORD_LATENCIES,
    RECORD_SLOW_CALLS,
    RECORD_TIMELINE,
    RECORD_TIMELINE_PAGES,
    RECORD_LISTED_CALLS,
    RECORD_CALLERS,
    RECORD_CALLER_COUNTER,
} RecordType;

/* Starts each record. It is one aligned word, so that one store turns free space into a record. */
typedef union {
    struct {
        uint32_t type;
        uint32_t size; /* with this header */
    };
    uint64_t word;
} RecordHeader;

/* A program or a library. */
typedef struct {
    uint32_t id;
    uint32_t build_id_size;
    uint8_t build_id[BUILD_ID_CAPACITY];
    /* then the path */
} ObjectRecord;

typedef enum {
    FRAME_COUNTED = 1 << 0, /* its calls are counted; other frames are only seen in stack walks */
    FRAME_DEMOTED = 1 << 1, /* it was too small to time, and from then on was only counted */
    FRAME_WATCHED = 1 << 2, /* the user wants it timed, however small it is */
} FrameFlag;

/* A function, or a frame that a module names. */
typedef struct {
    uint32_t id;
    uint32_t object; /* 0 for a named frame */
    uint64_t address;
    uint32_t flags;
    uint32_t counter; /* the number of its inline counter, or 0 */
    /* Calls that are in no thread's tree, such as those of a handler that interrupted a hook. */
    uint64_t shared_calls;
    uint32_t wide_counter; /* a second inline counter: see counters.c */
    uint32_t
        first_calls; /* how many of its first calls are listed. This means nothing to a reader */
    /* then, for a named frame, its kind and its name */
} FrameRecord;

/* A place in a function's code, as the distance from the function's start plus one. 0 is none. */
typedef int32_t CodeOffset;

/* A lock that was waited for, or another object to wait on that may have a symbol. */
typedef struct {
    uint32_t id;
    uint32_t object;  /* the one whose data holds it, or 0 */
    uint64_t address; /* in that object's ELF file, or else in memory. 0 stands for many locks */
} LockRecord;

/* Says where a thread waits, and for what. */
typedef struct {
    uint32_t timed;       /* the node of its innermost timed call */
    uint32_t leaf;        /* the node of the function that makes the call */
    CodeOffset call_site; /* in that function */
    uint32_t call;        /* a frame that names the function called, or 0 if none was seen */
    uint32_t lock;        /* a LockRecord, or 0 */
    uint32_t is_holder;   /* 1 if the call releases the lock, and it is others that have waited */
} WaitPlace;

/* All of a thread's waits in one place. */
typedef struct {
    WaitPlace place;
    uint64_t count;   /* the calls that did wait */
    uint64_t blocked; /* ticks asleep, and then in the run queue. The timed node has them too */
    uint64_t elapsed; /* for a lock: ticks in those calls, or for its holder in others' calls */
    uint64_t weight;  /* its share of the delays in waking: see run_queue.c */
} WaitRecord;

/* Says where a thread stands now. */
typedef struct {
    uint64_t moved_at;   /* the tick at which `node` last changed */
    uint32_t node;       /* of its innermost timed call */
    uint32_t sampled;    /* the node of its last sample */
    uint64_t sampled_at; /* the tick of that sample */
    uint64_t charged_at; /* its tree has its time up to this tick or `moved_at`, the later one */

    uint64_t wait_started_at; /* 0 unless it is in a call that may wait. It is stored last */
    WaitPlace wait;
    uint64_t wait_argument; /* that call's lock, descriptor or process */
    uint64_t released_lock; /* the mutex that a wait on a condition has let go of */

    uint32_t has_ended;
    uint32_t held_count;
    uint64_t held[HELD_LOCK_CAPACITY]; /* the addresses of the locks that it holds */
} Position;

/* A thread, or several that ran in turn. */
typedef struct {
    uint32_t id;
    uint32_t tid;
    uint64_t use_count; /* threads that have used this record in turn */
    char name[16];
    uint32_t fork;       /* 0: it belongs to the first process */
    uint32_t node_count; /* the numbers that its blocks of nodes have taken */
    /* It spent `wake_delay` ticks in the run queue after waits of this total weight. */
    int64_t wake_delay;
    uint64_t wake_weight;
    Position position;
    uint64_t speed_ticks; /* the sum of this many timings of a fixed loop: see speed.c */
    uint64_t speed_loops;
} ThreadRecord;

typedef enum {
    FORK_HAS_MODULES = 1 << 0,    /* it has modules' records, which no other process can continue */
    FORK_PID_IS_FOREIGN = 1 << 1, /* its pid is from another namespace than the first process's */
} ForkFlag;

/* A forked process, or several that ran in turn. */
typedef struct {
    uint32_t id;
    uint32_t pid;
    uint32_t state;
    uint32_t killed;     /* earlier processes that did not reach their end */
    uint64_t started_ns; /* since the machine booted */
    uint64_t use_count;  /* processes that have used this record in turn */

    /* The rest means nothing to a reader. */
    uint32_t flags;
    uint32_t node_count;
    FileLink index;
    uint32_t owner; /* its pid, or 0 once that process is sure to write no more */
    uint32_t address_count;
    uint32_t unused;
} ForkRecord;

/* Comes before the entries in a block of a thread's nodes, samples, waits, counts and so on. */
typedef struct {
    uint32_t thread;
    uint32_t first; /* the number of the first entry */
} BlockRecord;

/* A call path. */
typedef struct {
    uint32_t parent;
    uint32_t frame_id; /* stored last; 0: unused */
    uint64_t calls;
    uint64_t ticks;   /* while this was the innermost timed frame */
    uint64_t waiting; /* the part of those spent off the processor */
    /* The lowest and the highest place in the parent's function from which it was called. */
    CodeOffset first_call_site;
    CodeOffset last_call_site;
} NodeRecord;

/* Samples that found the thread in `leaf` while `timed` was its innermost timed frame. */
typedef struct {
    uint32_t timed;
    uint32_t leaf;
    uint64_t count; /* 0: unused */
} Sample;

/* Samples that found the thread at one instruction of a node's function. */
typedef struct {
    uint32_t node;
    CodeOffset instruction;
    uint64_t count; /* 0: unused */
} AddressSample;

/* The calls of one function that were to return to another. The three ids are of frames. */
typedef struct {
    uint32_t callee;
    uint32_t caller;
    /* If this is 0, the count is of all such calls. Otherwise it is of those among them that this
     * function made, as tail calls. */
    uint32_t tail_caller;
    uint32_t unused;
    uint64_t count; /* 0: unused */
} CallerCount;

/* Names the inline counters for more calls of one function by another, which are in no other
 * count. */
typedef struct {
    uint32_t callee;
    uint32_t caller;
    uint32_t counter; /* this and the next are as in a FrameRecord */
    uint32_t wide_counter;
} CallerCounterRecord;

/* A call that is in no LatencyRow: one of its frame's first, or a thread's latest. */
typedef union {
    struct {
        uint32_t frame_id; /* 0: unused */
        uint32_t ticks;
    };
    uint64_t word;
} ListedCall;

/* A thread's calls of one frame whose durations lay in one octave. A call of t ticks is counted in
 * the bucket b for which (t + LATENCY_BUCKETS) >> octave is LATENCY_BUCKETS + b. */
typedef struct {
    uint32_t frame_id; /* 0: unused */
    uint32_t octave;
    uint64_t longest;     /* in ticks */
    uint64_t unseen_ends; /* calls whose end is an estimate: see jumps.c */
    uint32_t counts[LATENCY_BUCKETS];
} LatencyRow;

typedef enum {
    ACTIVITY_CALL = 1,
    ACTIVITY_CPU,
    ACTIVITY_SAMPLE, /* on a processor too, but its ticks are those between two samples */
    ACTIVITY_BLOCKED,
    ACTIVITY_RUNNABLE,
    ACTIVITY_DEVICE, /* another processor worked for the thread */
} ActivityKind;

/* Says what a thread did, and where. */
typedef struct {
    uint32_t kind;
    uint32_t node;
    uint32_t call; /* this and the next are as in a WaitPlace. For a device, this is its frame */
    uint32_t lock;
} Activity;

/* Some of the time of one call. */
typedef struct {
    uint64_t ticks; /* 0: unused */
    Activity activity;
} CallPart;

enum { SLOW_CALL_PARTS = 6 };

/* One of a thread's slowest calls of a frame, in the run or lately: see slow_calls.c. */
typedef struct {
    uint64_t ticks; /* stored last; 0: unused */
    uint64_t started_at;
    uint32_t node;
    uint32_t tid;
    CallPart parts[SLOW_CALL_PARTS]; /* the largest, in no order */
} SlowCall;

/* The ring is 32 MiB when all its segments exist. */
enum { TIMELINE_SEGMENTS = 128, TIMELINE_SEGMENT_PAGES = 64, TIMELINE_PAGE_SPANS = 127 };

/* A call, a wait or a device's work, from one tick to another. */
typedef struct {
    uint64_t started_at; /* 0: unused */
    uint64_t ended_at;   /* 0 for a call in progress */
    Activity activity;
} Span;

/* Spans of one thread: see timeline.c. */
typedef struct {
    uint32_t thread;
    uint32_t pid;
    uint32_t tid;
    uint32_t
        sequence;  /* among the pages that this thread has filled, from 1. 0: calls in progress */
    uint32_t used; /* spans */

    /* The rest of this header means nothing to a reader. */
    uint32_t is_held;
    uint32_t filling; /* for calls in progress: 1 + the number of the thread's other page, or 0 */
    uint32_t unused;
    Span spans[TIMELINE_PAGE_SPANS];
} TimelinePage;

/* Says that the run has a timeline. Its fields mean nothing to a reader. */
typedef struct {
    uint64_t pages_taken;
    FileLink segments[TIMELINE_SEGMENTS]; /* records of TIMELINE_SEGMENT_PAGES pages each */
} TimelineRecord;

/* An entry of an index, by which a forked process finds records: see index.c. */
typedef struct {
    uint64_t key;
    FileLink next[4];
    FileLink value;
    uint32_t number; /* of the entry at `value`, if that is a node */
} IndexRecord;
