// Collects the events of one load or run in memory, as the bytes that they will be in an ETDump,
// and appends them to the model's dump when it ends. layout.h has the format.
//
// The buffer grows at its end. The RunTable is put in front last, when its size is known:
//
//     run, its name, vtables, and then each event with its name and its metadata
#include <cerrno>
#include <climits>

#include "etdump.h"
#include "layout.h"

namespace {

void copy_bytes(void *to, const void *from, size_t size) {
    memcpy(to, from, size);
}

// Returns whether a block that is beginning goes into the model's dump, and if so counts it. A load
// goes in only if it is the very first block.
bool claim_place_in_dump(Model *model, const char *block_name) {
    bool is_load = strcmp(block_name, "Execute") != 0;
    uint32_t begun = load_acquire(model->blocks_begun);
    if (begun >= model->blocks_wanted || (is_load && begun > 0)) {
        return false;
    }
    // Another thread may have taken the last place meanwhile.
    return __atomic_fetch_add(&model->blocks_begun, 1, __ATOMIC_RELAXED) < model->blocks_wanted;
}

NameKind name_kind_of(const EventKey &key) {
    if (!*key.name) {
        return NO_NAME;
    }
    return key.source == FROM_RUNTIME ? RUNTIME_NAME : DELEGATE_NAME;
}

// Returns the room that a vector takes in the buffer. An empty one is left out.
size_t room_for_vector(size_t length) {
    return length ? align_to_8(vector_size(length)) : 0;
}

// Writes one block at a time: begin(), then add_event() for each event, and finish().
class BlockWriter {
  public:
    // Starts a block. Its events are ignored if the model's dump has all the blocks that it wants.
    void begin(Model *block_model, const char *name) {
        finish();
        if (!claim_place_in_dump(block_model, name)) {
            return;
        }
        vtables_position = align_to_8(vector_size(strlen(name)));
        if (grow(vtables_position + sizeof(EventVtables))) {
            model = block_model;
            write_vector(bytes, name, strlen(name));
            write_event_vtables(vtables());
        }
    }

    void add_event(const EventRun &run) {
        if (!model) {
            return;
        }
        const EventKey &key = run.event->key;
        size_t name_length = strlen(key.name);
        size_t position = size;
        size_t name_position = position + sizeof(EventTables);
        size_t metadata_position = name_position + room_for_vector(name_length);
        if (!grow(metadata_position + room_for_vector(run.metadata_size) - position)) {
            return;
        }
        EventFields fields;
        fields.name_kind = name_kind_of(key);
        fields.name = put_vector(name_position, key.name, name_length);
        fields.metadata = put_vector(metadata_position, run.metadata, run.metadata_size);
        fields.chain = key.chain;
        fields.instruction = key.instruction;
        fields.delegate_id = key.delegate_id;
        fields.start = run.start;
        fields.end = run.end;
        const EventTables *previous = event_count ? event_at(last_event_position) : nullptr;
        write_event(event_at(position), fields, vtables(), previous);
        last_event_position = position;
        event_count++;
    }

    // Writes the block out, if it has events. The child of a fork leaves that to its parent.
    void finish() {
        if (model && event_count && model->generation == core->generation()) {
            int saved_errno = errno;
            if (prepend_run_table()) {
                append_run(model, bytes, size);
            }
            errno = saved_errno;
        }
        free(bytes);
        *this = BlockWriter();
    }

  private:
    Model *model = nullptr; // null unless this block goes into the dump
    uint8_t *bytes = nullptr;
    size_t size = 0;
    size_t capacity = 0;
    uint32_t event_count = 0;
    // These are positions and not pointers, because the buffer moves as it grows.
    size_t vtables_position = 0;
    size_t last_event_position = 0;

    EventVtables *vtables() const {
        return (EventVtables *)(bytes + vtables_position);
    }

    EventTables *event_at(size_t position) const {
        return (EventTables *)(bytes + position);
    }

    // Adds `more` zeros at the end. Returns false if memory has run out.
    bool grow(size_t more) {
        if (size + more > capacity) {
            size_t new_capacity = 2 * (size + more);
            auto *larger = (uint8_t *)realloc(bytes, new_capacity);
            if (!larger) {
                return false;
            }
            bytes = larger;
            capacity = new_capacity;
        }
        memset(bytes + size, 0, more);
        size += more;
        return true;
    }

    // Writes a vector and returns it, or returns null for an empty one.
    const uint8_t *put_vector(size_t position, const void *data, size_t length) {
        if (length == 0) {
            return nullptr;
        }
        write_vector(bytes + position, data, length);
        return bytes + position;
    }

    // Moves everything up, which keeps its offsets right, and writes the RunTable in front.
    bool prepend_run_table() {
        size_t old_size = size;
        size_t shift = align_to_8(run_size(event_count));
        if (old_size >= INT32_MAX || !grow(shift)) { // its 32-bit offsets must not have overflowed
            return false;
        }
        memmove(bytes + shift, bytes, old_size);
        memset(bytes, 0, shift);
        const uint8_t *name = bytes + shift;
        write_run((RunTable *)bytes, name, event_at(shift + last_event_position), event_count);
        return true;
    }
};

} // namespace
