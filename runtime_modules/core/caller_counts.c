/* Keeps a thread's counts of calls by caller, which only the `callers` mode has. The hooks that add
 * to them are described in functions/callers.c. */
#include "core.h"

/* Two frames' ids fit into an edge's number, with this many bits each. */
enum { EDGE_FRAME_BITS = 29 };

/* Returns the entry in the file: the one that an earlier process made, or a new one. */
static CallerCount *caller_count_create(Thread *thread, CallerCount wanted, uint64_t callers) {
    uint64_t key = key_with(key_of(RECORD_CALLERS, thread->tree.id, callers), wanted.callee);
    CallerCount *entry = index_find(&thread->allocator, fork_index(), key, sizeof(*entry));
    if (entry) {
        return entry;
    }
    entry = pool_take(thread, &thread->tree.callers, RECORD_CALLERS, sizeof(*entry));
    if (entry) {
        *entry = wanted; /* Its count is still 0, so readers skip it. */
        index_add(&thread->allocator, fork_index(), key, entry);
    }
    return entry;
}

/* Returns the count of the calls of `callee` that return to `caller`. With a `tail_caller`, it is
 * of those that this function has made by a jump. Returns null if recording has stopped. The thread
 * must be marked busy. */
MAYBE_UNUSED static uint64_t *caller_count_of(Thread *thread, const Frame *callee,
                                              const Frame *caller, const Frame *tail_caller) {
    CallerCount wanted = {.callee = callee->id,
                          .caller = caller->id,
                          .tail_caller = tail_caller ? tail_caller->id : 0};
    uint64_t callers = (uint64_t)wanted.tail_caller << EDGE_FRAME_BITS | wanted.caller;
    const void *key = edge_number(EDGE_CALLER, callers);
    CallerCount *entry = edge_find(thread, callee, key);
    if (!entry) {
        entry = caller_count_create(thread, wanted, callers);
        if (!entry) {
            return NULL;
        }
        edge_add(thread, callee, key, entry);
    }
    return &entry->count;
}
