/* Makes the module's records in the profile file.
 *
 * A forked child that has taken over an ended process's ForkRecord adds to that process's records
 * here too, which bounds the file. Counts and leaks then simply add up. For the peaks to add up,
 * the child starts as if the earlier processes still held what they held at their peaks. */
#include "core/core.h"
#include "format.h"

/* Returns the key of a thread's path in a fork's index. Thread 0 stands for the HeapRecord. */
static uint64_t heap_record_key(uint32_t thread, uint32_t node) {
    return key_of(RECORD_FORK_MODULE, thread, node);
}

/* Returns the process's record with these HeapFlags added, or null. Needs the lock. */
static HeapRecord *heap_record_open(uint32_t flags) {
    uint64_t key = heap_record_key(0, 0);
    HeapRecord *record = index_find(PROCESS_ALLOCATOR, fork_index(), key, sizeof(*record));
    if (!record) {
        record = module_room_create(HEAP_MODULE_NAME, sizeof(*record));
        index_add(PROCESS_ALLOCATOR, fork_index(), key, record);
    }
    if (record) {
        record->flags |= flags;
        STORE_RELEASE(record->kind, HEAP_RECORD_PROCESS);
    }
    return record;
}

/* Writes a record that only says why the heap is not recorded. */
static void heap_refuse(HeapFlag reason) {
    process_notice_fork();
    SignalMask mask = lock();
    heap_record_open(reason);
    unlock(mask);
}

static inline uint64_t path_live_bytes(const HeapPath *path) {
    return path->bytes - path->freed_bytes - path->freed_elsewhere_bytes;
}

/* Sets aside what the ended process held on a path, at its peak and at its end. Doing so twice
 * changes nothing, so the process that does it may be killed. */
static void fork_path_close(HeapForkPath *shared, uint64_t peak) {
    HeapPath *path = &shared->path;
    uint64_t live = path_live_bytes(path);
    if (path->peak == peak && path->at_peak != live) {
        shared->freed_after_peaks += (int64_t)(path->at_peak - live);
        STORE_RELEASE(path->at_peak, live);
    }
    uint64_t blocks = path->allocations - path->freed - path->freed_elsewhere;
    if (shared->left_bytes != live || shared->left_blocks != blocks) { /* Spares a page fault. */
        shared->left_bytes = live;
        shared->left_blocks = blocks;
    }
}

/* Closes the paths of the processes that had a record before this one. Needs the lock. */
MAYBE_UNUSED static void fork_paths_close(const HeapRecord *record) {
    FileLink limit = UINT32_MAX; /* Links only lead backwards, unless the file is damaged. */
    for (FileLink link = record->latest_path; link && link < limit;) {
        HeapForkPath *shared = file_at(PROCESS_ALLOCATOR, offset_of_link(link), sizeof(*shared));
        if (!shared) {
            return;
        }
        fork_path_close(shared, record->peak);
        limit = link;
        link = shared->previous;
    }
}

/* Returns a forked process's entry for a thread's path, which an earlier process may have made. */
MAYBE_UNUSED static HeapPath *fork_path_open(HeapRecord *record, Thread *thread, uint32_t node) {
    uint64_t key = heap_record_key(thread->tree.id, node);
    HeapForkPath *shared = index_find(&thread->allocator, fork_index(), key, sizeof(*shared));
    if (shared) {
        return &shared->path;
    }
    SignalMask mask = lock();
    shared = module_room_create(HEAP_MODULE_NAME, sizeof(*shared));
    if (shared) {
        shared->previous = record->latest_path;
        STORE_RELEASE(shared->kind, HEAP_RECORD_FORK_PATH);
        STORE_RELEASE(record->latest_path, link_to_offset(file_offset_of(shared)));
        index_add(PROCESS_ALLOCATOR, fork_index(), key, shared);
    }
    unlock(mask);
    return shared ? &shared->path : NULL;
}
