/* Keeps forks cheap for a program that makes many. A short-lived child pays mostly for the pages
 * that it has to copy and to map, so the parent does once what each child would do again. */
#include "functions.h"

enum { MANY_FORKS = 32 };

/* Makes the unwinding rules that earlier children had to make, so that the next child inherits
 * them. The children left their addresses in the file's header, as hints: see rules.c. */
static void make_hinted_rules(void) {
    FileHeader *header = PROCESS->file.header;
    SignalMask mask = lock();
    FUNCTIONS->hints_taken = LOAD_ACQUIRE(header->hint_count);
    for (size_t i = 0; i < HINT_CAPACITY; i++) {
        uint64_t hint = LOAD_ACQUIRE(header->hints[i]);
        for (const Object *object = PROCESS->objects; hint && object; object = object->next) {
            uintptr_t pc = object->bias + hint % ((uint64_t)1 << HINT_OBJECT_SHIFT);
            if (object->is_known_mapped && object->record_fields.id == hint >> HINT_OBJECT_SHIFT &&
                within(object->code, pc)) {
                rule_at(PROCESS_ALLOCATOR, pc);
            }
        }
    }
    unlock(mask);
}

/* Unmaps the pages of `code` that are still the same as in their file. A fork copies the page table
 * of code only if some of it was changed, but then it copies all of it. The pages that are needed
 * come back by themselves. */
static void unmap_unchanged_pages(Range code) {
    const int file_page_bit = 61; /* in an entry of /proc/self/pagemap */
    SignalMask mask = lock();
    uint64_t *entries = (uint64_t *)PROCESS->maps_buffer;
    size_t first = code.start / PAGE_BYTES;
    size_t count = smaller(code.end / PAGE_BYTES - first, PATH_CAPACITY / sizeof(*entries));
    long fd = SYSCALL(openat, AT_FDCWD, "/proc/self/pagemap", O_RDONLY | O_CLOEXEC);
    long size = SYSCALL(pread64, fd, entries, count * sizeof(*entries), first * sizeof(*entries));
    count = size > 0 ? (size_t)size / sizeof(*entries) : 0;
    for (size_t start = 0, end = 0; start < count; start = ++end) {
        while (end < count && ((entries[end] >> file_page_bit) & 1)) {
            end++;
        }
        if (end > start) {
            SYSCALL(madvise, (first + start) * PAGE_BYTES, (end - start) * PAGE_BYTES,
                    MADV_DONTNEED);
        }
    }
    SYSCALL(close, fd);
    unlock(mask);
}

/* Runs in the parent before each fork. */
static void prepare_for_fork(void) {
    const FileHeader *header = PROCESS->file.header;
    if (header->hint_count != FUNCTIONS->hints_taken) {
        make_hinted_rules();
    }
    if (header->fork_count >= MANY_FORKS && FUNCTIONS->detoured_code.end && !PROCESS->is_emulated) {
        unmap_unchanged_pages(FUNCTIONS->detoured_code);
        FUNCTIONS->detoured_code = (Range){0, 0};
    }
}
