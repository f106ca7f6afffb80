/* Records the anonymous memory that the program maps for itself. A mapping may be given back in
 * parts, so these are kept as ranges, apart from the allocator's blocks. */
#include "heap.h"

enum { FIRST_MAPPING_CAPACITY = 64 };

/* Returns the index of the first mapping that starts below `address`. */
static size_t first_mapping_below(const Heap *heap, uintptr_t address) {
    size_t low = 0;
    size_t high = heap->mapping_count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (heap->mappings[middle].range.start < address) {
            high = middle;
        } else {
            low = middle + 1;
        }
    }
    return low;
}

/* Adds a mapping to the list. Needs the lock. */
static void mapping_insert(Heap *heap, HeapMapping mapping) {
    if (heap->mapping_count == heap->mapping_capacity) {
        size_t capacity = larger(2 * heap->mapping_capacity, FIRST_MAPPING_CAPACITY);
        HeapMapping *longer = allocate(PROCESS_ALLOCATOR, capacity * sizeof(HeapMapping));
        if (!longer) {
            return;
        }
        heap->mappings = memcpy(longer, heap->mappings, heap->mapping_count * sizeof(HeapMapping));
        heap->mapping_capacity = capacity;
    }
    size_t index = first_mapping_below(heap, mapping.range.start);
    for (size_t i = heap->mapping_count++; i > index; i--) {
        heap->mappings[i] = heap->mappings[i - 1];
    }
    heap->mappings[index] = mapping;
}

/* Takes a mapping out of the list. Needs the lock. */
static void mapping_remove(Heap *heap, size_t index) {
    heap->mapping_count--;
    for (size_t i = index; i < heap->mapping_count; i++) {
        heap->mappings[i] = heap->mappings[i + 1];
    }
}

/* Counts whatever was mapped in a range of pages as freed. Returns whether there was any. Needs the
 * lock. */
NOINLINE static bool mappings_release(Heap *heap, HeapThread *local, uintptr_t start, size_t size) {
    Range gone = {start, round_up(start + size, PAGE_BYTES)};
    for (bool found = false;; found = true) {
        size_t index = first_mapping_below(heap, gone.end);
        if (index == heap->mapping_count || heap->mappings[index].range.end <= gone.start) {
            return found;
        }
        HeapMapping old = heap->mappings[index];
        mapping_remove(heap, index);
        int64_t blocks = 1; /* less one for each part that is left */
        if (old.range.start < gone.start) {
            mapping_insert(heap, (HeapMapping){{old.range.start, gone.start}, old.path});
            blocks--;
        }
        if (old.range.end > gone.end) {
            mapping_insert(heap, (HeapMapping){{gone.end, old.range.end}, old.path});
            blocks--;
        }
        size_t bytes = smaller(old.range.end, gone.end) - larger(old.range.start, gone.start);
        path_take(heap, local, old.path, blocks, (int64_t)bytes);
    }
}

/* Returns whether a call comes from an allocator, whose blocks are counted instead, or from libc,
 * which maps such things as threads' stacks. */
static bool is_system_mapping(const Heap *heap, const HeapThread *local, const uintptr_t *frame) {
    uintptr_t caller = caller_of(frame).pc;
    if (within(heap->system_code[0], caller) || within(heap->system_code[1], caller)) {
        return true;
    }
    return local && is_inside_allocator(local, frame);
}

/* Counts a new mapping. */
static void mapping_add(Heap *heap, uintptr_t start, size_t size, const uintptr_t *frame) {
    Thread *thread = allocating_thread(heap);
    HeapPath *path = thread ? count_allocation(heap, thread, HEAP_mmap, size, frame) : NULL;
    if (path) {
        SignalMask mask = lock();
        mapping_insert(heap, (HeapMapping){{start, start + size}, path});
        unlock(mask);
    }
}

/* Acts on a call of mmap(), mremap() or munmap(), and returns its result.
 *
 * Once pages are unmapped, another thread may map the same ones. So munmap(), which seldom fails,
 * forgets them first. mremap() cannot. If it loses that race, it forgets the other thread's mapping
 * in place of its own, which can hide a leak. */
NOINLINE static uintptr_t heap_mapping_call(Heap *heap, HeapFunction function, const uintptr_t *in,
                                            const uintptr_t *frame) {
    Action action = heap->actions[function];
    HeapThread *local;
    bool is_current = releasing_thread(heap, &local);
    bool is_own = !is_system_mapping(heap, local, frame);
    bool has_mappings = is_own && is_current && heap->mapping_count;
    if (has_mappings && action == UNMAPS && in[0] % PAGE_BYTES == 0) {
        SignalMask mask = lock();
        mappings_release(heap, local, in[0], in[1]);
        unlock(mask);
    }
    uintptr_t result = heap->originals[function](in[0], in[1], in[2], in[3], in[4], in[5]);
    if (!is_own || action == UNMAPS || result == (uintptr_t)MAP_FAILED) {
        return result;
    }
    size_t size = action == MAPS ? in[1] : in[2];
    /* A mapping that cannot be used only reserves addresses. */
    bool is_memory = action == MAPS && ((int)in[3] & MAP_ANONYMOUS) && (int)in[2] != PROT_NONE;
    if (has_mappings) {
        SignalMask mask = lock();
        if (action == REMAPS && in[1]) {
            is_memory = mappings_release(heap, local, in[0], in[1]);
        }
        mappings_release(heap, local, result, size); /* It may have replaced others. */
        unlock(mask);
    }
    if (is_memory) {
        mapping_add(heap, result, size, frame);
    }
    return result;
}
