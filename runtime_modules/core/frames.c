/* Frames: the functions and named regions that call paths are made of. */
#include "core.h"

/* Needs the lock. */
static Frame *frame_create(size_t names_size) {
    Frame *frame = allocate(sizeof(Frame) + names_size);
    if (frame) {
        frame->facts.id = ++PROCESS->frame_count;
        frame->names_size = (uint32_t)names_size;
    }
    return frame;
}

/* Needs the lock. */
static Frame *frame_create_named(const char *kind, const char *name) {
    size_t kind_size = length_of(kind) + 1;
    size_t name_size = length_of(name) + 1;
    Frame *frame = frame_create(kind_size + name_size);
    if (frame) {
        memcpy(frame->names, kind, kind_size);
        memcpy(frame->names + kind_size, name, name_size);
    }
    return frame;
}

static Frame *frame_search(Frame **bucket, const Object *object, uint64_t address) {
    Frame *frame = OBSERVE(*bucket);
    while (frame && (frame->object != object || frame->facts.address != address)) {
        frame = frame->next_in_bucket;
    }
    return frame;
}

/* The function that starts at `start`, or null if memory ran out. */
__attribute__((unused)) static Frame *frame_at(Object *object, uintptr_t start) {
    uint64_t address = start - object->bias;
    Frame **bucket = &PROCESS->frame_buckets[hash_of(address + (uintptr_t)object, FRAME_BUCKETS)];
    Frame *frame = frame_search(bucket, object, address);
    if (frame) {
        return frame;
    }
    SignalMask mask = lock();
    if (!(frame = frame_search(bucket, object, address)) && (frame = frame_create(0))) {
        frame->object = object;
        frame->facts.object = object->facts.id;
        frame->facts.address = address;
        frame->next_in_bucket = *bucket;
        PUBLISH(*bucket, frame);
    }
    unlock(mask);
    return frame;
}

/* Brings the frame's record in this process's file up to date. Needs the lock. */
static void frame_record(Frame *frame) {
    if (frame->recorded_in == PROCESS->file.generation) {
        frame->record->counter = frame->facts.counter;
        PUBLISH(frame->record->flags, frame->facts.flags);
        return;
    }
    if (frame->object) {
        object_record(frame->object);
    }
    frame->record = record_append(RECORD_FRAME, &frame->facts, sizeof(frame->facts), frame->names,
                                  frame->names_size);
    if (frame->record) {
        PUBLISH(frame->recorded_in, PROCESS->file.generation);
    }
}

/* Records the frame with `flags` set, unless that is done. False if memory ran out. */
static bool frame_require(Frame *frame, uint32_t flags) {
    if (OBSERVE(frame->recorded_in) != PROCESS->file.generation ||
        (frame->facts.flags & flags) != flags) {
        SignalMask mask = lock();
        frame->facts.flags |= flags;
        frame_record(frame);
        unlock(mask);
    }
    return frame->recorded_in == PROCESS->file.generation;
}

/* Counts a call that cannot go into a thread's tree. */
static void frame_count_shared(Frame *frame) {
    if (frame_require(frame, FRAME_COUNTED)) {
        __atomic_fetch_add(&frame->record->shared_calls, 1, __ATOMIC_RELAXED);
    }
}
