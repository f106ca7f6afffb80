/* The functions module. Each file uses only core and those above it. */
#include "eh_search.c"

#ifdef MACHINE_PORTABLE
#include "portable.c"
#else
#include "functions.h"

/* clang-format off */
#ifdef MACHINE_X86_64
#include "x86_64.c"
#else
#include "aarch64.c"
#endif
#include "sleds.c"
#include "eh_frame.c"
#include "rules.c"
#include "walk.c"
#include "demotion.c"
#include "hooks.c"
#include "dormant.c"
#include "sampler.c"
#include "dynamic.c"
#include "sandbox.c"
#include "redirects.c"
/* clang-format on */

static void functions_thread_started(Thread *thread) {
    demotion_start_thread(thread);
    sampler_start_thread(thread);
}

static bool functions_start_process(void) {
    Functions *functions = map_private(sizeof(Functions));
    if (!functions) {
        return false;
    }
    SignalMask mask = lock();
    functions->unknown_callers = frame_create_named("marker", "[unknown callers]");
    unlock(mask);
    if (!functions->unknown_callers) {
        return false;
    }
#ifdef MACHINE_AARCH64
    extern char __libc_single_threaded __attribute__((weak));
    functions->is_single_threaded = &__libc_single_threaded;
#endif
    FUNCTIONS = functions;
    if (!resident_prepare()) {
        functions->threads_unwatched = true;
        doubt(DOUBT_NO_SAMPLER);
        return true;
    }
    sampler_install();
    redirects_install();
    PROCESS->find_caller = RESIDENT(find_region_caller);
    PROCESS->thread_started = RESIDENT(functions_thread_started);
    if (thread_if_adopted()) {
        functions_thread_started(thread_if_adopted());
    }
    return true;
}

/* False if the hooks must stay off in this image. */
static bool functions_start(void) {
    if (!FUNCTIONS && !functions_start_process()) {
        return false;
    }
    IMAGE.object->runtime_code[1] =
        (Range){(uintptr_t)FIRST_HOOK, (uintptr_t)__instrument_hooks_end};
    if (!sleds_connect(IMAGE.object->code)) {
        doubt(DOUBT_NO_HOOKS);
    }
    return true;
}
#endif
