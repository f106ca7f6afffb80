/* The tick counter, and its rate against the kernel's clock. */
#include "core.h"

enum { CALIBRATION_TRIES = 3, FIRST_CALIBRATION_NS = 20000 };

/* The program may have turned the counter off, which is one of the reasons to stop. */
static uint64_t ticks_now(void) {
    return PROCESS->has_stopped ? 0 : read_ticks();
}

static uint64_t clock_ns(int clock) {
    struct timespec time = {0, 0};
    SYSCALL(clock_gettime, clock, &time);
    return (uint64_t)time.tv_sec * NS_PER_SECOND + (uint64_t)time.tv_nsec;
}

/* Reads both clocks at one moment. The tightest try wins, in case another was interrupted. */
static void read_both_clocks(uint64_t *ticks, uint64_t *ns) {
    uint64_t tightest = UINT64_MAX;
    *ticks = *ns = 0;
    for (int i = 0; i < CALIBRATION_TRIES; i++) {
        uint64_t before = ticks_now();
        uint64_t reading = clock_ns(CLOCK_MONOTONIC);
        uint64_t width = ticks_now() - before;
        if (width < tightest) {
            tightest = width;
            *ticks = before + width / 2;
            *ns = reading;
        }
    }
}

static void clock_start(void) {
    read_both_clocks(&PROCESS->first_ticks, &PROCESS->first_ns);
}

NOINLINE static void clock_calibrate(void) {
    uint64_t ticks, ns;
    do {
        read_both_clocks(&ticks, &ns);
    } while (ns && ns - PROCESS->first_ns < FIRST_CALIBRATION_NS);
    PROCESS->calibrated_at = ticks;
    ticks -= PROCESS->first_ticks;
    ns -= PROCESS->first_ns;
    for (; ns > UINT32_MAX; ns /= 2) {
        ticks /= 2;
    }
    if (ticks && (ns << 32) / ticks && !PROCESS->has_stopped) {
        PROCESS->tick_ns_q32 = (ns << 32) / ticks;
        PROCESS->ns_ticks_q32 = UINT64_MAX / PROCESS->tick_ns_q32;
        PROCESS->file.header->tick_ns_q32 = PROCESS->tick_ns_q32;
    }
}

/* Measures the rate again each time the process has doubled its age. */
static void clock_refine(uint64_t now) {
    if ((now - PROCESS->first_ticks) / 2 > PROCESS->calibrated_at - PROCESS->first_ticks) {
        clock_calibrate();
    }
}

static uint64_t ticks_from_ns(uint64_t ns) {
    return (uint64_t)(__extension__((unsigned __int128)ns * PROCESS->ns_ticks_q32) >> 32);
}
