/* A thread's call tree. Only the thread itself changes it, while it is marked busy. */
#include "core.h"

enum {
    NODE_LIMIT = 500 * 1000,
    FIRST_EDGE_CAPACITY = 128,
    SMALLEST_BLOCK_ENTRIES = 16,
    LARGEST_BLOCK_ENTRIES = 512,
};

/* The edge, or the empty slot where it belongs. */
static Edge *edge_slot(const Thread *thread, const void *from, const void *to) {
    size_t index = hash_of((uintptr_t)from * 3 + (uintptr_t)to, thread->edge_capacity);
    for (;; index = (index + 1) & (thread->edge_capacity - 1)) {
        Edge *edge = &thread->edges[index];
        if (!edge->value || (edge->from == from && edge->to == to)) {
            return edge;
        }
    }
}

static bool edges_resize(Thread *thread, size_t capacity) {
    Edge *larger = map_private(capacity * sizeof(Edge));
    if (!larger) {
        return false;
    }
    SignalMask mask = lock();
    Edge *old = thread->edges;
    size_t old_capacity = thread->edge_capacity;
    thread->edges = larger;
    thread->edge_capacity = capacity;
    for (size_t i = 0; i < old_capacity; i++) {
        if (old[i].value) {
            *edge_slot(thread, old[i].from, old[i].to) = old[i];
        }
    }
    unlock(mask);
    if (old) {
        SYSCALL(munmap, old, old_capacity * sizeof(Edge));
    }
    return true;
}

static bool edges_make_room(Thread *thread) {
    return thread->edge_count < thread->edge_capacity / 2 ||
           edges_resize(thread, thread->edge_capacity * 2);
}

static void edge_add(Thread *thread, const void *from, const void *to, void *value) {
    Edge *edge = edge_slot(thread, from, to);
    thread->edge_count++;
    edge->from = from;
    edge->to = to;
    PUBLISH(edge->value, value);
}

/* The next entry of the thread's blocks of `type`, or null. Blocks grow with the tree. */
static void *pool_take(Thread *thread, Pool *pool, RecordType type, size_t entry_size) {
    if (pool->next == pool->end) {
        size_t entries =
            pool->taken < SMALLEST_BLOCK_ENTRIES ? SMALLEST_BLOCK_ENTRIES : pool->taken;
        entries = entries > LARGEST_BLOCK_ENTRIES ? LARGEST_BLOCK_ENTRIES : entries;
        SignalMask mask = lock();
        BlockRecord *block = record_begin(sizeof(BlockRecord) + entries * entry_size);
        if (block) {
            *block = (BlockRecord){thread->record->id, pool->taken};
            record_commit(block, type);
            pool->next = (char *)(block + 1);
            pool->end = pool->next + entries * entry_size;
            PROCESS->node_count += type == RECORD_NODES ? (uint32_t)entries : 0;
        }
        unlock(mask);
        if (!block) {
            return NULL;
        }
    }
    pool->taken++;
    pool->next += entry_size;
    return pool->next - entry_size;
}

static Node *node_create(Thread *thread, Node *parent, Frame *frame, uint32_t distinct) {
    Node *node = frame_require(frame, 0)
                     ? pool_take(thread, &thread->nodes, RECORD_NODES, sizeof(Node))
                     : NULL;
    if (node) {
        node->up = parent;
        node->frame = frame;
        node->index = thread->nodes.taken - 1;
        node->distinct = distinct;
        node->parent = parent ? parent->index : 0;
        PUBLISH(node->frame_id, frame->facts.id);
    }
    return node;
}

static Node *tree_start(Thread *thread) {
    return edges_resize(thread, FIRST_EDGE_CAPACITY)
               ? node_create(thread, NULL, PROCESS->root_frame, 0)
               : NULL;
}

static Node *nearest_with_frame(Node *node, const Frame *frame) {
    while (node && node->frame != frame) {
        node = node->up;
    }
    return node;
}

/* The path that a call of `frame` under `parent` belongs to, or null if memory ran out.
 *
 * A recursive call folds into an ancestor, but only one whose path has the same set of frames:
 * so every function's total still includes all that ran beneath it. At the limit, new paths
 * collapse to one level under a marker, which keeps the counts exact. */
static Node *tree_child(Thread *thread, Node *parent, Frame *frame) {
    Node *child = edge_slot(thread, parent, frame)->value;
    if (child) {
        return child;
    }
    Frame *overflow = PROCESS->overflow_frame;
    if (PROCESS->node_count > NODE_LIMIT && frame != overflow && parent->frame != overflow) {
        doubt(DOUBT_PATHS_FOLDED);
        Node *marker = tree_child(thread, thread->bottom->node, overflow);
        return marker ? tree_child(thread, marker, frame) : NULL;
    }
    if (!edges_make_room(thread)) {
        return NULL;
    }
    child = nearest_with_frame(parent, frame);
    if (!child || child->distinct != parent->distinct) {
        child = node_create(thread, parent, frame, parent->distinct + !child);
    }
    if (child) {
        edge_add(thread, parent, frame, child);
    }
    return child;
}

/* The thread's own node for a path in another thread's tree, or null if memory ran out. */
static Node *tree_copy_path(Thread *thread, const Node *other) {
    size_t depth = 0;
    for (; other->up && depth < WALK_CAPACITY; other = other->up) {
        thread->walk[depth++] = other->frame;
    }
    Node *node = thread->bottom->node;
    while (node && depth > 0) {
        node = tree_child(thread, node, thread->walk[--depth]);
    }
    return node;
}

__attribute__((unused)) static void tree_add_sample(Thread *thread, const Node *timed,
                                                    const Node *leaf) {
    Sample *sample = edge_slot(thread, timed, leaf)->value;
    if (!sample) {
        if (!edges_make_room(thread) ||
            !(sample = pool_take(thread, &thread->samples, RECORD_SAMPLES, sizeof(Sample)))) {
            return;
        }
        sample->timed = timed->index;
        sample->leaf = leaf->index;
        edge_add(thread, timed, leaf, sample);
    }
    PUBLISH(sample->count, sample->count + 1);
}
