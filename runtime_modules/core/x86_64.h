/* What core needs from an x86-64 processor: system calls, a clock and a register for each
 * thread. */
#pragma once

enum { LARGEST_PAGE = 4096 };
enum { SET_GS = 0x1001, GET_GS = 0x1004 }; /* for arch_prctl */

/* Makes a system call. It returns the kernel's own result, and never touches errno. */
static inline long system_call(long number, long a, long b, long c, long d, long e, long f) {
    register long r10 __asm__("r10") = d;
    register long r8 __asm__("r8") = e;
    register long r9 __asm__("r9") = f;
    long result;
    __asm__ volatile("syscall"
                     : "=a"(result)
                     : "a"(number), "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return result;
}

/* Reads the processor's counter of time, whose rate clock.c measures. */
static inline uint64_t read_ticks(void) {
    return __builtin_ia32_rdtsc();
}

/* Returns a value that tells live threads apart. An ended thread's value is soon used again. */
static inline uintptr_t thread_pointer(void) {
    uintptr_t pointer;
    __asm__ volatile("mov %%fs:0, %0" : "=r"(pointer));
    return pointer;
}

/* Reads a word of the calling thread's block, given the address of the same word in the base block:
 * see binding_register.c. The registers are fixed, because functions/faults.c must recognise this
 * instruction if it faults. */
static inline uintptr_t read_thread_block_word(const void *base_address) {
    uintptr_t word;
    __asm__ volatile("mov %%gs:(%1), %0" : "=a"(word) : "S"(base_address) : "memory");
    return word;
}

/* Increments one of the calling thread's counts. It is one instruction, so a signal handler cannot
 * come between the load and the store. */
static inline void increment_signal_safe(uint64_t *counter) {
    __asm__ volatile("incq %0" : "+m"(*counter));
}

/* An x86-64 processor notices by itself that instructions have been written. */
static inline void instructions_changed(uintptr_t start, uintptr_t end) {
    (void)start;
    (void)end;
}

/* Compilers call these two by name. Local copies keep the runtime out of the program's PLT. */
__attribute__((used)) static void *memcpy(void *to, const void *from, __SIZE_TYPE__ size) {
    void *cursor = to;
    __asm__ volatile("rep movsb" : "+D"(cursor), "+S"(from), "+c"(size) : : "memory");
    return to;
}

__attribute__((used)) static void *memset(void *to, int byte, __SIZE_TYPE__ size) {
    void *cursor = to;
    __asm__ volatile("rep stosb" : "+D"(cursor), "+c"(size) : "a"(byte) : "memory");
    return to;
}
