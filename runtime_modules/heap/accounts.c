/* Keeps the figures of each call path, and the process's peak.
 *
 * A new peak does not visit the paths. Instead, the first change to a path after a peak saves what
 * the path held before that change. So a path that has saved nothing holds now what it held then.
 *
 * Threads report their changes to the process's live bytes in batches, and a new peak must pass the
 * old one by a margin. Both keep threads from writing to one cache line at each call. With one
 * thread the peak is exact. */
#include "heap.h"

enum {
    /* The margin, and all threads' unreported bytes together, are each this part of the peak. */
    PEAK_PRECISION = 256,
    SMALLEST_BATCH = 1024, /* bytes */
};

/* Must come before each change to a path's live bytes. */
static inline void path_save_peak(const Heap *heap, HeapPath *path) {
    uint64_t peak = heap->record->peak;
    if (path->peak != peak) {
        path->at_peak = path_live_bytes(path);
        STORE_RELEASE(path->peak, peak);
    }
}

/* Returns the live bytes above which there is a new peak. */
static inline int64_t peak_threshold(const Heap *heap, uint64_t peak) {
    uint64_t margin = heap->thread_count == 1 ? 0 : (peak - heap->earlier_peaks) / PEAK_PRECISION;
    return (int64_t)(peak + margin);
}

/* Adds the thread's change to the process's live bytes if it has grown large, and notes a new peak
 * if there is one. */
NOINLINE static void review_live_bytes(Heap *heap, HeapThread *local) {
    uint64_t peak = heap->record->peak;
    if (local->unreported > local->report_above || local->unreported < -local->report_above) {
        __atomic_fetch_add(&heap->live, local->unreported, __ATOMIC_RELAXED);
        local->unreported = 0;
        uint64_t share = (peak - heap->earlier_peaks) / PEAK_PRECISION / heap->thread_count;
        local->report_above = (int64_t)larger(share, SMALLEST_BATCH);
    }
    int64_t reported = LOAD_ACQUIRE(heap->live);
    if (reported + local->unreported > peak_threshold(heap, peak)) {
        uint64_t live = (uint64_t)(reported + local->unreported);
        if (heap->thread_count == 1) {
            heap->record->peak = live;
        } else {
            COMPARE_AND_SWAP(heap->record->peak, peak, live);
        }
        peak = live;
    }
    int64_t room = peak_threshold(heap, peak) - reported;
    local->review_above = room < local->report_above ? room : local->report_above;
}

/* Counts an allocation on one of the calling thread's paths. */
static inline void path_add(Heap *heap, HeapThread *local, HeapPath *path, size_t size) {
    path_save_peak(heap, path);
    path->allocations++;
    path->bytes += size;
    local->unreported += (int64_t)size;
    if (local->unreported > local->review_above) {
        review_live_bytes(heap, local);
    }
}

/* Takes freed bytes off the process's live bytes. */
static inline void live_bytes_take(Heap *heap, HeapThread *local, int64_t size) {
    local->unreported -= size;
    if (local->unreported < -local->report_above || size < 0) {
        review_live_bytes(heap, local);
    }
}

/* Counts freed blocks and bytes on one of the calling thread's paths. */
static inline void path_take_own(Heap *heap, HeapThread *local, HeapPath *path, int64_t blocks,
                                 int64_t size) {
    path_save_peak(heap, path);
    path->freed += (uint64_t)blocks;
    path->freed_bytes += (uint64_t)size;
    live_bytes_take(heap, local, size);
}

/* Does the same on any thread's path. `local` is the calling thread's state, or null. Negative
 * numbers undo it. */
NOINLINE static void path_take(Heap *heap, HeapThread *local, HeapPath *path, int64_t blocks,
                               int64_t size) {
    if (local && path->thread == local->id) {
        path_take_own(heap, local, path, blocks, size);
        return;
    }
    path_save_peak(heap, path);
    __atomic_fetch_add(&path->freed_elsewhere, blocks, __ATOMIC_RELAXED);
    __atomic_fetch_add(&path->freed_elsewhere_bytes, size, __ATOMIC_RELAXED);
    if (local) {
        live_bytes_take(heap, local, size);
    } else {
        __atomic_fetch_sub(&heap->live, size, __ATOMIC_RELAXED);
    }
}
