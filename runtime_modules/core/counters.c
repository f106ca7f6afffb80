/* Per-thread call counters, for frames that are no longer timed.
 *
 * A counter has the same offset in every thread's block, and its page is a page of the file. */
#include "core.h"

#define COUNTERS_PER_PAGE                                                                          \
    (uint32_t)((PAGE_BYTES - sizeof(RecordHeader) - sizeof(BlockRecord)) / sizeof(uint64_t))

static Block *block_of(const Thread *thread) {
    return (Block *)thread - 1;
}

__attribute__((unused)) static uint64_t *counter_in(Block *block, uint32_t counter) {
    char *page = block->counters + counter / COUNTERS_PER_PAGE * PAGE_BYTES;
    return (uint64_t *)(page + sizeof(RecordHeader) + sizeof(BlockRecord)) +
           counter % COUNTERS_PER_PAGE;
}

/* Backs the block's counters from `first` on with the file. Needs the lock. */
static void counters_map(Block *block, uint32_t thread_id, uint32_t first) {
    for (; first < PROCESS->counter_count; first += COUNTERS_PER_PAGE) {
        char *page = block->counters + first / COUNTERS_PER_PAGE * PAGE_BYTES;
        /* In a forked child the page is still the parent's, and must not be written. */
        if (!map(page, PAGE_BYTES, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0)) {
            doubt(DOUBT_RECORDS_LOST);
            return;
        }
        BlockRecord *record = (BlockRecord *)(file_extend(page, PAGE_BYTES) + 1);
        *record = (BlockRecord){thread_id, first};
        record_commit(record, RECORD_COUNTERS);
    }
}

/* Gives the frame a counter in every thread, and marks it demoted. Needs the lock. */
__attribute__((unused)) static bool counter_assign(Frame *frame) {
    uint32_t counter = PROCESS->counter_count;
    if (counter == COUNTER_BYTES / PAGE_BYTES * COUNTERS_PER_PAGE) {
        return false;
    }
    PROCESS->counter_count++;
    if (counter % COUNTERS_PER_PAGE == 0) {
        counters_map(PROCESS->home, 0, counter);
        for (Thread *thread = PROCESS->threads; thread; thread = thread->next) {
            counters_map(block_of(thread), thread->record->id, counter);
        }
    }
    frame->facts.counter = counter;
    frame->next_demoted = PROCESS->demoted;
    PUBLISH(PROCESS->demoted, frame);
    PUBLISH(frame->facts.flags, frame->facts.flags | FRAME_DEMOTED);
    frame_record(frame);
    return true;
}
