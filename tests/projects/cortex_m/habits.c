/* Embeds data by assembly, and zeroes the counter to time its own work. */
#include "board.h"

__asm__(".section .rodata\n .byte 1, 2, 3, 4\n .previous");
__asm__(".pushsection .data; .section .rodata; .word 5; .popsection");

KEPT void work(void) {
    SPIN(100000);
}

int main(void) {
    for (int i = 0; i < 3; i++) {
        REGISTER(0x40028018) = 0;
        work();
    }
    return 0;
}
