/* Finds the call path of an allocation.
 *
 * A stack walk costs many times what an allocation does. So each thread remembers its walks, as
 * functions/wait_sites.c does, but many more of them. The thread must be marked busy for everything
 * here. */
#include "heap.h"

enum {
    /* Past either limit, a new site takes the place of the last in its bucket. */
    LONGEST_SITE_CHAIN = 16,
    MOST_SITES = 8192,
    FEWEST_PATHS_IN_BLOCK = 4,
    MOST_PATHS_IN_BLOCK = 256,
};

/* Returns an unused entry of the thread's in the file, or null. */
static HeapPath *path_take_spare(HeapThread *local) {
    if (!local->spare_count) {
        size_t count =
            smaller(larger(local->path_count, FEWEST_PATHS_IN_BLOCK), MOST_PATHS_IN_BLOCK);
        HeapPathsRecord *block =
            table_keep_record(HEAP_MODULE_NAME, sizeof(*block) + count * sizeof(HeapPath));
        if (!block) {
            return NULL;
        }
        STORE_RELEASE(block->kind, HEAP_RECORD_PATHS);
        local->spare_paths = (HeapPath *)(block + 1);
        STORE_RELEASE(local->spare_count, (uint32_t)count);
    }
    local->path_count++;
    local->spare_count--;
    return local->spare_paths++;
}

/* Returns the path whose marker is this node, or null if recording has stopped. */
static HeapPath *path_of(Heap *heap, Thread *thread, const Node *marker) {
    HeapPath *path = edge_find(thread, marker, heap);
    if (path) {
        return path;
    }
    if (PROCESS->fork) {
        path = fork_path_open(heap->record, thread, marker->index);
    } else {
        path = path_take_spare(thread->tree.heap);
    }
    if (path) {
        path->thread = thread->tree.id;
        STORE_RELEASE(path->node, marker->index);
        edge_add(thread, marker, heap, path);
    }
    return path;
}

static inline HeapSite **site_bucket(const Thread *thread, Registers caller) {
    uintptr_t key = caller.pc + caller.sp + (uintptr_t)thread->top->node;
    return &thread->tree.heap->sites[hash_of(key, HEAP_SITE_BUCKETS)];
}

/* Returns a site to fill in, which is the first in its bucket. */
static HeapSite *site_make_room(Thread *thread, HeapSite **bucket) {
    HeapThread *local = thread->tree.heap;
    HeapSite **last = bucket;
    size_t length = *bucket != NULL;
    for (; *last && (*last)->next; last = &(*last)->next) {
        length++;
    }
    if (*bucket && !(*bucket)->walk.return_address) {
        return *bucket; /* Its walk could not be remembered. */
    }
    HeapSite *site = *last;
    if (site && (length >= LONGEST_SITE_CHAIN || local->site_count >= MOST_SITES)) {
        STORE_RELEASE(*last, NULL);
    } else {
        site = allocate(&thread->allocator, sizeof(HeapSite));
        local->site_count++;
    }
    if (site) {
        site->next = *bucket;
        STORE_RELEASE(*bucket, site);
    }
    return site;
}

/* Walks the stack, and returns its site or null. */
NOINLINE static HeapSite *site_create(Heap *heap, Thread *thread, HeapFunction function,
                                      Registers caller) {
    HeapSite *site = site_make_room(thread, site_bucket(thread, caller));
    if (!site) {
        return NULL;
    }
    STORE_RELEASE(site->loads, 0); /* It matches nothing until it is whole. */
    if (!wait_site_walk(thread, &site->walk, caller)) {
        return NULL;
    }
    show_position(thread); /* The walk may have found that timed calls have ended. */
    Node *marker = tree_child(thread, site->walk.leaf, heap->markers[function]);
    site->path = marker ? path_of(heap, thread, marker) : NULL;
    if (!site->path) {
        return NULL;
    }
    tree_note_call_site(marker, site->walk.leaf, thread->walk[0].address);
    STORE_RELEASE(site->loads, heap->loads);
    return site;
}

/* Returns the known site of a call whose caller has these registers, or null. */
__attribute__((always_inline)) static inline const HeapSite *
site_find(const Heap *heap, const Thread *thread, Registers caller) {
    const HeapSite *site = *site_bucket(thread, caller);
    while (site && !(site_holds(&site->walk, thread, caller) && site->loads == heap->loads)) {
        site = site->next;
    }
    return site;
}

/* Makes a site the first in its bucket. Shortcuts do not, so that they store nothing here. But each
 * hands an allocation over now and then, and that is most likely one from a busy site. */
static void site_move_to_front(HeapSite **bucket, const HeapSite *wanted) {
    HeapSite **link = bucket;
    while (*link != wanted) {
        link = &(*link)->next;
    }
    if (link != bucket) {
        HeapSite *site = *link;
        STORE_RELEASE(*link, site->next);
        site->next = *bucket;
        STORE_RELEASE(*bucket, site);
    }
}

/* Counts an allocation on its call path, and returns that or null. `frame` points to the
 * caller's frame pointer and return address. This marks the thread busy itself. */
NOINLINE static HeapPath *count_allocation(Heap *heap, Thread *thread, HeapFunction function,
                                           size_t size, const uintptr_t *frame) {
    HeapPath *path = NULL;
    if (thread_try_mark_busy(thread, (uintptr_t)frame)) {
        const HeapSite *site = site_find(heap, thread, caller_of(frame));
        if (site) {
            site_move_to_front(site_bucket(thread, caller_of(frame)), site);
        } else {
            site = site_create(heap, thread, function, caller_of(frame));
        }
        if (site) {
            path = site->path;
            site_cache_add(thread->tree.heap, site, caller_of(frame));
            path_add(heap, thread->tree.heap, path, size);
        }
        STORE_RELEASE(thread->busy, 0);
    }
    if (!path) {
        heap_add_flag(heap, HEAP_MISSES_CALLS);
    }
    return path;
}
