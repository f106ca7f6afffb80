/* Each way into and out of a function. It prints what they computed. */
#include <stdarg.h>

#include "board.h"

#define TEN(step) step step step step step step step step step step

static volatile uint32_t sum;
static void *escape[5];

KEPT int leaf(int a) {
    return a + 1;
}

KEPT int tail(int a) {
    return leaf(a * 3);
}

KEPT int indirect_tail(int (*function)(int), int a) {
    return function(a);
}

KEPT int early(int a) {
    return a & 1 ? a : leaf(a) + leaf(a + 1);
}

KEPT uint64_t wide(uint64_t a, uint64_t b, uint32_t c, uint32_t d) {
    return (a ^ b) + c + d;
}

#ifdef __ARM_FP
KEPT float scaled(float a, float b) {
    return a * b + 0.5f;
}
#endif

KEPT int variadic(int count, ...) {
    va_list list;
    va_start(list, count);
    int total = 0;
    while (count--) {
        total += leaf(va_arg(list, int));
    }
    va_end(list);
    return total;
}

KEPT int chosen(int a) {
    switch (a) {
    case 0:
        return leaf(7) + 1;
    case 1:
        return 4;
    case 2:
        return leaf(5) * 2;
    case 3:
        return (int)sum;
    case 4:
        return early(a) - 2;
    }
    return 0;
}

KEPT int growing(int size) {
    volatile char *room = __builtin_alloca(size);
    room[size - 1] = (char)leaf(size);
    return room[size - 1];
}

KEPT int fibonacci(int n) {
    int result = n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
    sum += result;
    return result;
}

/* Its return is at the start, further from its end than a short branch reaches. */
KEPT int large(int a) {
    if (__builtin_expect(a & 1, 1)) {
        return leaf(a) + 1;
    }
    TEN(TEN(sum = sum * 3 + a; sum ^= a << 2; sum += 77; sum = sum >> 1;))
    return 0;
}

__attribute__((naked, noinline, used)) int naked(int a) {
    __asm__(".syntax unified\n adds r0, #2\n bx lr");
}

#ifndef __clang__
KEPT void thrower(void) {
    __builtin_longjmp(escape, 1);
}

KEPT void middle(void) {
    thrower();
    sum++;
}

KEPT void catcher(void) {
    if (!__builtin_setjmp(escape)) {
        middle();
    }
}
#endif

KEPT void high_irq(void) {
    sum += leaf(2);
}

KEPT void NMI_Handler(void) {
    sum += leaf(3);
}

KEPT void low_irq(void) {
    IRQ_PEND = 2;
    SYNCHRONISE();
    sum += early(2);
}

KEPT void interrupted(void) {
    IRQ_PEND = 1;
    SYNCHRONISE();
    INTERRUPT_CONTROL = 1u << 31;
    SYNCHRONISE();
    sum += leaf(4);
}

KEPT int finish(void) {
    print_number(sum);
    return 7;
}

KEPT int main(void) {
    IRQ_PRIORITIES = 0x80;
    IRQ_ENABLE = 3;
    for (int i = 0; i < 6; i++) {
        sum += tail(i) + indirect_tail(leaf, i) + early(i) + variadic(5, i, 2, 3, 4, 5);
        sum += chosen(i) + growing(8 + 16 * i) + large(i) + naked(i);
        sum += wide(0x123456789abcdef0 + i, 0xfedcba9876543210, i, 9) >> 31;
#ifdef __ARM_FP
        sum += (int)scaled(i, 2.5f);
#endif
#ifndef __clang__
        catcher();
#endif
        interrupted();
    }
    sum += fibonacci(8) + !escape[0];
    return finish();
}
