/* Implements the table through which separately compiled modules reach core. instrument_core.h says
 * what each entry does. A frame that a module opens and closes is called a region. */
#include "core.h"

static int table_gate(const char *name) {
    return !is_off(SETTING(name));
}

static uint32_t table_number(const char *name, uint32_t otherwise) {
    const size_t most_digits = 10; /* more could overflow */
    const char *value = SETTING(name);
    if (!value) {
        return otherwise;
    }
    const char *start = skip_spaces(value);
    const char *end = start;
    uint64_t number = parse_number(&end, 10);
    size_t digits = (size_t)(end - start);
    if (digits == 0 || digits > most_digits || number > INT32_MAX) {
        return otherwise;
    }
    return (uint32_t)number;
}

static Frame *table_define_frame(const char *kind, const char *name) {
    process_notice_fork();
    SignalMask mask = lock();
    Frame *frame = frame_create_named(kind, name);
    if (frame) {
        frame->flags = FRAME_COUNTED;
    }
    unlock(mask);
    return frame;
}

/* Counts a call of a region under `parent`, and begins to time it. `parent` may be null, if
 * recording has stopped. */
static void region_enter(Thread *thread, Frame *frame, uintptr_t stack_address, Node *parent) {
    if (!parent) {
        return;
    }
    Node *node = tree_child(thread, parent, frame);
    if (node) {
        node->record->calls++;
        stack_push(thread, node, stack_address);
    }
}

/* Charges the time so far, and returns the path of the function whose stack frame holds
 * `stack_address`, or null. It must be inlined, because the stack walk starts at the stack frame of
 * the table's function. */
__attribute__((always_inline)) static inline Node *node_around(Thread *thread,
                                                               uintptr_t stack_address) {
    stack_charge(thread, thread->top->node, ticks_now());
    uintptr_t caller_frame = (uintptr_t)__builtin_frame_address(0);
    if (PROCESS->find_caller) {
        return PROCESS->find_caller(thread, caller_frame, stack_address);
    }
    return thread->top->node;
}

static void table_enter(Frame *frame, const void *stack_address) {
    if (!frame) {
        return;
    }
    Thread *thread = thread_current();
    if (!thread || !thread_try_mark_busy(thread, (uintptr_t)&thread)) {
        frame_count_shared(frame);
        return;
    }
    /* Rounding clears STACK_ADDRESS_PROBED. */
    uintptr_t aligned = round_down((uintptr_t)stack_address, sizeof(uintptr_t));
    region_enter(thread, frame, aligned, node_around(thread, aligned));
    thread_clear_busy(thread);
}

static InstrumentPlace table_locate(const void *stack_address) {
    Thread *thread = thread_current();
    InstrumentPlace place = {.thread = 0, .node = 0};
    if (!thread) {
        return place;
    }
    place.thread = thread->tree.id;
    if (thread_try_mark_busy(thread, (uintptr_t)&thread)) {
        uintptr_t aligned = round_down((uintptr_t)stack_address, sizeof(uintptr_t));
        const Node *node = node_around(thread, aligned);
        if (node) {
            place.node = node->index;
            /* The reader leaves out a node that has neither calls nor time. */
            node->record->ticks = larger(node->record->ticks, 1);
        }
        thread_clear_busy(thread);
    }
    return place;
}

/* Returns the innermost call of a frame that is in progress, or null. */
static Activation *find_open_region(Thread *thread, const Frame *frame) {
    Activation *activation = thread->top;
    while (activation > thread->bottom && activation->node->frame != frame) {
        activation--;
    }
    return activation > thread->bottom ? activation : NULL;
}

static void table_enter_within(Frame *frame, Frame *outer) {
    if (!frame) {
        return;
    }
    Thread *thread = thread_current();
    if (!thread || !thread_try_mark_busy(thread, (uintptr_t)&thread)) {
        frame_count_shared(frame);
        return;
    }
    Activation *region = find_open_region(thread, outer);
    if (region) {
        stack_charge(thread, thread->top->node, ticks_now());
        stack_pop_above(thread, region);
        region_enter(thread, frame, region->stack_address, region->node);
    } else {
        frame_count_shared(frame);
    }
    thread_clear_busy(thread);
}

static void table_leave(Frame *frame) {
    if (!frame) {
        return;
    }
    Thread *thread = thread_current();
    if (!thread || !thread_try_mark_busy(thread, (uintptr_t)&thread)) {
        return;
    }
    Activation *region = find_open_region(thread, frame);
    if (region) {
        stack_charge(thread, region->node, ticks_now());
        stack_pop_above(thread, region - 1);
    }
    thread_clear_busy(thread);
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

static void *table_keep_record(const char *module, size_t size) {
    process_notice_fork();
    SignalMask mask = lock();
    fork_keep_separate();
    void *room = module_room_create(module, size);
    unlock(mask);
    return room;
}

static uint32_t table_generation(void) {
    process_notice_fork();
    return PROCESS->generation;
}

/* Modules name files of their own after this path. A forked child shares its parent's profile, so
 * it gives NAME.PID.iprof instead. */
static const char *table_profile_path(void) {
    process_notice_fork();
    if (!PROCESS->fork) {
        return PROCESS->path;
    }
    Text path = TEXT_IN(PROCESS->fork_path);
    text_add(&path, PROCESS->path);
    text_cut(&path, path.length - length_of(FORMAT_SUFFIX));
    text_add_char(&path, '.');
    text_add_number(&path, (uint64_t)PROCESS->pid);
    text_add(&path, FORMAT_SUFFIX);
    return path.data;
}

static void table_add_device_span(Frame *frame, uint64_t ns_ago, uint64_t ns) {
    Thread *thread = frame && PROCESS->timeline ? thread_current() : NULL;
    if (!thread || !frame_require(frame) || !thread_try_mark_busy(thread, (uintptr_t)&thread)) {
        return;
    }
    uint64_t started_at = ticks_now() - ticks_from_ns(ns_ago);
    Activity work = {.kind = ACTIVITY_DEVICE, .call = frame->id};
    timeline_add(thread, work, started_at, started_at + ticks_from_ns(ns));
    thread_clear_busy(thread);
}

/* Fills the table with resident addresses. A version other than 0 says that it is ready. */
static void table_fill(InstrumentCore *table) {
    table->gate = RESIDENT(table_gate);
    table->define_frame = RESIDENT(table_define_frame);
    table->enter = RESIDENT(table_enter);
    table->leave = RESIDENT(table_leave);
    table->append_record = RESIDENT(table_append_record);
    table->enter_within = RESIDENT(table_enter_within);
    table->keep_record = RESIDENT(table_keep_record);
    table->generation = RESIDENT(table_generation);
    table->profile_path = RESIDENT(table_profile_path);
    table->locate = RESIDENT(table_locate);
    table->number = RESIDENT(table_number);
    table->add_device_span = RESIDENT(table_add_device_span);
    table->version = INSTRUMENT_CORE_VERSION;
}

WEAK_HIDDEN const InstrumentCore *instrument_core(void) {
    if (IMAGE.object && PROCESS->mode != MODE_OFF && PROCESS->table.version) {
        return &PROCESS->table;
    }
    return NULL;
}
