/* Promotes demoted functions that go on being called: each gets an inline counter in place of its
 * entry hook, and loses its exit hooks.
 *
 * Opening code for a change costs as much as a thousand calls of a hook. So warm functions wait
 * until there are many of them, or until one turns hot. */
#include "functions.h"

enum { PATCH_BATCH = 256 };
enum { NOT_PATCHED, QUEUED, PATCHED };

static int32_t *shadow_word(const Object *object, uintptr_t site_end) {
    return &object->shadow[(site_end >> SHADOW_SHIFT) - (object->code.start >> SHADOW_SHIFT)];
}

/* A function without an unwind entry starts at its site, as far as is known. */
static uintptr_t site_end_of(const Frame *frame) {
    return function_range(frame).start + frame->site;
}

/* From the first of these functions to the last. */
static Range code_range_of(const Frame *list) {
    Range text = {UINTPTR_MAX, 0};
    for (const Frame *frame = list; frame; frame = frame->next_patched) {
        Range function = function_range(frame);
        text.start =
            smaller(text.start, frame->size ? function.start : site_end_of(frame) - SITE_SIZE);
        text.end = larger(text.end, larger(function.end, site_end_of(frame)));
    }
    return text;
}

/* Where the code is closed, the hook or the function's guard does the counting. */
static void assign_inline_counter(Frame *frame, bool is_open) {
    size_t offset = must_check_owner(frame) ? 0 : counter_assign(frame, frame->is_hot);
    uintptr_t site_end = site_end_of(frame);
    if (!offset) {
        return;
    }
    int32_t *guard = guard_of(site_end, frame->object->code);
    if (is_open && !guard && site_is_replaceable(site_end)) {
        site_make_counter(site_end, offset);
    } else {
        STORE_RELEASE(*(guard ? guard : shadow_word(frame->object, site_end)),
                      counter_operand(offset));
    }
}

NOINLINE static void patch_queued_functions(Object *object) {
    SignalMask mask = lock();
    STORE_RELEASE(object->patch_queue_length, 0);
    Frame *batch = __atomic_exchange_n(&object->patch_queue, NULL, __ATOMIC_ACQUIRE);
    batch = PROCESS->has_stopped ? NULL : batch;
    Range text = code_range_of(batch);
    bool is_open = batch && code_make_writable(text);
    if (batch && !is_open && MAY_PATCH) {
        add_warning(WARNING_NO_PATCHING);
    }
    while (batch) {
        Frame *frame = batch;
        batch = frame->next_patched;
        frame->next_patched = object->patched;
        object->patched = frame;
        STORE_RELEASE(frame->patch_state, PATCHED);
        assign_inline_counter(frame, is_open);
        if (is_open) {
            exits_disconnect(function_range(frame));
        }
    }
    if (is_open) {
        code_make_read_only(text);
    }
    unlock(mask);
}

/* For a function that was promoted when it was only warm, and got no counter then. */
NOINLINE static void patch_again(Frame *frame) {
    SignalMask mask = lock();
    Range site = {site_end_of(frame) - SITE_SIZE, site_end_of(frame)};
    if (frame->patch_state == PATCHED && !PROCESS->has_stopped) {
        bool is_open = code_make_writable(site);
        assign_inline_counter(frame, is_open);
        if (is_open) {
            code_make_read_only(site);
        }
    }
    unlock(mask);
}

static void request_patch(Frame *frame, bool is_hot) {
    Object *object = frame->object;
    bool turns_hot = is_hot && !frame->is_hot;
    frame->is_hot |= is_hot;
    if (COMPARE_AND_SWAP(frame->patch_state, NOT_PATCHED, QUEUED)) {
        do {
            frame->next_patched = LOAD_ACQUIRE(object->patch_queue);
        } while (!COMPARE_AND_SWAP(object->patch_queue, frame->next_patched, frame));
        ATOMIC_INCREMENT(object->patch_queue_length);
    }
    if (LOAD_ACQUIRE(frame->patch_state) == PATCHED) {
        if (turns_hot) {
            patch_again(frame);
        }
    } else if (is_hot || LOAD_ACQUIRE(object->patch_queue_length) >= PATCH_BATCH) {
        patch_queued_functions(object);
    }
}

/* The entry hook calls this now and then, after it has counted a call. */
WEAK_HIDDEN void __instrument_request_patch(const uintptr_t *hook_stack) {
    const Rule *rule = rule_known_in(IMAGE.object, hook_stack[0] - 1);
    const Thread *thread = thread_if_bound();
    const uint64_t *count = rule && thread ? call_count_if_any(thread, rule->frame) : NULL;
    if (count) {
        request_patch(rule->frame, *count >= PATCH_CHECK_PERIOD);
    }
}

/* Makes the object's promoted functions ordinary demoted ones in the runtime's books. */
static void patches_forget(Object *object) {
    while (object->patched) {
        Frame *frame = object->patched;
        object->patched = frame->next_patched;
        STORE_RELEASE(*shadow_word(object, site_end_of(frame)), ~(int32_t)frame->id);
        STORE_RELEASE(frame->patch_state, NOT_PATCHED);
    }
}

#ifdef MACHINE_X86_64
/* False if an inline counter remains, because the code may no longer be changed. */
static bool inline_counters_remove_from(Object *object) {
    Range text = code_range_of(object->patched);
    bool is_open = code_make_writable(text), is_undone = true;
    for (const Frame *frame = object->patched; frame; frame = frame->next_patched) {
        uintptr_t site_end = site_end_of(frame);
        int32_t *guard = guard_of(site_end, object->code);
        if (guard) {
            STORE_RELEASE(*guard, 0);
        } else if (site_is_counter((const uint8_t *)site_end - SITE_SIZE)) {
            is_undone = is_open;
            if (is_open) {
                site_restore(site_end, object->runtime_code[1].start);
            }
        }
    }
    if (is_open) {
        code_make_read_only(text);
    }
    if (is_undone) {
        patches_forget(object);
    }
    return is_undone;
}

/* An inline counter trusts the GS base, and that the thread has room for it. When either ends, all
 * functions go back to calling the hook, until they earn a counter again. Needs the lock. */
static bool inline_counters_remove_locked(void) {
    bool is_undone = true;
    for (Object *object = PROCESS->objects; object; object = object->next) {
        if (object->patched && object->loaded && object_still_there(object)) {
            is_undone &= inline_counters_remove_from(object);
        }
    }
    return is_undone;
}
#else
/* Here an inline counter checks for itself, and needs nothing that can be taken away. */
static bool inline_counters_remove_locked(void) {
    return true;
}
#endif

static void inline_counters_remove(void) {
    SignalMask mask = lock();
    inline_counters_remove_locked();
    unlock(mask);
}
