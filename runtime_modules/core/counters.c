/* Assigns inline counters. An inline counter is a call count that a function's patched code
 * increments by itself, with no call to a hook.
 *
 * A counter has the same offset in every thread's memory, so every thread needs room for all of
 * them. There are two kinds:
 *
 *     narrow    below NARROW_BYTES. Every thread has room for these, some 4,000.
 *     wide      above that. In a large program, the first threads have room for one for each
 *               function. They go out of use when a thread starts that gets no such room, so that
 *               a thousand threads take little address space.
 *
 * The room is divided into segments. When a segment's first counter is assigned, a part of the
 * file is mapped over that segment in every thread. */
#include "core.h"

/* A segment is a record in the file, so its first bytes are headers and hold no counter. */
#define SEGMENT_HEAD (sizeof(RecordHeader) + sizeof(BlockRecord))

/* The most room that one thread gets. */
#ifdef MACHINE_X86_64
enum { WIDEST_BYTES = 2 * 1024 * 1024 };
#else
enum { WIDEST_BYTES = NARROW_BYTES }; /* an instruction reaches no further */
#endif

/* The most room for wide counters that all threads get together. */
enum { WIDE_BYTES_IN_ALL = 4 * 1024 * 1024 };

/* Returns the start of a thread's memory, whose layout is in threads.h. */
static ThreadBlock *block_of(const Thread *thread) {
    return (ThreadBlock *)((uintptr_t)thread - PAGE_BYTES);
}

/* Returns where the counters lie in a thread's memory. */
static char *counters_in(const ThreadBlock *block) {
    return (char *)block + 2 * PAGE_BYTES + PROCESS->signal_stack_bytes;
}

static size_t narrow_bytes(void) {
    return round_up(NARROW_BYTES, PAGE_BYTES);
}

/* Decides how much room the first threads get, from the number of functions that may have hooks. */
static void counters_start(size_t function_count) {
    size_t wanted = smaller(NARROW_BYTES / 2 + function_count * sizeof(uint64_t), WIDEST_BYTES);
    PROCESS->counter_bytes = narrow_bytes();
    while (PROCESS->counter_bytes < wanted) {
        PROCESS->counter_bytes *= 2;
    }
}

/* Returns the room that a new thread gets. Past WIDE_BYTES_IN_ALL that is only the narrow room, but
 * not before the wide counters are out of the program's code. Needs the lock. */
static size_t counter_bytes_for_new_thread(void) {
    PROCESS->wide_bytes_given += PROCESS->counter_bytes - narrow_bytes();
    bool should_narrow =
        PROCESS->wide_bytes_given > WIDE_BYTES_IN_ALL && PROCESS->counter_bytes > narrow_bytes();
    if (should_narrow && PROCESS->remove_inline_counters && PROCESS->remove_inline_counters()) {
        PROCESS->counter_bytes = narrow_bytes();
    }
    return PROCESS->counter_bytes;
}

/* Returns the next segment's offsets. A narrow segment is one page, and each wide one is as large
 * as all before it. */
static Range segment_after(Range segment) {
    size_t size = segment.end < NARROW_BYTES ? PAGE_BYTES : segment.end;
    return (Range){segment.end, segment.end + size};
}

/* Returns the segment that holds an offset, and sets `number` to its place in the sequence. */
static Range segment_around(size_t offset, unsigned *number) {
    Range segment = {0, PAGE_BYTES};
    *number = 0;
    while (!within(segment, offset)) {
        segment = segment_after(segment);
        (*number)++;
    }
    return segment;
}

/* Maps a part of the file over one segment of a thread's counters: the part that an earlier process
 * used for it, or a new one. Needs the lock. */
static void segment_map(char *counters, uint32_t thread_id, Range segment) {
    size_t size = segment.end - segment.start;
    uint64_t key = key_of(RECORD_COUNTERS, thread_id, segment.start);
    const IndexRecord *earlier = index_search(PROCESS_ALLOCATOR, fork_index(), key, NULL);
    uint64_t offset = earlier ? offset_of_link(earlier->value) : file_take(size, PAGE_BYTES);
    RecordHeader *header = (RecordHeader *)(counters + segment.start);
    if (!offset || !file_map(header, offset, size)) {
        map_zeros_at(header, size); /* in a forked child it was still the parent's */
        return;
    }
    if (!earlier) {
        uint32_t first = (uint32_t)((segment.start + SEGMENT_HEAD) / sizeof(uint64_t));
        BlockRecord *block = (BlockRecord *)(header + 1);
        set_header(header, RECORD_FREE, size);
        *block = (BlockRecord){.thread = thread_id, .first = first};
        record_commit(block, RECORD_COUNTERS);
        index_add_offset(PROCESS_ALLOCATOR, fork_index(), key, offset, 0);
    }
}

/* Maps the file over each segment of a thread's counters that is in use. Needs the lock. */
static void counters_map(char *counters, uint32_t thread_id) {
    size_t bytes = PROCESS->counter_bytes;
    Range segment = {0, PAGE_BYTES};
    uint32_t in_use = PROCESS->counter_segments; /* its lowest bit is for `segment` */
    while (in_use && segment.end <= bytes) {
        if (in_use & 1) {
            segment_map(counters, thread_id, segment);
        }
        segment = segment_after(segment);
        in_use >>= 1;
    }
}

/* Takes the next counter between the offsets `first` and `limit`, and returns its number, or 0 if
 * none is left. `taken` is in the file, and other processes may be raising it too. */
static uint32_t counter_take(uint32_t *taken, size_t first, size_t limit) {
    while (first + LOAD_ACQUIRE(*taken) * sizeof(uint64_t) < limit) {
        size_t offset = first + (ATOMIC_INCREMENT(*taken) - 1) * sizeof(uint64_t);
        unsigned unused;
        if (offset < limit && offset >= segment_around(offset, &unused).start + SEGMENT_HEAD) {
            return (uint32_t)(offset / sizeof(uint64_t));
        }
    }
    return 0;
}

/* Returns the offset of a counter for a record, or 0 if it can have none. `narrow` and `wide` are
 * the record's fields for their numbers. Half of the narrow ones are kept for hot functions. All
 * the processes that share the file use the same counter: the first to store one wins. */
static size_t counter_choose(uint32_t *narrow, uint32_t *wide, bool is_hot) {
    FileHeader *header = PROCESS->file.header;
    if (!*narrow) {
        size_t limit = is_hot ? NARROW_BYTES : NARROW_BYTES / 2;
        uint32_t number = counter_take(&header->counter_count, 0, limit);
        COMPARE_AND_SWAP(*narrow, 0, number);
    }
    if (!*narrow && !*wide) {
        uint32_t number = counter_take(&header->wide_counter_count, NARROW_BYTES, WIDEST_BYTES);
        COMPARE_AND_SWAP(*wide, 0, number);
    }
    size_t offset = (*narrow ? *narrow : *wide) * sizeof(uint64_t);
    if (offset >= smaller(PROCESS->counter_bytes, WIDEST_BYTES)) {
        return 0;
    }
    return offset;
}

/* Gives every thread the counter at `offset`. Returns the offset, or 0. Needs the lock. */
static size_t counter_provide(size_t offset) {
    if (!offset) {
        return 0;
    }
    unsigned number;
    Range segment = segment_around(offset, &number);
    uint32_t bit = 1u << number;
    if (!(PROCESS->counter_segments & bit)) {
        PROCESS->counter_segments |= bit;
        if (PROCESS->base_counter_bytes) {
            segment_map(counters_in(PROCESS->base_block), 0, segment);
        }
        for (Thread *thread = PROCESS->threads; thread; thread = thread->next) {
            segment_map(thread->counters, thread->tree.id, segment);
        }
    }
    return PROCESS->has_stopped ? 0 : offset;
}

/* Gives the frame an inline counter in every thread. Returns its offset, or 0. Needs the lock. */
MAYBE_UNUSED static size_t counter_assign(Frame *frame, bool is_hot) {
    FrameRecord *record = frame->record;
    return counter_provide(counter_choose(&record->counter, &record->wide_counter, is_hot));
}

/* Does the same for the calls that a count from caller_count_of() is of. */
MAYBE_UNUSED static size_t caller_counter_assign(const uint64_t *count) {
    const CallerCount *pair = (const void *)((const char *)count - offsetof(CallerCount, count));
    uint32_t caller = pair->tail_caller ? pair->tail_caller : pair->caller;
    uint64_t key = key_of(RECORD_CALLER_COUNTER, pair->callee, caller);
    FileLink *index = &PROCESS->file.header->index; /* which has these even without a fork */
    CallerCounterRecord *record = index_find(PROCESS_ALLOCATOR, index, key, sizeof(*record));
    if (!record) {
        CallerCounterRecord fields = {.callee = pair->callee, .caller = caller};
        record = record_append(RECORD_CALLER_COUNTER, &fields, sizeof(fields), NULL, 0);
        index_add(PROCESS_ALLOCATOR, index, key, record);
    }
    return record ? counter_provide(counter_choose(&record->counter, &record->wide_counter, true))
                  : 0;
}
