/* Start-up code for any Cortex-M. It prints and exits by semihosting. */
#include "board.h"

extern char data_start[], data_end[], data_in_flash[], bss_start[], bss_end[], stack_top[];
int main(void);

static inline __attribute__((always_inline)) void semihost(int operation, const void *argument) {
    register int r0 __asm__("r0") = operation;
    register const void *r1 __asm__("r1") = argument;
    __asm__ volatile("bkpt 0xab" : "+r"(r0) : "r"(r1) : "memory");
}

KEPT void print(const char *text) {
    semihost(0x04, text);
}

KEPT void print_number(uint32_t number) {
    char text[10];
    for (int i = 0; i < 8; i++) {
        text[i] = "0123456789abcdef"[number >> (28 - 4 * i) & 15];
    }
    text[8] = '\n';
    text[9] = 0;
    print(text);
}

KEPT void power_off(int status) {
    const uint32_t block[] = {0x20026, status};
    semihost(0x20, block);
}

KEPT void tick_every(uint32_t cycles) {
    REGISTER(0xe000e014) = cycles - 1;
    REGISTER(0xe000e018) = 0;
    REGISTER(0xe000e010) = 7;
}

/* It has hooks, and wipes their state between them. */
KEPT void prepare_memory(void) {
    for (volatile char *to = data_start, *from = data_in_flash; to < data_end;) {
        *to++ = *from++;
    }
    for (volatile char *to = bss_start; to < bss_end;) {
        *to++ = 0;
    }
}

KEPT void Reset_Handler(void) {
#ifdef __ARM_FP
    REGISTER(0xe000ed88) = 0xf << 20;
    SYNCHRONISE();
#endif
    prepare_memory();
    power_off(main());
}

KEPT void fault(void) {
    power_off(99);
}

#define HANDLER(name) void name(void) __attribute__((weak))
HANDLER(NMI_Handler);
HANDLER(PendSV_Handler);
HANDLER(SysTick_Handler);
HANDLER(low_irq);
HANDLER(high_irq);

__attribute__((used, section(".vectors"))) static void (*const vectors[])(void) = {
    (void (*)(void))stack_top, Reset_Handler,   NMI_Handler, fault,
    [14] = PendSV_Handler,     SysTick_Handler, low_irq,     high_irq};
