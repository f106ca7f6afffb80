/* Hooks for any processor: the compiler's own, which name their function. Every call is timed, and
 * nothing is sampled. */
#include "core/core.h"

/* Inlined functions have hooks too, and share the stack frame and the call site of their host. So
 * an earlier call at the same depth has ended only if it came from elsewhere. */
static Activation *running_call(Thread *thread, uintptr_t anchor, uintptr_t call_site) {
    Activation *call = thread->top;
    while (call->anchor < anchor ||
           (call->anchor == anchor && call->node->frame->object && call->call_site != call_site)) {
        call--;
    }
    return call;
}

/* An image's own object needs no search, and cannot be gone. */
static Frame *frame_of(void *function) {
    bool is_own = within(IMAGE.object->code, (uintptr_t)function);
    Object *object = is_own ? IMAGE.object : object_at((uintptr_t)function);
    return object ? frame_at(object, (uintptr_t)function) : NULL;
}

/* The function's stack pointer, give or take a constant. */
#define CALLERS_STACK round_down((uintptr_t)__builtin_dwarf_cfa(), sizeof(uintptr_t))

IMAGE_WIDE void __cyg_profile_func_enter(void *function, void *call_site) {
    if (!IMAGE.home) {
        return;
    }
    Thread *thread = thread_current();
    Frame *frame = frame_of(function);
    if (!frame || !frame_require(frame, FRAME_COUNTED)) {
        doubt(DOUBT_RECORDS_LOST);
        return;
    }
    if (!thread || !thread_claim(thread, (uintptr_t)&thread)) {
        frame_count_shared(frame);
        return;
    }
    stack_charge(thread, thread->top->node, ticks_now());
    thread->top = running_call(thread, CALLERS_STACK, (uintptr_t)call_site);
    /* A loop that calls it again, after longjmp. */
    for (Activation *call = thread->top; call->anchor == CALLERS_STACK; call--) {
        thread->top = call->node->frame == frame ? call - 1 : thread->top;
    }
    Node *node = tree_child(thread, thread->top->node, frame);
    Activation *call = node ? stack_push(thread, node, CALLERS_STACK) : NULL;
    if (call) {
        call->call_site = (uintptr_t)call_site;
    }
    if (node) {
        node->calls++;
    } else {
        frame_count_shared(frame);
    }
    thread_release(thread);
}

/* The stack pointer is no guide here: alloca lowers it, and the hook may be a tail call. */
IMAGE_WIDE void __cyg_profile_func_exit(void *function, void *call_site) {
    Thread *thread = IMAGE.home ? thread_current() : NULL;
    if (!thread || !thread_claim(thread, (uintptr_t)&thread)) {
        return;
    }
    (void)call_site;
    Activation *call = open_region(thread, frame_of(function));
    if (call) {
        stack_charge(thread, thread->top->node, ticks_now());
        thread->top = call - 1;
    }
    thread_release(thread);
}

static bool functions_start(void) {
    return true;
}

static void functions_rest(void) {
}
