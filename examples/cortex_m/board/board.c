/* Start-up code, a serial port and a millisecond tick for Arm's MPS2 board, as QEMU has it. */
#include "board.h"

#include <string.h>

#define REGISTER(address) (*(volatile uint32_t *)(address))
#define UART_DATA REGISTER(0x40004000)
#define UART_STATE REGISTER(0x40004004)
#define UART_CONTROL REGISTER(0x40004008)
#define SYSTICK_CONTROL REGISTER(0xe000e010)
#define SYSTICK_RELOAD REGISTER(0xe000e014)
#define SYSTICK_VALUE REGISTER(0xe000e018)
#define RESET_CONTROL REGISTER(0xe000ed0c)

enum { HERTZ = 25000000, TRANSMIT = 1, IS_FULL = 1, TICK_WITH_INTERRUPT = 7, RESET = 0x05fa0004 };

extern char data_start[], data_end[], data_in_flash[], bss_start[], bss_end[], stack_top[];
int main(void);

volatile uint32_t milliseconds;

void SysTick_Handler(void) {
    milliseconds++;
}

void Reset_Handler(void) {
    memcpy(data_start, data_in_flash, data_end - data_start);
    memset(bss_start, 0, bss_end - bss_start);
    main();
    RESET_CONTROL = RESET;
    for (;;) {
    }
}

__attribute__((used, section(".vectors"))) static const void *const vectors[16] = {
    stack_top, Reset_Handler, [15] = SysTick_Handler};

void board_start(void) {
    UART_CONTROL = TRANSMIT;
    SYSTICK_RELOAD = HERTZ / 1000 - 1;
    SYSTICK_VALUE = 0;
    SYSTICK_CONTROL = TICK_WITH_INTERRUPT;
}

int _write(int file, const char *text, int size) {
    for (int i = 0; i < size; i++) {
        while (UART_STATE & IS_FULL) {
        }
        UART_DATA = text[i];
    }
    return size;
}

void board_print(const char *text) {
    _write(1, text, strlen(text));
}
