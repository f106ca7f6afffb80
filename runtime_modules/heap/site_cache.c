/* Keeps compact copies of a thread's busy sites, for shortcuts.c.
 *
 * Between two allocations, a real program pushes most of the runtime's data out of the processor's
 * first cache. So what counts is how many loads must wait for each other. The place of a copy
 * follows from the caller's registers alone, and most copies need only one cache line.
 *
 * One function may be called from several places with the same stack pointer, and then its sites
 * differ only in their trails. So each place has a set of copies, which are tried in turn. */
#include "heap.h"

enum { SITE_CACHE_WAYS = 4 };

/* Returns the first of the copies that a call with these registers can have. */
static inline CachedSite *site_cache_set(HeapThread *local, Registers caller) {
    size_t set = hash_of(caller.pc + caller.sp, SITE_CACHE_SIZE / SITE_CACHE_WAYS);
    return &local->cache[set * SITE_CACHE_WAYS];
}

/* Returns whether a copy is of a call whose caller has these registers. `timed` is the node of the
 * innermost timed call. */
static inline bool cached_site_holds(const CachedSite *site, const Heap *heap, const Node *timed,
                                     Registers caller) {
    if (site->return_address != (uint32_t)caller.pc || site->start != (uint32_t)caller.sp ||
        site->timed != timed || site->loads != heap->loads) {
        return false;
    }
    /* As in trail_holds(), each word is read only if all inside it were there. */
    for (const CachedMark *mark = site->marks; mark->distance; mark++) {
        if (*(const uint32_t *)(caller.sp + mark->distance - 1) != mark->low_bits) {
            return false;
        }
    }
    return true;
}

/* Returns the path of such a call, or null if the cache lacks it. */
static inline HeapPath *site_cache_find(const Heap *heap, HeapThread *local, const Node *timed,
                                        Registers caller) {
    const CachedSite *site = site_cache_set(local, caller);
    for (const CachedSite *end = site + SITE_CACHE_WAYS; site < end; site++) {
        if (cached_site_holds(site, heap, timed, caller)) {
            return site->path;
        }
    }
    return NULL;
}

/* Moves each of a set's copies one place back, and drops the last. */
static void site_cache_make_room(CachedSite *set) {
    for (CachedSite *copy = set + SITE_CACHE_WAYS - 1; copy > set; copy--) {
        uint32_t loads = copy[-1].loads;
        STORE_RELEASE(copy[-1].loads, 0); /* A copy matches nothing unless it is whole. */
        STORE_RELEASE(copy->loads, 0);
        memcpy(copy, copy - 1, sizeof(*copy));
        STORE_RELEASE(copy->loads, loads);
    }
}

/* Copies a site into the cache, if it fits. The thread must be marked busy. */
static void site_cache_add(HeapThread *local, const HeapSite *site, Registers caller) {
    const Trail *trail = &site->walk.trail;
    if (!site->walk.return_address || trail->length >= CACHED_MARKS) {
        return;
    }
    if (site_cache_find(HEAP, local, site->walk.timed, caller)) {
        return;
    }
    CachedSite *copy = site_cache_set(local, caller);
    site_cache_make_room(copy);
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
