/* Acts on the program's calls of the functions in allocators.h. Nothing here calls libc or touches
 * errno, and each function gets the program's own arguments.
 *
 * One watched function may call another, as `new` calls malloc. The inner call then counts, because
 * its block is the one that will reach free. */
#include "heap.h"

/* Counts a block that an allocator has just returned. */
static inline void block_allocated(Heap *heap, Thread *thread, HeapFunction function,
                                   uintptr_t address, size_t size, const uintptr_t *frame) {
    Block old = block_remove(heap, address);
    if (old.path) { /* It has been freed in some unwatched way. */
        path_take(heap, NULL, old.path, 1, (int64_t)old.size);
        if (heap->has_other_allocator) {
            heap_add_flag(heap, HEAP_SAW_REUSE);
        }
    }
    HeapPath *path = count_allocation(heap, thread, function, size, frame);
    if (path) {
        block_store(heap, address, (Block){path, size});
    }
    thread->tree.heap->latest = address;
}

/* Counts a block as freed, if it is known, and returns it. This must come before the allocator can
 * give the address to another thread. */
static inline Block block_released(Heap *heap, uintptr_t address, bool is_resized) {
    HeapThread *local = NULL;
    Block block = {NULL, 0};
    if (address && releasing_thread(heap, &local)) {
        block = block_remove(heap, address);
    }
    if (!block.path) {
        return block;
    }
    path_take(heap, local, block.path, 1, (int64_t)block.size);
    if (local && local->latest == address && block.path->thread == local->id) {
        block.path->short_lived += !is_resized;
        local->latest = 0;
    }
    return block;
}

/* Undoes block_released(), for a block that could not be resized. */
static void block_restore(Heap *heap, HeapThread *local, uintptr_t address, Block block) {
    block_store(heap, address, block);
    path_take(heap, local, block.path, -1, -(int64_t)block.size);
}

/* Returns the number of bytes that a call asks for. A product that overflows is not 0. */
static size_t size_asked_for(Action action, const uintptr_t *in) {
    const uintptr_t *last = action == ALLOCATES ? &in[0] : &in[1];
    if (action == ALLOCATES_THROUGH_POINTER || action == RESIZES_ARRAY) {
        last = &in[2];
    }
    size_t size = *last;
    bool is_array = action == ALLOCATES_ARRAY || action == RESIZES_ARRAY;
    return is_array && __builtin_mul_overflow(last[-1], *last, &size) ? SIZE_MAX : size;
}

/* Returns whether an address is in the thread's latest block, which has been counted. */
static bool is_in_latest_block(Heap *heap, const HeapThread *local, uintptr_t address) {
    return local->latest && address - local->latest <= block_at(heap, local->latest).size;
}

/* Notes the thread's latest block under an address inside it. An aligned_alloc may cut its result
 * out of a block from malloc, and free will then be given that result. */
static void latest_block_move(Heap *heap, HeapThread *local, uintptr_t address) {
    Block block = block_remove(heap, local->latest);
    if (block.path) {
        block_store(heap, address, block);
        local->latest = address;
    }
}

/* allocators.h lists the operators last. */
static inline bool is_operator(HeapFunction function) {
    return function >= HEAP__Znwm;
}

/* Acts on a call that returns a block, and returns its result. */
static inline uintptr_t heap_allocating_call(Heap *heap, HeapFunction function, const uintptr_t *in,
                                             const uintptr_t *frame) {
    Action action = heap->actions[function];
    bool resizes = action == RESIZES || action == RESIZES_ARRAY;
    Block old = resizes ? block_released(heap, in[0], true) : (Block){NULL, 0};
    Thread *thread = action == IS_IGNORED ? NULL : allocating_thread(heap);
    if (!thread) {
        return heap->originals[function](in[0], in[1], in[2], in[3], in[4], in[5]);
    }
    HeapThread *local = thread->tree.heap;
    local->latest = 0;
    bool is_nested = is_inside_allocator(local, frame);
    if (!is_nested) {
        local->call = frame;
        local->call_returns = frame[1];
    }
    uintptr_t result = heap->originals[function](in[0], in[1], in[2], 0, 0, 0);
    if (!is_nested) {
        local->call = NULL;
    }
#ifndef __GLIBC__
    /* musl has no unwind tables, so a walk could not pass its calloc, which calls malloc. */
    if (is_nested && local->call) {
        frame = local->call;
    }
#endif
    if (thread_if_bound() != thread || thread->tree.heap != local) {
        return result; /* A new-handler has forked, or recording has stopped. */
    }

    uintptr_t address = result;
    if (action == ALLOCATES_THROUGH_POINTER) {
        address = (int)result == 0 ? *(const uintptr_t *)in[0] : 0;
    }
    size_t size = size_asked_for(action, in);
    if (address && !is_in_latest_block(heap, local, address)) {
        block_allocated(heap, thread, function, address, size, frame);
    } else if (address && address != local->latest && !is_operator(function)) {
        latest_block_move(heap, local, address);
    } else if (!address && old.path && size) { /* With a size of 0, realloc only frees. */
        block_restore(heap, local, in[0], old);
    }
    return result;
}

/* Each stub calls this with its HeapFunction and the call's arguments. `frame` points to the
 * caller's frame pointer and return address. `result` has the register for the result. */
WEAK_HIDDEN void __instrument_heap_call(unsigned function, const uintptr_t *in,
                                        const uintptr_t *frame, uintptr_t *result) {
    Heap *heap = HEAP;
    Action action = heap->actions[function];
    if (action == RELEASES) {
        block_released(heap, in[0], false);
        heap->originals[function](in[0], in[1], in[2], 0, 0, 0);
    } else if (action >= MAPS) {
        *result = heap_mapping_call(heap, function, in, frame);
    } else {
        *result = heap_allocating_call(heap, function, in, frame);
    }
}
