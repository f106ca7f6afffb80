/* Lets a process find the records that another made in the same file, so that forks without end do
 * not make it grow without end.
 *
 * An index is a tree in the file. Each level uses two more bits of a key, and an entry is added by
 * one atomic store. So it needs no lock, and a process may be killed at any point. Before the first
 * fork nothing is indexed: every later process inherits what was known then. */
#include "core.h"

enum { INDEX_BITS = 2 };

static void *record_begin(Allocator *allocator, size_t payload_size);
static void record_commit(void *payload, RecordType type);

/* Keys are hashes of 64 bits, and are taken to be unique. */
static uint64_t key_with(uint64_t key, uint64_t more) {
    key = (key ^ more) * GOLDEN_RATIO;
    key = (key ^ key >> 32) * GOLDEN_RATIO;
    return key ^ key >> 29;
}

static uint64_t key_with_bytes(uint64_t key, const void *bytes, size_t size) {
    for (size_t i = 0; i < size; i++) {
        key = key_with(key + 1, ((const uint8_t *)bytes)[i]);
    }
    return key;
}

static uint64_t key_of(RecordType type, uint32_t first, uint64_t second) {
    return key_with(key_with(0, (uint64_t)type << 32 | first), second);
}

/* For what all processes have in common. Null until there is a fork. */
static FileLink *file_index(void) {
    FileHeader *header = PROCESS->file.header;
    return LOAD_ACQUIRE(header->fork_count) ? &header->index : NULL;
}

/* For the records of this process's threads. Null in the first process, which none continues. */
static FileLink *fork_index(void) {
    return PROCESS->fork ? &PROCESS->fork->index : NULL;
}

static uint64_t offset_of(const IndexRecord *entry) {
    return (uint64_t)entry->value * RECORD_ALIGNMENT;
}

/* The entry with the key, or null. If there is none and `fresh` is given, that one is added. */
static const IndexRecord *index_search(Allocator *allocator, FileLink *link, uint64_t key,
                                       const IndexRecord *fresh) {
    for (int shift = 0; link && shift < 64; shift += INDEX_BITS) {
        if (fresh &&
            COMPARE_AND_SWAP(*link, 0, (FileLink)(file_offset_of(fresh) / RECORD_ALIGNMENT))) {
            return fresh;
        }
        uint64_t offset = (uint64_t)LOAD_ACQUIRE(*link) * RECORD_ALIGNMENT;
        IndexRecord *entry = offset ? file_at(allocator, offset, sizeof(*entry)) : NULL;
        if (!entry || entry->key == key) {
            return entry;
        }
        link = &entry->next[key >> shift & (COUNT_OF(entry->next) - 1)];
    }
    return NULL;
}

static void index_add_offset(Allocator *allocator, FileLink *index, uint64_t key, uint64_t offset,
                             uint32_t number) {
    IndexRecord *entry = index ? record_begin(allocator, sizeof(*entry)) : NULL;
    if (entry) {
        entry->key = key;
        entry->value = (FileLink)(offset / RECORD_ALIGNMENT);
        entry->number = number;
        record_commit(entry, RECORD_INDEX);
        index_search(allocator, index, key, entry);
    }
}

/* If two processes add one key at once, each keeps its own record, and the reader sums them. */
static void index_add(Allocator *allocator, FileLink *index, uint64_t key, const void *record) {
    if (index && record) {
        index_add_offset(allocator, index, key, file_offset_of(record), 0);
    }
}

/* What was added under the key, or null. */
static void *index_find(Allocator *allocator, FileLink *index, uint64_t key, size_t size) {
    const IndexRecord *entry = index ? index_search(allocator, index, key, NULL) : NULL;
    return entry ? file_at(allocator, offset_of(entry), size) : NULL;
}
