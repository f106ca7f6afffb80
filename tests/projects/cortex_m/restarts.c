/* Resets itself while a snapshot is due. Its output takes one caller at a time, and only once it is
 * set up. */
#include "board.h"

#define UART_CONTROL REGISTER(0x40004008)
#define BOOTS REGISTER(0x20008000) /* beyond the RAM that the program is given */
#define RESET() (REGISTER(0xe000ed0c) = 0x05fa0004)

static volatile int is_locked;

KEPT void put_byte(void) {
    SPIN(5000);
}

KEPT int _write(int file, const char *text, int size) {
    if (!(UART_CONTROL & 1) || is_locked++) {
        power_off(is_locked ? 7 : 8);
    }
    for (int i = 0; i < size; i++) {
        put_byte();
    }
    is_locked = 0;
    return size;
}

KEPT void never_returns(void) {
    SPIN(3000000);
    put_byte(); /* too deep a call for a snapshot */
    for (RESET();; BOOTS) {
    }
}

int main(void) {
    UART_CONTROL = 1;
    _write(1, "", 1);
    if (BOOTS++ == 0) {
        never_returns();
        __asm__ volatile("");
    }
    _write(1, "", 1500);
    return 0;
}
