#include "numbers.h"

KEEP void four(void) {
    __asm__ volatile("");
}
