/* Turns the guarded control stack on before libc starts, as a newer glibc does by itself. */
#include <stdio.h>

enum { CALLS = 10000 };

/* This calls prctl(PR_SET_SHADOW_STACK_STATUS, PR_SHADOW_STACK_ENABLE), and traps if that fails. */
__asm__(".text; .globl guard_and_start; guard_and_start:\n"
        "mov x0, 75; mov x1, 1; mov x8, 167; svc 0\n"
        "cbnz x0, 1f; b _start\n"
        "1: brk 0\n");

__attribute__((noinline)) int leaf(int value) {
    __asm__ volatile("");
    return value + 1;
}

__attribute__((noinline)) int tail(int value) {
    return leaf(value + 1);
}

int main(void) {
    int value = 0;
    for (int i = 0; i < CALLS; i++) {
        value = tail(value);
    }
    printf("%d\n", value);
    return 0;
}
