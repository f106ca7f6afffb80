/* A thread's hash table, which maps a pair of pointers to a third. Its main use is to find the
 * child of a node for a frame, so an entry is called an edge.
 *
 * Only the thread itself uses its table, while it is marked busy. A signal handler may jump out of
 * any of this, so each change takes effect in its last store, or is made with signals blocked. */
#include "core.h"

enum { EDGE_GROWTH = 4, CACHE_LINE_BYTES = 64 };

/* What a number stands for, where it takes the place of an edge's second pointer. All are odd, so
 * no such key equals a real pointer. */
typedef enum { EDGE_ADDRESS = 1, EDGE_WAIT = 3, EDGE_CALLER = 5 } EdgeKind;

/* Returns a number as the second key of an edge. Its top six bits are lost. */
static const void *edge_number(EdgeKind kind, uint64_t number) {
    return (const void *)(uintptr_t)(number * CACHE_LINE_BYTES + kind);
}

/* Returns the bucket for a pair. `to` is not hashed: frames that were made in a row then fall into
 * buckets in a row, which spares large programs many cache misses. */
static Edge **edge_bucket(const Tree *tree, const void *from, const void *to) {
    size_t index = hash_of((uintptr_t)from, tree->edge_buckets) + (uintptr_t)to / CACHE_LINE_BYTES;
    return &tree->edges[index & (tree->edge_buckets - 1)];
}

/* Returns what edge_add() stored for the pair, or null. */
static void *edge_find(const Thread *thread, const void *from, const void *to) {
    const Edge *edge = *edge_bucket(&thread->tree, from, to);
    while (edge && (edge->from != from || edge->to != to)) {
        edge = edge->next;
    }
    return edge ? edge->value : NULL;
}

/* Moves a list of edges into the buckets where they now belong. */
static void edges_rehash(Tree *tree, Edge **list) {
    while (*list) {
        Edge *edge = *list;
        Edge **bucket = edge_bucket(tree, edge->from, edge->to);
        *list = edge->next;
        edge->next = *bucket;
        *bucket = edge;
    }
}

/* Gives the table more buckets, if there is memory for them. */
NOINLINE static void edges_grow(Tree *tree) {
    SignalMask mask = lock();
    Edge **old_buckets = tree->edges;
    size_t old_count = tree->edge_buckets;
    Edge **buckets = allocate(PROCESS_ALLOCATOR, EDGE_GROWTH * old_count * sizeof(Edge *));
    if (buckets) {
        tree->edges = buckets;
        tree->edge_buckets = EDGE_GROWTH * old_count;
        for (size_t i = 0; i < old_count; i++) {
            edges_rehash(tree, &old_buckets[i]);
        }
    }
    unlock(mask);
}

/* Stores a value for a pair that has none. */
static void edge_add(Thread *thread, const void *from, const void *to, void *value) {
    Tree *tree = &thread->tree;
    tree->edge_count++;
    if (tree->edge_count > tree->edge_buckets) {
        edges_grow(tree);
    }
    Edge *edge = allocate(&thread->allocator, sizeof(Edge));
    if (edge) {
        Edge **bucket = edge_bucket(tree, from, to);
        *edge = (Edge){.next = *bucket, .from = from, .to = to, .value = value};
        STORE_RELEASE(*bucket, edge);
    }
}
