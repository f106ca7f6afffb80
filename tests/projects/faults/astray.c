/* Samples find assembly whose unwind tables are wrong. Then its caller sleeps. */
#include "cases.h"

void spin(long rounds);

/* clang-format off */
__asm__(".text\n .globl spin\n .type spin, %function\n spin:\n .cfi_startproc\n"
#ifdef __aarch64__ /* as in glibc's _dl_runtime_resolve */
        "stp x16, x30, [sp, #-16]!\n .cfi_offset 30, 8\n sub sp, sp, #32\n .cfi_def_cfa_offset 32\n"
        "1: subs x0, x0, #1\n b.ne 1b\n add sp, sp, #48\n"
#else
        ".cfi_def_cfa_offset 65536\n 1: dec %rdi\n jnz 1b\n"
#endif
        "ret\n .cfi_endproc\n .size spin, . - spin");
/* clang-format on */

KEEP void work(void) {
    for (double end = seconds_on(CLOCK_THREAD_CPUTIME_ID) + 0.1;
         seconds_on(CLOCK_THREAD_CPUTIME_ID) < end;) {
        spin(10000000);
    }
    usleep(200000);
    BARRIER();
}

int main(void) {
    volatile char room[100000] = {0};
    work();
    return room[0];
}
