/* Creates, grows and maps the profile file, which a process shares with all that it forks.
 *
 * No descriptor stays open, because the program may close them all. The file is reopened by its
 * path while that works. When it no longer does, as after chroot or setuid, mremap can duplicate an
 * existing mapping at any length. That needs neither a descriptor nor a permission, but cannot make
 * the file longer: see file_reserve().
 *
 * An error in this file is a negative errno. */
#include <sys/resource.h>

#include "core.h"

enum {
    /* The file's first size, and the least and the most that it usually grows by. */
    FIRST_EXTENT = 16 * 1024,
    LARGEST_EXTENT = 1024 * 1024,
    /* The first mapping reaches past a young file's end, because each mapping slows a fork. */
    FIRST_WINDOW = 512 * 1024,
    /* file_reserve() makes the length a multiple of this. */
    RESERVED_BYTES = 256 * 1024 * 1024,
    FILE_PERMISSIONS = 0600,
};

/* A FileLink reaches no further. */
#define LARGEST_FILE ((uint64_t)UINT32_MAX * RECORD_ALIGNMENT)

/* Notes in the file something that the report should warn about. */
static void add_warning(Warning reason) {
    ATOMIC_OR(PROCESS->file.header->warnings, reason);
}

/* Returns the process's limit on the size of files. Going past it would raise SIGXFSZ. */
static uint64_t file_size_limit(void) {
    struct rlimit limit;
    if (SYSCALL(getrlimit, RLIMIT_FSIZE, &limit) != 0) {
        return UINT64_MAX;
    }
    return limit.rlim_cur;
}

/* Returns a descriptor that lasts until the lock is released, or an error. It refuses another file
 * that has taken this one's path. Needs the lock. */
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
    file->fd = fd;
    return fd;
}

/* Makes the file at least this long, without a descriptor and without taking disk space. Returns 0
 * or an error. Needs the lock. */
static long file_lengthen(uint64_t size) {
    File *file = &PROCESS->file;
    long error = SYSCALL(newfstatat, AT_FDCWD, PROCESS->path, &file->status, AT_SYMLINK_NOFOLLOW);
    if (error) {
        return error;
    }
    if (file->status.st_ino != file->inode) {
        return -ENOENT;
    }
    if ((uint64_t)file->status.st_size >= size) {
        return 0;
    }
    return SYSCALL(truncate, PROCESS->path, size);
}

/* Prepares for a program that is about to lose the path to the file, or its permission to open it.
 * The file gets a long hole at its end, which later mappings fill. Needs the lock. */
MAYBE_UNUSED static void file_reserve(void) {
    File *file = &PROCESS->file;
    if (!file->reserved && !PROCESS->is_emulated) {
        uint64_t size = round_up(file->header->file_size + RESERVED_BYTES / 2, RESERVED_BYTES);
        size = smaller(size, file_size_limit());
        if (file_lengthen(size) == 0) {
            file->reserved = size;
        }
    }
}

/* Maps a part of the file without opening it, at `address` if that is given. Returns null if that
 * part does not exist, or the disk has no room for it. */
static void *map_through_header(void *address, uint64_t offset, size_t size) {
    if (PROCESS->is_emulated || !PROCESS->file.windows) {
        return NULL; /* QEMU aborts at an old length of zero */
    }
    /* An old length of zero duplicates the header's mapping. Its unwanted start is then cut off. */
    long whole = SYSCALL(mremap, PROCESS->file.header, 0, offset + size, MREMAP_MAYMOVE);
    if (is_error(whole)) {
        return NULL;
    }
    SYSCALL(munmap, whole, offset);
    long part = whole + (long)offset;
    /* Populating the pages fails where a store to them would raise SIGBUS. */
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

/* Maps whole pages of the file, at `address` if that is given. If it cannot, it stops recording and
 * returns null. Needs the lock. */
static void *file_map(void *address, uint64_t offset, size_t size) {
    long fd = file_open();
    int flags = MAP_SHARED | (address ? MAP_FIXED : 0);
    long result = fd < 0 ? fd : map_or_error(address, size, flags, fd, offset);
    void *memory = (void *)result;
    if (is_error(result)) {
        memory = map_through_header(address, offset, size);
    }
    if (!memory) {
        stop_recording(result == -ENOMEM ? STOP_OUT_OF_MEMORY : STOP_FILE_CANNOT_GROW, result);
    }
    return memory;
}

/* Gives the file real disk blocks, because on a full disk a store to a hole raises SIGBUS. Returns
 * where the blocks end, or an error.
 *
 * fallocate leaves data alone, so it covers all from `start` to `wanted_end`. Where that call is
 * missing, zeros are written instead, and only to `own`: a range that no other process has
 * taken. */
static long allocate_blocks(long fd, uint64_t start, Range own, uint64_t wanted_end) {
    long result = SYSCALL(fallocate, fd, 0, start, wanted_end - start);
    if (result == 0) {
        return (long)wanted_end;
    }
    if (result != -EOPNOTSUPP && result != -ENOSYS && result != -EPERM) {
        return result;
    }
    size_t size = own.end - own.start;
    void *zeros = map_if_possible(size);
    if (!zeros) {
        return -ENOMEM;
    }
    result = SYSCALL(pwrite64, fd, zeros, size, own.start);
    SYSCALL(munmap, zeros, size);
    if (result < 0) {
        return result;
    }
    if (result != (long)size) {
        return -ENOSPC;
    }
    return (long)own.end;
}

/* Grows the file from `size`, so that it holds the range `needed`. Returns the new size, or an
 * error. Other processes may be growing the file too. Needs the lock. */
static long file_grow(uint64_t size, Range needed) {
    uint64_t step = smaller(larger(size / 2, FIRST_EXTENT), LARGEST_EXTENT);
    uint64_t wanted_end = round_up(larger(needed.end, size + step), PAGE_BYTES);
    uint64_t allowed = smaller(wanted_end, smaller(file_size_limit(), LARGEST_FILE));
    long fd = allowed < needed.end ? -EFBIG : file_open();
    if (fd >= 0) {
        return allocate_blocks(fd, size, needed, allowed);
    }
    /* Without a descriptor, the reserved hole may do, or else truncate(). */
    if (wanted_end <= PROCESS->file.reserved) {
        return (long)wanted_end;
    }
    if (fd != -EFBIG && file_lengthen(allowed) == 0) {
        return (long)allowed;
    }
    return fd;
}

/* Returns whether another program has truncated the file or written over its header. */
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
    /* The lock keeps out only this process's threads, so the header changes atomically. */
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

/* Returns the address of a part of the file, or null if no one window holds all of it. */
static void *find_in_windows(uint64_t offset, size_t size) {
    for (Window *window = LOAD_ACQUIRE(PROCESS->file.windows); window; window = window->next) {
        if (offset >= window->offset && offset + size <= window->offset + window->size) {
            return window->address + (offset - window->offset);
        }
    }
    return NULL;
}

/* Returns the offset in the file of a mapped address, or 0. */
static uint64_t file_offset_of(const void *address) {
    for (Window *window = LOAD_ACQUIRE(PROCESS->file.windows); window; window = window->next) {
        uintptr_t inside = (uintptr_t)address - (uintptr_t)window->address;
        if (inside < window->size) {
            return window->offset + inside;
        }
    }
    return 0;
}

/* Maps a part of the file as a new window, at `address` if that is given. Returns false if
 * recording has stopped. Needs the lock. */
static bool window_add(void *address, uint64_t offset, size_t size) {
    uint64_t start = round_down(offset, PAGE_BYTES);
    size = round_up(offset + size, PAGE_BYTES) - start;
    Window *window = allocate(PROCESS_ALLOCATOR, sizeof(Window));
    if (!window) {
        return false;
    }
    address = file_map(address, start, size);
    if (!address) {
        return false;
    }
    *window =
        (Window){.next = PROCESS->file.windows, .address = address, .offset = start, .size = size};
    STORE_RELEASE(PROCESS->file.windows, window); /* the list is read without the lock */
    return true;
}

/* Returns the address of a part of the file, which it maps if need be. Returns null if it
 * cannot. */
static void *file_at(Allocator *allocator, uint64_t offset, size_t size) {
    void *found = find_in_windows(offset, size);
    if (!found && !PROCESS->has_stopped && offset + size <= PROCESS->file.header->file_size) {
        SignalMask mask = lock_for(allocator);
        if (window_add(NULL, offset, size)) {
            found = find_in_windows(offset, size);
        }
        unlock_for(allocator, mask);
    }
    return found;
}

/* Writes the header of a file that has no records. Needs no lock. */
static long file_write_header(long fd, const FileHeader *header) {
    if (sizeof(*header) > file_size_limit()) {
        return -EFBIG;
    }
    return SYSCALL(pwrite64, fd, header, sizeof(*header), 0);
}

/* Under sudo, gives what root has made in a user's folder to that user. Needs the lock. */
static void give_to_folder_owner(char *path) {
    const struct stat *folder = &PROCESS->file.status;
    char *name = (char *)after_last(path, '/');
    char first = *name;
    if (SYSCALL(geteuid, 0) != 0) {
        return;
    }
    *name = 0; /* for a moment, `path` is the folder's */
    long error = SYSCALL(newfstatat, AT_FDCWD, path, folder, 0);
    *name = first;
    if (!error && folder->st_uid != 0) {
        SYSCALL(fchownat, AT_FDCWD, path, folder->st_uid, folder->st_gid, AT_SYMLINK_NOFOLLOW);
    }
}

/* Returns the size of the Process together with its first memory. The file's first window is mapped
 * right after them, which lets process_find_in_maps() find the state. */
static size_t process_bytes(void) {
    return round_up(sizeof(Process) + 4 * SMALLEST_PROCESS_CHUNK, PAGE_BYTES);
}

/* Makes the file under the temporary name `draft`, and maps it. Returns 0 or an error. Needs the
 * lock. */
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
    if (result == 0) {
        result = allocate_blocks(file->fd, 0, (Range){0, size}, size);
    }
    if (result < 0) {
        return result;
    }
    if (!window_add((char *)PROCESS + process_bytes(), 0, FIRST_WINDOW)) {
        return -ENOMEM;
    }
    file->header = (FileHeader *)file->windows->address;
    *file->header = file->first_header;
    file->header->file_size = size;
    file->mapped_for_forks = FIRST_WINDOW;
    return 0;
}
