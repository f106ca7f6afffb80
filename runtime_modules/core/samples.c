/* Counts a thread's samples. Each is counted under two nodes of the thread's tree: `timed`, its
 * innermost timed call, and `leaf`, the path at or below that one where the sample found it. */
#include "core.h"

/* Returns the pair's entry in the file: the one that an earlier process made, or a new one. Returns
 * null if recording has stopped. */
static Sample *sample_create(Thread *thread, const Node *timed, const Node *leaf) {
    uint64_t nodes = ((uint64_t)timed->index << 32) | leaf->index;
    uint64_t key = key_of(RECORD_SAMPLES, thread->tree.id, nodes);
    Sample *sample = index_find(&thread->allocator, fork_index(), key, sizeof(Sample));
    if (sample) {
        return sample;
    }
    sample = pool_take(thread, &thread->tree.samples, RECORD_SAMPLES, sizeof(Sample));
    if (sample) {
        sample->timed = timed->index;
        sample->leaf = leaf->index;
        index_add(&thread->allocator, fork_index(), key, sample);
    }
    return sample;
}

/* Counts one sample. The thread must be marked busy. */
MAYBE_UNUSED static void tree_add_sample(Thread *thread, const Node *timed, const Node *leaf) {
    Sample *sample = edge_find(thread, timed, leaf);
    if (!sample) {
        sample = sample_create(thread, timed, leaf);
        if (!sample) {
            return;
        }
        edge_add(thread, timed, leaf, sample);
    }
    STORE_RELEASE(sample->count, sample->count + 1); /* a count makes the entry visible */
}
