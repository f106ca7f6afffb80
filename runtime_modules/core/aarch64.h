/* What core needs from the processor: system calls, a clock and the thread pointer. */
#pragma once

enum { LARGEST_PAGE = 64 * 1024 };

/* Returns the kernel's own result, so errno is never touched. */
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

static inline uint64_t read_ticks(void) {
    uint64_t ticks;
    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(ticks));
    return ticks;
}

/* Tells live threads apart. A dead thread's value is soon used again. */
static inline uintptr_t thread_pointer(void) {
    uintptr_t pointer;
    __asm__ volatile("mrs %0, tpidr_el0" : "=r"(pointer));
    return pointer;
}

/* For inline counters. The ABI reserves two words at the thread pointer, and neither glibc nor
 * musl uses the second. Bionic does, but there no code is patched. */
static inline void set_thread_counters(void *counters) {
    if (!ON_ANDROID) {
        *(void *volatile *)(thread_pointer() + COUNTERS_AT_THREAD_POINTER) = counters;
    }
}

/* In aarch64.S. Calls libc from inside a hook, keeping the vector registers. */
__attribute__((visibility("hidden"))) extern int
__instrument_call_library(unsigned key, const void *value, int (*function)(unsigned, const void *));
#define CALL_LIBRARY(function, key, value) __instrument_call_library(key, value, function)

static inline void increment_signal_safe(uint64_t *counter) {
    __atomic_fetch_add(counter, 1, __ATOMIC_RELAXED);
}

/* Compilers call these two by name, and libc's use vector registers. The empty statements keep
 * the loops from becoming calls to themselves. */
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
