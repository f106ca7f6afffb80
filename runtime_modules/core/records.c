/* Writes records into the profile file.
 *
 * An allocator takes a chunk of the file and cuts records from its start. The unused end of a chunk
 * is always a free record, which readers skip. A new record also starts as a free one, and gets its
 * type only when it is complete. So the file is valid whenever the process is killed. */
#include "core.h"

/* Sets a record's type and size in one store, after all earlier stores. */
static void set_header(RecordHeader *header, RecordType type, size_t size) {
    RecordHeader value = {.type = type, .size = (uint32_t)size};
    STORE_RELEASE(header->word, value.word);
}

/* Gives the process's allocator a chunk from the end of the file. Needs the lock. */
static bool take_process_chunk(size_t needed) {
    Arena *arena = &PROCESS_ALLOCATOR->file;
    /* A forked child takes little at first: it is likely to find its records made already. */
    bool is_forked = PROCESS->generation > 0;
    size_t smallest = is_forked ? SMALLEST_THREAD_CHUNK : FIRST_EXTENT - sizeof(FileHeader);
    size_t size = arena_next_chunk(arena, needed, smallest, LARGEST_EXTENT);
    uint64_t offset = file_take(size, RECORD_ALIGNMENT);
    if (!offset) {
        return false;
    }
    RecordHeader *chunk = file_at(PROCESS_ALLOCATOR, offset, size);
    if (!chunk) {
        return false;
    }
    set_header(chunk, RECORD_FREE, size);
    arena_fill(&PROCESS_ALLOCATOR->file, chunk, size);
    return true;
}

/* Gives an allocator a new chunk of the file. A thread's chunk is a free record that is cut from
 * the process's chunk. Returns false if recording has stopped. */
NOINLINE static bool records_refill(Allocator *allocator, size_t needed) {
    if (allocator == PROCESS_ALLOCATOR) {
        return take_process_chunk(needed);
    }
    Arena *arena = &allocator->file;
    size_t size = arena_next_chunk(arena, needed, SMALLEST_THREAD_CHUNK, LARGEST_THREAD_CHUNK);
    SignalMask mask = lock();
    void *payload = record_begin(PROCESS_ALLOCATOR, size - sizeof(RecordHeader));
    if (payload) {
        arena_fill(arena, (RecordHeader *)payload - 1, size);
    }
    unlock(mask);
    return payload != NULL;
}

/* Returns zeroed room for a record's payload, or null. Readers skip it until record_commit(). */
static void *record_begin(Allocator *allocator, size_t payload_size) {
    Arena *arena = &allocator->file;
    size_t size = sizeof(RecordHeader) + round_up(payload_size, RECORD_ALIGNMENT);
    /* If `is_changing` is still set, a signal handler has jumped out of the lines below. The chunk
     * is then in an unknown state, and is given up. */
    if ((arena->is_changing || !arena_has(arena, size)) && !records_refill(allocator, size)) {
        return NULL;
    }
    STORE_RELEASE(arena->is_changing, true);
    RecordHeader *header = (RecordHeader *)arena->next;
    arena->next += size;
    /* The remainder gets its header before the new record shrinks and uncovers it. */
    if (arena->next != arena->end) {
        set_header((RecordHeader *)arena->next, RECORD_FREE, (size_t)(arena->end - arena->next));
    }
    set_header(header, RECORD_FREE, size);
    STORE_RELEASE(arena->is_changing, false);
    return header + 1;
}

/* Makes a record from record_begin() visible to readers. */
static void record_commit(void *payload, RecordType type) {
    RecordHeader *header = (RecordHeader *)payload - 1;
    set_header(header, type, header->size);
}

/* Writes a whole record from two pieces. Returns its payload, or null. Needs the lock. */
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

/* A module's record holds, in order: the number of the fork as a u64 (only in a forked process),
 * the size of the data as a u32, the module's name, and the data. This is the first part's size. */
static size_t module_prefix_size(void) {
    return PROCESS->fork ? sizeof(uint64_t) : 0;
}

/* Returns the size of all that comes before the data in a module's record. */
static size_t module_head_size(const char *module) {
    return module_prefix_size() + sizeof(uint32_t) + length_of(module) + 1;
}

/* Keeps later processes from taking this one's records over, because they could not continue what
 * a module is about to write. */
static void fork_keep_separate(void) {
    if (PROCESS->fork) {
        ATOMIC_OR(PROCESS->fork->flags, FORK_HAS_MODULES);
    }
}

/* Returns zeroed room for the data of a module's record, or null. Needs the lock. */
static char *module_record_reserve(const char *module, size_t size) {
    size_t head_size = module_head_size(module);
    char *payload = NULL;
    if (size <= INT32_MAX) {
        payload = record_begin(PROCESS_ALLOCATOR, head_size + size);
    }
    if (!payload) {
        add_warning(WARNING_RECORDS_LOST);
        return NULL;
    }
    if (PROCESS->fork) {
        *(uint64_t *)payload = PROCESS->fork->id;
    }
    uint32_t data_size = (uint32_t)size;
    char *after_prefix = payload + module_prefix_size();
    memcpy(after_prefix, &data_size, sizeof(data_size));
    memcpy(after_prefix + sizeof(data_size), module, length_of(module) + 1);
    return payload + head_size;
}

/* Begins a module's record. Returns zeroed room for its data, or null. Needs the lock. */
static char *module_record_begin(const char *module, size_t size) {
    fork_keep_separate();
    return module_record_reserve(module, size);
}

/* Makes a module's record visible. `data` is what module_record_begin() returned. */
static void module_record_commit(const char *module, char *data) {
    char *payload = data - module_head_size(module);
    record_commit(payload, PROCESS->fork ? RECORD_FORK_MODULE : RECORD_MODULE);
}

/* Makes a module's record for figures that keep changing. Returns zeroed and aligned room for them,
 * or null. The caller must index it for later forks, or call fork_keep_separate(). Needs the lock.
 */
static void *module_room_create(const char *module, size_t size) {
    size_t head_size = module_head_size(module);
    size_t padding = round_up(head_size, RECORD_ALIGNMENT) - head_size;
    char *room = module_record_reserve(module, padding + size);
    if (!room) {
        return NULL;
    }
    module_record_commit(module, room);
    return room + padding;
}

/* Stores a property of the run, unless its value is empty or the file has the same pair already.
 * Needs the lock. */
static void file_add_property(const char *name, const char *value) {
    if (!value || !*value) {
        return;
    }
    size_t name_size = length_of(name) + 1;
    size_t value_size = length_of(value) + 1;
    uint64_t key = key_with_bytes(0, name, name_size);
    key = key_with_bytes(key, value, value_size);
    for (Property *known = PROCESS->properties; known; known = known->next) {
        if (known->key == key) {
            return;
        }
    }
    Property *property = allocate(PROCESS_ALLOCATOR, sizeof(Property));
    if (!property || index_find(PROCESS_ALLOCATOR, file_index(), key, 1)) {
        return;
    }
    *property = (Property){.next = PROCESS->properties, .key = key};
    STORE_RELEASE(PROCESS->properties, property);
    void *record = record_append(RECORD_PROPERTY, name, name_size, value, value_size);
    index_add(PROCESS_ALLOCATOR, file_index(), key, record);
}
