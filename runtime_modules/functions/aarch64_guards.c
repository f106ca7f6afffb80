/* Describes the sites of a build with INSTRUMENT_PATCHING=OFF on aarch64, whose code never changes.
 *
 * Each function has a guard: a word of data that is zero until the function has an inline counter,
 * and then says where that is. From then on the function skips the hooks. Each site starts by
 * loading the guard, with adrp x16 and ldr x16.
 *
 *     GCC's entry      cbz x16, 1f
 *                      mrs x17, tpidr_el0
 *                      ldr x17, [x17, 8]       This is the thread's inline counters, or 0.
 *                      add x16, x16, x17
 *                      cbnz x17, 2f
 *                   1: mov x17, x30
 *                      bl __instrument_entry   The hook returns past the counter.
 *                   2: ldr x17, [x16]
 *                      add x17, x17, 1
 *                      str x17, [x16]
 *
 *     Clang's entry    mov x17, x30            A sled has no room for the counter.
 *                      cbnz x16, 1f
 *                      bl __instrument_entry   The hook returns to 2.
 *                      b 2f
 *                      nop
 *                   1: bl __instrument_count
 *                   2:
 *
 *     an exit          cbnz x16, 1f            Before a tail call through x16, it uses x17.
 *                      ...                     This is the site that aarch64.c shows.
 *                   1: the return or tail call
 *
 * as-aarch64.in writes GCC's sites, and sleds_aarch64.py writes Clang's. */
#include "functions.h"

#define LOAD_GUARD 0xf9400210u     /* ldr x16, [x16] */
#define JUMP_TO_HOOK 0xb40000b0u   /* GCC's cbz */
#define JUMP_PAST_HOOK 0xb5000090u /* Clang's cbnz */

/* Where an entry site starts, in words from the end of its call of the entry hook. */
enum { GCC_GUARD_LOAD = -9, CLANG_GUARD_LOAD = -5 };

typedef uint64_t Guard;

/* Returns what a guard holds for the inline counter at `offset`. On Android a thread has to look
 * for its block in the base block. So the guard has the base block's address, and below that the
 * counter's distance from a thread's block, in words. */
static Guard guard_value(size_t offset) {
    if (!ON_ANDROID) {
        return offset;
    }
    const ThreadBlock *block = PROCESS->base_block;
    size_t distance = (size_t)(counters_in(block) - (const char *)block) + offset;
    return (uintptr_t)block << GUARD_DISTANCE_BITS | distance / sizeof(uint64_t);
}

/* Returns the guard of the function with this entry site, or null. GCC's site reads a word at the
 * thread pointer that bionic has another use for, so on Android its guard must stay zero. */
static Guard *guard_of(uintptr_t site_end, Range code) {
    const uint32_t *end = (const uint32_t *)site_end;
    const uint32_t *load = end + CLANG_GUARD_LOAD;
    if (end[-2] != JUMP_PAST_HOOK) {
        load = end + GCC_GUARD_LOAD;
        if (ON_ANDROID || !within(code, (uintptr_t)load) || load[2] != JUMP_TO_HOOK) {
            return NULL;
        }
    }
    return loads_through_x16(load, LOAD_GUARD) ? (Guard *)address_loaded_at(load) : NULL;
}
