/* The mapped profile file. Everything here but doubt() needs the lock.
 *
 * No descriptor stays open: the program may close them all. If the file cannot grow, records go
 * to private memory instead, so that nothing else has to care. */
#include <sys/resource.h>

#include "core.h"

#ifndef SYS_renameat
#define SYS_renameat SYS_renameat2 /* whose flags SYSCALL leaves zero */
#endif

enum { FIRST_EXTENT = 16 * 1024, LARGEST_EXTENT = 1024 * 1024, FILE_PERMISSIONS = 0666 };

static void doubt(Doubt reason) {
    if (PROCESS->file.header) {
        __atomic_fetch_or(&PROCESS->file.header->doubts, reason, __ATOMIC_RELAXED);
    }
}

static void complain_of_output(const char *path, long error) {
    complain("cannot write a profile to ", path, describe_error(error),
             ON_ANDROID ? "set debug.instrument.output to a writable folder with room"
                        : "set INSTRUMENT_OUTPUT to a writable folder with room");
}

static void file_give_up(long error) {
    PROCESS->file.broken = true;
    doubt(DOUBT_RECORDS_LOST);
    complain_of_output(PROCESS->folder, error);
}

/* Real blocks, before any is touched: on a full disk a store to a hole raises SIGBUS. */
static long reserve_blocks(long fd, uint64_t offset, size_t size) {
    struct rlimit limit;
    if (SYSCALL(getrlimit, RLIMIT_FSIZE, &limit) == 0 && offset + size > limit.rlim_cur) {
        return -EFBIG; /* trying would raise SIGXFSZ */
    }
    long result = SYSCALL(fallocate, fd, 0, offset, size);
    if (result != -EOPNOTSUPP && result != -ENOSYS) {
        return result;
    }
    void *zeros = map_private(size);
    if (!zeros) {
        return -ENOMEM;
    }
    result = SYSCALL(pwrite64, fd, zeros, size, offset);
    SYSCALL(munmap, zeros, size);
    return result == (long)size ? 0 : result < 0 ? result : -ENOSPC;
}

/* Maps a new part of the file, at `address` if that is given. Closes `fd`, which may be an error.
 */
static void *map_extent(long fd, void *address, uint64_t offset, size_t size) {
    File *file = &PROCESS->file;
    struct stat status;
    long error = fd < 0 ? fd : SYSCALL(fstat, fd, &status);
    if (!error) {
        file->inode = offset ? file->inode : status.st_ino;
        error = file->inode == status.st_ino ? reserve_blocks(fd, offset, size) : -ENOENT;
    }
    void *memory = NULL;
    if (!error) {
        memory = map(address, size, MAP_SHARED | (address ? MAP_FIXED : 0), fd, offset);
    }
    if (fd >= 0) {
        SYSCALL(close, fd);
    }
    if (!memory) {
        file_give_up(error ? error : -ENOMEM);
    }
    return memory;
}

static void set_header(RecordHeader *header, RecordType type, size_t size) {
    RecordHeader value = {.type = type, .size = (uint32_t)size};
    PUBLISH(header->word, value.word);
}

/* Adds `size` bytes of free space to the end of the file. */
static RecordHeader *file_extend(void *address, size_t size) {
    File *file = &PROCESS->file;
    uint64_t offset = file->header->file_size;
    RecordHeader *extent = NULL;
    if (!file->broken) {
        long fd = SYSCALL(openat, AT_FDCWD, file->path, O_RDWR | O_CLOEXEC | O_NOFOLLOW);
        extent = map_extent(fd, address, offset, size);
    }
    if (!extent && !(extent = address ? address : map_private(size))) {
        return NULL;
    }
    set_header(extent, RECORD_FREE, size);
    if (!file->broken) {
        PUBLISH(file->header->file_size, offset + size);
    }
    return extent;
}

/* Returns zeroed room for a payload, or null. Readers skip it until record_commit(). */
static void *record_begin(size_t payload_size) {
    File *file = &PROCESS->file;
    size_t size = sizeof(RecordHeader) + round_up(payload_size, RECORD_ALIGNMENT);
    size_t needed = size + sizeof(RecordHeader);
    if (file->free->size < needed) {
        size_t usual = file->header->file_size / 2;
        usual = usual < FIRST_EXTENT     ? FIRST_EXTENT
                : usual > LARGEST_EXTENT ? LARGEST_EXTENT
                                         : usual;
        RecordHeader *extent =
            file_extend(NULL, round_up(needed > usual ? needed : usual, PAGE_BYTES));
        if (!extent) {
            return NULL;
        }
        file->free = extent;
    }
    RecordHeader *header = file->free;
    file->free = (RecordHeader *)((char *)header + size);
    set_header(file->free, RECORD_FREE, header->size - size);
    set_header(header, RECORD_FREE, size);
    return header + 1;
}

static void record_commit(void *payload, RecordType type) {
    RecordHeader *header = (RecordHeader *)payload - 1;
    set_header(header, type, header->size);
}

/* Writes a record from a fixed part and a tail. Returns its payload, or null. */
static void *record_append(RecordType type, const void *head, size_t head_size, const void *tail,
                           size_t tail_size) {
    char *payload = record_begin(head_size + tail_size);
    if (payload) {
        memcpy(payload, head, head_size);
        memcpy(payload + head_size, tail, tail_size);
        record_commit(payload, type);
    }
    return payload;
}

/* Returns zeroed room for a module's data, or null. */
static char *module_record_begin(const char *module, size_t size) {
    uint32_t data_size = (uint32_t)size;
    size_t name_size = length_of(module) + 1;
    char *payload = size <= INT32_MAX ? record_begin(sizeof(data_size) + name_size + size) : NULL;
    if (!payload) {
        doubt(DOUBT_RECORDS_LOST);
        return NULL;
    }
    memcpy(payload, &data_size, sizeof(data_size));
    memcpy(payload + sizeof(data_size), module, name_size);
    return payload + sizeof(data_size) + name_size;
}

static void module_record_commit(const char *module, char *data) {
    record_commit(data - length_of(module) - 1 - sizeof(uint32_t), RECORD_MODULE);
}

static void record_property(const Property *property) {
    record_append(RECORD_PROPERTY, property->text, property->size, NULL, 0);
}

/* Stores a fact about the process, once. The files of forked children repeat it. */
static void file_add_property(const char *key, const char *value) {
    if (!value || !*value) {
        return;
    }
    size_t key_size = length_of(key) + 1;
    size_t size = key_size + length_of(value) + 1;
    for (Property *known = PROCESS->properties; known; known = known->next) {
        if (same_string(known->text, key) && same_string(known->text + key_size, value)) {
            return;
        }
    }
    Property *property = allocate(sizeof(Property) + size);
    if (property) {
        property->size = size;
        memcpy(property->text, key, key_size);
        memcpy(property->text + key_size, value, size - key_size);
        property->next = PROCESS->properties;
        PUBLISH(PROCESS->properties, property);
        record_property(property);
    }
}

static void file_write_header(FileHeader *header, size_t size, uint64_t started_ns) {
    memcpy(header->magic, FORMAT_MAGIC, sizeof(header->magic));
    header->version = FORMAT_VERSION;
    header->header_size = sizeof(FileHeader);
    header->file_size = size;
    header->mode = PROCESS->mode;
    header->pid = (uint32_t)PROCESS->pid;
    header->started_ns = started_ns;
    header->tick_ns_q32 = PROCESS->tick_ns_q32;
    PROCESS->file.header = header;
    PROCESS->file.free = (RecordHeader *)(header + 1);
    set_header(PROCESS->file.free, RECORD_FREE, size - sizeof(FileHeader));
}

/* Starts this process's file in the run's folder. It gets its name once it is fit to be read. */
static bool file_create(void) {
    File *file = &PROCESS->file;
    file->header = NULL;
    file->broken = false;
    file->generation++;

    uint64_t started_ns = clock_ns(CLOCK_REALTIME);
    Text path = TEXT_IN(file->path);
    text_add(&path, PROCESS->folder);
    text_add_path(&path, PROCESS->run);
    text_add_path(&path, PROCESS->program);
    text_add_char(&path, '-');
    text_add_number(&path, (uint64_t)PROCESS->pid);
    text_add_char(&path, '-');
    text_add_number(&path, started_ns % NS_PER_SECOND);
    char *draft = PROCESS->maps_buffer;
    memcpy(draft, path.data, path.length + 1);
    text_add(&path, FORMAT_SUFFIX);

    int flags = O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC;
    long fd =
        path.overflowed ? -ENAMETOOLONG : SYSCALL(openat, AT_FDCWD, draft, flags, FILE_PERMISSIONS);
    size_t size = round_up(FIRST_EXTENT, PAGE_BYTES);
    FileHeader *header = map_extent(fd, NULL, 0, size);
    if (header) {
        file_write_header(header, size, started_ns);
    } else {
        file_write_header(&file->spare.header, sizeof(file->spare), started_ns);
    }
    for (Property *property = PROCESS->properties; property; property = property->next) {
        record_property(property);
    }
    long error = file->broken ? 0 : SYSCALL(renameat, AT_FDCWD, draft, AT_FDCWD, file->path);
    if (error) {
        file_give_up(error);
    }
    if (file->broken && fd >= 0) {
        SYSCALL(unlinkat, AT_FDCWD, draft, 0);
    }
    return !file->broken;
}

/* Deletes this process's file, and its run's folder if that leaves it empty. Takes the lock. */
__attribute__((unused)) static void file_discard(void) {
    File *file = &PROCESS->file;
    SignalMask mask = lock();
    if (!file->broken && *PROCESS->unforked) {
        file->broken = true;
        SYSCALL(unlinkat, AT_FDCWD, file->path, 0);
        file->path[after_last(file->path, '/') - file->path] = 0;
        SYSCALL(unlinkat, AT_FDCWD, file->path, AT_REMOVEDIR);
    }
    unlock(mask);
}
