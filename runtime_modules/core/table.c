/* The entries of the table in instrument_core.h. */
#include "core.h"

static int table_gate(const char *name) {
    return !is_off(setting(name));
}

static Frame *table_define_frame(const char *kind, const char *name) {
    process_notice_fork();
    SignalMask mask = lock();
    Frame *frame = frame_create_named(kind, name);
    if (frame) {
        frame->facts.flags = FRAME_COUNTED;
    }
    unlock(mask);
    return frame;
}

static void region_enter(Thread *thread, Frame *frame, uintptr_t anchor, Node *parent) {
    Node *node = parent ? tree_child(thread, parent, frame) : NULL;
    if (node) {
        node->calls++;
        stack_push(thread, node, anchor);
    }
}

static void table_enter(Frame *frame, const void *anchor) {
    if (!frame) {
        return;
    }
    Thread *thread = thread_current();
    if (!thread || !thread_claim(thread, (uintptr_t)&thread)) {
        frame_count_shared(frame);
        return;
    }
    stack_charge(thread, thread->top->node, ticks_now());
    uintptr_t place = round_down((uintptr_t)anchor, sizeof(uintptr_t));
    Node *parent = thread->top->node;
    if (PROCESS->find_caller) {
        uintptr_t caller_frame = (uintptr_t)__builtin_frame_address(0);
        parent = PROCESS->find_caller(thread, caller_frame, place);
    }
    region_enter(thread, frame, place, parent);
    thread_release(thread);
}

static void table_leave(Frame *frame) {
    Thread *thread = frame ? thread_current() : NULL;
    if (!thread || !thread_claim(thread, (uintptr_t)&thread)) {
        return;
    }
    for (Activation *activation = thread->top; activation > thread->bottom; activation--) {
        if (activation->node->frame == frame) {
            stack_charge(thread, activation->node, ticks_now());
            thread->top = activation - 1;
            break;
        }
    }
    thread_release(thread);
}

static void table_append_record(const char *module, const void *data, size_t size) {
    process_notice_fork();
    SignalMask mask = lock();
    char *room = module_record_begin(module, size);
    if (room) {
        memcpy(room, data, size);
        module_record_commit(module, room);
    }
    unlock(mask);
}

static void table_fill(InstrumentCore *table) {
    table->gate = RESIDENT(table_gate);
    table->define_frame = RESIDENT(table_define_frame);
    table->enter = RESIDENT(table_enter);
    table->leave = RESIDENT(table_leave);
    table->append_record = RESIDENT(table_append_record);
    table->version = INSTRUMENT_CORE_VERSION;
}

IMAGE_WIDE const InstrumentCore *instrument_core(void) {
    return IMAGE.object && PROCESS->mode != MODE_OFF && PROCESS->table.version ? &PROCESS->table
                                                                               : NULL;
}
