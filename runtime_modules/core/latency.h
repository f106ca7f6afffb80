/* What the runtime keeps about single calls: how long each took (latency.c), which were the
 * slowest (slow_calls.c), where their time went (causes.c), and those that have made a tail call
 * (jumps.c). */
#pragma once

#include "common.h"
#include "format.h"
#include "tree.h"

enum { CAUSE_CAPACITY = 32, JUMP_CAPACITY = 16 };

/* One thread's way into its histogram of one frame. The exit hook's assembly uses it too. */
typedef struct Durations {
    uint64_t slow_ticks; /* a call that takes this long may be one of the slowest */
    ListedCall *latest;  /* of the shorter calls, or null: see latest_call_replace() */
    LatencyRow *rows[LATENCY_ROW_CACHE]; /* the latest used, by the low bits of their octaves */
    struct KeptCalls *kept_calls;        /* null until slow_calls.c needs them */
} Durations;

/* Some time that the thread has lately spent in one way. */
typedef struct {
    CallPart part;
    uint64_t at; /* the tick at which its first interval ended */
} Cause;

/* A call that has left the stack by a tail call, and lasts until its callee returns. */
typedef struct {
    uintptr_t stack_address;
    Node *node;
    uint64_t entered_at;
    uint64_t seen_at;  /* the latest tick at which it was known to be in progress */
    uint32_t depth;    /* its place in the stack of timed calls */
    bool is_continued; /* by a timed call, whose exit will end it */
    uint8_t samples;   /* those in a row that `seen_at` comes from, up to 255 */
} Jump;

/* A thread's part of this. Each array is null until it is needed, and is in the order of time. */
typedef struct {
    Cause *causes;
    Jump *jumps;
    uint32_t cause_count;
    uint32_t jump_count;
} History;
