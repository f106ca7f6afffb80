/* Never ends. Its output is a function of its own, which spoils the registers that return floats.
 */
#include "board.h"

static int is_writing;

KEPT void console(char character) {
    static char text[256];
    static int size;
    if (is_writing++) {
        power_off(1);
    }
    text[size++] = character;
    if (character == '\n') {
        text[size] = 0;
        size = 0;
        print(text);
    }
#ifdef __ARM_FP
    __asm__ volatile("vmov s0, %0" : : "r"(0) : "s0");
#endif
    is_writing--;
}

KEPT float measure(float seed) {
    SPIN(5000);
    return seed + 1;
}

KEPT void checkpoint(void) {
}

int main(void) {
    for (int round = 1;; round++) {
        if (measure(1.5f) != 2.5f) {
            power_off(2);
        }
        if (round == 1000) {
            checkpoint();
        }
    }
}
