#include "numbers.h"

KEEP void three(void) {
    __asm__ volatile("");
}
