/* Owns SysTick, whose period is far shorter than the work, and whose interrupts land in hooks. */
#include "board.h"

static volatile uint32_t ticks, shared_calls;

KEPT void shared(void) {
}

KEPT void SysTick_Handler(void) {
    ticks++;
    shared();
    SPIN(50);
}

KEPT void brief(void) {
    SPIN(100000);
}

KEPT void lengthy(void) {
    SPIN(3000000);
}

int main(void) {
    tick_every(9973);
    for (int i = 0; i < 10; i++) {
        brief();
    }
    lengthy();
    for (int i = 0; i < 20000; i++) {
        shared();
    }
    REGISTER(0xe000e010) = 5;
    print_number(ticks);
    return 0;
}
