/* Reads the processor's tick counter, and measures its rate against the kernel's clock. */
#include "core.h"

enum { CALIBRATION_TRIES = 3, FIRST_CALIBRATION_NS = 20000 };

/* Returns the tick counter, or 0 once recording has stopped: one reason to stop is that the program
 * has turned the counter off, and reading it would then fault. */
static uint64_t ticks_now(void) {
    return PROCESS->has_stopped ? 0 : read_ticks();
}

/* Reads one of the kernel's clocks, in nanoseconds. Returns 0 if the system call fails. */
static uint64_t clock_ns(int clock) {
    struct timespec time = {0, 0};
    SYSCALL(clock_gettime, clock, &time);
    return (uint64_t)time.tv_sec * NS_PER_SECOND + (uint64_t)time.tv_nsec;
}

/* Reads the tick counter and the kernel's clock at one moment. It keeps the quickest of several
 * tries, in case one was interrupted. */
static void read_both_clocks(uint64_t *ticks, uint64_t *ns) {
    uint64_t quickest = UINT64_MAX;
    *ticks = 0;
    *ns = 0;
    for (int i = 0; i < CALIBRATION_TRIES; i++) {
        uint64_t before = ticks_now();
        uint64_t reading = clock_ns(CLOCK_MONOTONIC);
        uint64_t took = ticks_now() - before;
        if (took < quickest) {
            quickest = took;
            *ticks = before + took / 2;
            *ns = reading;
        }
    }
}

/* Notes the moment from which the rate is measured. */
static void clock_start(void) {
    read_both_clocks(&PROCESS->first_ticks, &PROCESS->first_ns);
}

/* Measures the counter's rate over the time since clock_start(), and stores it in the file. The
 * first call may spin briefly, until enough time has passed. */
NOINLINE static void clock_calibrate(void) {
    uint64_t ticks, ns;
    do {
        read_both_clocks(&ticks, &ns);
    } while (ns && ns - PROCESS->first_ns < FIRST_CALIBRATION_NS);
    PROCESS->calibrated_at = ticks;

    ticks -= PROCESS->first_ticks;
    ns -= PROCESS->first_ns;
    while (ns > UINT32_MAX) { /* so that the shift below cannot overflow */
        ns /= 2;
        ticks /= 2;
    }
    if (ticks == 0) {
        return;
    }
    uint64_t tick_ns_q32 = (ns << 32) / ticks;
    if (tick_ns_q32 && !PROCESS->has_stopped) {
        PROCESS->tick_ns_q32 = tick_ns_q32;
        PROCESS->ns_ticks_q32 = UINT64_MAX / tick_ns_q32;
        PROCESS->file.header->tick_ns_q32 = tick_ns_q32;
    }
}

/* Measures the rate again each time the process has doubled its age. */
static void clock_refine(uint64_t now) {
    uint64_t age = now - PROCESS->first_ticks;
    uint64_t age_when_calibrated = PROCESS->calibrated_at - PROCESS->first_ticks;
    if (age / 2 > age_when_calibrated) {
        clock_calibrate();
    }
}

/* Converts a duration from nanoseconds to ticks. */
static uint64_t ticks_from_ns(uint64_t ns) {
    return (uint64_t)(__extension__((unsigned __int128)ns * PROCESS->ns_ticks_q32) >> 32);
}
