/* Describes the sites of a build with INSTRUMENT_PATCHING=OFF on aarch64, whose code never changes.
 *
 * Each function has a guard: a word of data that is zero until the function can skip the hooks. For
 * a function with an inline counter it then says where that is, and its lower half is not zero. In
 * a dormant image it has only its top bit set. Each site starts by loading the guard, with adrp x16
 * and ldr x16. A sled within a megabyte of its guard needs only an ldr.
 *
 *     GCC's entry      cbz w16, 1f
 *                      mrs x17, tpidr_el0
 *                      ldr x17, [x17, 8]       This is the thread's inline counters, or 0.
 *                      add x16, x16, x17
 *                      cbnz x17, 2f
 *                   1: tbnz x16, 63, 3f
 *                      mov x17, x30
 *                      bl __instrument_entry   The hook returns to 3.
 *                   2: ldr x17, [x16]
 *                      add x17, x17, 1
 *                      str x17, [x16]
 *                   3:
 *
 *     Clang's entry    cbnz x16, 1f            After a lone ldr: cbnz w16, 2f; cbnz x16, 3f
 *                      mov x17, x30
 *                      bl __instrument_entry   The hook returns to 3.
 *                   1: tbnz x16, 63, 3f
 *                   2: mov x17, x30
 *                      bl __instrument_count   A sled has no room for the counter.
 *                   3:
 *
 *     an exit          cbnz x16, 1f            Before a tail call through x16, it uses x17.
 *                      ...                     This is the site that aarch64.c shows.
 *                   1: the return or tail call
 *
 * as-aarch64.in writes GCC's sites, and sleds_aarch64.py writes Clang's. */
#include "functions.h"

#define LOAD_GUARD 0xf9400210u      /* ldr x16, [x16] */
#define LOAD_NEAR_GUARD 0x58000010u /* ldr x16, with a distance in words in bits 5 to 23 */
#define JUMP_TO_HOOK 0x340000b0u    /* GCC's cbz */
#define JUMP_IF_DORMANT 0xb7f80070u /* Clang's tbnz */

/* Where an entry site starts, in words from the end of its call of the entry hook. */
enum { GCC_GUARD_LOAD = -10, CLANG_GUARD_LOAD = -5 };

typedef uint64_t Guard;

/* Returns what a guard holds for the inline counter at `offset`. On Android a thread has to look
 * for its block in the base block. So the guard has the base block's address in words, and above
 * that the counter's distance from a thread's block. The count hook puts the number of the thread's
 * bucket over the lowest bits, one of which is set so that the lower half is not zero. */
static Guard guard_value(size_t offset) {
    if (!ON_ANDROID) {
        return offset;
    }
    const ThreadBlock *block = PROCESS->base_block;
    Guard distance = (size_t)(counters_in(block) - (const char *)block) + offset;
    if (distance >> (GUARD_DORMANT_BIT - GUARD_DISTANCE_SHIFT)) {
        return 0;
    }
    return distance << GUARD_DISTANCE_SHIFT | (uintptr_t)block / sizeof(uintptr_t) | 1;
}

/* Returns the guard that a site loads first, or null if it starts otherwise. */
static Guard *guard_loaded_at(const uint32_t *load) {
    const uint32_t distance_mask = 0x00ffffe0;
    if ((*load & ~distance_mask) == LOAD_NEAR_GUARD) {
        return (Guard *)(load + ((*load & distance_mask) >> 5));
    }
    return loads_through_x16(load, LOAD_GUARD) ? (Guard *)address_loaded_at(load) : NULL;
}

/* Returns the guard of the function with this entry site, or null. GCC's site reads a word at the
 * thread pointer that bionic has another use for, so on Android its guard must stay zero. */
static Guard *guard_of(uintptr_t site_end, Range code) {
    const uint32_t *end = (const uint32_t *)site_end;
    if (*end == JUMP_IF_DORMANT) {
        return guard_loaded_at(end + CLANG_GUARD_LOAD);
    }
    const uint32_t *load = end + GCC_GUARD_LOAD;
    bool is_site = !ON_ANDROID && within(code, (uintptr_t)load) && load[2] == JUMP_TO_HOOK;
    return is_site ? guard_loaded_at(load) : NULL;
}

/* Makes a function of a dormant image skip its hooks, if it has a guard. */
MAYBE_UNUSED static void guard_set_dormant(uintptr_t site_end, Range function) {
    Guard *guard = guard_of(site_end, function);
    if (guard) {
        STORE_RELEASE(*guard, (Guard)1 << GUARD_DORMANT_BIT);
    }
}
