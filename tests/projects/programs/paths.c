/* Two functions at each of twenty levels, both calling both of the next: two million paths. */
#include "cases.h"

KEEP void left_0(void) {
    BARRIER();
}

KEEP void right_0(void) {
    BARRIER();
}

#define SIDE(name, below)                                                                          \
    KEEP void name(void) {                                                                         \
        left_##below();                                                                            \
        right_##below();                                                                           \
        BARRIER();                                                                                 \
    }
#define LEVEL(level, below) SIDE(left_##level, below) SIDE(right_##level, below)

/* clang-format off */
LEVEL(1, 0) LEVEL(2, 1) LEVEL(3, 2) LEVEL(4, 3) LEVEL(5, 4) LEVEL(6, 5) LEVEL(7, 6) LEVEL(8, 7)
LEVEL(9, 8) LEVEL(10, 9) LEVEL(11, 10) LEVEL(12, 11) LEVEL(13, 12) LEVEL(14, 13) LEVEL(15, 14)
LEVEL(16, 15) LEVEL(17, 16) LEVEL(18, 17) LEVEL(19, 18) LEVEL(20, 19)
    /* clang-format on */

    int main(void) {
    left_20();
    return 0;
}
