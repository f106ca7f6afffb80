/* What the files of the heap module share. docs/how-it-works.md explains the method.
 *
 * A block is what one call of an allocator returns. The module counts each block on the call path
 * that asked for it (paths.c), and notes that path under the block's address (blocks.c). So it can
 * take the block off the same path when it is freed (accounts.c). */
#pragma once

#include "allocators.h"
#include "format.h"
#include "functions/functions.h"

/* What a watched function does, and so what its arguments are. */
typedef enum {
    IS_IGNORED,
    ALLOCATES,                 /* size */
    ALLOCATES_ARRAY,           /* count, size */
    ALLOCATES_ALIGNED,         /* alignment, size */
    ALLOCATES_THROUGH_POINTER, /* where to put the address, alignment, size */
    RESIZES,                   /* address, size */
    RESIZES_ARRAY,             /* address, count, size */
    RELEASES,                  /* address */
    MAPS,
    REMAPS,
    UNMAPS,
} Action;

/* Says whose definition of a function is watched: see search.c. */
typedef enum { STANDARD, MAPPING, EXTENSION, OPERATOR } Family;

#define AS_HEAP_INDEX(name, ...) HEAP_##name,
typedef enum { HEAP_FUNCTIONS(AS_HEAP_INDEX) } HeapFunction;

/* A watched function. None has more than six arguments. */
typedef uintptr_t (*HeapCall)(uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t);

/* A live block. */
typedef struct {
    HeapPath *path; /* null if there is none */
    size_t size;
} Block;

/* A Block as blocks.c stores it. 0 is none. */
typedef uint64_t BlockEntry;

/* A stack from which a thread has allocated. */
typedef struct HeapSite {
    struct HeapSite *next;
    HeapPath *path;
    uint32_t loads; /* as in Heap, when the walk was made */
    WaitSite walk;
} HeapSite;

enum { HEAP_SITE_BUCKETS = 2048, SITE_CACHE_SIZE = 256, CACHED_MARKS = 16 };

/* One of a Trail's marks. */
typedef struct __attribute__((packed)) {
    uint16_t distance; /* plus 1. 0 ends the trail */
    uint32_t low_bits;
} CachedMark;

/* A HeapSite as site_cache.c has it. Of addresses in code and on the stack, it has the low bits. */
typedef struct __attribute__((aligned(CACHE_LINE_BYTES))) {
    uint32_t return_address;
    uint32_t start;
    const Node *timed;
    HeapPath *path;
    uint32_t loads;
    CachedMark marks[CACHED_MARKS];
} CachedSite;

/* How blocks.c divides an address: into regions, and those into spans. */
enum {
    ADDRESS_BITS = 48, /* higher ones are tags */
    REGION_BITS = 32,
    SPAN_BITS = 20,
    /* A page more than the addresses need is for the sizes of large blocks. */
    REGION_COUNT = (1 << (ADDRESS_BITS - REGION_BITS)) + LARGEST_PAGE / sizeof(void *),
    SPANS_PER_REGION = 1 << (REGION_BITS - SPAN_BITS),
};

/* An anonymous mapping that the program has made, or what is left of it. */
typedef struct {
    Range range;
    HeapPath *path;
} HeapMapping;

/* The module's state for one thread. The child of a fork starts without any. */
typedef struct HeapThread {
    uint32_t id;        /* the thread's number in the file */
    uintptr_t latest;   /* the address of its latest block, until it frees that */
    int64_t unreported; /* its change to the live bytes that Heap.live does not have yet */
    int64_t report_above;
    int64_t review_above; /* up to here, `unreported` needs no report and makes no new peak */
    uint32_t cache_misses;
    const uintptr_t *call;  /* the stub's frame of its outermost allocation in progress, or null */
    uintptr_t call_returns; /* the return address there, which tells a frame that is gone */
    HeapPath *spare_paths;  /* the unused part of its latest block in the file */
    uint32_t spare_count;
    uint32_t path_count;
    uint32_t site_count;
    CachedSite cache[SITE_CACHE_SIZE];
    HeapSite *sites[HEAP_SITE_BUCKETS];
} HeapThread;

/* The module's state, which all the images of a process share. It has a mapping of its own, most
 * of which is never touched. */
typedef struct Heap {
    BlockEntry **regions[REGION_COUNT]; /* for blocks.c. It fills whole pages */
    HeapRecord *record;
    unsigned granule_bits;
    bool sees_every_free; /* so the entry of a new block is sure to be empty */
    uint32_t loads;       /* of images, each of which may change what a code address means */
    uint32_t thread_count;
    uint32_t generation; /* the process's, as of the figures here */
    HeapCall originals[HEAP_FUNCTION_COUNT];
    uint8_t actions[HEAP_FUNCTION_COUNT];

    bool is_watching;         /* all the functions lead to their stubs */
    uint32_t flags;           /* the HeapFlags that a forked child inherits */
    uint64_t earlier_peaks;   /* the part of the record's peak that is of earlier processes */
    bool has_other_allocator; /* than libc's, which may free blocks in ways that are not watched */
    Frame *markers[HEAP_FUNCTION_COUNT]; /* the frames under which their blocks are counted */
    Arena table_memory;                  /* for blocks.c */

    /* For mappings.c. The list is in the order of falling addresses, in which the kernel gives
     * them out. */
    Range system_code[2]; /* that of a shared libc and of a shared allocator */
    HeapMapping *mappings;
    size_t mapping_count;
    size_t mapping_capacity;

    int64_t live; /* bytes. It changes often, so it is away from what each call reads */
} Heap;

/* Only the stubs' own image has this, and its resident copy. */
#define HEAP (IMAGE.heap)

/* Notes in the file something that the report must say. */
static inline void heap_add_flag(Heap *heap, HeapFlag flag) {
    ATOMIC_OR(heap->record->flags, flag);
}

/* stubs.S defines the stubs. */
__attribute__((visibility("hidden"))) extern void __instrument_heap_stubs(void);

/* functions/static.S defines this table, and only a static program is linked with that file. */
extern const uintptr_t __instrument_static_allocators[] __attribute__((weak, visibility("hidden")));
