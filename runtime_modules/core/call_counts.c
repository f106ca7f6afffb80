/* Keeps a thread's call counts for functions that are counted but no longer timed.
 *
 * The counts lie in the file, in blocks of COUNT_BLOCK_ENTRIES, in the order of the frames' ids. A
 * thread makes a block when it first needs it. A hook finds the block in the thread's directory,
 * thread->count_blocks. The hottest functions get a faster kind of count: see counters.c. */
#include "core.h"

enum { FIRST_DIRECTORY_ENTRIES = 16 };

/* Gives the directory room for `needed` blocks. Returns false if there is no memory. The old
 * directory stays, and the limit rises last, because a hook may be reading both. */
static bool directory_grow(Thread *thread, size_t needed) {
    size_t limit = larger(2 * needed, FIRST_DIRECTORY_ENTRIES);
    uint64_t **directory = allocate(&thread->allocator, limit * sizeof(uint64_t *));
    if (!directory) {
        return false;
    }
    memcpy(directory, thread->count_blocks, thread->count_block_limit * sizeof(uint64_t *));
    STORE_RELEASE(thread->count_blocks, directory);
    STORE_RELEASE(thread->count_block_limit, limit);
    return true;
}

/* Puts a block into the directory: the one that an earlier process made, or a new one. */
NOINLINE static void count_block_add(Thread *thread, uint32_t number) {
    const size_t bytes = COUNT_BLOCK_ENTRIES * sizeof(uint64_t);
    if (number >= thread->count_block_limit && !directory_grow(thread, number + 1)) {
        return;
    }
    uint64_t key = key_of(RECORD_COUNTS, thread->tree.id, number);
    uint64_t *block = index_find(&thread->allocator, fork_index(), key, bytes);
    if (!block) {
        block = block_create(thread, RECORD_COUNTS, number * COUNT_BLOCK_ENTRIES, bytes);
        index_add(&thread->allocator, fork_index(), key, block);
    }
    STORE_RELEASE(thread->count_blocks[number], block);
}

/* Returns the thread's count for a frame, or null if the thread has not made its block. */
static uint64_t *call_count_if_any(const Thread *thread, const Frame *frame) {
    uint32_t number = frame->id / COUNT_BLOCK_ENTRIES;
    if (number >= thread->count_block_limit) {
        return NULL;
    }
    uint64_t *block = thread->count_blocks[number];
    if (!block) {
        return NULL;
    }
    return &block[frame->id % COUNT_BLOCK_ENTRIES];
}

/* Returns the thread's count for a frame, or null if recording has stopped. */
MAYBE_UNUSED static uint64_t *call_count_of(Thread *thread, const Frame *frame) {
    if (!call_count_if_any(thread, frame)) {
        count_block_add(thread, frame->id / COUNT_BLOCK_ENTRIES);
    }
    return call_count_if_any(thread, frame);
}
