/* Reads a pipeline's description, and keeps its figures for arguments and memory. The host's hooks
 * and the DSP's share this code. `words` is all of one thread's counts for a pipeline, and `layout`
 * says where each figure is among them. */
#pragma once

#include <stdbool.h>

#include "task.h"

/* Reads a decimal number. Returns the place after the one character that ends it. */
static inline const char *halide_read_number(const char *cursor, uint32_t *number) {
    for (*number = 0; *cursor >= '0' && *cursor <= '9'; cursor++) {
        *number = *number * 10 + (uint32_t)(*cursor - '0');
    }
    return cursor + 1;
}

/* Reads the layout from a description's second line. Returns the place of the first site's parent,
 * which comes next. */
static inline const char *halide_read_layout(const char *description, uint32_t *layout) {
    while (*description != '\n') {
        description++;
    }
    description++;
    for (int i = 0; i < HALIDE_LAYOUT_SIZE; i++) {
        description = halide_read_number(description, &layout[i]);
    }
    return description;
}

/* Returns the words that follow a task's HalideRun: its arguments' values, and then its live
 * bytes. */
static inline uint64_t *halide_run_values(const HalideTask *task) {
    return (uint64_t *)((HalideRun *)(uintptr_t)task->run + 1);
}

/* Returns whether a set of arguments has these values. A set is a count of runs and then the
 * values. An unused one, whose count is zero, takes the values on. */
static inline bool halide_set_matches(uint64_t *set, const uint64_t *values, uint32_t count) {
    bool is_unused = set[0] == 0;
    uint64_t *set_values = set + 1;
    for (uint32_t i = 0; i < count; i++) {
        if (is_unused) {
            set_values[i] = values[i];
        } else if (set_values[i] != values[i]) {
            return false;
        }
    }
    return true;
}

/* Starts a run with no live bytes, and counts it under its set of arguments if there is room for
 * that set. */
static inline void halide_note_run(const HalideTask *task, const uint32_t *layout,
                                   uint64_t *words) {
    uint32_t count = layout[HALIDE_VALUE_COUNT];
    uint64_t *values = halide_run_values(task);
    uint64_t *live_bytes = values + count;
    for (uint32_t func = 0; func <= layout[HALIDE_FUNC_COUNT]; func++) {
        live_bytes[func] = 0;
    }
    uint64_t *set = words + layout[HALIDE_VALUES_AT];
    for (int i = 0; i < HALIDE_ARGUMENT_SETS; i++) {
        if (halide_set_matches(set, values, count)) {
            set[0]++;
            return;
        }
        set += 1 + count;
    }
}

/* Adds to one owner's live bytes and to its figures. All of a run's threads share the live bytes,
 * but each has its own figures. */
static inline void halide_add_memory(uint64_t *live_bytes, uint64_t *figures, int64_t bytes,
                                     bool is_heap) {
    uint64_t now_live = __atomic_add_fetch(live_bytes, (uint64_t)bytes, __ATOMIC_RELAXED);
    if (bytes < 0) {
        return;
    }
    if (is_heap) {
        figures[HALIDE_ALLOCATIONS]++;
        figures[HALIDE_ALLOCATED_BYTES] += (uint64_t)bytes;
    }
    if (now_live > figures[HALIDE_PEAK_BYTES]) {
        figures[HALIDE_PEAK_BYTES] = now_live;
    }
}

/* Notes that a Func has taken memory, or freed it if `bytes` is negative. Memory on the heap also
 * counts for the pipeline as a whole, whose figures come after the last Func's. */
static inline void halide_note_memory(const HalideTask *task, const uint32_t *layout,
                                      uint64_t *words, uint32_t func, int64_t bytes) {
    if (bytes == 0) {
        return;
    }
    uint64_t *live_bytes = halide_run_values(task) + layout[HALIDE_VALUE_COUNT];
    uint64_t *figures = words + layout[HALIDE_MEMORY_AT];
    bool is_heap = !(func & HALIDE_ON_STACK);
    uint32_t owner = func & ~(uint32_t)HALIDE_ON_STACK;
    halide_add_memory(&live_bytes[owner], &figures[owner * HALIDE_MEMORY_WORDS], bytes, is_heap);
    if (is_heap) {
        uint32_t whole = layout[HALIDE_FUNC_COUNT];
        halide_add_memory(&live_bytes[whole], &figures[whole * HALIDE_MEMORY_WORDS], bytes, true);
    }
}
