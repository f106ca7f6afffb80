/* Frames: the functions and named regions that call paths are made of. */
#include "core.h"

/* Needs the lock. */
static Frame *frame_create_named(const char *kind, const char *name) {
    size_t kind_size = length_of(kind) + 1;
    size_t name_size = length_of(name) + 1;
    Frame *frame = allocate(PROCESS_ALLOCATOR, sizeof(Frame) + kind_size + name_size);
    if (frame) {
        memcpy(frame->names, kind, kind_size);
        memcpy(frame->names + kind_size, name, name_size);
        frame->size = (uint32_t)(kind_size + name_size);
    }
    return frame;
}

/* Gives the frame a record: the one that another process made for it, or a new one. */
static bool frame_record(Allocator *allocator, Frame *frame) {
    size_t names_size = frame->object ? 0 : frame->size;
    uint64_t key = frame->object ? key_with(frame->object->key, frame->address)
                                 : key_with_bytes(RECORD_FRAME, frame->names, names_size);
    FrameRecord *record = index_find(allocator, file_index(), key, sizeof(*record));
    if (!record && (record = record_begin(allocator, sizeof(*record) + names_size))) {
        record->id = ATOMIC_INCREMENT(PROCESS->file.header->frame_count);
        record->object = frame->object ? frame->object->record_fields.id : 0;
        record->address = frame->address;
        record->flags = frame->flags;
        if (names_size) {
            memcpy(record + 1, frame->names, names_size);
        }
        record_commit(record, RECORD_FRAME);
        index_add(allocator, file_index(), key, record);
    }
    if (record) {
        frame->id = record->id;
        frame->flags |= record->flags & FRAME_COUNTED;
        STORE_RELEASE(frame->record, record);
    }
    return record;
}

static Frame *frame_search(Frame *frame, uint64_t address) {
    while (frame && frame->address != address) {
        frame = frame->next_in_bucket;
    }
    return frame;
}

/* The function whose code is `extent`, or null if recording has stopped. */
MAYBE_UNUSED static Frame *frame_at(Allocator *allocator, Object *object, Range extent) {
    if (!object_prepare(allocator, object)) {
        return NULL;
    }
    uint64_t address = extent.start - object->bias;
    CodeBucket *bucket = bucket_of(object, extent.start);
    Frame *frame = NULL;
    for (;;) {
        Frame *first = LOAD_ACQUIRE(bucket->frames);
        Frame *known = frame_search(first, address);
        if (known) {
            return known;
        }
        if (!frame) {
            if (!(frame = allocate(allocator, sizeof(Frame)))) {
                return NULL;
            }
            frame->object = object;
            frame->address = address;
            frame->size = (uint32_t)(extent.end - extent.start);
            if (!frame_record(allocator, frame)) {
                return NULL;
            }
        }
        frame->next_in_bucket = first;
        if (COMPARE_AND_SWAP(bucket->frames, first, frame)) {
            return frame;
        }
    }
}

/* Makes sure that the frame has a record. Only a named one can lack it. */
static bool frame_require(Frame *frame) {
    if (!LOAD_ACQUIRE(frame->record)) {
        SignalMask mask = lock();
        if (!frame->record) {
            frame_record(PROCESS_ALLOCATOR, frame);
        }
        unlock(mask);
    }
    return frame->record;
}

/* For a frame that has a record. */
static void frame_add_flag(Frame *frame, FrameFlag flag) {
    if (!(LOAD_ACQUIRE(frame->flags) & flag)) {
        ATOMIC_OR(frame->record->flags, flag);
        ATOMIC_OR(frame->flags, flag);
    }
}

/* Counts a call that cannot go into a thread's tree. */
static void frame_count_shared(Frame *frame) {
    if (!PROCESS->has_stopped && frame_require(frame)) {
        frame_add_flag(frame, FRAME_COUNTED);
        __atomic_fetch_add(&frame->record->shared_calls, 1, __ATOMIC_RELAXED);
    }
}
