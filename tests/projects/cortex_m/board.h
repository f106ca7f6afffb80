#pragma once

#include <stdint.h>

#define REGISTER(address) (*(volatile uint32_t *)(address))
#define INTERRUPT_CONTROL REGISTER(0xe000ed04)
#define IRQ_ENABLE REGISTER(0xe000e100)
#define IRQ_PEND REGISTER(0xe000e200)
#define IRQ_PRIORITIES REGISTER(0xe000e400)
#define SYNCHRONISE() __asm__ volatile("dsb\n isb" ::: "memory")

#ifdef __clang__
#define KEPT __attribute__((noinline, used))
#else
#define KEPT __attribute__((noipa, used))
#endif

#ifdef __cplusplus
extern "C" {
#endif

void print(const char *text);
void print_number(uint32_t number);
void tick_every(uint32_t cycles);
void power_off(int status);

#ifdef __cplusplus
}
#endif

/* Two instructions for each turn. */
#define SPIN(turns)                                                                                \
    do {                                                                                           \
        uint32_t left = (turns);                                                                   \
        __asm__ volatile(".syntax unified\n 1: subs %0, #1\n bne 1b" : "+l"(left) : : "cc");       \
    } while (0)
