/* Arguments in SVE's registers on a thread that starts unseen, and with Clang in streaming mode. */
#include <arm_sve.h>
#include <signal.h>

#include "cases.h"

static volatile long sum = -1;
static volatile int zero;

KEEP svint32_t twice(svbool_t lanes, svint32_t numbers) {
    return svadd_z(lanes, numbers, numbers);
}

__attribute__((patchable_function_entry(0), no_instrument_function)) static void
on_timer(union sigval unused) {
    (void)unused;
    sum = svaddv(svptrue_b32(), twice(svwhilelt_b32(zero, 12), svindex_s32(zero, 1)));
}

#ifdef __clang__
KEEP float scale(float number) __arm_streaming {
    return 2 * number;
}

/* Clang calls this, and GCC 12's library lacks it. */
__attribute__((naked)) void __arm_get_current_vg(void) {
    __asm__("cntd x0\n ret");
}
#else
#define scale(number) (2. * (number))
#endif

int main(void) {
    timer_t timer;
    struct sigevent event = {.sigev_notify = SIGEV_THREAD, .sigev_notify_function = on_timer};
    REQUIRE(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
    timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = 1}, NULL);
    while (sum < 0) {
        usleep(1000);
    }
    printf("%ld %g\n", sum, scale(21 + zero));
    return 0;
}
