/* A thread's call tree. Only the thread itself changes it, while it is marked busy.
 *
 * A signal handler may jump out of any of this, so each change takes effect in its last store. */
#include "core.h"

enum {
    NODE_LIMIT = 500 * 1000,
    SMALLEST_BLOCK_ENTRIES = 4,
    LARGEST_BLOCK_ENTRIES = 512,
    EDGE_GROWTH = 4,
};

static Edge **edge_bucket(const Tree *tree, const void *from, const void *to) {
    /* What was made in a row stays in a row, which spares large programs many cache misses. */
    const size_t cache_line = 64;
    size_t index = hash_of((uintptr_t)from, tree->edge_buckets) + (uintptr_t)to / cache_line;
    return &tree->edges[index & (tree->edge_buckets - 1)];
}

/* What edge_add() stored for the pair, or null. */
static void *edge_find(const Thread *thread, const void *from, const void *to) {
    const Edge *edge = *edge_bucket(&thread->tree, from, to);
    while (edge && (edge->from != from || edge->to != to)) {
        edge = edge->next;
    }
    return edge ? edge->value : NULL;
}

NOINLINE static void edges_grow(Tree *tree) {
    SignalMask mask = lock();
    Edge **old = tree->edges;
    size_t old_buckets = tree->edge_buckets;
    Edge **buckets = allocate(PROCESS_ALLOCATOR, EDGE_GROWTH * old_buckets * sizeof(Edge *));
    if (buckets) {
        tree->edges = buckets;
        tree->edge_buckets = EDGE_GROWTH * old_buckets;
    }
    for (size_t i = 0; buckets && i < old_buckets; i++) {
        while (old[i]) {
            Edge *edge = old[i];
            Edge **bucket = edge_bucket(tree, edge->from, edge->to);
            old[i] = edge->next;
            edge->next = *bucket;
            *bucket = edge;
        }
    }
    unlock(mask);
}

static void edge_add(Thread *thread, const void *from, const void *to, void *value) {
    Tree *tree = &thread->tree;
    if (++tree->edge_count > tree->edge_buckets) {
        edges_grow(tree);
    }
    Edge *edge = allocate(&thread->allocator, sizeof(Edge));
    if (edge) {
        Edge **bucket = edge_bucket(tree, from, to);
        *edge = (Edge){*bucket, from, to, value};
        STORE_RELEASE(*bucket, edge);
    }
}

/* A zeroed block of entries in the file, or null. */
static void *block_create(Thread *thread, RecordType type, uint32_t first, size_t bytes) {
    BlockRecord *block = record_begin(&thread->allocator, sizeof(BlockRecord) + bytes);
    if (!block) {
        return NULL;
    }
    *block = (BlockRecord){thread->tree.id, first};
    record_commit(block, type);
    return block + 1;
}

/* Of this process, and of those whose records it continues. */
static uint32_t *node_count(void) {
    return PROCESS->fork ? &PROCESS->fork->node_count : &PROCESS->node_count;
}

/* Blocks grow with the tree. */
NOINLINE static bool pool_refill(Thread *thread, Pool *pool, RecordType type, size_t entry_size) {
    uint32_t entries = (uint32_t)smaller(larger(2 * pool->capacity, SMALLEST_BLOCK_ENTRIES),
                                         LARGEST_BLOCK_ENTRIES);
    uint32_t first = 0;
    if (type == RECORD_NODES) {
        first = __atomic_fetch_add(&thread->tree.record->node_count, entries, __ATOMIC_RELAXED);
        __atomic_fetch_add(node_count(), entries, __ATOMIC_RELAXED);
    }
    char *block = block_create(thread, type, first, entries * entry_size);
    if (block) {
        STORE_RELEASE(pool->capacity, 0);
        STORE_RELEASE(pool->used, 0);
        pool->entries = block;
        pool->first = first;
        STORE_RELEASE(pool->capacity, entries);
    }
    return block;
}

/* The next entry of the thread's blocks of `type`, or null. */
static void *pool_take(Thread *thread, Pool *pool, RecordType type, size_t entry_size) {
    if (pool->used >= pool->capacity && !pool_refill(thread, pool, type, entry_size)) {
        return NULL;
    }
    STORE_RELEASE(pool->used, pool->used + 1);
    return pool->entries + (pool->used - 1) * entry_size;
}

static uint64_t node_key(const Thread *thread, const Node *parent, const Frame *frame) {
    uint64_t above = parent ? parent->index + 1 : 0;
    return key_of(RECORD_NODES, thread->tree.id, above << 32 | frame->id);
}

static Node *node_create(Thread *thread, Node *parent, Frame *frame, uint32_t distinct) {
    Allocator *allocator = &thread->allocator;
    Pool *pool = &thread->tree.nodes;
    Node *node = frame_require(frame) ? allocate(allocator, sizeof(Node)) : NULL;
    if (!node) {
        return NULL;
    }
    *node = (Node){.parent = parent, .frame = frame, .distinct_frames = distinct};
    uint64_t key = PROCESS->fork ? node_key(thread, parent, frame) : 0;
    const IndexRecord *earlier = index_search(allocator, fork_index(), key, NULL);
    if (earlier) {
        node->index = earlier->number;
        node->record = file_at(allocator, offset_of(earlier), sizeof(NodeRecord));
    } else if ((node->record = pool_take(thread, pool, RECORD_NODES, sizeof(NodeRecord)))) {
        node->index = pool->first + pool->used - 1;
        node->record->parent = parent ? parent->index : 0;
        STORE_RELEASE(node->record->frame_id, frame->id);
        if (PROCESS->fork) {
            index_add_offset(allocator, fork_index(), key, file_offset_of(node->record),
                             node->index);
        }
    }
    return node->record ? node : NULL;
}

static Node *tree_start(Thread *thread) {
    thread->tree.edges = thread->tree.first_edges;
    thread->tree.edge_buckets = FIRST_EDGE_BUCKETS;
    return node_create(thread, NULL, PROCESS->root_frame, 0);
}

static Node *nearest_with_frame(Node *node, const Frame *frame) {
    while (node && node->frame != frame) {
        node = node->parent;
    }
    return node;
}

/* A recursive call folds into an ancestor, but only one whose path has the same set of frames:
 * so every function's total still includes all that ran beneath it. */
static Node *tree_add_child(Thread *thread, Node *parent, Frame *frame) {
    Node *child = nearest_with_frame(parent, frame);
    if (!child || child->distinct_frames != parent->distinct_frames) {
        child = node_create(thread, parent, frame, parent->distinct_frames + !child);
    }
    if (child) {
        edge_add(thread, parent, frame, child);
    }
    return child;
}

/* The path that a call of `frame` under `parent` belongs to, or null if recording has stopped.
 * At the limit, new paths collapse to one level under a marker, which keeps the counts exact. */
static Node *tree_child(Thread *thread, Node *parent, Frame *frame) {
    Node *child = edge_find(thread, parent, frame);
    Frame *overflow = PROCESS->overflow_frame;
    if (!child && *node_count() > NODE_LIMIT && parent->frame != overflow) {
        add_warning(WARNING_PATHS_FOLDED);
        Node *root = thread->bottom->node;
        parent = edge_find(thread, root, overflow);
        if (!parent && !(parent = tree_add_child(thread, root, overflow))) {
            return NULL;
        }
        child = frame == overflow ? parent : edge_find(thread, parent, frame);
    }
    return child ? child : tree_add_child(thread, parent, frame);
}

/* Makes sure that the thread's list of frames has a place at `depth`. */
static bool walk_has_room(Thread *thread, size_t depth) {
    if (depth == thread->walk_capacity && depth < WALK_CAPACITY) {
        Frame **longer = allocate(&thread->allocator, WALK_CAPACITY * sizeof(Frame *));
        if (longer) {
            STORE_RELEASE(thread->walk, memcpy(longer, thread->walk, depth * sizeof(Frame *)));
            STORE_RELEASE(thread->walk_capacity, WALK_CAPACITY);
        }
    }
    return depth < thread->walk_capacity;
}

/* The thread's own node for a path in another tree, or null if recording has stopped. */
static Node *tree_copy_path(Thread *thread, const Node *other) {
    size_t depth = 0;
    for (; other->parent && walk_has_room(thread, depth); other = other->parent) {
        thread->walk[depth++] = other->frame;
    }
    Node *node = thread->bottom->node;
    while (node && depth > 0) {
        node = tree_child(thread, node, thread->walk[--depth]);
    }
    return node;
}

static Sample *sample_create(Thread *thread, const Node *timed, const Node *leaf) {
    uint64_t nodes = (uint64_t)timed->index << 32 | leaf->index;
    uint64_t key = key_of(RECORD_SAMPLES, thread->tree.id, nodes);
    Sample *sample = index_find(&thread->allocator, fork_index(), key, sizeof(Sample));
    if (!sample &&
        (sample = pool_take(thread, &thread->tree.samples, RECORD_SAMPLES, sizeof(Sample)))) {
        sample->timed = timed->index;
        sample->leaf = leaf->index;
        index_add(&thread->allocator, fork_index(), key, sample);
    }
    return sample;
}

MAYBE_UNUSED static void tree_add_sample(Thread *thread, const Node *timed, const Node *leaf) {
    Sample *sample = edge_find(thread, timed, leaf);
    if (!sample && (sample = sample_create(thread, timed, leaf))) {
        edge_add(thread, timed, leaf, sample);
    }
    if (sample) {
        STORE_RELEASE(sample->count, sample->count + 1);
    }
}
