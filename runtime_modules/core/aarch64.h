/* What core needs from an aarch64 processor: system calls, a clock and the thread pointer. */
#pragma once

enum { LARGEST_PAGE = 64 * 1024 };

/* Makes a system call. It returns the kernel's own result, and never touches errno. */
static inline long system_call(long number, long a, long b, long c, long d, long e, long f) {
    register long x8 __asm__("x8") = number;
    register long x0 __asm__("x0") = a;
    register long x1 __asm__("x1") = b;
    register long x2 __asm__("x2") = c;
    register long x3 __asm__("x3") = d;
    register long x4 __asm__("x4") = e;
    register long x5 __asm__("x5") = f;
    __asm__ volatile("svc 0"
                     : "+r"(x0)
                     : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5)
                     : "memory");
    return x0;
}

/* Reads the processor's counter of time, whose rate clock.c measures. */
static inline uint64_t read_ticks(void) {
    uint64_t ticks;
    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(ticks));
    return ticks;
}

/* Returns a value that tells live threads apart. An ended thread's value is soon used again. */
static inline uintptr_t thread_pointer(void) {
    uintptr_t pointer;
    __asm__ volatile("mrs %0, tpidr_el0" : "=r"(pointer));
    return pointer;
}

/* Returns whether the calling thread has a guarded control stack (GCS), under which a routine may
 * return only to where it was called from. `hint 40` is chkfeat, which then clears bit 0 of x16. */
static inline bool has_guarded_control_stack(void) {
    register uint64_t x16 __asm__("x16") = 1;
    __asm__ volatile("hint 40" : "+r"(x16));
    return !x16;
}

/* Stores the address of the calling thread's inline counters where patched code finds it. The ABI
 * reserves two words at the thread pointer, and neither glibc nor musl uses the second. Bionic
 * does, but on Android no code is patched. */
static inline void set_thread_counters(void *counters) {
    if (!ON_ANDROID) {
        *(void *volatile *)(thread_pointer() + COUNTERS_AT_THREAD_POINTER) = counters;
    }
}

/* Calls pthread_setspecific from inside a hook, and keeps the vector registers that may hold the
 * program's arguments. It is in aarch64.S. */
__attribute__((visibility("hidden"))) extern int
__instrument_call_library(unsigned key, const void *value, int (*function)(unsigned, const void *));
#define CALL_LIBRARY(function, key, value) __instrument_call_library(key, value, function)

/* Increments one of the calling thread's counts. It is atomic, so a signal handler cannot come
 * between the load and the store. */
static inline void increment_signal_safe(uint64_t *counter) {
    __atomic_fetch_add(counter, 1, __ATOMIC_RELAXED);
}

/* Compilers call memcpy and memset by name, and libc's use vector registers, so the runtime has its
 * own. The empty asm statements keep the compiler from turning the loops into calls to
 * themselves. */
static void *copy_bytes(void *to, const void *from, size_t size) __asm__("memcpy");
static void *fill_bytes(void *to, int byte, size_t size) __asm__("memset");

__attribute__((used)) static void *copy_bytes(void *to, const void *from, size_t size) {
    for (size_t i = 0; i < size; i++) {
        ((char *)to)[i] = ((const char *)from)[i];
        __asm__("" ::: "memory");
    }
    return to;
}

__attribute__((used)) static void *fill_bytes(void *to, int byte, size_t size) {
    for (size_t i = 0; i < size; i++) {
        ((char *)to)[i] = (char)byte;
        __asm__("" ::: "memory");
    }
    return to;
}

#define memcpy copy_bytes
#define memset fill_bytes

/* Makes instructions that were just written visible to every processor. */
static inline void instructions_changed(uintptr_t start, uintptr_t end) {
    /* The data cache is written out first, and then the instruction cache is invalidated. */
    const uintptr_t smallest_line = 16;
    start &= ~(smallest_line - 1);
    for (uintptr_t line = start; line < end; line += smallest_line) {
        __asm__ volatile("dc cvau, %0" : : "r"(line) : "memory");
    }
    __asm__ volatile("dsb ish" ::: "memory");
    for (uintptr_t line = start; line < end; line += smallest_line) {
        __asm__ volatile("ic ivau, %0" : : "r"(line) : "memory");
    }
    __asm__ volatile("dsb ish\nisb" ::: "memory");
}
