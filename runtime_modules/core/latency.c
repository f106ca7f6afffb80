/* Records each timed call that ends: in a histogram of its frame, among that frame's slowest calls
 * (slow_calls.c), and in the timeline. The exit hook's assembly does the first for most calls, and
 * comes here for the rest.
 *
 * Each thread has its own histograms. One is made of rows, which exist only for the octaves that
 * calls have fallen into. Most functions of a large program are demoted after a few calls, so the
 * first ones are only listed, which takes far less room. The thread must be marked busy for
 * everything here, and a function that returns null does so because recording has stopped. */
#include "core.h"

enum {
    /* A shorter call is not kept, unless its function is watched. */
    SHORTEST_SLOW_CALL_NS = 1000 * 1000,
    OCTAVES = 64,
    FIRST_CALLS = 16, /* of each frame, in all threads */
};

/* Returns the ticks from which a call of a frame may be kept as a slow one. */
static uint64_t shortest_slow_call(const Thread *thread, const Frame *frame) {
    if (frame->flags & FRAME_WATCHED) {
        return thread->long_interval;
    }
    return ticks_from_ns(SHORTEST_SLOW_CALL_NS);
}

/* Returns the histogram of a node's frame, and makes it if need be. */
NOINLINE static Durations *durations_find(Thread *thread, Node *node) {
    Durations *durations = edge_find(thread, node->frame, NULL);
    if (!durations) {
        durations = allocate(&thread->allocator, sizeof(Durations));
        if (!durations) {
            return NULL;
        }
        durations->slow_ticks = shortest_slow_call(thread, node->frame);
        edge_add(thread, node->frame, NULL, durations);
    }
    STORE_RELEASE(node->durations, durations);
    return durations;
}

/* Returns a frame's entry of some type and number: the one that the thread or an earlier process
 * has made, or else a zeroed one. */
static void *entry_of_frame(Thread *thread, const Node *node, Pool *pool, RecordType type,
                            size_t size, uint32_t number) {
    const void *edge_key = (const void *)((uintptr_t)number * CACHE_LINE_BYTES + type);
    void *entry = edge_find(thread, node->durations, edge_key);
    if (entry) {
        return entry;
    }
    uint64_t key = key_of(type, thread->tree.id, (uint64_t)node->frame->id << 32 | number);
    entry = index_find(&thread->allocator, fork_index(), key, size);
    if (!entry) {
        entry = pool_take(thread, pool, type, size);
        index_add(&thread->allocator, fork_index(), key, entry);
    }
    if (entry) {
        edge_add(thread, node->durations, edge_key, entry);
    }
    return entry;
}

/* Returns a row for an octave in which a bucket has room. A row with a full one gets a successor.
 */
NOINLINE static LatencyRow *row_find(Thread *thread, const Node *node, uint32_t octave,
                                     size_t bucket) {
    LatencyRow *row;
    uint32_t number = octave;
    do {
        row = entry_of_frame(thread, node, &thread->tree.latencies, RECORD_LATENCIES, sizeof(*row),
                             number);
        number += OCTAVES;
    } while (row && row->counts[bucket] == UINT32_MAX);
    if (row) {
        row->octave = octave;
        STORE_RELEASE(row->frame_id, node->frame->id); /* this makes the entry visible */
        STORE_RELEASE(node->durations->rows[octave % LATENCY_ROW_CACHE], row);
    }
    return row;
}

/* Returns the number of the highest bit that is set in a value other than 0. */
static inline uint32_t highest_bit(uint64_t value) {
#ifdef MACHINE_PORTABLE /* The built-in function may need a library there. */
    uint32_t bit = 0;
    while (value /= 2) {
        bit++;
    }
    return bit;
#else
    return 63 - (uint32_t)__builtin_clzll(value);
#endif
}

/* Counts a duration. format.h defines the buckets. */
static inline LatencyRow *latency_count(Thread *thread, const Node *node, uint64_t ticks) {
    uint64_t value = ticks + LATENCY_BUCKETS;
    uint32_t octave = highest_bit(value) - LATENCY_BUCKET_BITS;
    size_t bucket = (value >> octave) % LATENCY_BUCKETS;
    LatencyRow *row = node->durations->rows[octave % LATENCY_ROW_CACHE];
    if (!row || row->octave != octave || row->counts[bucket] == UINT32_MAX) {
        row = row_find(thread, node, octave, bucket);
    }
    if (row) {
        row->longest = larger(row->longest, ticks);
        STORE_RELEASE(row->counts[bucket], row->counts[bucket] + 1);
    }
    return row;
}

/* Lists a call if it is a short one among the first of its frame, and returns whether it did. */
static bool first_call_add(Thread *thread, const Frame *frame, uint64_t ticks) {
    /* Threads share the count without a lock. A lost one only lets one more call in. */
    uint32_t earlier = LOAD_ACQUIRE(frame->record->first_calls);
    if (earlier >= FIRST_CALLS || ticks >= shortest_slow_call(thread, frame)) {
        return false;
    }
    STORE_RELEASE(frame->record->first_calls, earlier + 1);
    ListedCall *entry =
        pool_take(thread, &thread->tree.listed_calls, RECORD_LISTED_CALLS, sizeof(ListedCall));
    ListedCall call = {.frame_id = frame->id, .ticks = (uint32_t)ticks};
    if (entry) {
        STORE_RELEASE(entry->word, call.word);
    }
    return true;
}

/* Lists a call as its frame's latest, and counts the one that was listed there. The exit hook's
 * assembly does the same. Counting one call late lets it find the bucket without waiting for the
 * clock. */
static void latest_call_replace(Thread *thread, const Node *node, uint64_t ticks) {
    ListedCall *latest = node->durations->latest;
    if (!latest) {
        latest = entry_of_frame(thread, node, &thread->tree.listed_calls, RECORD_LISTED_CALLS,
                                sizeof(*latest), 0);
    }
    if (!latest) {
        return;
    }
    if (latest->frame_id) {
        latency_count(thread, node, latest->ticks);
    }
    ListedCall call = {.frame_id = node->frame->id, .ticks = (uint32_t)ticks};
    STORE_RELEASE(latest->word, call.word);
    STORE_RELEASE(node->durations->latest, latest);
}

/* Records a call that has ended. `is_end_seen` is false if `ended_at` is an estimate. */
static void call_record(Thread *thread, Node *node, uint64_t started_at, uint64_t ended_at,
                        bool is_end_seen) {
    if (PROCESS->has_stopped || (node->frame->flags & FRAME_DEMOTED)) {
        return;
    }
    ended_at = larger(ended_at, started_at);
    timeline_add(thread, (Activity){.kind = ACTIVITY_CALL, .node = node->index}, started_at,
                 ended_at);
    uint64_t ticks = ended_at - started_at;
    if (!node->durations && is_end_seen && first_call_add(thread, node->frame, ticks)) {
        return;
    }
    if (!node->durations && !durations_find(thread, node)) {
        return;
    }
    if (is_end_seen && ticks < node->durations->slow_ticks) {
        latest_call_replace(thread, node, ticks);
        return;
    }
    LatencyRow *row = latency_count(thread, node, ticks);
    if (row && !is_end_seen) {
        row->unseen_ends++;
    }
    if (ticks >= node->durations->slow_ticks) {
        slow_call_add(thread, node, started_at, ended_at);
    }
}
