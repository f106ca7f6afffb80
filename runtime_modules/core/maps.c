/* Reads the process's mappings from /proc/self/maps. Unlike the dynamic loader's list of libraries,
 * that file is safe to read in a signal handler. */
#include "core.h"

/* One line of the file. */
typedef struct {
    Range range;
    bool writable;
    bool executable;
    uint64_t offset;
    uint64_t inode;
    const char *path; /* valid until the next line is read */
} Mapping;

/* The open file. What has been read and not yet parsed is in `buffer`, from `start` to `end`. */
typedef struct {
    long fd;
    char *buffer;
    size_t capacity;
    size_t start;
    size_t end;
} Maps;

/* Small reads let a search stop early: the kernel formats only what is asked for. */
enum { MAPS_READ_SIZE = 1024 };

/* Opens the file, to be read through the caller's buffer. Returns false if it cannot. */
static bool maps_open(Maps *maps, char *buffer, size_t capacity) {
    /* "self" is the first thread, whose list is empty once it has ended. But QEMU gives its own
     * list under any other name. */
    long fd = SYSCALL(openat, AT_FDCWD, "/proc/self/maps", O_RDONLY | O_CLOEXEC);
    long size = fd < 0 ? 0 : SYSCALL(read, fd, buffer, MAPS_READ_SIZE);
    if (size <= 0) {
        SYSCALL(close, fd);
        fd = SYSCALL(openat, AT_FDCWD, "/proc/thread-self/maps", O_RDONLY | O_CLOEXEC);
    }
    *maps = (Maps){.fd = fd, .buffer = buffer, .capacity = capacity};
    if (size > 0) {
        maps->end = (size_t)size;
    }
    return fd >= 0;
}

static void maps_close(Maps *maps) {
    SYSCALL(close, maps->fd);
}

/* Returns the next line, or null at the end of the file. */
static const char *maps_next_line(Maps *maps) {
    while (true) {
        for (size_t i = maps->start; i < maps->end; i++) {
            if (maps->buffer[i] == '\n') {
                const char *line = maps->buffer + maps->start;
                maps->buffer[i] = 0;
                maps->start = i + 1;
                return line;
            }
        }
        /* No whole line is left. Move the partial one to the front, and read more. */
        maps->end -= maps->start;
        for (size_t i = 0; i < maps->end; i++) {
            maps->buffer[i] = maps->buffer[maps->start + i];
        }
        maps->start = 0;
        size_t room = maps->capacity - maps->end;
        long size =
            SYSCALL(read, maps->fd, maps->buffer + maps->end, smaller(room, MAPS_READ_SIZE));
        if (size <= 0) {
            return NULL;
        }
        maps->end += (size_t)size;
    }
}

/* Parses the next line, "START-END rwxp OFFSET DEVICE INODE PATH". Returns false at the end. */
static bool maps_next(Maps *maps, Mapping *mapping) {
    const char *cursor = maps_next_line(maps);
    if (!cursor) {
        return false;
    }
    mapping->range.start = parse_number(&cursor, 16);
    cursor++; /* the dash */
    mapping->range.end = parse_number(&cursor, 16);
    cursor = skip_fields(cursor, 1);
    mapping->writable = cursor[1] == 'w';
    mapping->executable = cursor[2] == 'x';
    cursor = skip_fields(cursor, 1);
    mapping->offset = parse_number(&cursor, 16);
    cursor = skip_fields(cursor, 2);
    mapping->inode = parse_number(&cursor, 10);
    mapping->path = skip_fields(cursor, 1);
    return true;
}
