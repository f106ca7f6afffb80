/* Checks and sets the thread pointer, by which the hooks tell threads apart. libc or the dynamic
 * loader sets it, so only a static program without libc starts with none. */
#include "core.h"

#if defined(MACHINE_X86_64)
enum { SET_FS = 0x1002, GET_FS = 0x1003 }; /* for arch_prctl */

static bool has_thread_pointer(void) {
    uintptr_t base = 0;
    return SYSCALL(arch_prctl, GET_FS, &base) != 0 || base;
}

static void set_thread_pointer(uintptr_t *block) {
    block[0] = (uintptr_t)block; /* thread_pointer() reads this word */
    SYSCALL(arch_prctl, SET_FS, block);
}
#elif defined(MACHINE_AARCH64)
static bool has_thread_pointer(void) {
    return thread_pointer() != 0;
}

static void set_thread_pointer(uintptr_t *block) {
    __asm__ volatile("msr tpidr_el0, %0" : : "r"(block) : "memory");
}
#else
/* The portable hooks need libc. */
static bool has_thread_pointer(void) {
    return true;
}
#endif
