/* The system headers, macros, limits and small types that the whole runtime uses. */
#pragma once

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/types.h>
#include <time.h>

#include "layout.h"

#ifdef __ANDROID__
#define ON_ANDROID true
#else
#define ON_ANDROID false
#endif

/* Whether this image may try to change or to copy code. */
#if defined(__ANDROID__) || defined(MACHINE_PORTABLE) || defined(INSTRUMENT_NO_PATCHING)
#define MAY_PATCH false
#else
#define MAY_PATCH true
#endif

#if defined(MACHINE_X86_64)
#include "x86_64.h"
#elif defined(MACHINE_AARCH64)
#include "aarch64.h"
#else
#include "portable.h"
#endif

/* Marks a symbol that assembly or another object file of the same image needs. It is weak because
 * one link may hold several copies of the runtime. */
#define WEAK_HIDDEN __attribute__((weak, visibility("hidden")))

/* Marks a function for rare work. A hook runs on the program's stack, so its usual path must not
 * carry such a function's local variables. */
#define NOINLINE __attribute__((noinline))

/* Marks a function that only some modules or processors use. */
#define MAYBE_UNUSED __attribute__((unused))

/* Makes a system call with one to six arguments. A failure is a negative errno: see system.c. */
#define SYSCALL(name, ...) SYSCALL_PADDED(SYS_##name, __VA_ARGS__, 0, 0, 0, 0, 0, 0)
#define SYSCALL_PADDED(number, a, b, c, d, e, f, ...)                                              \
    call_if_allowed(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* Atomic operations, for what other threads, other processes or signal handlers may look at. */
#define STORE_RELEASE(place, value) __atomic_store_n(&(place), value, __ATOMIC_RELEASE)
#define LOAD_ACQUIRE(place) __atomic_load_n(&(place), __ATOMIC_ACQUIRE)
/* This one is true if `place` held `expected` and now holds `value`. */
#define COMPARE_AND_SWAP(place, expected, value)                                                   \
    __sync_bool_compare_and_swap(&(place), expected, value)
#define ATOMIC_OR(place, flags) __atomic_fetch_or(&(place), flags, __ATOMIC_RELAXED)
/* This one gives the new value. */
#define ATOMIC_INCREMENT(count) __atomic_add_fetch(&(count), 1, __ATOMIC_RELAXED)

enum {
    PATH_CAPACITY = 4096,
    KEY_CAPACITY = 64,     /* for a short name, such as a program's or a run's */
    SETTING_CAPACITY = 92, /* the longest value of an Android property */
    SMALLEST_PAGE = 4096,
    NS_PER_SECOND = 1000000000,
};

/* A set of signals as the kernel has it: bit n - 1 stands for signal n. */
typedef uint64_t SignalMask;

/* The addresses or offsets from `start` up to, but not including, `end`. */
typedef struct {
    uintptr_t start;
    uintptr_t end;
} Range;

/* A string that is being built in a fixed buffer. It is always terminated. Whatever does not fit is
 * dropped, and sets `overflowed`. */
typedef struct {
    char *data;
    size_t capacity;
    size_t length;
    bool overflowed;
} Text;
