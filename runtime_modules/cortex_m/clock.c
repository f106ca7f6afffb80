/* Starts and reads the clock, which is the processor's cycle counter, SysTick, or a counter of the
 * board's. Only privileged code may call these functions. */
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

#define CPUID_MAINLINE (0xfu << 16)
#define DEBUG_ENABLE_TRACE (1u << 24)
#define DWT_UNLOCK_KEY 0xc5acce55u
#define DWT_ENABLE_CYCLES 1u
#define SYSTICK_ENABLE 1u
#define SYSTICK_USE_PROCESSOR_CLOCK 4u
#define SYSTICK_LARGEST_RELOAD 0xffffffu

/* Starts the cycle counter, and returns whether it counts. */
static bool cycle_counter_start(void) {
    if ((CPUID & CPUID_MAINLINE) != CPUID_MAINLINE) {
        return false; /* M0, M0+ and M23 have none, and may fault if asked */
    }
    DEBUG_CONTROL |= DEBUG_ENABLE_TRACE;
    DWT_LOCK = DWT_UNLOCK_KEY;
    DWT_CONTROL |= DWT_ENABLE_CYCLES;
    __asm__ volatile("dsb\n isb"); /* let the writes take effect */
    uint32_t first = DWT_CYCLES;
    __asm__ volatile("isb"); /* let a few cycles pass */
    return DWT_CYCLES != first;
}

/* Call this rarely: reading the register clears the flag that the program's delay loops poll. */
ALWAYS_INLINE bool systick_is_running(void) {
    return SYSTICK_CONTROL & SYSTICK_ENABLE;
}

/* Starts SysTick without its interrupt, unless the program has already started it. The program may
 * also take it over later. */
static void systick_start(void) {
    state.systick_was_running = true;
    if (!systick_is_running()) {
        SYSTICK_RELOAD = SYSTICK_LARGEST_RELOAD;
        SYSTICK_VALUE = 0;
        SYSTICK_CONTROL = SYSTICK_ENABLE | SYSTICK_USE_PROCESSOR_CLOCK;
    }
}

/* Returns the ticks since the reading `before`, for a counter that counts up. */
ALWAYS_INLINE uint32_t counter_elapsed(uint32_t before) {
    uint32_t now = *state.counter;
    state.last_reading = now;
    /* The program may zero the counter, as benchmarks do. Unlike a wrap, that steps backward. */
    bool was_zeroed = now < before && (int32_t)(now - before) < 0;
    return was_zeroed ? now : now - before;
}

/* Returns the ticks since the reading `before`, for SysTick, which counts down. */
ALWAYS_INLINE uint32_t systick_elapsed(uint32_t before) {
    uint32_t period = SYSTICK_RELOAD + 1;
    uint32_t now = SYSTICK_VALUE;
    if (now == 0) {
        now = period; /* a period ends as the count reaches zero, so this is the next one's start */
    }
    state.last_reading = now;
    if (period != state.systick_period) {
        state.systick_period = period;
        return 0; /* readings from periods of different lengths cannot be compared */
    }
    if (now > before) {
        state.has_systick_wrapped = true;
        before += period;
    }
    return before - now;
}

/* Returns the ticks since the last call of this function. */
ALWAYS_INLINE uint32_t clock_elapsed(void) {
    uint32_t before = state.last_reading;
    if (state.counter) {
        return counter_elapsed(before);
    }
    if (INSTRUMENT_CLOCK == CLOCK_NONE) {
        return 0;
    }
    return systick_elapsed(before);
}

/* Returns the ticks that clock_elapsed() has missed, as `function` starts in SysTick's exception.
 * If it is the handler, a period has just ended. If no hook saw the count wrap, then a whole
 * period has passed between two readings. */
static uint32_t clock_missed_before(uint32_t function) {
    if (state.clock != CLOCK_SYSTICK) {
        return 0;
    }
    uint32_t handler = REGISTER(VECTOR_TABLE + SYSTICK_EXCEPTION * sizeof(uint32_t));
    if (function != handler) {
        return 0;
    }
    uint32_t missed = state.has_systick_wrapped ? 0 : state.systick_period;
    state.has_systick_wrapped = false;
    return missed;
}

/* Starts the clock that the settings name. CLOCK_AUTO takes cycles if they count, else SysTick. */
static void clock_start(void) {
    uint32_t clock = INSTRUMENT_CLOCK;
    if (clock == CLOCK_AUTO) {
        clock = cycle_counter_start() ? CLOCK_CYCLES : CLOCK_SYSTICK;
    } else if (clock == CLOCK_CYCLES) {
        cycle_counter_start();
    }
    if (clock == CLOCK_SYSTICK) {
        systick_start();
    }
    state.clock = clock;
    state.hertz = INSTRUMENT_HERTZ;
    /* INSTRUMENT_COUNTER is 0 unless the clock is a counter of the board's. */
    state.counter = clock == CLOCK_CYCLES ? &DWT_CYCLES : &REGISTER(INSTRUMENT_COUNTER);
}
