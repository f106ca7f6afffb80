/* The heap module, which records who allocates memory and what becomes of it. It is compiled in one
 * unit with the functions module, and does nothing unless INSTRUMENT_HEAP is set. heap.h explains
 * the terms. Each file uses only those that are included before it. */
#include "records.c"

#if defined(MACHINE_PORTABLE) || defined(__ANDROID__)
#define HEAP_MODULE_ID 0x6865617000000001

/* An app shares its process with all of Android's libraries, which are best left alone. The
 * portable hooks cannot walk a stack. */
static bool heap_start(void) {
    if (table_gate("INSTRUMENT_HEAP") && !module_find(HEAP_MODULE_ID)) {
        module_register(HEAP_MODULE_ID, sizeof(uint64_t)); /* so that it is said only once */
        heap_refuse(HEAP_UNSUPPORTED);
    }
    return true;
}
#else
#include "heap.h"

/* clang-format off */
#include "blocks.c"
#include "accounts.c"
#include "states.c"
#include "site_cache.c"
#include "paths.c"
#include "mappings.c"
#include "calls.c"
#include "shortcuts.c"
#include "search.c"
#include "watching.c"
/* clang-format on */

/* Makes the module's state. Returns false if there is no memory for it. */
static bool heap_create(void) {
    Heap *heap = map_if_possible(sizeof(Heap));
    if (!heap) {
        return false;
    }
    SignalMask mask = lock();
    heap->loads = 1;
    bool has_record = heap_restart(heap);
    unlock(mask);
    if (has_record) {
        Image *resident = (Image *)((uintptr_t)&IMAGE + IMAGE.resident_distance);
        FUNCTIONS->heap = resident->heap = HEAP = heap;
    }
    return has_record;
}

/* Starts to record the heap, or says in the file why not. */
__attribute__((cold)) static void heap_wake(void) {
    if (lacks_libc()) {
        heap_refuse(HEAP_NO_ALLOCATOR);
    } else if (runs_under_valgrind()) {
        heap_refuse(HEAP_UNDER_VALGRIND);
    } else if (!IMAGE.has_resident_copy || FUNCTIONS->first_stub != stub_for(0)) {
        heap_refuse(HEAP_CANNOT_WATCH); /* Stack walks leave out only that one image's stubs. */
    } else if (!heap_create()) {
        heap_refuse(HEAP_NO_MEMORY);
    } else {
        Heap *heap = HEAP;
        heap->flags = heap->record->flags = heap_watch(heap);
        bool has_failed = heap->flags & (HEAP_NO_ALLOCATOR | HEAP_CANNOT_WATCH);
        STORE_RELEASE(heap->is_watching, heap->markers[HEAP_malloc] && !has_failed);
    }
}

/* Starts the module in an image that records. The first such image decides whether it wakes. */
static bool heap_start(void) {
    if (FUNCTIONS->heap) {
        ATOMIC_INCREMENT(FUNCTIONS->heap->loads);
    } else if (!FUNCTIONS->has_heap_decision) {
        FUNCTIONS->has_heap_decision = true;
        if (table_gate("INSTRUMENT_HEAP")) {
            heap_wake();
        }
    }
    return true;
}
#endif

/* Runs instead in an image that does not record. */
static void heap_disable(void) {
}
