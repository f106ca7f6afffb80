/* Memory that is never freed, and the one lock. */
#include "core.h"

#ifndef MADV_WIPEONFORK
#define MADV_WIPEONFORK 18
#endif
#ifndef MADV_POPULATE_READ
#define MADV_POPULATE_READ 22
#endif

enum { ARENA_CHUNK = 64 * 1024, HIGHEST_ERRNO = 4095 };
enum { UNLOCKED, LOCKED, CONTENDED };
enum { PRIVATE_FUTEX_WAIT = 128, PRIVATE_FUTEX_WAKE = 129 }; /* musl has no kernel headers */

typedef uint64_t SignalMask; /* as the kernel has it */

static uintptr_t round_down(uintptr_t value, uintptr_t step) {
    return value & ~(step - 1);
}

static uintptr_t round_up(uintptr_t value, uintptr_t step) {
    return round_down(value + step - 1, step);
}

static bool within(Range range, uintptr_t address) {
    return address >= range.start && address < range.end;
}

static size_t hash_of(uintptr_t key, size_t buckets) {
    const uint64_t golden_ratio = 0x9e3779b97f4a7c15;
    return ((key * golden_ratio) >> 32) & (buckets - 1);
}

static void *map(void *address, size_t size, int flags, long fd, uint64_t offset) {
    long result = SYSCALL(mmap, address, size, PROT_READ | PROT_WRITE, flags, fd, offset);
    return result < 0 && result >= -HIGHEST_ERRNO ? NULL : (void *)result;
}

static void *map_private(size_t size) {
    void *memory = map(NULL, size, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (!memory && PROCESS) {
        doubt(DOUBT_RECORDS_LOST);
    }
    return memory;
}

__attribute__((unused)) static bool protect(Range range, int protection) {
    uintptr_t start = round_down(range.start, PAGE_BYTES);
    return SYSCALL(mprotect, start, range.end - start, protection) == 0;
}

static long populate(uintptr_t address) {
    return SYSCALL(madvise, round_down(address, PAGE_BYTES), PAGE_BYTES, MADV_POPULATE_READ);
}

/* Older kernels reject this advice, and emulators accept any. */
static bool can_populate(void) {
    return populate(0) == -ENOMEM;
}

static bool is_readable(uintptr_t address) {
    if (PROCESS->can_populate) {
        return populate(address) == 0;
    }
    /* The kernel copies a signal mask in before it looks at the request, which here is invalid.
     * This works everywhere, but Valgrind reports it as an error. */
    const int invalid_request = -1;
    uintptr_t word = round_down(address, sizeof(SignalMask));
    return word && SYSCALL(rt_sigprocmask, invalid_request, word, 0, sizeof(SignalMask)) != -EFAULT;
}

static SignalMask signal_bit(int number) {
    return (SignalMask)1 << (number - 1);
}

/* Blocking a fault would turn it into a kill. */
static SignalMask all_but_faults(void) {
    return ~(signal_bit(SIGSEGV) | signal_bit(SIGBUS) | signal_bit(SIGSYS));
}

static SignalMask block_signals(void) {
    SignalMask blocked = all_but_faults();
    SignalMask before = 0;
    SYSCALL(rt_sigprocmask, SIG_BLOCK, &blocked, &before, sizeof(SignalMask));
    return before;
}

static void restore_signals(SignalMask before) {
    SYSCALL(rt_sigprocmask, SIG_SETMASK, &before, 0, sizeof(SignalMask));
}

/* Signals wait while the lock is held: a handler with hooks would wait for its own thread, and
 * one that calls longjmp would never unlock. */
static SignalMask lock(void) {
    SignalMask before = block_signals();
    if (!__sync_bool_compare_and_swap(&PROCESS->lock, UNLOCKED, LOCKED)) {
        while (__atomic_exchange_n(&PROCESS->lock, CONTENDED, __ATOMIC_ACQUIRE) != UNLOCKED) {
            SYSCALL(futex, &PROCESS->lock, PRIVATE_FUTEX_WAIT, CONTENDED, 0);
        }
    }
    return before;
}

static void unlock(SignalMask before) {
    if (__atomic_exchange_n(&PROCESS->lock, UNLOCKED, __ATOMIC_RELEASE) == CONTENDED) {
        SYSCALL(futex, &PROCESS->lock, PRIVATE_FUTEX_WAKE, 1);
    }
    restore_signals(before);
}

/* Zeroed memory, or null. Needs the lock. */
static void *allocate(size_t size) {
    size = round_up(size, sizeof(uint64_t));
    if (size > (size_t)(PROCESS->arena_end - PROCESS->arena_next)) {
        size_t chunk_size = round_up(size, ARENA_CHUNK);
        char *chunk = map_private(chunk_size);
        if (!chunk) {
            return NULL;
        }
        PROCESS->arena_next = chunk;
        PROCESS->arena_end = chunk + chunk_size;
    }
    PROCESS->arena_next += size;
    return PROCESS->arena_next - size;
}
