/* The heap module's records in the profile file, as docs/reference/file-format.md specifies
 * them. */
#pragma once

#include <stdint.h>

#define HEAP_MODULE_NAME "heap"

typedef enum { HEAP_RECORD_PROCESS = 1, HEAP_RECORD_PATHS, HEAP_RECORD_FORK_PATH } HeapRecordKind;

/* What the reader must know about how a process's heap was watched. */
typedef enum {
    /* With one of these five, nothing was recorded. */
    HEAP_UNSUPPORTED = 1 << 0, /* on this processor or system */
    HEAP_NO_ALLOCATOR = 1 << 1,
    HEAP_CANNOT_WATCH = 1 << 2,
    HEAP_UNDER_VALGRIND = 1 << 3,
    HEAP_NO_MEMORY = 1 << 4,

    HEAP_MISSES_RELEASES = 1 << 5, /* so it is not known what is live */
    HEAP_MISSES_NEW = 1 << 6,
    HEAP_MISSES_MAPPINGS = 1 << 7,
    HEAP_MISSES_CALLS = 1 << 8, /* some came from a signal handler, or a thread without a state */
    HEAP_LOST_BLOCKS = 1 << 9,  /* there was no memory to note them in */

    HEAP_IS_PROFILED = 1 << 10, /* the allocator has hooks, so the compiler may have inlined it */
    HEAP_SAW_REUSE = 1 << 11, /* an allocator other than libc's gave out a block that seemed live */
} HeapFlag;

/* Each process has one of these, which forked processes that ran in turn share. */
typedef struct {
    uint32_t kind; /* stored last */
    uint32_t flags;
    uint64_t peak;        /* the most bytes that were live at once, added up over those processes */
    uint32_t latest_path; /* a FileLink to a HeapForkPath. It means nothing to a reader */
    uint32_t unused;
} HeapRecord;

/* Comes before a block of one thread's HeapPaths. */
typedef struct {
    uint32_t kind; /* stored last */
    uint32_t unused;
} HeapPathsRecord;

/* What one thread has allocated on one call path. All but `at_peak` only grow. */
typedef struct {
    uint32_t thread;
    uint32_t node; /* stored last; 0: unused. It is a marker, under the allocator's caller */
    uint64_t allocations;
    uint64_t bytes;
    uint64_t short_lived; /* those that the thread freed before its next allocation */
    uint64_t freed;
    uint64_t freed_bytes;
    /* What was live here when the process's peak was `peak`. If that is not the latest peak, then
     * nothing has changed here since the latest. */
    uint64_t peak;
    uint64_t at_peak;
    /* Other threads add to these two, atomically. */
    uint64_t freed_elsewhere;
    uint64_t freed_elsewhere_bytes;
} HeapPath;

/* A path of a forked process. Its figures include those of the earlier processes that had the same
 * ForkRecord, and what those have leaked is still live in it. */
typedef struct {
    uint32_t kind;     /* stored last */
    uint32_t previous; /* a FileLink to another of these. It means nothing to a reader */
    /* These three are of the earlier processes alone: what they held here at their peaks less what
     * they left, and what they left. */
    int64_t freed_after_peaks;
    uint64_t left_bytes;
    uint64_t left_blocks;
    HeapPath path;
} HeapForkPath;
