/* Maps memory, and finds out whether an address can be read without a fault. */
#include "core.h"

#ifndef MADV_WIPEONFORK
#define MADV_WIPEONFORK 18
#endif
#ifndef MADV_POPULATE_READ
#define MADV_POPULATE_READ 22
#define MADV_POPULATE_WRITE 23
#endif

/* Maps readable and writable memory. Returns its address, or a negative errno. */
static long map_or_error(void *address, size_t size, int flags, long fd, uint64_t offset) {
    return SYSCALL(mmap, address, size, PROT_READ | PROT_WRITE, flags, fd, offset);
}

/* Maps readable and writable memory. Returns null if that fails. */
static void *map(void *address, size_t size, int flags, long fd, uint64_t offset) {
    long result = map_or_error(address, size, flags, fd, offset);
    return is_error(result) ? NULL : (void *)result;
}

/* Maps zeroed memory that the runtime can do without. Returns null if there is none. */
static void *map_if_possible(size_t size) {
    return map(NULL, size, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
}

/* Maps zeroed memory that the runtime needs. If there is none, stops recording and returns null. */
static void *map_private(size_t size) {
    void *memory = map_if_possible(size);
    if (!memory) {
        stop_recording(STOP_OUT_OF_MEMORY, 0);
    }
    return memory;
}

/* Puts private zeros in place of whatever is mapped at `address`. */
static bool map_zeros_at(void *address, size_t size) {
    return map(address, size, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED, -1, 0);
}

/* Sets the protection of the pages that a range touches. Returns whether it could. */
MAYBE_UNUSED static bool protect(Range range, int protection) {
    uintptr_t start = round_down(range.start, PAGE_BYTES);
    return SYSCALL(mprotect, start, range.end - start, protection) == 0;
}

/* Asks the kernel to bring in the page around an address. Returns 0, or a negative errno. */
static long populate(uintptr_t address) {
    return SYSCALL(madvise, round_down(address, PAGE_BYTES), PAGE_BYTES, MADV_POPULATE_READ);
}

/* Finds out whether populate() works, by trying it on page 0, which is not mapped. Older kernels
 * reject the advice itself. Emulators accept any advice, and follow none. */
static void memory_start(void) {
    long result = populate(0);
    PROCESS->can_populate = result == -ENOMEM;
    PROCESS->is_emulated = result == 0;
}

/* Asks the kernel whether an address can be read. */
static bool is_readable(uintptr_t address) {
    if (PROCESS->can_populate && !is_forbidden(SYS_madvise)) {
        return populate(address) == 0;
    }
    /* The kernel copies a signal mask in before it looks at the request, which here is invalid. So
     * EINVAL means that it could read the word. This works everywhere, but Valgrind reports it as
     * an error. */
    const int invalid_request = -1;
    uintptr_t word = round_down(address, sizeof(SignalMask));
    return word && SYSCALL(rt_sigprocmask, invalid_request, word, 0, sizeof(SignalMask)) == -EINVAL;
}
