/* The halide module's runtime, which is compiled in one unit with core. The lowering pass, which
 * runs in the generator and inserts the calls to these hooks, is in pass/. */
#include "halide.h"

/* clang-format off */
#include "contexts.c"
#include "hooks.c"
/* clang-format on */

/* Gives the hooks' addresses to the pass, in a program that compiles pipelines as it runs. Returns
 * false if the process records nothing. */
__attribute__((weak, visibility(HALIDE_JIT_VISIBILITY))) bool
instrument_halide_jit(HalideHooks *hooks) {
    hooks->threshold = HALIDE_JIT_THRESHOLD;
    hooks->begin = __instrument_halide_begin;
    hooks->enter = __instrument_halide_enter;
    hooks->leave = __instrument_halide_leave;
    hooks->allocate = __instrument_halide_allocate;
    hooks->end = __instrument_halide_end;
    return IMAGE.base_block != NULL;
}

/* Deletes this process's profile. The pass calls this in a program that turns out to be a
 * generator. */
WEAK_HIDDEN void instrument_halide_discard(void) {
    if (IMAGE.base_block) {
        profile_discard();
    }
}

/* Starts the module in an image that records. Returns false if its hooks must stay off. */
static bool halide_start(void) {
    ModuleSlot *slot = module_register(HALIDE_MODULE_ID, sizeof(HalideState));
    if (!slot) {
        return false;
    }
    if (!slot->find_running_node && resident_prepare()) {
        slot->find_running_node = RESIDENT(marked_node);
    }
    return true;
}

/* Runs instead in an image that does not record. The hooks see that for themselves. */
static void halide_disable(void) {
}
