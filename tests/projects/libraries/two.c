#include "numbers.h"

KEEP void two(void) {
    __asm__ volatile("");
}
