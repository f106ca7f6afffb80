#include "numbers.h"

KEEP void five(void) {
    __asm__ volatile("");
}
