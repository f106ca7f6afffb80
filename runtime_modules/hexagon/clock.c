/* Chooses and reads the clock: the cycle counter, the fixed-rate timer, or QEMU's packet counter.
 */
#include "hexagon.h"

enum {
    /* A clock that does not change in this many readings is not running. */
    CLOCK_TRIES = 100,
    /* The timer ticks at 19.2 MHz, which is about once in 64 cycles. */
    CYCLES_PER_TIMER_TICK_LOG2 = 6,
    LINUX_GETRANDOM = 278,
};

/* This is volatile assembly, and not inlined, because LLVM merges repeated reads of its own
 * built-in cycle counter. */
__attribute__((noinline)) static uint64_t instrument_read_clock(Clock clock) {
    uint64_t value;
    if (clock == CLOCK_CYCLES) {
        __asm__ volatile("%0 = c15:14" : "=r"(value));
    } else if (clock == CLOCK_TIMER) {
        __asm__ volatile("%0 = c31:30" : "=r"(value));
    } else {
        /* This word is `r0 = c20`. Only QEMU has that register, so no assembler knows it. */
        register uint32_t packets __asm__("r0");
        __asm__ volatile(".word 0x6a14c000" : "=r"(packets));
        value = packets;
    }
    return value;
}

static uint64_t clock_now(void) {
    return instrument_read_clock(state.clock);
}

/* Returns the ticks between two readings, even if a 32-bit clock has wrapped around. */
static uint64_t clock_between(uint64_t earlier, uint64_t later) {
    return (later - earlier) & state.clock_mask;
}

/* A counter that user code may not read, or that is not emulated, stays at zero. */
static bool clock_is_running(Clock clock) {
    uint64_t first = instrument_read_clock(clock);
    for (int i = 0; i < CLOCK_TRIES; i++) {
        if (instrument_read_clock(clock) != first) {
            return true;
        }
    }
    return false;
}

static Clock best_running_clock(void) {
    if (clock_is_running(CLOCK_CYCLES)) {
        return CLOCK_CYCLES;
    }
    if (clock_is_running(CLOCK_TIMER)) {
        return CLOCK_TIMER;
    }
    return CLOCK_PACKETS;
}

/* Sets the clock for all threads. Threads that race here store the same values. */
static void clock_choose(void) {
    Clock clock = INSTRUMENT_CLOCK;
    if (clock == CLOCK_AUTO) {
        clock = best_running_clock();
    }
    state.clock_mask = clock == CLOCK_PACKETS ? UINT32_MAX : UINT64_MAX;
    STORE_RELEASE(state.clock, clock); /* last, because other threads take it as the sign to go */
}

/* Returns roughly how many ticks of the clock pass in this many cycles. */
static uint64_t cycles_to_ticks(uint64_t cycles) {
    return state.clock == CLOCK_TIMER ? cycles >> CYCLES_PER_TIMER_TICK_LOG2 : cycles;
}

/* Returns a number that tells this load of the hooks from others in the same log. */
static uint64_t random_seed(void) {
    uint64_t value = clock_now() + instrument_read_clock(CLOCK_TIMER) + (uintptr_t)&state;
    if (state.clock == CLOCK_PACKETS) {
        /* QEMU's clock is the same in every run, so ask the Linux that QEMU runs on. */
        register long number __asm__("r6") = LINUX_GETRANDOM;
        register void *buffer __asm__("r0") = &value;
        register long size __asm__("r1") = sizeof(value);
        register long flags __asm__("r2") = 0;
        __asm__ volatile("trap0(#1)"
                         : "+r"(buffer)
                         : "r"(number), "r"(size), "r"(flags)
                         : "memory");
    }
    const uint64_t golden_ratio = 0x9e3779b97f4a7c15; /* spreads the low bits into the high ones */
    return value * golden_ratio;
}
