/* Makes and finds frames, which are what call paths are made of. A frame is a function, or a region
 * that a module names. All the threads of a process share them. */
#include "core.h"

/* Makes a region's frame, without a record as yet. Returns null if there is no memory. Needs the
 * lock. */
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

/* Returns a frame's key in the file's index. It is the same in every process. */
static uint64_t frame_key(const Frame *frame) {
    if (frame->object) {
        return key_with(frame->object->key, frame->address);
    }
    return key_with_bytes(RECORD_FRAME, frame->names, frame->size);
}

/* Writes a new record for a frame. Returns null if recording has stopped. */
static FrameRecord *frame_write_record(Allocator *allocator, const Frame *frame) {
    size_t names_size = frame->object ? 0 : frame->size;
    FrameRecord *record = record_begin(allocator, sizeof(*record) + names_size);
    if (!record) {
        return NULL;
    }
    record->id = ATOMIC_INCREMENT(PROCESS->file.header->frame_count);
    record->object = frame->object ? frame->object->record_fields.id : 0;
    record->address = frame->address;
    record->flags = frame->flags;
    if (names_size) {
        memcpy(record + 1, frame->names, names_size);
    }
    record_commit(record, RECORD_FRAME);
    return record;
}

/* Gives the frame a record: the one that another process made for it, or a new one. Returns false
 * if recording has stopped. */
static bool frame_record(Allocator *allocator, Frame *frame) {
    uint64_t key = frame_key(frame);
    FrameRecord *record = index_find(allocator, file_index(), key, sizeof(*record));
    if (!record) {
        record = frame_write_record(allocator, frame);
        if (!record) {
            return false;
        }
        index_add(allocator, file_index(), key, record);
    }
    frame->id = record->id;
    frame->flags |= record->flags & FRAME_COUNTED;
    STORE_RELEASE(frame->record, record); /* last: frame_require() tests it without the lock */
    return true;
}

/* Returns the function that starts at `address` in a bucket's list, or null. */
static Frame *frame_search(Frame *frame, uint64_t address) {
    while (frame && frame->address != address) {
        frame = frame->next_in_bucket;
    }
    return frame;
}

/* Makes a function's frame and its record. Returns null if recording has stopped. */
static Frame *frame_create_function(Allocator *allocator, Object *object, uint64_t address,
                                    uint32_t size) {
    Frame *frame = allocate(allocator, sizeof(Frame));
    if (!frame) {
        return NULL;
    }
    frame->object = object;
    frame->address = address;
    frame->size = size;
    return frame_record(allocator, frame) ? frame : NULL;
}

/* Returns the frame of the function whose code is `extent`, and makes it if need be. Returns null
 * if recording has stopped. */
MAYBE_UNUSED static Frame *frame_at(Allocator *allocator, Object *object, Range extent) {
    if (!object_prepare(allocator, object)) {
        return NULL;
    }
    uint64_t address = extent.start - object->bias;
    CodeBucket *bucket = bucket_of(object, extent.start);
    Frame *frame = NULL;
    /* No lock is held. If another thread adds to the bucket first, the search starts again. */
    while (true) {
        Frame *first = LOAD_ACQUIRE(bucket->frames);
        Frame *known = frame_search(first, address);
        if (known) {
            return known;
        }
        if (!frame) {
            uint32_t size = (uint32_t)(extent.end - extent.start);
            frame = frame_create_function(allocator, object, address, size);
            if (!frame) {
                return NULL;
            }
        }
        frame->next_in_bucket = first;
        if (COMPARE_AND_SWAP(bucket->frames, first, frame)) {
            return frame;
        }
    }
}

/* Makes sure that the frame has a record, which only a region can lack. Returns false if recording
 * has stopped. */
static bool frame_require(Frame *frame) {
    if (!LOAD_ACQUIRE(frame->record)) {
        SignalMask mask = lock();
        if (!frame->record) {
            frame_record(PROCESS_ALLOCATOR, frame);
        }
        unlock(mask);
    }
    return frame->record != NULL;
}

/* Sets a flag in a frame and in its record, which it must have. */
static void frame_add_flag(Frame *frame, FrameFlag flag) {
    if (!(LOAD_ACQUIRE(frame->flags) & flag)) {
        ATOMIC_OR(frame->record->flags, flag);
        ATOMIC_OR(frame->flags, flag);
    }
}

/* Counts a call that cannot go into a thread's tree. It goes into the frame's own record. */
static void frame_count_shared(Frame *frame) {
    if (!PROCESS->has_stopped && frame_require(frame)) {
        frame_add_flag(frame, FRAME_COUNTED);
        __atomic_fetch_add(&frame->record->shared_calls, 1, __ATOMIC_RELAXED);
    }
}
