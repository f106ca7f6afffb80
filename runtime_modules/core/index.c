/* Lets a process find the records that another process made in the same file. Without that, a
 * program that keeps forking would make the file grow without end.
 *
 * An index is a tree of IndexRecords in the file. Each level chooses among four children by two
 * more bits of the key, and an entry is added by one atomic store. So it needs no lock, and a
 * process may be killed at any point. Before the first fork nothing is indexed, because every later
 * process inherits what was known then.
 *
 * Keys are hashes of 64 bits, and are taken to be unique. An index that is null is not in use:
 * nothing is found in it, and adding to it does nothing. */
#include "core.h"

enum { INDEX_BITS = 2, KEY_BITS = 64 };

/* These are in records.c. */
static void *record_begin(Allocator *allocator, size_t payload_size);
static void record_commit(void *payload, RecordType type);

/* Mixes one more number into a key. */
static uint64_t key_with(uint64_t key, uint64_t more) {
    key = (key ^ more) * GOLDEN_RATIO;
    key = (key ^ (key >> 32)) * GOLDEN_RATIO;
    return key ^ (key >> 29);
}

/* Mixes bytes into a key. */
static uint64_t key_with_bytes(uint64_t key, const void *bytes, size_t size) {
    for (size_t i = 0; i < size; i++) {
        key = key_with(key + 1, ((const uint8_t *)bytes)[i]);
    }
    return key;
}

/* Returns the key of a record that is identified by its type and two numbers. */
static uint64_t key_of(RecordType type, uint32_t first, uint64_t second) {
    uint64_t key = key_with(0, ((uint64_t)type << 32) | first);
    return key_with(key, second);
}

/* Returns the index of what all processes have in common, or null until there has been a fork. */
static FileLink *file_index(void) {
    FileHeader *header = PROCESS->file.header;
    return LOAD_ACQUIRE(header->fork_count) ? &header->index : NULL;
}

/* Returns the index of the records of this process's threads. It is null in the first process,
 * whose records no other process continues. */
static FileLink *fork_index(void) {
    return PROCESS->fork ? &PROCESS->fork->index : NULL;
}

static FileLink link_to_offset(uint64_t offset) {
    return (FileLink)(offset / RECORD_ALIGNMENT);
}

static uint64_t offset_of_link(FileLink link) {
    return (uint64_t)link * RECORD_ALIGNMENT;
}

/* Returns the entry with the key, or null. If there is none and `new_entry` is given, that one is
 * added where the search ended. */
static const IndexRecord *index_search(Allocator *allocator, FileLink *link, uint64_t key,
                                       const IndexRecord *new_entry) {
    for (int shift = 0; link && shift < KEY_BITS; shift += INDEX_BITS) {
        if (new_entry && COMPARE_AND_SWAP(*link, 0, link_to_offset(file_offset_of(new_entry)))) {
            return new_entry;
        }
        uint64_t offset = offset_of_link(LOAD_ACQUIRE(*link));
        if (!offset) {
            return NULL;
        }
        IndexRecord *entry = file_at(allocator, offset, sizeof(*entry));
        if (!entry || entry->key == key) {
            return entry;
        }
        size_t child = (key >> shift) % COUNT_OF(entry->next);
        link = &entry->next[child];
    }
    return NULL;
}

/* Adds an offset in the file to an index. `number` is the number of the node there, or 0. */
static void index_add_offset(Allocator *allocator, FileLink *index, uint64_t key, uint64_t offset,
                             uint32_t number) {
    if (!index) {
        return;
    }
    IndexRecord *entry = record_begin(allocator, sizeof(*entry));
    if (!entry) {
        return;
    }
    entry->key = key;
    entry->value = link_to_offset(offset);
    entry->number = number;
    record_commit(entry, RECORD_INDEX);
    index_search(allocator, index, key, entry);
}

/* Adds a mapped record to an index, unless it is null. If two processes add one key at once, each
 * keeps its own record, and the reader sums them. */
static void index_add(Allocator *allocator, FileLink *index, uint64_t key, const void *record) {
    if (index && record) {
        index_add_offset(allocator, index, key, file_offset_of(record), 0);
    }
}

/* Returns the record of `size` bytes that was added under the key, or null. */
static void *index_find(Allocator *allocator, FileLink *index, uint64_t key, size_t size) {
    if (!index) {
        return NULL;
    }
    const IndexRecord *entry = index_search(allocator, index, key, NULL);
    if (!entry) {
        return NULL;
    }
    return file_at(allocator, offset_of_link(entry->value), size);
}
