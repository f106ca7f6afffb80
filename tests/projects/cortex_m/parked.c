/* Takes more call paths than 1 KiB holds, and then waits for ever. */
#include "board.h"

#define LEVEL(name, next)                                                                          \
    KEPT void name##_left(void) {                                                                  \
        next##_left();                                                                             \
        next##_right();                                                                            \
        SPIN(1);                                                                                   \
    }                                                                                              \
    KEPT void name##_right(void) {                                                                 \
        next##_left();                                                                             \
        next##_right();                                                                            \
        SPIN(2);                                                                                   \
    }

KEPT void last_left(void) {
}

KEPT void last_right(void) {
    SPIN(1);
}

LEVEL(third, last)
LEVEL(second, third)
LEVEL(first, second)

KEPT void deep(int left) {
    if (left) {
        deep(left - 1);
    }
    SPIN(1);
}

int main(void) {
    print("working\n");
    deep(200);
    first_left();
    first_right();
    for (;;) {
    }
}
