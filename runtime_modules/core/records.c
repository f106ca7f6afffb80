/* Writes records into the file. The unused end of each chunk is a free record. */
#include "core.h"

static void set_header(RecordHeader *header, RecordType type, size_t size) {
    RecordHeader value = {.type = type, .size = (uint32_t)size};
    STORE_RELEASE(header->word, value.word);
}

/* A forked child takes little at first: it is likely to find its records made already. */
static RecordHeader *take_process_chunk(size_t needed) {
    size_t smallest =
        PROCESS->generation ? SMALLEST_THREAD_CHUNK : FIRST_EXTENT - sizeof(FileHeader);
    size_t size = arena_next_chunk(&PROCESS_ALLOCATOR->file, needed, smallest, LARGEST_EXTENT);
    uint64_t offset = file_take(size, RECORD_ALIGNMENT);
    RecordHeader *chunk = offset ? file_at(PROCESS_ALLOCATOR, offset, size) : NULL;
    if (chunk) {
        set_header(chunk, RECORD_FREE, size);
        arena_fill(&PROCESS_ALLOCATOR->file, chunk, size);
    }
    return chunk;
}

NOINLINE static bool records_refill(Allocator *allocator, size_t needed) {
    if (allocator == PROCESS_ALLOCATOR) {
        return take_process_chunk(needed);
    }
    Arena *arena = &allocator->file;
    size_t size = arena_next_chunk(arena, needed, SMALLEST_THREAD_CHUNK, LARGEST_THREAD_CHUNK);
    SignalMask mask = lock();
    RecordHeader *payload = record_begin(PROCESS_ALLOCATOR, size - sizeof(RecordHeader));
    if (payload) {
        arena_fill(arena, payload - 1, size);
    }
    unlock(mask);
    return payload;
}

/* Returns zeroed room for a payload, or null. Readers skip it until record_commit(). */
static void *record_begin(Allocator *allocator, size_t payload_size) {
    Arena *arena = &allocator->file;
    size_t size = sizeof(RecordHeader) + round_up(payload_size, RECORD_ALIGNMENT);
    /* A chunk is given up if a signal handler has jumped out of the lines below. */
    if ((arena->is_changing || !arena_has(arena, size)) && !records_refill(allocator, size)) {
        return NULL;
    }
    STORE_RELEASE(arena->is_changing, true);
    RecordHeader *header = (RecordHeader *)arena->next;
    arena->next += size;
    if (arena->next != arena->end) {
        set_header((RecordHeader *)arena->next, RECORD_FREE, (size_t)(arena->end - arena->next));
    }
    set_header(header, RECORD_FREE, size);
    STORE_RELEASE(arena->is_changing, false);
    return header + 1;
}

static void record_commit(void *payload, RecordType type) {
    RecordHeader *header = (RecordHeader *)payload - 1;
    set_header(header, type, header->size);
}

/* Writes a record from a fixed part and a tail. Returns its payload, or null. Needs the lock. */
static void *record_append(RecordType type, const void *head, size_t head_size, const void *tail,
                           size_t tail_size) {
    char *payload = record_begin(PROCESS_ALLOCATOR, head_size + tail_size);
    if (payload) {
        memcpy(payload, head, head_size);
        memcpy(payload + head_size, tail, tail_size);
        record_commit(payload, type);
    }
    return payload;
}

/* A forked process puts its own number first. */
static size_t module_prefix_size(void) {
    return PROCESS->fork ? sizeof(uint64_t) : 0;
}

/* Returns zeroed room for a module's data, or null. Needs the lock. */
static char *module_record_begin(const char *module, size_t size) {
    uint32_t data_size = (uint32_t)size;
    size_t name_size = length_of(module) + 1;
    size_t head_size = module_prefix_size() + sizeof(data_size) + name_size;
    char *payload = size <= INT32_MAX ? record_begin(PROCESS_ALLOCATOR, head_size + size) : NULL;
    if (!payload) {
        add_warning(WARNING_RECORDS_LOST);
        return NULL;
    }
    if (PROCESS->fork) {
        ATOMIC_OR(PROCESS->fork->flags, FORK_HAS_MODULES);
        *(uint64_t *)payload = PROCESS->fork->id;
    }
    memcpy(payload + module_prefix_size(), &data_size, sizeof(data_size));
    memcpy(payload + head_size - name_size, module, name_size);
    return payload + head_size;
}

static void module_record_commit(const char *module, char *data) {
    char *payload = data - (length_of(module) + 1) - sizeof(uint32_t) - module_prefix_size();
    record_commit(payload, PROCESS->fork ? RECORD_FORK_MODULE : RECORD_MODULE);
}

/* Stores a fact about the run, once. Needs the lock. */
static void file_add_property(const char *name, const char *value) {
    if (!value || !*value) {
        return;
    }
    size_t name_size = length_of(name) + 1, value_size = length_of(value) + 1;
    uint64_t key = key_with_bytes(key_with_bytes(0, name, name_size), value, value_size);
    for (Property *known = PROCESS->properties; known; known = known->next) {
        if (known->key == key) {
            return;
        }
    }
    Property *property = allocate(PROCESS_ALLOCATOR, sizeof(Property));
    if (property && !index_find(PROCESS_ALLOCATOR, file_index(), key, 1)) {
        *property = (Property){PROCESS->properties, key};
        STORE_RELEASE(PROCESS->properties, property);
        void *record = record_append(RECORD_PROPERTY, name, name_size, value, value_size);
        index_add(PROCESS_ALLOCATOR, file_index(), key, record);
    }
}
