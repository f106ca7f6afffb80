/* The programs and libraries that code addresses belong to. */
#include "core.h"

/* A stack walk that goes astray must not search the maps again at every step. */
enum { SEARCH_PAUSE_NS = 50 * 1000 * 1000 };
enum { BUCKET_CODE_BYTES = 256, SPARSE_BUCKET_CODE_BYTES = 4096, MOST_BUCKETS = 32 * 1024 };

/* Where the image whose headers are at `base` has its segment of a type, or null. */
static const void *segment_of(uintptr_t base, uint32_t type) {
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)base;
    const Elf64_Phdr *segments = (const Elf64_Phdr *)(base + header->e_phoff);
    uintptr_t bias = 0, address = 0;
    for (int i = 0; i < header->e_phnum; i++) {
        bool is_first = segments[i].p_type == PT_LOAD && segments[i].p_offset == 0;
        bias = is_first ? base - segments[i].p_vaddr : bias;
        address = segments[i].p_type == type ? segments[i].p_vaddr : address;
    }
    return address ? (const void *)(bias + address) : NULL;
}

/* The value of a dynamic entry, or 0. */
static uintptr_t dynamic_entry(const Elf64_Dyn *entry, int64_t tag) {
    while (entry && entry->d_tag != DT_NULL && entry->d_tag != tag) {
        entry++;
    }
    return entry && entry->d_tag == tag ? entry->d_un.d_val : 0;
}

/* The value of the first note of a type and an owner in a segment, or null. */
static const void *find_note(uintptr_t bias, const Elf64_Phdr *notes, uint32_t type,
                             const char *owner, uint32_t *size) {
    uintptr_t alignment = notes->p_align == 8 ? 8 : 4;
    uintptr_t cursor = bias + notes->p_vaddr;
    uintptr_t end = cursor + notes->p_memsz;
    while (cursor + sizeof(Elf64_Nhdr) <= end) {
        const Elf64_Nhdr *note = (const Elf64_Nhdr *)cursor;
        uintptr_t value = round_up((uintptr_t)(note + 1) + note->n_namesz, alignment);
        cursor = round_up(value + note->n_descsz, alignment);
        if (cursor <= end && note->n_type == type && same_string((const char *)(note + 1), owner)) {
            *size = note->n_descsz;
            return (const void *)value;
        }
    }
    return NULL;
}

static void object_read_notes(Object *object, const Elf64_Phdr *notes) {
    const uint32_t go_build_id = 4;
    uint32_t size;
    object->is_go |= find_note(object->bias, notes, go_build_id, "Go", &size) != NULL;
    const uint8_t *id = find_note(object->bias, notes, NT_GNU_BUILD_ID, "GNU", &size);
    if (id) {
        size = (uint32_t)smaller(size, BUILD_ID_CAPACITY);
        memcpy(object->record_fields.build_id, id, size);
        object->record_fields.build_id_size = object->identity_size = size;
        object->identity_at = id;
    }
}

static bool has_elf_header(uintptr_t address) {
    return is_readable(address) && same_bytes((const void *)address, ELFMAG, SELFMAG);
}

/* Needs the object's bias. Its memory is checked before it is read, unless it `stays`. */
static void object_read_segments(Object *object, const Elf64_Phdr *first, size_t count) {
    object->code = (Range){0, 0};
    for (const Elf64_Phdr *segment = first; segment < first + count; segment++) {
        uintptr_t start = object->bias + segment->p_vaddr;
        if (segment->p_type == PT_LOAD && segment->p_offset == 0 && !object->identity_at) {
            object->identity_at = (const uint8_t *)start;
            object->identity_size = sizeof(Elf64_Ehdr);
        }
        if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X)) {
            object->code.start = object->code.start ? object->code.start : start;
            object->code.end = start + segment->p_memsz;
        } else if (segment->p_type == PT_NOTE && (object->is_known_mapped || is_readable(start))) {
            object_read_notes(object, segment);
        } else if (segment->p_type == PT_GNU_EH_FRAME) {
            object->eh_frame_hdr = (const uint8_t *)start;
        }
    }
    memcpy(object->identity, object->identity_at, object->identity_size);
}

/* Fills in what the ELF headers at `base` say, if they are there and describe `address`. */
static bool object_read_headers(Object *object, uintptr_t base, uintptr_t address) {
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)base;
    if (!has_elf_header(base)) {
        return false;
    }
    const Elf64_Phdr *first = (const Elf64_Phdr *)(base + header->e_phoff);
    const Elf64_Phdr *end = first + header->e_phnum;
    if (!is_readable((uintptr_t)first) || !is_readable((uintptr_t)end - 1)) {
        return false;
    }
    memset(object, 0, sizeof(*object));
    for (const Elf64_Phdr *segment = first; segment < end; segment++) {
        if (segment->p_type == PT_LOAD && segment->p_offset == 0) {
            object->bias = base - segment->p_vaddr;
        }
    }
    object_read_segments(object, first, header->e_phnum);
    return within(object->code, address);
}

/* Libraries without the runtime come and go unannounced. */
static bool object_still_there(const Object *object) {
    uintptr_t start = (uintptr_t)object->identity_at;
    return !start || LOAD_ACQUIRE(object->is_known_mapped) ||
           (is_readable(start) && is_readable(start + object->identity_size - 1) &&
            same_bytes(object->identity_at, object->identity, object->identity_size));
}

static void objects_mark_unloaded(Range range) {
    bool retired = false;
    for (Object *object = PROCESS->objects; object; object = object->next) {
        if (object->loaded && object->code.start < range.end && range.start < object->code.end) {
            STORE_RELEASE(object->loaded, false);
            retired = true;
        }
    }
    if (retired) {
        call_caches_clear();
    }
}

/* An object that was unloaded keeps its frames, so reloading it does not grow the profile. */
static Object *object_find_or_create(const Object *seen, const char *path) {
    for (Object *object = PROCESS->objects; object; object = object->next) {
        if (object->identity_size == seen->identity_size && same_string(object->path, path) &&
            same_bytes(object->identity, seen->identity, seen->identity_size) &&
            (!object->loaded || !object_still_there(object))) {
            objects_mark_unloaded(object->loaded ? object->code : seen->code);
            return object;
        }
    }
    Object *object = allocate(PROCESS_ALLOCATOR, sizeof(Object));
    path = object ? copy_string(path) : NULL;
    if (!path) {
        return NULL;
    }
    *object = *seen;
    object->path = path;
    object->next = PROCESS->objects;
    STORE_RELEASE(PROCESS->objects, object);
    return object;
}

/* Makes what PROCESS->scratch_object describes a loaded object. Needs the lock. */
static Object *object_register(const char *path) {
    const Object *seen = &PROCESS->scratch_object;
    objects_mark_unloaded(seen->code);
    Object *object = object_find_or_create(seen, path);
    if (object) {
        object->code = seen->code;
        object->bias = seen->bias;
        object->eh_frame_hdr = seen->eh_frame_hdr;
        object->identity_at = seen->identity_at;
        object->is_known_mapped = seen->is_known_mapped;
        object->image = NULL;
        object->runtime_code[0] = object->runtime_code[1] = (Range){0, 0};
        object->loads++;
        STORE_RELEASE(object->loaded, true);
    }
    return object;
}

/* For an object that the dynamic loader describes, which costs no system call. Needs the lock. */
static Object *object_register_loaded(uintptr_t bias, const Elf64_Phdr *segments, size_t count,
                                      const char *name) {
    Object *seen = memset(&PROCESS->scratch_object, 0, sizeof(Object));
    seen->bias = bias;
    seen->is_known_mapped = seen->has_loader_name = true;
    object_read_segments(seen, segments, count);
    Text path = TEXT_IN(PROCESS->maps_buffer);
    text_add(&path, *name == '/' ? PROCESS->root : "");
    text_add(&path, name);
    return seen->code.end ? object_register(path.data) : NULL;
}

/* Android maps libraries straight from an app's archive. */
static bool is_in_archive(const Mapping *mapping) {
    return ON_ANDROID && ends_with(mapping->path, ".apk");
}

/* Makes the mapping's path ARCHIVE!/SONAME, in place: the lines after it are not read. */
static void name_archive_member(const Mapping *mapping, uintptr_t base, uintptr_t bias) {
    const Elf64_Dyn *dynamic = segment_of(base, PT_DYNAMIC);
    uintptr_t names = dynamic_entry(dynamic, DT_STRTAB), name = dynamic_entry(dynamic, DT_SONAME);
    char *end = (char *)mapping->path + length_of(mapping->path);
    Text tail = text_in(end, (size_t)(PROCESS->maps_buffer + sizeof(PROCESS->maps_buffer) - end));
    if (name) {
        text_add(&tail, "!/");
        text_add(&tail, (const char *)(names + (names < bias ? bias : 0) + name));
    }
}

static Object *object_register_mapping(const Mapping *mapping, const uintptr_t bases[2],
                                       uintptr_t address) {
    Object *seen = &PROCESS->scratch_object;
    for (int i = 0; i < 2; i++) {
        if (object_read_headers(seen, bases[i], address)) {
            if (is_in_archive(mapping)) {
                name_archive_member(mapping, bases[i], seen->bias);
            }
            return object_register(mapping->path);
        }
    }
    memset(seen, 0, sizeof(*seen)); /* generated code */
    seen->code = mapping->range;
    return object_register(mapping->path);
}

/* Not the anonymous gaps that some loaders leave between segments. The vDSO has no file either. */
static bool may_hold_headers(const Mapping *mapping) {
    return is_in_archive(mapping) ? has_elf_header(mapping->range.start)
                                  : mapping->offset == 0 && (mapping->inode || mapping->executable);
}

/* Registers whatever is mapped at `address` now. Needs the lock. */
NOINLINE static Object *object_load(uintptr_t address) {
    Maps maps;
    if (!maps_open(&maps, PROCESS->maps_buffer, sizeof(PROCESS->maps_buffer))) {
        return NULL;
    }
    Object *object = NULL;
    /* The headers are in a mapping of the file's start. A small file may map that twice. */
    uintptr_t bases[2] = {0, 0};
    uint64_t inode = 0;
    for (Mapping mapping; maps_next(&maps, &mapping) && mapping.range.start <= address;) {
        if (may_hold_headers(&mapping)) {
            bases[0] = mapping.inode && mapping.inode == inode ? bases[1] : 0;
            bases[1] = mapping.range.start;
            inode = mapping.inode;
        }
        if (within(mapping.range, address) && mapping.executable) {
            object = object_register_mapping(&mapping, bases, address);
            break;
        }
    }
    maps_close(&maps);
    return object;
}

/* It may have been unloaded since. */
static Object *object_last_seen_at(uintptr_t address) {
    Object *object = IMAGE.object;
    if (object && within(object->code, address) && LOAD_ACQUIRE(object->loaded)) {
        return object;
    }
    object = LOAD_ACQUIRE(PROCESS->objects);
    while (object && !(LOAD_ACQUIRE(object->loaded) && within(object->code, address))) {
        object = object->next;
    }
    return object;
}

static Object *object_known_at(uintptr_t address) {
    Object *object = object_last_seen_at(address);
    return object && object_still_there(object) ? object : NULL;
}

/* The object with code at `address`, or null. */
MAYBE_UNUSED static Object *object_at(Allocator *allocator, uintptr_t address) {
    Object *object = object_known_at(address);
    if (object || ticks_now() < PROCESS->no_search_before) {
        return object;
    }
    SignalMask mask = lock_for(allocator);
    if (!(object = object_known_at(address)) && !(object = object_load(address))) {
        PROCESS->no_search_before = ticks_now() + ticks_from_ns(SEARCH_PAUSE_NS);
    }
    unlock_for(allocator, mask);
    return object;
}

/* The loader's name may be empty, relative or a link. It stays if the maps cannot be read, as after
 * chroot. Needs the lock. */
NOINLINE static void object_resolve_path(Object *object) {
    Maps maps;
    if (!object->has_loader_name ||
        !maps_open(&maps, PROCESS->maps_buffer, sizeof(PROCESS->maps_buffer))) {
        return;
    }
    for (Mapping mapping; object->has_loader_name && maps_next(&maps, &mapping);) {
        if (within(mapping.range, object->code.start)) {
            const char *path = copy_string(mapping.path);
            object->path = path ? path : object->path;
            object->has_loader_name = false;
        }
    }
    maps_close(&maps);
}

/* Gives the object a record: the one that another process made for it, or a new one. */
static bool object_record(Object *object) {
    size_t path_size = length_of(object->path) + 1;
    object->key = key_with_bytes(RECORD_OBJECT, object->path, path_size);
    object->key = key_with_bytes(object->key, object->identity, object->identity_size);
    ObjectRecord *record =
        index_find(PROCESS_ALLOCATOR, file_index(), object->key, sizeof(*record));
    object->record_fields.id =
        record ? record->id : ATOMIC_INCREMENT(PROCESS->file.header->object_count);
    if (!record) {
        record = record_append(RECORD_OBJECT, &object->record_fields, sizeof(object->record_fields),
                               object->path, path_size);
        index_add(PROCESS_ALLOCATOR, file_index(), object->key, record);
    }
    return record;
}

NOINLINE static void object_prepare_once(Allocator *allocator, Object *object) {
    SignalMask mask = lock_for(allocator);
    /* Code without hooks is known only where samples and walks have met it. */
    size_t stretch = object->image ? BUCKET_CODE_BYTES : SPARSE_BUCKET_CODE_BYTES;
    size_t count = 1;
    while (count < MOST_BUCKETS && count * stretch < object->code.end - object->code.start) {
        count *= 2;
    }
    if (!object->buckets) {
        object_resolve_path(object);
        object->bucket_mask = count - 1;
        if (object_record(object)) {
            STORE_RELEASE(object->buckets, allocate(PROCESS_ALLOCATOR, count * sizeof(CodeBucket)));
        }
    }
    unlock_for(allocator, mask);
}

/* Makes the object's record and its table, on first use. False if recording has stopped. */
static bool object_prepare(Allocator *allocator, Object *object) {
    if (!LOAD_ACQUIRE(object->buckets)) {
        object_prepare_once(allocator, object);
    }
    return object->buckets;
}

/* Neighbours in the code are neighbours in the table, wherever the object is loaded. */
static CodeBucket *bucket_of(const Object *object, uintptr_t address) {
    return &object->buckets[(address - object->bias) / BUCKET_CODE_BYTES & object->bucket_mask];
}
