/* The cycle counter, SysTick or a counter of the board's. For privileged code only. */
#include "cortex_m.h"

#define CPUID REGISTER(0xe000ed00)
#define VECTOR_TABLE REGISTER(0xe000ed08)
#define DEBUG_CONTROL REGISTER(0xe000edfc)
#define DWT_CONTROL REGISTER(0xe0001000)
#define DWT_CYCLES REGISTER(0xe0001004)
#define DWT_LOCK REGISTER(0xe0001fb0)
#define SYSTICK_CONTROL REGISTER(0xe000e010)
#define SYSTICK_RELOAD REGISTER(0xe000e014)
#define SYSTICK_VALUE REGISTER(0xe000e018)

static bool cycle_counter_start(void) {
    const uint32_t mainline = 0xf << 16, trace_enable = 1 << 24, key = 0xc5acce55, enable = 1;
    if ((CPUID & mainline) != mainline) {
        return false; /* M0, M0+ and M23 have none, and may fault if asked */
    }
    DEBUG_CONTROL |= trace_enable;
    DWT_LOCK = key;
    DWT_CONTROL |= enable;
    __asm__ volatile("dsb\n isb");
    uint32_t first = DWT_CYCLES;
    __asm__ volatile("isb");
    return DWT_CYCLES != first;
}

/* Seldom to be asked, because a read clears the flag that delay loops wait for. */
HOT bool systick_runs(void) {
    return SYSTICK_CONTROL & 1;
}

/* The program may have it already, or take it later. */
static void systick_start(void) {
    const uint32_t enable = 1, processor_clock = 4, longest = 0xffffff;
    state.had_systick = true;
    if (!systick_runs()) {
        SYSTICK_RELOAD = longest;
        SYSTICK_VALUE = 0;
        SYSTICK_CONTROL = enable | processor_clock;
    }
}

/* The ticks since the last call. SysTick counts down, and its period ends as it reaches zero. */
HOT uint32_t clock_lap(void) {
    uint32_t before = state.reading;
    if (state.counter) {
        uint32_t now = state.reading = *state.counter;
        bool was_zeroed = now < before && (int32_t)(now - before) < 0; /* by a benchmark, say */
        return was_zeroed ? now : now - before;
    }
    if (INSTRUMENT_CLOCK == CLOCK_NONE) {
        return 0;
    }
    uint32_t period = SYSTICK_RELOAD + 1, now = SYSTICK_VALUE;
    state.reading = now = now ? now : period;
    if (period != state.systick_period) {
        state.systick_period = period;
        return 0;
    }
    if (now > before) {
        state.has_wrapped = true;
        before += period;
    }
    return before - now;
}

/* As SysTick's handler starts, a period has ended. If no hook saw that, a whole one was missed. */
static uint32_t clock_missed_before(uint32_t function) {
    if (state.clock != CLOCK_SYSTICK ||
        function != REGISTER(VECTOR_TABLE + SYSTICK_EXCEPTION * sizeof(uint32_t))) {
        return 0;
    }
    uint32_t missed = state.has_wrapped ? 0 : state.systick_period;
    state.has_wrapped = false;
    return missed;
}

static void clock_start(void) {
    uint32_t clock = INSTRUMENT_CLOCK;
    if (clock == CLOCK_AUTO || clock == CLOCK_CYCLES) {
        clock = cycle_counter_start() || clock == CLOCK_CYCLES ? CLOCK_CYCLES : CLOCK_SYSTICK;
    }
    if (clock == CLOCK_SYSTICK) {
        systick_start();
    }
    state.clock = clock;
    state.hertz = INSTRUMENT_HERTZ;
    state.counter = clock == CLOCK_CYCLES ? &DWT_CYCLES : &REGISTER(INSTRUMENT_COUNTER);
}
