/* Per-thread call counts, for frames that are no longer timed. They lie in the file.
 *
 * Any frame can have a count, in a small block that a thread makes when it first needs it. A hook
 * finds the block in the thread's directory, by the frame's number.
 *
 * A frame can also get an inline counter, which has the same offset in every thread, so every
 * thread needs room for all of them. Each has room for some 4,000 narrow ones. In a large program
 * the first threads also have room for a wide one for each function. Those go out of use when a
 * thread comes that has none, so that a thousand threads take little address space. */
#include "core.h"

#define SEGMENT_HEAD (sizeof(RecordHeader) + sizeof(BlockRecord))

#ifdef MACHINE_X86_64
enum { WIDEST_BYTES = 2 * 1024 * 1024 };
#else
enum { WIDEST_BYTES = NARROW_BYTES }; /* an instruction reaches no further */
#endif
enum { WIDE_BYTES_IN_ALL = 4 * 1024 * 1024 };
enum { FIRST_DIRECTORY_ENTRIES = 16 };

static ThreadBlock *block_of(const Thread *thread) {
    return (ThreadBlock *)((uintptr_t)thread - PAGE_BYTES);
}

/* The old directory stays, and the limit rises last: a hook may be reading both. */
static bool directory_grow(Thread *thread, size_t needed) {
    size_t limit = larger(2 * needed, FIRST_DIRECTORY_ENTRIES);
    uint64_t **directory = allocate(&thread->allocator, limit * sizeof(uint64_t *));
    if (directory) {
        memcpy(directory, thread->count_blocks, thread->count_block_limit * sizeof(uint64_t *));
        STORE_RELEASE(thread->count_blocks, directory);
        STORE_RELEASE(thread->count_block_limit, limit);
    }
    return directory;
}

NOINLINE static void count_block_add(Thread *thread, uint32_t number) {
    const size_t bytes = COUNT_BLOCK_ENTRIES * sizeof(uint64_t);
    if (number >= thread->count_block_limit && !directory_grow(thread, number + 1)) {
        return;
    }
    uint64_t key = key_of(RECORD_COUNTS, thread->tree.id, number);
    uint64_t *block = index_find(&thread->allocator, fork_index(), key, bytes);
    if (!block) {
        block = block_create(thread, RECORD_COUNTS, number * COUNT_BLOCK_ENTRIES, bytes);
        index_add(&thread->allocator, fork_index(), key, block);
    }
    STORE_RELEASE(thread->count_blocks[number], block);
}

static uint64_t *call_count_if_any(const Thread *thread, const Frame *frame) {
    uint32_t number = frame->id / COUNT_BLOCK_ENTRIES;
    uint64_t *block = number < thread->count_block_limit ? thread->count_blocks[number] : NULL;
    return block ? block + frame->id % COUNT_BLOCK_ENTRIES : NULL;
}

/* The thread's count for a frame, or null if recording has stopped. */
MAYBE_UNUSED static uint64_t *call_count_of(Thread *thread, const Frame *frame) {
    if (!call_count_if_any(thread, frame)) {
        count_block_add(thread, frame->id / COUNT_BLOCK_ENTRIES);
    }
    return call_count_if_any(thread, frame);
}

static size_t narrow_bytes(void) {
    return round_up(NARROW_BYTES, PAGE_BYTES);
}

/* Where a thread's counters lie in its memory. */
static char *counters_in(const ThreadBlock *block) {
    return (char *)block + 2 * PAGE_BYTES + PROCESS->signal_stack_bytes;
}

/* Decides how much room the first threads get. */
static void counters_start(size_t function_count) {
    size_t wanted = smaller(NARROW_BYTES / 2 + function_count * sizeof(uint64_t), WIDEST_BYTES);
    PROCESS->counter_bytes = narrow_bytes();
    while (PROCESS->counter_bytes < wanted) {
        PROCESS->counter_bytes *= 2;
    }
}

/* It stays wide for as long as code may use a wide counter. Needs the lock. */
static size_t counter_bytes_for_new_thread(void) {
    PROCESS->wide_bytes_given += PROCESS->counter_bytes - narrow_bytes();
    if (PROCESS->wide_bytes_given > WIDE_BYTES_IN_ALL && PROCESS->counter_bytes > narrow_bytes() &&
        PROCESS->remove_inline_counters && PROCESS->remove_inline_counters()) {
        PROCESS->counter_bytes = narrow_bytes();
    }
    return PROCESS->counter_bytes;
}

/* Counters get their part of the file in segments: narrow ones a page at a time, and wide ones
 * twice as much each time. A segment starts as a record does. */
static Range segment_after(Range segment) {
    return (Range){segment.end,
                   segment.end + (segment.end < NARROW_BYTES ? PAGE_BYTES : segment.end)};
}

/* With its place in the row. */
static Range segment_around(size_t offset, unsigned *place) {
    Range segment = {0, PAGE_BYTES};
    for (*place = 0; !within(segment, offset); ++*place) {
        segment = segment_after(segment);
    }
    return segment;
}

/* Needs the lock. */
static void segment_map(char *counters, uint32_t thread_id, Range segment) {
    size_t size = segment.end - segment.start;
    uint64_t key = key_of(RECORD_COUNTERS, thread_id, segment.start);
    const IndexRecord *earlier = index_search(PROCESS_ALLOCATOR, fork_index(), key, NULL);
    uint64_t offset = earlier ? offset_of(earlier) : file_take(size, PAGE_BYTES);
    RecordHeader *header = (RecordHeader *)(counters + segment.start);
    if (!offset || !file_map(header, offset, size)) {
        map_zeros_at(header, size); /* in a forked child it was still the parent's */
    } else if (!earlier) {
        uint32_t first = (uint32_t)((segment.start + SEGMENT_HEAD) / sizeof(uint64_t));
        set_header(header, RECORD_FREE, size);
        *(BlockRecord *)(header + 1) = (BlockRecord){thread_id, first};
        record_commit(header + 1, RECORD_COUNTERS);
        index_add_offset(PROCESS_ALLOCATOR, fork_index(), key, offset, 0);
    }
}

/* Puts the file behind those of a thread's counters that are in use. Needs the lock. */
static void counters_map(char *counters, uint32_t thread_id) {
    size_t bytes = PROCESS->counter_bytes;
    Range segment = {0, PAGE_BYTES};
    for (uint32_t left = PROCESS->counter_segments; left && segment.end <= bytes; left >>= 1) {
        if (left & 1) {
            segment_map(counters, thread_id, segment);
        }
        segment = segment_after(segment);
    }
}

/* Takes the next counter from `first` on, unless that would lie past `limit`. Both are offsets. */
static uint32_t counter_take(uint32_t *count, size_t first, size_t limit) {
    while (first + LOAD_ACQUIRE(*count) * sizeof(uint64_t) < limit) {
        size_t offset = first + (ATOMIC_INCREMENT(*count) - 1) * sizeof(uint64_t);
        unsigned place;
        if (offset < limit && offset >= segment_around(offset, &place).start + SEGMENT_HEAD) {
            return (uint32_t)(offset / sizeof(uint64_t));
        }
    }
    return 0;
}

/* The offset of the frame's counter, or 0 if none is left. Half of the narrow ones are kept for hot
 * functions. All the processes that share the file use the same one. */
static size_t counter_choose(FrameRecord *record, bool is_hot) {
    FileHeader *header = PROCESS->file.header;
    if (!record->counter) {
        size_t limit = is_hot ? NARROW_BYTES : NARROW_BYTES / 2;
        COMPARE_AND_SWAP(record->counter, 0, counter_take(&header->counter_count, 0, limit));
    }
    if (!record->counter && !record->wide_counter) {
        uint32_t *count = &header->wide_counter_count;
        COMPARE_AND_SWAP(record->wide_counter, 0, counter_take(count, NARROW_BYTES, WIDEST_BYTES));
    }
    size_t offset = (record->counter ? record->counter : record->wide_counter) * sizeof(uint64_t);
    return offset < smaller(PROCESS->counter_bytes, WIDEST_BYTES) ? offset : 0;
}

/* Gives the frame an inline counter in every thread. Returns its offset, or 0. Needs the lock. */
MAYBE_UNUSED static size_t counter_assign(Frame *frame, bool is_hot) {
    size_t offset = counter_choose(frame->record, is_hot);
    unsigned place;
    Range segment = segment_around(offset, &place);
    if (offset && !(PROCESS->counter_segments >> place & 1)) {
        PROCESS->counter_segments |= 1u << place;
        if (PROCESS->base_counter_bytes) {
            segment_map(counters_in(PROCESS->base_block), 0, segment);
        }
        for (Thread *thread = PROCESS->threads; thread; thread = thread->next) {
            segment_map(thread->counters, thread->tree.id, segment);
        }
    }
    return PROCESS->has_stopped ? 0 : offset;
}
