/* The mapped profile file, which a process shares with all that it forks.
 *
 * No descriptor stays open: the program may close them all. The file is reopened by its path while
 * that works. A mapping of it can also be duplicated at any length, which needs neither a
 * descriptor nor a right, but cannot make the file longer: see file_reserve(). */
#include <sys/resource.h>

#include "core.h"

enum {
    FIRST_EXTENT = 16 * 1024,
    /* Reaches past the end of a young file, because each mapping makes a fork slower. */
    FIRST_WINDOW = 512 * 1024,
    LARGEST_EXTENT = 1024 * 1024,
    RESERVED_BYTES = 256 * 1024 * 1024,
    FILE_PERMISSIONS = 0600,
};

#define LARGEST_FILE ((uint64_t)UINT32_MAX * RECORD_ALIGNMENT)

static void add_warning(Warning reason) {
    ATOMIC_OR(PROCESS->file.header->warnings, reason);
}

/* Going past it would raise SIGXFSZ. */
static uint64_t file_size_limit(void) {
    struct rlimit limit;
    return SYSCALL(getrlimit, RLIMIT_FSIZE, &limit) == 0 ? limit.rlim_cur : UINT64_MAX;
}

/* A descriptor that lasts until the lock is released, or an error. */
static long file_open(void) {
    File *file = &PROCESS->file;
    if (file->fd >= 0) {
        return file->fd;
    }
    long fd = SYSCALL(openat, AT_FDCWD, PROCESS->path, O_RDWR | O_CLOEXEC | O_NOFOLLOW);
    if (fd >= 0 && (SYSCALL(fstat, fd, &file->status) || file->status.st_ino != file->inode)) {
        SYSCALL(close, fd);
        return -ENOENT;
    }
    return file->fd = fd;
}

/* Makes the file at least this long, without taking disk space. Needs the lock. */
static long file_lengthen(uint64_t size) {
    File *file = &PROCESS->file;
    long error = SYSCALL(newfstatat, AT_FDCWD, PROCESS->path, &file->status, AT_SYMLINK_NOFOLLOW);
    if (error || file->status.st_ino != file->inode) {
        return error ? error : -ENOENT;
    }
    return (uint64_t)file->status.st_size < size ? SYSCALL(truncate, PROCESS->path, size) : 0;
}

/* For a program that is about to lose the path or the right to the file. It gets a long hole at its
 * end, which later mappings fill. Needs the lock. */
MAYBE_UNUSED static void file_reserve(void) {
    File *file = &PROCESS->file;
    if (!file->reserved && !PROCESS->is_emulated) {
        uint64_t size = round_up(file->header->file_size + RESERVED_BYTES / 2, RESERVED_BYTES);
        size = smaller(size, file_size_limit());
        file->reserved = file_lengthen(size) == 0 ? size : 0;
    }
}

/* Maps a part of the file without opening it. Null if that part does not exist or has no room. */
static void *map_through_header(void *address, uint64_t offset, size_t size) {
    if (PROCESS->is_emulated || !PROCESS->file.windows) {
        return NULL; /* QEMU aborts at an old length of zero */
    }
    long whole = SYSCALL(mremap, PROCESS->file.header, 0, offset + size, MREMAP_MAYMOVE);
    if (is_error(whole)) {
        return NULL;
    }
    SYSCALL(munmap, whole, offset);
    long part = whole + (long)offset;
    /* This fails where a store would raise SIGBUS. */
    size_t in_use = smaller(size, round_up(PROCESS->file.header->file_size - offset, PAGE_BYTES));
    bool is_usable = !PROCESS->can_populate || !SYSCALL(madvise, part, in_use, MADV_POPULATE_WRITE);
    if (is_usable && !address) {
        return (void *)part;
    }
    const int to_address = MREMAP_MAYMOVE | MREMAP_FIXED;
    if (is_usable && !is_error(SYSCALL(mremap, part, size, size, to_address, address))) {
        return address;
    }
    SYSCALL(munmap, part, size);
    return NULL;
}

/* Maps whole pages of the file, at `address` if that is given. Needs the lock. */
static void *file_map(void *address, uint64_t offset, size_t size) {
    long fd = file_open();
    int flags = MAP_SHARED | (address ? MAP_FIXED : 0);
    long result = fd < 0 ? fd : map_or_error(address, size, flags, fd, offset);
    void *memory = is_error(result) ? map_through_header(address, offset, size) : (void *)result;
    if (!memory) {
        stop_recording(result == -ENOMEM ? STOP_OUT_OF_MEMORY : STOP_FILE_CANNOT_GROW, result);
    }
    return memory;
}

/* Gives real blocks to a range that nobody has written: on a full disk, a store to a hole raises
 * SIGBUS. Blocks up to `wish` may come with it. Returns where they end, or an error. */
static long allocate_blocks(long fd, uint64_t start, Range own, uint64_t wish) {
    long result = SYSCALL(fallocate, fd, 0, start, wish - start);
    if (result != -EOPNOTSUPP && result != -ENOSYS && result != -EPERM) {
        return result ? result : (long)wish;
    }
    size_t size = own.end - own.start;
    void *zeros = map_if_possible(size);
    if (!zeros) {
        return -ENOMEM;
    }
    result = SYSCALL(pwrite64, fd, zeros, size, own.start);
    SYSCALL(munmap, zeros, size);
    if (result != (long)size) {
        return result < 0 ? result : -ENOSPC;
    }
    return (long)own.end;
}

/* Returns the new size, or an error. Other processes may be growing the file too. */
static long file_grow(uint64_t size, Range needed) {
    uint64_t step = smaller(larger(size / 2, FIRST_EXTENT), LARGEST_EXTENT);
    uint64_t wish = round_up(larger(needed.end, size + step), PAGE_BYTES);
    uint64_t allowed = smaller(wish, smaller(file_size_limit(), LARGEST_FILE));
    long fd = allowed < needed.end ? -EFBIG : file_open();
    if (fd >= 0) {
        return allocate_blocks(fd, size, needed, allowed);
    }
    if (wish <= PROCESS->file.reserved) {
        return (long)wish;
    }
    return fd != -EFBIG && file_lengthen(allowed) == 0 ? (long)allowed : fd;
}

static bool file_was_emptied(void) {
    const FileHeader *header = PROCESS->file.header;
    return !same_bytes(header->magic, FORMAT_MAGIC, sizeof(header->magic)) ||
           header->stop_cause == STOP_FILE_EMPTIED;
}

/* Takes zeroed bytes from the end of the file. Returns their offset, or 0. Needs the lock. */
static uint64_t file_take(size_t size, size_t alignment) {
    FileHeader *header = PROCESS->file.header;
    if (file_was_emptied()) {
        stop_recording(STOP_FILE_EMPTIED, 0);
    }
    if (PROCESS->has_stopped) {
        return 0;
    }
    uint64_t used, offset;
    do {
        used = LOAD_ACQUIRE(header->used);
        offset = round_up(used, alignment);
    } while (!COMPARE_AND_SWAP(header->used, used, offset + size));

    uint64_t file_size = LOAD_ACQUIRE(header->file_size);
    if (offset + size > file_size) {
        long grown = file_grow(file_size, (Range){offset, offset + size});
        if (grown < 0) {
            stop_recording(STOP_FILE_CANNOT_GROW, grown);
            return 0;
        }
        while (file_size < (uint64_t)grown &&
               !COMPARE_AND_SWAP(header->file_size, file_size, grown)) {
            file_size = LOAD_ACQUIRE(header->file_size);
        }
    }
    return offset;
}

static void *find_in_windows(uint64_t offset, size_t size) {
    for (Window *window = LOAD_ACQUIRE(PROCESS->file.windows); window; window = window->next) {
        if (offset >= window->offset && offset + size <= window->offset + window->size) {
            return window->address + (offset - window->offset);
        }
    }
    return NULL;
}

/* Where in the file a mapped address is, or 0. */
static uint64_t file_offset_of(const void *address) {
    for (Window *window = LOAD_ACQUIRE(PROCESS->file.windows); window; window = window->next) {
        uintptr_t inside = (uintptr_t)address - (uintptr_t)window->address;
        if (inside < window->size) {
            return window->offset + inside;
        }
    }
    return 0;
}

/* Maps it at `address` if that is given. Needs the lock. */
static bool window_add(void *address, uint64_t offset, size_t size) {
    uint64_t start = round_down(offset, PAGE_BYTES);
    size = round_up(offset + size, PAGE_BYTES) - start;
    Window *window = allocate(PROCESS_ALLOCATOR, sizeof(Window));
    address = window ? file_map(address, start, size) : NULL;
    if (address) {
        *window = (Window){PROCESS->file.windows, address, start, size};
        STORE_RELEASE(PROCESS->file.windows, window);
    }
    return address;
}

/* The address of a part of the file, or null. */
static void *file_at(Allocator *allocator, uint64_t offset, size_t size) {
    void *found = find_in_windows(offset, size);
    if (!found && !PROCESS->has_stopped && offset + size <= PROCESS->file.header->file_size) {
        SignalMask mask = lock_for(allocator);
        found = window_add(NULL, offset, size) ? find_in_windows(offset, size) : NULL;
        unlock_for(allocator, mask);
    }
    return found;
}

/* Writes the header of a file that has no records. Needs no lock. */
static long file_write_header(long fd, const FileHeader *header) {
    return sizeof(*header) <= file_size_limit() ? SYSCALL(pwrite64, fd, header, sizeof(*header), 0)
                                                : -EFBIG;
}

/* Under sudo, what root makes in a user's folder becomes that user's. */
static void give_to_folder_owner(char *path) {
    const struct stat *folder = &PROCESS->file.status;
    char *name = (char *)after_last(path, '/');
    char first = *name;
    if (SYSCALL(geteuid, 0) != 0) {
        return;
    }
    *name = 0;
    long error = SYSCALL(newfstatat, AT_FDCWD, path, folder, 0);
    *name = first;
    if (!error && folder->st_uid != 0) {
        SYSCALL(fchownat, AT_FDCWD, path, folder->st_uid, folder->st_gid, AT_SYMLINK_NOFOLLOW);
    }
}

/* The process's state and its first memory. The first window follows them: see process.c. */
static size_t process_bytes(void) {
    return round_up(sizeof(Process) + 4 * SMALLEST_PROCESS_CHUNK, PAGE_BYTES);
}

/* Makes and maps the file under the name `draft`. Returns an error, or 0. Needs the lock. */
static long file_create(char *draft) {
    File *file = &PROCESS->file;
    size_t size = round_up(FIRST_EXTENT, PAGE_BYTES);
    if (size > file_size_limit()) {
        return -EFBIG;
    }
    const int flags = O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC;
    file->fd = SYSCALL(openat, AT_FDCWD, draft, flags, FILE_PERMISSIONS);
    if (file->fd < 0) {
        return file->fd;
    }
    give_to_folder_owner(draft);
    long result = SYSCALL(fstat, file->fd, &file->status);
    file->inode = file->status.st_ino;
    result = result ? result : allocate_blocks(file->fd, 0, (Range){0, size}, size);
    if (result < 0 || !window_add((char *)PROCESS + process_bytes(), 0, FIRST_WINDOW)) {
        return result < 0 ? result : -ENOMEM;
    }
    file->header = (FileHeader *)file->windows->address;
    *file->header = file->first_header;
    file->header->file_size = size;
    file->mapped_for_forks = FIRST_WINDOW;
    return 0;
}
