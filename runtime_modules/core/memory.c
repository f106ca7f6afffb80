/* Memory that is never freed. */
#include "core.h"

#ifndef MADV_WIPEONFORK
#define MADV_WIPEONFORK 18
#endif
#ifndef MADV_POPULATE_READ
#define MADV_POPULATE_READ 22
#define MADV_POPULATE_WRITE 23
#endif

enum {
    SMALLEST_PROCESS_CHUNK = 32 * 1024,
    LARGEST_PROCESS_CHUNK = 1024 * 1024,
    SMALLEST_THREAD_CHUNK = 512,
    LARGEST_THREAD_CHUNK = 128 * 1024,
};

static uintptr_t round_down(uintptr_t value, uintptr_t step) {
    return value & ~(step - 1);
}

static uintptr_t round_up(uintptr_t value, uintptr_t step) {
    return round_down(value + step - 1, step);
}

static uint64_t smaller(uint64_t left, uint64_t right) {
    return left < right ? left : right;
}

static uint64_t larger(uint64_t left, uint64_t right) {
    return left > right ? left : right;
}

static bool within(Range range, uintptr_t address) {
    return address >= range.start && address < range.end;
}

#define GOLDEN_RATIO 0x9e3779b97f4a7c15

static size_t hash_of(uintptr_t key, size_t buckets) {
    return ((key * GOLDEN_RATIO) >> 32) & (buckets - 1);
}

static long map_or_error(void *address, size_t size, int flags, long fd, uint64_t offset) {
    return SYSCALL(mmap, address, size, PROT_READ | PROT_WRITE, flags, fd, offset);
}

static void *map(void *address, size_t size, int flags, long fd, uint64_t offset) {
    long result = map_or_error(address, size, flags, fd, offset);
    return is_error(result) ? NULL : (void *)result;
}

/* For memory that the runtime can do without. */
static void *map_if_possible(size_t size) {
    return map(NULL, size, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
}

/* Null if there is no memory, and then recording has stopped. */
static void *map_private(size_t size) {
    void *memory = map_if_possible(size);
    if (!memory) {
        stop_recording(STOP_OUT_OF_MEMORY, 0);
    }
    return memory;
}

/* Puts zeros in place of whatever is mapped there. */
static bool map_zeros_at(void *address, size_t size) {
    return map(address, size, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED, -1, 0);
}

MAYBE_UNUSED static bool protect(Range range, int protection) {
    uintptr_t start = round_down(range.start, PAGE_BYTES);
    return SYSCALL(mprotect, start, range.end - start, protection) == 0;
}

static long populate(uintptr_t address) {
    return SYSCALL(madvise, round_down(address, PAGE_BYTES), PAGE_BYTES, MADV_POPULATE_READ);
}

/* Older kernels reject this advice. Emulators accept any, and follow none. */
static void memory_start(void) {
    long result = populate(0);
    PROCESS->can_populate = result == -ENOMEM;
    PROCESS->is_emulated = result == 0;
}

static bool is_readable(uintptr_t address) {
    if (PROCESS->can_populate && !is_forbidden(SYS_madvise)) {
        return populate(address) == 0;
    }
    /* The kernel copies a signal mask in before it looks at the request, which here is invalid.
     * This works everywhere, but Valgrind reports it as an error. */
    const int invalid_request = -1;
    uintptr_t word = round_down(address, sizeof(SignalMask));
    return word && SYSCALL(rt_sigprocmask, invalid_request, word, 0, sizeof(SignalMask)) == -EINVAL;
}

static bool arena_has(const Arena *arena, size_t size) {
    return arena->next && size <= (size_t)(arena->end - arena->next);
}

/* Chunks grow with what was used, so that idle threads take little and busy ones seldom ask. */
static size_t arena_next_chunk(const Arena *arena, size_t needed, size_t smallest, size_t largest) {
    size_t usual = smaller(larger(arena->taken / 2, smallest), largest);
    return round_up(larger(needed, usual), sizeof(uint64_t));
}

static void arena_fill(Arena *arena, void *chunk, size_t size) {
    *arena = (Arena){chunk, (char *)chunk + size, arena->taken + size, false};
}

static void *allocate(Allocator *allocator, size_t size);

NOINLINE static bool memory_refill(Allocator *allocator, size_t needed) {
    Arena *arena = &allocator->memory;
    SignalMask mask = lock_for(allocator);
    size_t size;
    void *chunk;
    if (allocator == PROCESS_ALLOCATOR) {
        size = arena_next_chunk(arena, needed, SMALLEST_PROCESS_CHUNK, LARGEST_PROCESS_CHUNK);
        size = round_up(size, PAGE_BYTES);
        chunk = map_private(size);
    } else {
        size = arena_next_chunk(arena, needed, SMALLEST_THREAD_CHUNK, LARGEST_THREAD_CHUNK);
        chunk = allocate(PROCESS_ALLOCATOR, size);
    }
    if (chunk) {
        arena_fill(arena, chunk, size);
    }
    unlock_for(allocator, mask);
    return chunk;
}

/* Zeroed memory, or null. */
static void *allocate(Allocator *allocator, size_t size) {
    Arena *arena = &allocator->memory;
    size = round_up(size, sizeof(uint64_t));
    if (!arena_has(arena, size) && !memory_refill(allocator, size)) {
        return NULL;
    }
    char *memory = arena->next;
    STORE_RELEASE(arena->next, memory + size);
    return memory;
}

/* Needs the lock. */
static const char *copy_string(const char *string) {
    char *copy = allocate(PROCESS_ALLOCATOR, length_of(string) + 1);
    return copy ? memcpy(copy, string, length_of(string)) : NULL;
}
