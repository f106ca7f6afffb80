/* The functions module, which counts and times the calls of C and C++ functions. This file puts its
 * other files together, and starts the module in each image (a program or a shared library).
 * functions.h explains the terms. Each file uses only core and the files that are included before
 * it. */
#include "eh_search.c"

#ifdef MACHINE_PORTABLE
#include "portable.c"
#else
#include "functions.h"

/* clang-format off */
#ifdef MACHINE_X86_64
#include "x86_64.c"
#include "x86_64_decoder.c"
#include "x86_64_detours.c"
#include "x86_64_branches.c"
#include "x86_64_signals.c"
#else
#include "aarch64.c"
#include "aarch64_detours.c"
#include "aarch64_branches.c"
#include "aarch64_guards.c"
#include "aarch64_signals.c"
#endif
#include "sleds.c"
#include "eh_frame.c"
#include "tail_sites.c"
#include "rules.c"
#include "tail_calls.c"
#include "walk.c"
#include "region_callers.c"
#include "dynamic_tables.c"
#include "entry_points.c"
#include "patching.c"
#include "demotion.c"
#include "symbol_names.c"
#include "watch_setting.c"
#include "hooks.c"
#include "callers.c"
#include "dormant.c"
#include "sampler.c"
#include "faults.c"
#include "handlers.c"
#include "signal_wrappers.c"
#include "new_threads.c"
#include "fork_costs.c"
#include "seccomp_filters.c"
#include "effects.c"
#include "wait_sites.c"
#include "named_waits.c"
#include "lock_wrappers.c"
#include "lock_shortcuts.c"
#include "watched_calls.c"
#include "detours.c"
#include "caller_stubs.c"
#include "bindings.c"
#include "redirects.c"
/* clang-format on */

/* Prepares a thread that has just got its state. `is_inherited` is true in the child of a fork,
 * which still has its parent's signal stack. */
static void functions_thread_started(Thread *thread, bool is_inherited) {
    thread->tail_call.stack_address = 0;
    thread->tail_call.countdown = 0;
    demotion_start_thread(thread);
    if (!is_inherited) {
        install_signal_stack(thread);
    }
    sampler_start_thread(thread, is_inherited);
}

/* Makes the state that all images share, and installs the sampler and the watch on libc. Only the
 * first image does this. Returns false if there is no memory for it. */
static bool functions_start_process(void) {
    SignalMask mask = lock();
    Functions *functions = allocate(PROCESS_ALLOCATOR, sizeof(Functions));
    Frame *unknown_callers = frame_create_named("marker", "[unknown callers]");
    unlock(mask);
    if (!functions || !unknown_callers) {
        return false;
    }
    functions->unknown_callers = unknown_callers;
#ifdef MACHINE_AARCH64
    extern char __libc_single_threaded __attribute__((weak));
    functions->is_single_threaded = &__libc_single_threaded;
#endif
    extern int *__errno_location(void) __attribute__((weak));
    functions->errno_location = __errno_location;
    FUNCTIONS = functions;
    if (!resident_prepare()) {
        /* No code would outlive this image, so nothing may be installed. The hooks still work. */
        PROCESS->has_unseen_threads = true;
        add_warning(WARNING_NO_SAMPLER);
        return true;
    }
    functions->wrappers = (Range){runtime_code().start + IMAGE.resident_distance,
                                  runtime_code().end + IMAGE.resident_distance};
    functions->first_stub = stub_for(0);
    functions->wrappers_have_tables = IMAGE.is_permanent;
    sampler_install();
    if (lacks_libc()) {
        /* There is nothing to watch. What has a name from libc may not behave as libc's does. */
        PROCESS->has_unseen_threads = true;
    } else {
        handlers_install(redirects_install());
    }
    PROCESS->find_caller = RESIDENT(find_region_caller);
    PROCESS->remove_inline_counters = RESIDENT(inline_counters_remove_locked);
    PROCESS->before_fork = RESIDENT(prepare_for_fork);
    PROCESS->thread_started = RESIDENT(functions_thread_started);
    if (thread_if_bound()) {
        functions_thread_started(thread_if_bound(), false);
    }
    return true;
}

/* Starts the module in this image. Returns false if the image's hooks must stay off. */
static bool functions_start(void) {
    if (!FUNCTIONS && !functions_start_process()) {
        return false;
    }
    IMAGE.hook_code =
        (Range){(uintptr_t)__instrument_hooks_start, (uintptr_t)__instrument_hooks_end};
    list_hooks(IMAGE.hooks);
    IMAGE.counts_callers = PROCESS->mode == MODE_CALLERS;
    watched_functions_find();
    if (IMAGE.object->patched && !IMAGE.next_copy) {
        /* It was loaded before, and its code is now unpatched again. */
        SignalMask mask = lock();
        patches_forget(IMAGE.object);
        caller_stubs_forget(IMAGE.object);
        unlock(mask);
    }
    if (!sleds_connect(IMAGE.object->code)) {
        add_warning(WARNING_NO_HOOKS);
    }
    return true;
}
#endif
