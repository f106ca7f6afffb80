/* Stands in for malloc, realloc and free of a shared glibc on x86-64, and for the C++ library's new
 * and delete over them. A stub and calls.c, which can deal with any call of any allocator, cost
 * twice as much.
 *
 * What costs most is waiting for chains of loads. So each function starts its chain before it calls
 * libc, and uses the result afterwards. */
#include "heap.h"

/* Returns the address of a function's stub in this copy of the runtime. */
static inline uintptr_t heap_stub_for(size_t function) {
    return (uintptr_t)__instrument_heap_stubs + function * HEAP_STUB_SIZE;
}

#if defined(MACHINE_X86_64) && defined(__GLIBC__)
typedef uintptr_t (*MallocCall)(size_t size);
typedef uintptr_t (*ReallocCall)(uintptr_t address, size_t size);
typedef void (*FreeCall)(uintptr_t address);

/* One in so many misses of the cache of sites goes to calls.c, which puts its site there. */
enum { MISSES_PER_REFILL = 64 };

/* Reads a word of the calling thread's state, without waiting for the state's address. */
#define THREAD_WORD(base_block, field)                                                             \
    read_thread_block_word((const char *)(base_block) + SMALLEST_PAGE + offsetof(Thread, field))

/* Returns the module's state for the calling thread, or null. It checks what thread_if_bound()
 * does, with fewer loads. */
static inline HeapThread *heap_thread_if_bound(const ThreadBlock *base_block) {
    if (!base_block || read_thread_block_word(&base_block->binding.owner) != thread_pointer()) {
        return NULL;
    }
    return (HeapThread *)THREAD_WORD(base_block, tree.heap);
}

/* Returns the path of a known site that is not in the cache, or null to leave it to calls.c. */
NOINLINE static HeapPath *path_of_uncached_site(HeapThread *local, const uintptr_t *frame) {
    const Thread *thread = thread_if_bound();
    if (!thread || ++local->cache_misses % MISSES_PER_REFILL == 0) {
        return NULL;
    }
    const HeapSite *site = site_find(HEAP, thread, caller_of(frame));
    return site ? site->path : NULL;
}

/* Counts a block if it is small and its entry is ready. Returns whether it did. */
static inline bool count_usual_block(Heap *heap, HeapThread *local, HeapPath *path,
                                     uintptr_t address, size_t size) {
    BlockEntry *entry = entry_find(heap, place_of_block(address));
    /* The entry is seldom in a cache. Nothing waits for a store to it, as it would for a load. */
    if (!entry || size >= LARGE_BLOCK || (!heap->sees_every_free && *entry)) {
        return false;
    }
    *entry = entry_make(path, size);
    local->latest = address;
    path_add(heap, local, path, size);
    return true;
}

RARE_PATH static void count_unusual_block(uintptr_t address, size_t size, const uintptr_t *frame) {
    Thread *thread = allocating_thread(HEAP);
    if (thread) {
        block_allocated(HEAP, thread, HEAP_malloc, address, size, frame);
    }
}

/* `frame` points to the caller's frame pointer and return address. */
__attribute__((always_inline)) static inline uintptr_t counted_malloc(size_t size,
                                                                      const uintptr_t *frame) {
    Heap *heap = HEAP;
    const ThreadBlock *base_block = PROCESS->lock_gate.base_block;
    HeapThread *local = heap_thread_if_bound(base_block);
    HeapPath *path = NULL;
    if (local && !THREAD_WORD(base_block, busy)) {
        const Activation *call = (const Activation *)THREAD_WORD(base_block, top);
        path = site_cache_find(heap, local, call->node, caller_of(frame));
        if (!path) {
            path = path_of_uncached_site(local, frame);
        }
    }
    uintptr_t address = ((MallocCall)(uintptr_t)heap->originals[HEAP_malloc])(size);
    if (address && !(path && count_usual_block(heap, local, path, address, size))) {
        count_unusual_block(address, size, frame);
    }
    return address;
}

NOINLINE static uintptr_t shortcut_for_malloc(size_t size) {
    return counted_malloc(size, __builtin_frame_address(0));
}

/* Does what the C++ library's operator new does if there is memory, and leaves the rest to it. That
 * saves a call, and tells the program's call sites apart by their return addresses. */
static uintptr_t shortcut_for_new(size_t size) {
    uintptr_t address = counted_malloc(size ? size : 1, __builtin_frame_address(0));
    return address ? address : ((MallocCall)(uintptr_t)HEAP->originals[HEAP__Znwm])(size);
}

/* Some programs allocate everything through realloc. */
static uintptr_t shortcut_for_realloc(uintptr_t address, size_t size) {
    if (!address) {
        return shortcut_for_malloc(size);
    }
    return ((ReallocCall)heap_stub_for(HEAP_realloc))(address, size);
}

NOINLINE static void free_from_other_thread(uintptr_t address, HeapThread *local, HeapPath *path,
                                            int64_t size) {
    path_take(HEAP, local, path, 1, size);
    ((FreeCall)(uintptr_t)HEAP->originals[HEAP_free])(address);
}

NOINLINE static void review_and_free(uintptr_t address, HeapThread *local) {
    review_live_bytes(HEAP, local);
    ((FreeCall)(uintptr_t)HEAP->originals[HEAP_free])(address);
}

/* Every way out of this is a tail call, so that it need save no register. */
static void shortcut_for_free(uintptr_t address) {
    Heap *heap = HEAP;
    FreeCall original = (FreeCall)(uintptr_t)heap->originals[HEAP_free];
    BlockEntry *entry = entry_find(heap, place_of_block(address));
    BlockEntry block = entry ? *entry : 0;
    HeapThread *local = heap_thread_if_bound(PROCESS->lock_gate.base_block);
    int64_t size = (int64_t)entry_size(block);
    if (!block || !local || size == LARGE_BLOCK) {
        (block ? (FreeCall)heap_stub_for(HEAP_free) : original)(address);
        return;
    }
    *entry = 0;
    HeapPath *path = entry_path(block);
    if (path->thread != local->id) {
        free_from_other_thread(address, local, path, size);
        return;
    }
    path->short_lived += local->latest == address;
    local->latest = local->latest == address ? 0 : local->latest;
    path_save_peak(heap, path);
    path->freed++;
    path->freed_bytes += (uint64_t)size;
    local->unreported -= size;
    if (local->unreported < -local->report_above) {
        review_and_free(address, local);
        return;
    }
    original(address);
}

/* Returns the shortcut for a function of libc or of the C++ library, or 0 if it has none. */
static uintptr_t heap_shortcut_for(size_t function) {
    switch (function) {
    case HEAP_malloc:
        return (uintptr_t)shortcut_for_malloc;
    case HEAP_realloc:
        return (uintptr_t)shortcut_for_realloc;
    case HEAP__Znwm:
        return (uintptr_t)shortcut_for_new;
    case HEAP_free:
    case HEAP__ZdlPv:
    case HEAP__ZdlPvm:
        return (uintptr_t)shortcut_for_free;
    default:
        return 0;
    }
}
#else
static uintptr_t heap_shortcut_for(MAYBE_UNUSED size_t function) {
    return 0;
}
#endif
