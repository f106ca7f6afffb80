/* Removes the hooks from an image that records nothing, which is called dormant.
 *
 * Clang's sleds are then simply never connected, but GCC's hooks are still calls. So those remove
 * themselves: after every so many calls, the hooks of the running function go. That soon takes out
 * the hot ones, and spares the system calls for the rest. Where aarch64's code may not change, the
 * function's guard is set instead. */
#include "functions.h"

enum { CALLS_BETWEEN_REMOVALS = 200 };

/* Returns the code of the function that has this site, or only the site if the function has no
 * unwind entry. A function loses all its hooks at once, because an exit hook that was jumped to
 * does not know its own site. */
static Range function_around(uintptr_t site_end) {
    Range function = {site_end - SITE_SIZE, site_end};
    UnwindStep unused;
    CfiInterpreter interpreter;
    eh_frame_describe(own_segment(PT_GNU_EH_FRAME), site_end, &interpreter, &function, &unused);
    return function;
}

/* Removes the hooks of the function that has this site. Returns false if the code may not be
 * changed. */
static bool remove_hooks_around(uintptr_t site_end) {
#if defined(MACHINE_AARCH64) && !MAY_PATCH
    guard_set_dormant(site_end, function_around(site_end));
    return true;
#endif
    if (!site_can_be_removed(site_end)) {
        return true; /* Another thread came first, or the site has no padding. */
    }
    Range extent = function_around(site_end);
    SignalMask mask = block_signals();
    bool allowed = code_make_writable(extent);
    if (allowed) {
        site_remove(site_end, extent);
        code_make_read_only(extent);
    }
    restore_signals(mask);
    return allowed;
}

/* The hooks call this when the image's countdown reaches zero. They count no further while it stays
 * zero. */
WEAK_HIDDEN void __instrument_remove_hooks(const uintptr_t *hook_stack) {
    /* Only one thread may do this at a time, or one could protect a page that another writes. */
    if (__atomic_exchange_n(&IMAGE.is_removing_hooks, true, __ATOMIC_ACQUIRE)) {
        STORE_RELEASE(IMAGE.dormant_countdown, CALLS_BETWEEN_REMOVALS);
        return;
    }
    bool goes_on = remove_hooks_around(hook_stack[0]);
    STORE_RELEASE(IMAGE.is_removing_hooks, false);
    STORE_RELEASE(IMAGE.dormant_countdown, goes_on ? CALLS_BETWEEN_REMOVALS : 0);
}

/* Returns the end of the entry site near a function's start, or 0 if there is none. */
static uintptr_t find_site(uintptr_t function, uintptr_t code_end) {
    const uintptr_t furthest_start = 16; /* A landing pad or a fake prologue may come first. */
    uintptr_t last = smaller(function + furthest_start + SITE_SIZE, code_end);
    for (uintptr_t end = function + SITE_SIZE; end <= last; end += INSTRUCTION_ALIGNMENT) {
        if (site_is_replaceable(end)) {
            return end;
        }
    }
    return 0;
}

/* Removes the hooks of every function of this image that has an unwind entry. */
static void remove_all_hooks(void) {
    const uint8_t *tables = own_segment(PT_GNU_EH_FRAME);
    size_t count;
    const Unaligned32 *pairs = search_table(tables, &count);
    if (!count) {
        return;
    }
    /* The table is sorted, so its first and last functions bound the code. */
    Range code = {(uintptr_t)(tables + pairs[0]),
                  function_around((uintptr_t)(tables + pairs[2 * count - 2])).end};
    bool is_writable = false;
    for (size_t i = 0; i < count; i++) {
        uintptr_t site_end = find_site((uintptr_t)(tables + pairs[2 * i]), code.end);
        if (!site_end) {
            continue;
        }
        if (!is_writable && !code_make_writable(code)) {
            return;
        }
        is_writable = true;
        site_remove(site_end, function_around(site_end));
    }
    if (is_writable) {
        code_make_read_only(code);
    }
}

/* Tells dl_iterate_phdr() to stop at an object that imports prctl(). */
static int imports_prctl(Loaded *loaded, size_t size, void *unused) {
    (void)size;
    (void)unused;
    return imports(loaded, "prctl");
}

/* Core calls this as a dormant image loads. A program that can call prctl(), or makes its own
 * system calls, loses all its hooks at once, because it may install a seccomp filter that would
 * kill it for a later mprotect. */
static void functions_disable(void) {
#if defined(MACHINE_AARCH64) && !MAY_PATCH
    IMAGE.dormant_countdown = CALLS_BETWEEN_REMOVALS;
#endif
    if (!MAY_PATCH || is_forbidden(SYS_mprotect) || is_forbidden(SYS_rt_sigprocmask)) {
        return;
    }
    list_hooks(IMAGE.hooks);
    bool may_confine_itself = lacks_libc() || static_function(WATCH_prctl) ||
                              (dl_iterate_phdr && dl_iterate_phdr(imports_prctl, NULL));
    if (may_confine_itself) {
        remove_all_hooks();
    } else {
        IMAGE.dormant_countdown = CALLS_BETWEEN_REMOVALS;
    }
}
