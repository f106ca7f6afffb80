/* The programs and libraries that code addresses belong to. */
#include "core.h"

/* A stack walk that goes astray must not search the maps again at every step. */
enum { SEARCH_PAUSE_NS = 50 * 1000 * 1000 };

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

static void object_read_build_id(Object *object, const Elf64_Phdr *notes) {
    uintptr_t alignment = notes->p_align == 8 ? 8 : 4;
    uintptr_t cursor = object->bias + notes->p_vaddr;
    uintptr_t end = cursor + notes->p_memsz;
    while (cursor + sizeof(Elf64_Nhdr) <= end) {
        const Elf64_Nhdr *note = (const Elf64_Nhdr *)cursor;
        uintptr_t value = round_up((uintptr_t)(note + 1) + note->n_namesz, alignment);
        cursor = round_up(value + note->n_descsz, alignment);
        if (cursor <= end && note->n_type == NT_GNU_BUILD_ID &&
            same_string((const char *)(note + 1), "GNU")) {
            uint32_t size = note->n_descsz < BUILD_ID_CAPACITY ? note->n_descsz : BUILD_ID_CAPACITY;
            memcpy(object->facts.build_id, (const void *)value, size);
            object->facts.build_id_size = object->identity_size = size;
            object->identity_at = (const uint8_t *)value;
        }
    }
}

static bool has_elf_header(uintptr_t address) {
    return is_readable(address) && same_bytes((const void *)address, ELFMAG, SELFMAG);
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
    Range code = {0, 0};
    for (const Elf64_Phdr *segment = first; segment < end; segment++) {
        if (segment->p_type == PT_LOAD && segment->p_offset == 0) {
            object->bias = base - segment->p_vaddr;
        }
        if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X)) {
            code.start = code.start ? code.start : object->bias + segment->p_vaddr;
            code.end = object->bias + segment->p_vaddr + segment->p_memsz;
        }
    }
    if (!within(code, address)) {
        return false;
    }
    object->code = code;
    object->identity_at = (const uint8_t *)header;
    object->identity_size = sizeof(*header);
    for (const Elf64_Phdr *segment = first; segment < end; segment++) {
        if (segment->p_type == PT_NOTE && is_readable(object->bias + segment->p_vaddr)) {
            object_read_build_id(object, segment);
        } else if (segment->p_type == PT_GNU_EH_FRAME) {
            object->eh_frame_hdr = (const uint8_t *)(object->bias + segment->p_vaddr);
        }
    }
    memcpy(object->identity, object->identity_at, object->identity_size);
    return true;
}

/* Libraries without the runtime come and go unannounced. */
static bool object_still_there(const Object *object) {
    uintptr_t start = (uintptr_t)object->identity_at;
    return !start || (is_readable(start) && is_readable(start + object->identity_size - 1) &&
                      same_bytes(object->identity_at, object->identity, object->identity_size));
}

static void objects_retire(Range range) {
    bool retired = false;
    for (Object *object = PROCESS->objects; object; object = object->next) {
        if (object->loaded && object->code.start < range.end && range.start < object->code.end) {
            PUBLISH(object->loaded, false);
            retired = true;
        }
    }
    if (retired) {
        threads_forget_sites();
    }
}

/* An object that was unloaded keeps its frames, so reloading it does not grow the profile. */
static Object *object_find_or_create(const Object *seen, const char *path) {
    for (Object *object = PROCESS->objects; object; object = object->next) {
        if (object->identity_size == seen->identity_size && same_string(object->path, path) &&
            same_bytes(object->identity, seen->identity, seen->identity_size) &&
            (!object->loaded || !object_still_there(object))) {
            objects_retire(object->loaded ? object->code : seen->code);
            return object;
        }
    }
    Object *object = allocate(sizeof(Object) + length_of(path) + 1);
    if (object) {
        *object = *seen;
        memcpy(object->path, path, length_of(path));
        object->facts.id = ++PROCESS->object_count;
        object->next = PROCESS->objects;
        PUBLISH(PROCESS->objects, object);
    }
    return object;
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

static Object *object_register(const Mapping *mapping, const uintptr_t bases[2],
                               uintptr_t address) {
    Object seen = {.code = mapping->range};
    uintptr_t base = object_read_headers(&seen, bases[0], address)   ? bases[0]
                     : object_read_headers(&seen, bases[1], address) ? bases[1]
                                                                     : 0;
    if (base && is_in_archive(mapping)) {
        name_archive_member(mapping, base, seen.bias);
    }
    objects_retire(seen.code);
    Object *object = object_find_or_create(&seen, mapping->path);
    if (object) {
        object->code = seen.code;
        object->bias = seen.bias;
        object->eh_frame_hdr = seen.eh_frame_hdr;
        object->identity_at = seen.identity_at;
        object->runtime_code[0] = object->runtime_code[1] = (Range){0, 0};
        object->loads++;
        PUBLISH(object->loaded, true);
    }
    return object;
}

/* Not the anonymous gaps that some loaders leave between segments. The vDSO has no file either. */
static bool may_hold_headers(const Mapping *mapping) {
    return is_in_archive(mapping) ? has_elf_header(mapping->range.start)
                                  : mapping->offset == 0 && (mapping->inode || mapping->executable);
}

/* Registers whatever is mapped at `address` now. Needs the lock. */
static Object *object_load(uintptr_t address) {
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
            object = object_register(&mapping, bases, address);
            break;
        }
    }
    maps_close(&maps);
    return object;
}

static Object *object_known_at(uintptr_t address) {
    for (Object *object = OBSERVE(PROCESS->objects); object; object = object->next) {
        if (OBSERVE(object->loaded) && within(object->code, address)) {
            return object_still_there(object) ? object : NULL;
        }
    }
    return NULL;
}

/* The object with code at `address`, or null. */
__attribute__((unused)) static Object *object_at(uintptr_t address) {
    Object *object = object_known_at(address);
    if (object || ticks_now() < PROCESS->no_search_before) {
        return object;
    }
    SignalMask mask = lock();
    if (!(object = object_known_at(address)) && !(object = object_load(address))) {
        PROCESS->no_search_before = ticks_now() + ticks_from_ns(SEARCH_PAUSE_NS);
    }
    unlock(mask);
    return object;
}

/* Makes sure that this process's file describes the object. Needs the lock. */
static void object_record(Object *object) {
    if (object->recorded_in != PROCESS->file.generation) {
        object->recorded_in = PROCESS->file.generation;
        record_append(RECORD_OBJECT, &object->facts, sizeof(object->facts), object->path,
                      length_of(object->path) + 1);
    }
}
