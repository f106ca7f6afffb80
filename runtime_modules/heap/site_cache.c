/* Keeps compact copies of a thread's busy sites, for shortcuts.c.
 *
 * Between two allocations, a real program pushes most of the runtime's data out of the processor's
 * first cache. So what counts is how many loads must wait for each other. The place of a copy
 * follows from the caller's registers alone, and most copies need only one cache line. */
#include "heap.h"

static inline CachedSite *site_cache_entry(HeapThread *local, Registers caller) {
    return &local->cache[hash_of(caller.pc + caller.sp, SITE_CACHE_SIZE)];
}

/* Returns the path of a call whose caller has these registers, or null if the cache lacks it.
 * `timed` is the node of the innermost timed call. */
static inline HeapPath *site_cache_find(const Heap *heap, HeapThread *local, const Node *timed,
                                        Registers caller) {
    const CachedSite *site = site_cache_entry(local, caller);
    if (site->return_address != (uint32_t)caller.pc || site->start != (uint32_t)caller.sp ||
        site->timed != timed || site->loads != heap->loads) {
        return NULL;
    }
    /* As in trail_holds(), each word is read only if all inside it were there. */
    for (const CachedMark *mark = site->marks; mark->distance; mark++) {
        if (*(const uint32_t *)(caller.sp + mark->distance - 1) != mark->low_bits) {
            return NULL;
        }
    }
    return site->path;
}

/* Copies a site into the cache, if it fits. The thread must be marked busy. */
static void site_cache_add(HeapThread *local, const HeapSite *site, Registers caller) {
    const Trail *trail = &site->walk.trail;
    if (!site->walk.return_address || trail->length >= CACHED_MARKS) {
        return;
    }
    CachedSite *copy = site_cache_entry(local, caller);
    STORE_RELEASE(copy->loads, 0); /* It matches nothing until it is whole. */
    for (size_t i = 0; i < trail->length; i++) {
        if (trail->marks[i].distance >= UINT16_MAX) {
            return;
        }
        copy->marks[i].distance = (uint16_t)(trail->marks[i].distance + 1);
        copy->marks[i].low_bits = trail->marks[i].low_bits;
    }
    copy->marks[trail->length].distance = 0;
    copy->return_address = (uint32_t)caller.pc;
    copy->start = (uint32_t)caller.sp;
    copy->timed = site->walk.timed;
    copy->path = site->path;
    STORE_RELEASE(copy->loads, site->loads);
}
