/* A thread's call tree (tree.c), and its stack of timed calls in progress (stack.c). */
#pragma once

#include "common.h"
#include "format.h"
#include "objects.h"

enum { FIRST_EDGE_BUCKETS = 32 };

/* A call path. Its figures are in the file. Its pointers are here, in private memory, because other
 * programs can empty the file or write over it. */
typedef struct Node {
    NodeRecord *record;
    struct Node *parent; /* null for the root */
    Frame *frame;
    uint32_t index;           /* its number among its thread's nodes in the file */
    uint32_t distinct_frames; /* how many different frames are on the path */
    /* The node that holds the calls that this one makes. That is the node itself, unless it is a
     * leaf that counts recursive calls: see tree_add_child(). */
    struct Node *parent_of_callees;
    struct Durations *durations; /* its frame's; null until latency.c needs it */
} Node;

/* A timed call in progress. An exit is matched to its call by `stack_address`, so exits that are
 * skipped, as by longjmp or an exception, do no lasting harm. */
typedef struct {
    /* An address in the call's stack frame. For a function, its return address is stored there. */
    uintptr_t stack_address;
    Node *node;
    uint64_t entered_at; /* 0 if its duration is not to be recorded when it leaves the stack */
    union {
        struct { /* for a function's call whose length is being measured: see demotion.c */
            uint64_t probe_started;
            uint32_t probe_self;  /* the low half of its node's ticks then, */
            uint32_t probe_calls; /* and of its node's calls */
        };
        struct { /* for a region: what its module's hook needs. `context` may be null */
            void *context;
            uint64_t *row;
        };
        struct { /* for the portable hooks */
            uintptr_t call_site;
            const void *host;
        };
    };
} Activation;

/* A tail call that a timed function has made: see functions/tail_calls.c. */
typedef struct {
    uintptr_t stack_address; /* of the call that it ended, or 0 if the note is not valid */
    uintptr_t return_address;
    Node *timed; /* the innermost timed call that was left */
    Node *caller;
    uint64_t jump;         /* the address of the caller's instruction, as in its ELF file */
    Frame *callee;         /* null if it is unknown */
    const uintptr_t *slot; /* the PLT's, if the jump went through it */
    Activation probed;     /* a call whose probe the callee takes over, if it has a node */
    int64_t countdown;     /* what has been taken from Thread.countdown */
} TailCall;

/* An entry of a thread's call cache, which lets the entry hook find a call's node without leaving
 * assembly. It says that the hook at `site`, called from `caller` under `parent`, leads to
 * `node`. In the `callers` mode it may hold a pair instead: see functions/callers.c. */
typedef struct {
    uintptr_t site;
    uintptr_t caller;
    union {
        Node *parent;
        uint64_t *total;  /* for a pair with an entry site: see call_counts.c */
        uintptr_t target; /* for a pair with a tail site */
    };
    union {
        Node *node;
        uint64_t *count; /* a pair's */
    };
} CallCacheEntry;

/* A tail call that has yet to be counted by its caller: see functions/callers.c. */
typedef struct {
    uintptr_t site;
    uintptr_t return_address;
    const uintptr_t *slot; /* the PLT's, through which it went; null if there is no such call */
} UnboundJump;

/* An entry of a thread's hash table, whose keys are pairs of pointers. It maps a node and a frame
 * to a child node, and two nodes to a Sample. Modules may add pairs of their own. */
typedef struct Edge {
    struct Edge *next;
    const void *from;
    const void *to;
    void *value;
} Edge;

/* One of the frames that a stack walk has passed. */
typedef struct {
    Frame *frame;
    uint64_t address; /* of its running or calling instruction, as in its ELF file; or 0 */
} WalkStep;

/* A thread's latest block of one kind of entry in the file, from which it takes new entries. */
typedef struct {
    char *entries;
    uint32_t first; /* the number of the block's first entry */
    uint32_t used;
    uint32_t capacity;
} Pool;

/* A thread's records in the file, and the hash table that finds them. The child of a fork starts
 * with an empty tree. */
typedef struct {
    ThreadRecord *record;
    /* These three are for timeline.c. The pages are null without a timeline. */
    TimelinePage *open_calls;
    TimelinePage *spans;
    uint32_t pages_filled;
    uint32_t id;             /* the thread's number in the file */
    struct HeapThread *heap; /* the heap module's, or null */
    Pool nodes;
    Pool samples;
    Pool addresses;
    Pool waits;
    Pool listed_calls;
    Pool latencies;
    Pool slow_calls;
    Pool callers;
    UnboundJump unbound_jump;
    Edge **edges; /* points to `first_edges` until the table grows */
    size_t edge_buckets;
    size_t edge_count;
    Edge *first_edges[FIRST_EDGE_BUCKETS];
} Tree;
