/* Keeps the list of objects (programs and libraries) that the process has met, and gives each its
 * record in the file.
 *
 * The list only grows, at its head, so it is read without the lock. An object that is unloaded
 * stays in it with its frames, so loading it again does not grow the profile. */
#include "core.h"

enum {
    /* How much code there is for each bucket of an object's table, with and without hooks. */
    BUCKET_CODE_BYTES = 256,
    SPARSE_BUCKET_CODE_BYTES = 4096,
    MOST_BUCKETS = 32 * 1024,
};

/* Returns whether an object is still mapped where it was seen. The runtime is not told when a
 * library without it is unloaded. */
static bool object_still_there(const Object *object) {
    uintptr_t start = (uintptr_t)object->identity_at;
    if (!start || LOAD_ACQUIRE(object->is_known_mapped)) {
        return true;
    }
    return is_readable(start) && is_readable(start + object->identity_size - 1) &&
           same_bytes(object->identity_at, object->identity, object->identity_size);
}

/* Marks every object whose code overlaps the range as unloaded. Needs the lock. */
static void objects_mark_unloaded(Range range) {
    bool found_any = false;
    for (Object *object = PROCESS->objects; object; object = object->next) {
        if (object->loaded && object->code.start < range.end && range.start < object->code.end) {
            STORE_RELEASE(object->loaded, false);
            found_any = true;
        }
    }
    if (found_any) {
        call_caches_clear(); /* they are keyed by addresses that now mean something else */
    }
    if (found_any && PROCESS->mode == MODE_CALLERS && PROCESS->remove_inline_counters) {
        PROCESS->remove_inline_counters(); /* and in this mode, so are those */
    }
}

/* Returns whether a known object came from the same file as the one that was just seen. */
static bool is_same_file(const Object *known, const Object *seen, const char *path) {
    return known->identity_size == seen->identity_size && same_string(known->path, path) &&
           same_bytes(known->identity, seen->identity, seen->identity_size);
}

/* Returns the Object that an earlier load of the same file left, or else a new one. Returns null if
 * there is no memory. Needs the lock. */
static Object *object_find_or_create(const Object *seen, const char *path) {
    for (Object *object = PROCESS->objects; object; object = object->next) {
        if (is_same_file(object, seen, path) && (!object->loaded || !object_still_there(object))) {
            objects_mark_unloaded(object->loaded ? object->code : seen->code);
            return object;
        }
    }
    Object *object = allocate(PROCESS_ALLOCATOR, sizeof(Object));
    if (!object) {
        return NULL;
    }
    const char *lasting_path = copy_string(path);
    if (!lasting_path) {
        return NULL;
    }
    *object = *seen;
    object->path = lasting_path;
    object->next = PROCESS->objects;
    STORE_RELEASE(PROCESS->objects, object);
    return object;
}

/* Lists what PROCESS->scratch_object describes as loaded. Returns it, or null. Needs the lock. */
static Object *object_register(const char *path) {
    const Object *seen = &PROCESS->scratch_object;
    objects_mark_unloaded(seen->code);
    Object *object = object_find_or_create(seen, path);
    if (!object) {
        return NULL;
    }
    object->code = seen->code;
    object->data = seen->data;
    object->bias = seen->bias;
    object->eh_frame_hdr = seen->eh_frame_hdr;
    object->identity_at = seen->identity_at;
    object->is_known_mapped = seen->is_known_mapped;
    object->image = NULL;
    object->loads++;
    STORE_RELEASE(object->loaded, true); /* last, for those who read without the lock */
    return object;
}

/* Registers an object that the dynamic loader describes, which costs no system call. Returns null
 * if it has no code. Needs the lock. */
static Object *object_register_loaded(uintptr_t bias, const Elf64_Phdr *segments, size_t count,
                                      const char *name) {
    Object *seen = &PROCESS->scratch_object;
    memset(seen, 0, sizeof(*seen));
    seen->bias = bias;
    seen->is_known_mapped = true;
    seen->has_loader_name = true;
    object_read_segments(seen, segments, count);
    if (!seen->code.end) {
        return NULL;
    }
    Text path = TEXT_IN(PROCESS->maps_buffer);
    if (*name == '/') {
        text_add(&path, PROCESS->root);
    }
    text_add(&path, name);
    return object_register(path.data);
}

/* Replaces the loader's name for an object, which may be empty, relative or a link, by the file's
 * real path. The name stays if the maps cannot be read, as after chroot. Needs the lock. */
NOINLINE static void object_resolve_path(Object *object) {
    Maps maps;
    if (!object->has_loader_name ||
        !maps_open(&maps, PROCESS->maps_buffer, sizeof(PROCESS->maps_buffer))) {
        return;
    }
    Mapping mapping;
    while (maps_next(&maps, &mapping)) {
        if (within(mapping.range, object->code.start)) {
            const char *path = copy_string(mapping.path);
            if (path) {
                object->path = path;
            }
            object->has_loader_name = false;
            break;
        }
    }
    maps_close(&maps);
}

/* Gives the object a record: the one that another process made for it, or a new one. Returns false
 * if recording has stopped. Needs the lock. */
static bool object_record(Object *object) {
    size_t path_size = length_of(object->path) + 1;
    object->key = key_with_bytes(RECORD_OBJECT, object->path, path_size);
    object->key = key_with_bytes(object->key, object->identity, object->identity_size);
    ObjectRecord *fields = &object->record_fields;
    ObjectRecord *record =
        index_find(PROCESS_ALLOCATOR, file_index(), object->key, sizeof(*record));
    if (record) {
        fields->id = record->id;
        return true;
    }
    fields->id = ATOMIC_INCREMENT(PROCESS->file.header->object_count);
    record = record_append(RECORD_OBJECT, fields, sizeof(*fields), object->path, path_size);
    index_add(PROCESS_ALLOCATOR, file_index(), object->key, record);
    return record != NULL;
}

/* Returns the number of buckets for an object's table, which is a power of two. Code without hooks
 * needs fewer, because it is known only where samples and stack walks have met it. */
static size_t object_bucket_count(const Object *object) {
    size_t bytes_each = object->image ? BUCKET_CODE_BYTES : SPARSE_BUCKET_CODE_BYTES;
    size_t count = 1;
    while (count < MOST_BUCKETS && count * bytes_each < object->code.end - object->code.start) {
        count *= 2;
    }
    return count;
}

/* Does the work of object_prepare(), unless another thread has come first. */
NOINLINE static void object_prepare_once(Allocator *allocator, Object *object) {
    SignalMask mask = lock_for(allocator);
    if (!object->buckets) {
        size_t count = object_bucket_count(object);
        object_resolve_path(object);
        object->bucket_mask = count - 1;
        if (object_record(object)) {
            STORE_RELEASE(object->buckets, allocate(PROCESS_ALLOCATOR, count * sizeof(CodeBucket)));
        }
    }
    unlock_for(allocator, mask);
}

/* Makes the object's record and its table, on first use. Returns false if recording has stopped. */
static bool object_prepare(Allocator *allocator, Object *object) {
    if (!LOAD_ACQUIRE(object->buckets)) {
        object_prepare_once(allocator, object);
    }
    return object->buckets != NULL;
}

/* Returns the bucket for an address in a prepared object. Neighbours in the code are neighbours in
 * the table, wherever the object is loaded. */
static CodeBucket *bucket_of(const Object *object, uintptr_t address) {
    size_t index = (address - object->bias) / BUCKET_CODE_BYTES;
    return &object->buckets[index & object->bucket_mask];
}
