/* Starts the module's figures in a process, and gives each thread its state.
 *
 * The child of a fork starts again from nothing. What it has inherited is its parent's to free or
 * to leak. */
#include "heap.h"

/* Forgets all blocks, and gives the process its record. Needs the lock. */
static bool heap_restart(Heap *heap) {
    HeapRecord *record = heap_record_open(heap->flags);
    if (!record) {
        return false;
    }
    fork_paths_close(record);
    heap->record = record;
    if (heap->thread_count && !map_zeros_at(heap->regions, sizeof(heap->regions))) {
        memset(heap->regions, 0, sizeof(heap->regions));
    }
    heap->thread_count = 0;
    heap->mapping_count = 0;
    heap->earlier_peaks = record->peak;
    heap->live = (int64_t)record->peak;
    STORE_RELEASE(heap->generation, PROCESS->generation);
    return true;
}

/* Returns whether this process has figures, and goes on with them. */
static bool heap_is_current(const Heap *heap) {
    process_notice_fork();
    return !PROCESS->has_stopped && LOAD_ACQUIRE(heap->is_watching) &&
           LOAD_ACQUIRE(heap->generation) == PROCESS->generation;
}

/* Gives a thread its state, and returns that or null. */
NOINLINE static HeapThread *heap_thread_create(Heap *heap, Thread *thread) {
    SignalMask mask = lock();
    if (!thread->tree.heap && (heap->generation == PROCESS->generation || heap_restart(heap))) {
        void *memory = allocate(PROCESS_ALLOCATOR, sizeof(HeapThread) + _Alignof(HeapThread));
        if (memory) {
            HeapThread *local = (HeapThread *)round_up((uintptr_t)memory, _Alignof(HeapThread));
            local->id = thread->tree.id;
            thread->tree.heap = local;
            heap->thread_count++;
        }
    }
    unlock(mask);
    return thread->tree.heap;
}

/* Does the work of allocating_thread() for a thread's first allocation. */
NOINLINE static Thread *allocating_thread_start(Heap *heap) {
    Thread *thread = LOAD_ACQUIRE(heap->is_watching) ? thread_current() : NULL;
    if (thread && heap_thread_create(heap, thread)) {
        return thread;
    }
    if (heap_is_current(heap)) {
        heap_add_flag(heap, HEAP_MISSES_CALLS);
    }
    return NULL;
}

/* Returns the calling thread with the module's state in it, or null if it cannot record. */
static inline Thread *allocating_thread(Heap *heap) {
    Thread *thread = thread_if_bound();
    return thread && thread->tree.heap ? thread : allocating_thread_start(heap);
}

/* Returns whether a call is made on behalf of an allocation in progress. An exception may have left
 * that without its stub's knowing. */
static bool is_inside_allocator(const HeapThread *local, const uintptr_t *frame) {
    const Thread *thread = local->call > frame ? thread_if_bound() : NULL;
    uintptr_t slot = (uintptr_t)local->call + sizeof(uintptr_t);
    return thread && (within(thread->stack, slot) || is_readable(slot)) &&
           local->call[1] == local->call_returns;
}

/* Sets `local` to the calling thread's state, or to null for a thread that is ending. Returns false
 * if there are no blocks that it could free. */
static inline bool releasing_thread(Heap *heap, HeapThread **local) {
    Thread *thread = thread_if_bound();
    *local = thread ? thread->tree.heap : NULL;
    if (*local) {
        return true;
    }
    if (!heap_is_current(heap)) {
        return false;
    }
    *local = thread ? heap_thread_create(heap, thread) : NULL;
    return true;
}
