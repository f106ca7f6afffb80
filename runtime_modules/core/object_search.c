/* Finds the object (the program or a library) that a code address belongs to: among those that are
 * known already, or else in /proc/self/maps. */
#include "core.h"

/* After a search that finds nothing, the maps are not read again for this long. A stack walk that
 * has gone astray would otherwise read them at every step. */
enum { SEARCH_PAUSE_NS = 50 * 1000 * 1000 };

/* The places where an object's ELF header may be. It is in a mapping of the file's start, and a
 * small file may have its start mapped twice. */
enum { EARLIER_BASE, LATEST_BASE, BASE_COUNT };

/* Android maps libraries straight from an app's archive. */
static bool is_in_archive(const Mapping *mapping) {
    return ON_ANDROID && ends_with(mapping->path, ".apk");
}

/* Makes the mapping's path ARCHIVE!/SONAME, in place. That writes over the next lines of the maps,
 * which are not read after this. */
static void name_archive_member(const Mapping *mapping, uintptr_t base, uintptr_t bias) {
    const Elf64_Dyn *dynamic = segment_of(base, PT_DYNAMIC);
    uintptr_t strings = dynamic_entry(dynamic, DT_STRTAB);
    uintptr_t name_offset = dynamic_entry(dynamic, DT_SONAME);
    if (!name_offset) {
        return;
    }
    if (strings < bias) {
        strings += bias; /* this loader has not relocated the dynamic section */
    }
    char *path_end = (char *)mapping->path + length_of(mapping->path);
    char *buffer_end = PROCESS->maps_buffer + sizeof(PROCESS->maps_buffer);
    Text tail = text_in(path_end, (size_t)(buffer_end - path_end));
    text_add(&tail, "!/");
    text_add(&tail, (const char *)(strings + name_offset));
}

/* Registers the object that has `address` in this mapping. Needs the lock. */
static Object *object_register_mapping(const Mapping *mapping, const uintptr_t bases[BASE_COUNT],
                                       uintptr_t address) {
    Object *seen = &PROCESS->scratch_object;
    for (int i = 0; i < BASE_COUNT; i++) {
        if (object_read_headers(seen, bases[i], address)) {
            if (is_in_archive(mapping)) {
                name_archive_member(mapping, bases[i], seen->bias);
            }
            return object_register(mapping->path);
        }
    }
    /* It has no ELF headers, so it is code that the program has generated. */
    memset(seen, 0, sizeof(*seen));
    seen->code = mapping->range;
    return object_register(mapping->path);
}

/* Returns whether a mapping may start with an ELF header. The anonymous gaps that some loaders
 * leave between segments do not. The vDSO does: it has no file either, but it is executable. */
static bool may_hold_headers(const Mapping *mapping) {
    if (is_in_archive(mapping)) {
        return has_elf_header(mapping->range.start);
    }
    return mapping->offset == 0 && (mapping->inode || mapping->executable);
}

/* Registers whatever code is mapped at `address` now. Returns it, or null. Needs the lock. */
NOINLINE static Object *object_load(uintptr_t address) {
    Maps maps;
    if (!maps_open(&maps, PROCESS->maps_buffer, sizeof(PROCESS->maps_buffer))) {
        return NULL;
    }
    Object *object = NULL;
    uintptr_t bases[BASE_COUNT] = {0, 0};
    uint64_t latest_inode = 0;
    Mapping mapping;
    while (maps_next(&maps, &mapping) && mapping.range.start <= address) {
        if (may_hold_headers(&mapping)) {
            bool is_same_inode = mapping.inode && mapping.inode == latest_inode;
            bases[EARLIER_BASE] = is_same_inode ? bases[LATEST_BASE] : 0;
            bases[LATEST_BASE] = mapping.range.start;
            latest_inode = mapping.inode;
        }
        if (within(mapping.range, address) && mapping.executable) {
            object = object_register_mapping(&mapping, bases, address);
            break;
        }
    }
    maps_close(&maps);
    return object;
}

/* Returns the object that was last seen at `address`, or null. It may have been unloaded since. */
static Object *object_last_seen_at(uintptr_t address) {
    Object *own = IMAGE.object;
    if (own && within(own->code, address) && LOAD_ACQUIRE(own->loaded)) {
        return own;
    }
    for (Object *object = LOAD_ACQUIRE(PROCESS->objects); object; object = object->next) {
        if (LOAD_ACQUIRE(object->loaded) && within(object->code, address)) {
            return object;
        }
    }
    return NULL;
}

/* Returns the known object that is still mapped at `address`, or null. It takes no lock. */
static Object *object_known_at(uintptr_t address) {
    Object *object = object_last_seen_at(address);
    if (object && object_still_there(object)) {
        return object;
    }
    return NULL;
}

/* Returns whether an address that may be one of code can be read. For the code of a loaded image,
 * that takes no system call. */
MAYBE_UNUSED static bool is_readable_code(uintptr_t address) {
    const Object *object = object_last_seen_at(address);
    return (object && object->image && LOAD_ACQUIRE(object->is_known_mapped)) ||
           is_readable(address);
}

/* Returns the object with code at `address`, or null. It reads the maps if it must. */
MAYBE_UNUSED static Object *object_at(Allocator *allocator, uintptr_t address) {
    Object *object = object_known_at(address);
    if (object || ticks_now() < PROCESS->no_search_before) {
        return object;
    }
    SignalMask mask = lock_for(allocator);
    object = object_known_at(address); /* another thread may have come first */
    if (!object) {
        object = object_load(address);
    }
    if (!object) {
        PROCESS->no_search_before = ticks_now() + ticks_from_ns(SEARCH_PAUSE_NS);
    }
    unlock_for(allocator, mask);
    return object;
}
