/* Linux's system calls, which qemu-hexagon passes on. */
#pragma once

#include "string.h"

enum { READ = 63, WRITE = 64, EXIT = 93, EXIT_GROUP = 94, CLONE = 220, MMAP = 222 };

static inline long system_call(long number, long a, long b, long c, long d, long e) {
    register long r0 __asm__("r0") = a, r1 __asm__("r1") = b, r2 __asm__("r2") = c;
    register long r3 __asm__("r3") = d, r4 __asm__("r4") = e, r5 __asm__("r5") = 0;
    register long r6 __asm__("r6") = number;
    __asm__ volatile("trap0(#1)"
                     : "+r"(r0)
                     : "r"(r1), "r"(r2), "r"(r3), "r"(r4), "r"(r5), "r"(r6)
                     : "memory");
    return r0;
}

void *malloc(size_t size);
void free(void *memory);
void halide_print(void *user_context, const char *text);
