/* Keeps the process-wide state of modules that are compiled in one unit with core.
 *
 * A module can have no static variable, and each image of a process may have other modules. So a
 * module takes a slot in the process's state, and finds it again by an id: a constant other than 0
 * that no other module uses. A module must choose a new id when its own structures change, because
 * images from different releases can meet in one process. */
#include "core.h"

/* Returns the slot with this id, or null. Slots are never given back, so this needs no lock. */
static ModuleSlot *module_find(uint64_t id) {
    for (size_t i = 0; i < MODULE_SLOTS; i++) {
        if (LOAD_ACQUIRE(PROCESS->modules[i].id) == id) {
            return &PROCESS->modules[i];
        }
    }
    return NULL;
}

/* Gives a module a free slot and a zeroed state. Returns null if it cannot. Needs the lock. */
static ModuleSlot *module_create(uint64_t id, size_t state_size) {
    const uint64_t free_id = 0;
    ModuleSlot *slot = module_find(free_id);
    if (!slot) {
        return NULL;
    }
    slot->state = allocate(PROCESS_ALLOCATOR, state_size);
    if (!slot->state) {
        return NULL;
    }
    STORE_RELEASE(slot->id, id); /* last, so that whoever finds the id also finds the state */
    return slot;
}

/* Returns a module's slot, which the first image to ask makes. Returns null if there is no room. A
 * module calls this as it starts in an image. */
MAYBE_UNUSED static ModuleSlot *module_register(uint64_t id, size_t state_size) {
    SignalMask mask = lock();
    ModuleSlot *slot = module_find(id);
    if (!slot) {
        slot = module_create(id, state_size);
    }
    unlock(mask);
    return slot;
}

/* Marks a region whose code has no unwind tables. Stack walks will ask the module's
 * find_running_node() hook what is running there. */
MAYBE_UNUSED static void module_own_region(const ModuleSlot *slot, Frame *region) {
    region->lacks_unwind_tables = true;
    region->module_slot = (uint8_t)(slot - PROCESS->modules);
}

/* Returns the path that is running directly in a timed call. That is the call's own node, unless
 * the call is a region whose module knows better. Returns null if that module cannot tell. */
MAYBE_UNUSED static inline Node *running_node_in(const Activation *call, bool is_sample) {
    const Frame *frame = call->node->frame;
    if (frame->lacks_unwind_tables && call->context) {
        const ModuleSlot *slot = &PROCESS->modules[frame->module_slot];
        if (slot->find_running_node) {
            return slot->find_running_node(call, is_sample);
        }
    }
    return call->node;
}
