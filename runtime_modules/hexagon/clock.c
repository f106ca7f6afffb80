/* The processor's counters. */
#include "hexagon.h"

enum { CLOCK_TRIES = 100 };

/* Out of line and volatile: LLVM merges repeated reads of its own cycle counter. */
__attribute__((noinline)) static uint64_t instrument_read_clock(Clock clock) {
    uint64_t value;
    if (clock == CLOCK_CYCLES) {
        __asm__ volatile("%0 = c15:14" : "=r"(value));
    } else if (clock == CLOCK_TIMER) {
        __asm__ volatile("%0 = c31:30" : "=r"(value));
    } else {
        /* r0 = c20. Only QEMU has that register, so no assembler knows it. */
        register uint32_t packets __asm__("r0");
        __asm__ volatile(".word 0x6a14c000" : "=r"(packets));
        value = packets;
    }
    return value;
}

static uint64_t clock_now(void) {
    return instrument_read_clock(state.clock);
}

static uint64_t clock_between(uint64_t earlier, uint64_t later) {
    return (later - earlier) & state.clock_mask;
}

/* A counter that user code may not read, or that is not emulated, stays at zero. */
static bool clock_runs(Clock clock) {
    uint64_t first = instrument_read_clock(clock);
    for (int i = 0; i < CLOCK_TRIES; i++) {
        if (instrument_read_clock(clock) != first) {
            return true;
        }
    }
    return false;
}

/* Threads that race here store the same values. */
static void clock_choose(void) {
    Clock clock = INSTRUMENT_CLOCK;
    if (clock == CLOCK_AUTO) {
        clock = clock_runs(CLOCK_CYCLES)  ? CLOCK_CYCLES
                : clock_runs(CLOCK_TIMER) ? CLOCK_TIMER
                                          : CLOCK_PACKETS;
    }
    state.clock_mask = clock == CLOCK_PACKETS ? UINT32_MAX : UINT64_MAX;
    PUBLISH(state.clock, clock);
}

/* About so many cycles, in the clock's own unit. */
static uint64_t clock_span(uint64_t cycles) {
    const int cycles_per_timer_tick_log2 = 6;
    return state.clock == CLOCK_TIMER ? cycles >> cycles_per_timer_tick_log2 : cycles;
}

/* Tells this load of the hooks from others in a log. QEMU's clock is the same in every run. */
static uint64_t clock_entropy(void) {
    const uint64_t golden_ratio = 0x9e3779b97f4a7c15;
    uint64_t value = clock_now() + instrument_read_clock(CLOCK_TIMER) + (uintptr_t)&state;
    if (state.clock == CLOCK_PACKETS) {
        register long number __asm__("r6") = 278; /* Linux's getrandom */
        register void *buffer __asm__("r0") = &value;
        register long size __asm__("r1") = sizeof(value);
        register long flags __asm__("r2") = 0;
        __asm__ volatile("trap0(#1)"
                         : "+r"(buffer)
                         : "r"(number), "r"(size), "r"(flags)
                         : "memory");
    }
    return value * golden_ratio;
}
