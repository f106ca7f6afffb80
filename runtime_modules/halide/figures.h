/* The figures that the host's and the DSP's hooks keep alike. */
#pragma once

#include <stdbool.h>

#include "task.h"

static inline const char *halide_read_number(const char *cursor, uint32_t *number) {
    for (*number = 0; *cursor >= '0' && *cursor <= '9'; cursor++) {
        *number = *number * 10 + (uint32_t)(*cursor - '0');
    }
    return cursor + 1;
}

/* Returns the place of the first site's parent. */
static inline const char *halide_read_layout(const char *description, uint32_t *layout) {
    while (*description++ != '\n') {
    }
    for (int i = 0; i < HALIDE_LAYOUT_SIZE; i++) {
        description = halide_read_number(description, &layout[i]);
    }
    return description;
}

static inline uint64_t *halide_run_values(const HalideTask *task) {
    return (uint64_t *)((HalideRun *)(uintptr_t)task->run + 1);
}

/* Counts the run under its set of arguments, if there is room for that set. */
static inline void halide_note_run(const HalideTask *task, const uint32_t *layout,
                                   uint64_t *words) {
    uint32_t count = layout[HALIDE_VALUE_COUNT];
    uint64_t *values = halide_run_values(task);
    for (uint32_t func = 0; func <= layout[HALIDE_FUNC_COUNT]; func++) {
        values[count + func] = 0;
    }
    uint64_t *set = words + layout[HALIDE_VALUES_AT];
    for (int left = HALIDE_ARGUMENT_SETS; left > 0; left--, set += 1 + count) {
        bool same = true;
        for (uint32_t i = 0; i < count && same; i++) {
            if (!set[0]) {
                set[1 + i] = values[i];
            }
            same = set[1 + i] == values[i];
        }
        if (same) {
            set[0]++;
            return;
        }
    }
}

/* Negative bytes are freed. A run's threads share its live bytes, but each has its own words. */
static inline void halide_note_memory(const HalideTask *task, const uint32_t *layout,
                                      uint64_t *words, uint32_t func, int64_t bytes) {
    uint64_t *live = halide_run_values(task) + layout[HALIDE_VALUE_COUNT];
    bool is_heap = !(func & HALIDE_ON_STACK);
    const uint32_t owners[] = {func & ~(uint32_t)HALIDE_ON_STACK, layout[HALIDE_FUNC_COUNT]};
    for (int i = 0; i < 1 + is_heap && bytes; i++) {
        uint64_t now = __atomic_add_fetch(&live[owners[i]], (uint64_t)bytes, __ATOMIC_RELAXED);
        uint64_t *memory = words + layout[HALIDE_MEMORY_AT] + owners[i] * HALIDE_MEMORY_WORDS;
        if (bytes > 0) {
            memory[HALIDE_ALLOCATIONS] += is_heap;
            memory[HALIDE_ALLOCATED_BYTES] += is_heap ? (uint64_t)bytes : 0;
            if (now > memory[HALIDE_PEAK_BYTES]) {
                memory[HALIDE_PEAK_BYTES] = now;
            }
        }
    }
}
