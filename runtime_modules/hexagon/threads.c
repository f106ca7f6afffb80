/* Gives each thread a ThreadSlot for as long as it is in a task. A thread gets the same slot again
 * if it can, so that its figures stay together in the report. */
#include "hexagon.h"

/* Returns a number that identifies the calling thread, and is never zero. QuRT and Linux both keep
 * a thread's own pointer in the register ugp. */
static uint32_t current_thread_id(void) {
    uint32_t pointer;
    __asm__ volatile("%0 = ugp" : "=r"(pointer));
    return pointer | 1;
}

/* Makes `thread` the slot's owner if it is free, and returns whether it was. */
static bool slot_try_take(ThreadSlot *slot, uint32_t thread) {
    bool is_taken = COMPARE_AND_SWAP(slot->owner, 0, thread);
    if (is_taken) {
        slot->last_owner = thread;
    }
    return is_taken;
}

/* Returns the slot that `thread` owns now, because it is in an outer task, or else null. */
static ThreadSlot *slot_find_owned(uint32_t thread) {
    for (ThreadSlot *slot = state.slots; slot < state.slots + THREAD_SLOT_COUNT; slot++) {
        if (LOAD_ACQUIRE(slot->owner) == thread) {
            return slot;
        }
        if (!slot->last_owner && !LOAD_ACQUIRE(slot->owner)) {
            break; /* slots are first used in order, so the rest are unused too */
        }
    }
    return NULL;
}

/* Takes the slot that `thread` had before, or else one that no thread has had. May return null. */
static ThreadSlot *slot_take_previous_or_new(uint32_t thread) {
    for (ThreadSlot *slot = state.slots; slot < state.slots + THREAD_SLOT_COUNT; slot++) {
        uint32_t last_owner = LOAD_ACQUIRE(slot->last_owner);
        bool is_ours = last_owner == thread;
        if (!last_owner) {
            /* Reserve it first: another thread may take it and release it at any moment. */
            is_ours = COMPARE_AND_SWAP(slot->last_owner, 0, thread);
        }
        if (is_ours && slot_try_take(slot, thread)) {
            return slot;
        }
    }
    return NULL;
}

/* Takes any slot that is free, whichever thread had it before. May return null. */
static ThreadSlot *slot_take_any(uint32_t thread) {
    for (ThreadSlot *slot = state.slots; slot < state.slots + THREAD_SLOT_COUNT; slot++) {
        if (slot_try_take(slot, thread)) {
            return slot;
        }
    }
    return NULL;
}

/* Returns a slot that the calling thread owns, or null if other threads own them all. */
static ThreadSlot *slot_acquire(void) {
    uint32_t thread = current_thread_id();
    ThreadSlot *slot = slot_find_owned(thread);
    if (!slot) {
        slot = slot_take_previous_or_new(thread);
    }
    if (!slot) {
        slot = slot_take_any(thread);
    }
    return slot;
}

/* Frees the slot, unless its thread is still in an outer task. */
static void slot_release_if_idle(ThreadSlot *slot) {
    if (!slot->running_site) {
        STORE_RELEASE(slot->owner, 0);
    }
}
