/* When nothing is recorded, GCC's hooks are still calls. So they remove themselves: every so many
 * calls, those of the running function go. That soon takes out the hot ones, and spares the system
 * calls for the rest. Clang's sleds are simply never connected. */
#include "functions.h"

enum { DORMANT_SPACING = 200 };

static void functions_rest(void) {
    IMAGE.dormant_countdown = MAY_PATCH ? DORMANT_SPACING : 0;
}

/* An exit hook that was jumped to does not know its site, so a function loses all at once. */
static Range function_around(uintptr_t site_end) {
    Object own = {.eh_frame_hdr = own_segment(PT_GNU_EH_FRAME)};
    Range function = {site_end - SITE_SIZE, site_end};
    Step unused;
    eh_frame_describe(&own, site_end, &function, &unused);
    return function;
}

/* False if the code may not be changed. */
static bool retire(uintptr_t site_end) {
    if (!site_can_retire(site_end)) {
        return true; /* another thread came first, or the site has no padding */
    }
    Range extent = function_around(site_end);
    SignalMask mask = block_signals();
    bool allowed = text_open(extent);
    if (allowed) {
        site_retire(site_end, extent);
        text_close(extent);
    }
    restore_signals(mask);
    return allowed;
}

/* The hooks call this when the countdown reaches zero, and count no further while it is zero. */
IMAGE_WIDE void __instrument_retire(const uintptr_t *hook_stack) {
    /* One thread at a time, or one could protect a page that another is writing. */
    if (__atomic_exchange_n(&IMAGE.retiring, true, __ATOMIC_ACQUIRE)) {
        PUBLISH(IMAGE.dormant_countdown, DORMANT_SPACING);
        return;
    }
    bool goes_on = retire(hook_stack[0]);
    PUBLISH(IMAGE.retiring, false);
    PUBLISH(IMAGE.dormant_countdown, goes_on ? DORMANT_SPACING : 0);
}
