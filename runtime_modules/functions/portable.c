/* Hooks for any processor: the compiler's own, which name their function. Every call is timed, and
 * nothing is sampled. */
#include "core/core.h"

/* Stands for the machine code around an address of this image, or is null. */
static const void *host_of(uintptr_t address) {
    const Object *own = IMAGE.object;
    return within(own->code, address) ? find_entry(own->eh_frame_hdr, address - 1) : NULL;
}

/* The innermost call that longjmp has not ended. Inlined functions have hooks too, and share the
 * stack frame and the call site of their host. */
static Activation *running_call(Thread *thread, const Frame *frame, uintptr_t stack_address,
                                uintptr_t call_site) {
    Activation *call = thread->top;
    while (call->stack_address < stack_address ||
           (call->stack_address == stack_address && call->node->frame->object &&
            call->call_site != call_site)) {
        call--;
    }
    for (Activation *same = call; same->stack_address == stack_address; same--) {
        call = same->node->frame == frame ? same - 1 : call; /* a loop has come round again */
    }
    /* An ended call may have had the smaller stack frame. */
    const void *host = call->stack_address == stack_address ? NULL : host_of(call_site);
    for (Activation *caller = call; host && caller > thread->bottom && caller->node->frame->object;
         caller--) {
        if (caller->host == host) {
            return caller;
        }
    }
    return call;
}

/* An image's own object needs no search, and cannot be gone. */
static Frame *frame_of(Allocator *allocator, void *function) {
    uintptr_t start = (uintptr_t)function;
    Object *object = within(IMAGE.object->code, start) ? IMAGE.object : object_at(allocator, start);
    return object ? frame_at(allocator, object, (Range){start, start}) : NULL;
}

/* For a handler that broke into a hook. */
static void count_without_thread(void *function) {
    SignalMask mask = lock();
    Frame *frame = frame_of(PROCESS_ALLOCATOR, function);
    unlock(mask);
    if (frame) {
        frame_count_shared(frame);
    } else {
        add_warning(WARNING_RECORDS_LOST);
    }
}

/* The function's stack pointer, give or take a constant. */
#define CALLERS_STACK round_down((uintptr_t)__builtin_dwarf_cfa(), sizeof(uintptr_t))

WEAK_HIDDEN void __cyg_profile_func_enter(void *function, void *call_site) {
    if (!IMAGE.base_block) {
        return;
    }
    Thread *thread = thread_current();
    if (!thread || !thread_try_mark_busy(thread, (uintptr_t)&thread)) {
        count_without_thread(function);
        return;
    }
    Frame *frame = frame_of(&thread->allocator, function);
    if (!frame) {
        add_warning(WARNING_RECORDS_LOST);
        thread_clear_busy(thread);
        return;
    }
    frame_add_flag(frame, FRAME_COUNTED);
    stack_charge(thread, thread->top->node, ticks_now());
    thread->top = running_call(thread, frame, CALLERS_STACK, (uintptr_t)call_site);
    Node *node = tree_child(thread, thread->top->node, frame);
    Activation *call = node ? stack_push(thread, node, CALLERS_STACK) : NULL;
    if (call) {
        call->call_site = (uintptr_t)call_site;
        call->host = host_of((uintptr_t)__builtin_return_address(0));
    }
    if (node) {
        node->record->calls++;
    } else {
        frame_count_shared(frame);
    }
    thread_clear_busy(thread);
}

/* The stack pointer is no guide here: alloca lowers it, and the hook may be a tail call. */
WEAK_HIDDEN void __cyg_profile_func_exit(void *function, void *call_site) {
    Thread *thread = IMAGE.base_block ? thread_current() : NULL;
    if (!thread || !thread_try_mark_busy(thread, (uintptr_t)&thread)) {
        return;
    }
    (void)call_site;
    Activation *call = find_open_region(thread, frame_of(&thread->allocator, function));
    if (call) {
        stack_charge(thread, thread->top->node, ticks_now());
        thread->top = call - 1;
    }
    thread_clear_busy(thread);
}

static bool functions_start(void) {
    return true;
}

static void functions_rest(void) {
}
