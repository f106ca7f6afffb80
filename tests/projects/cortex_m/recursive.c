/* Far more recursive calls than its own work is long. */
#include "board.h"

KEPT void same(void) {
    SPIN(20000);
}

KEPT void pong(int depth);

KEPT void ping(int depth) {
    SPIN(10);
    pong(depth);
    __asm__ volatile("");
}

KEPT void pong(int depth) {
    SPIN(10);
    if (depth) {
        ping(depth - 1);
        ping(depth - 1);
    }
    __asm__ volatile("");
}

int main(void) {
    SPIN(20000);
    same();
    ping(9);
    return 0;
}
