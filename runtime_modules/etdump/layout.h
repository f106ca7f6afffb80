// The layout of an ETDump, which is ExecuTorch's file format for profiles. The tracer on a host
// (dump.cpp) and the one on a board (board/dump.cpp) both write it through this file. They decide
// only where in their buffers each part goes. Nothing here allocates or calls a library.
//
// An ETDump is a flatbuffer, with the schema devtools/etdump/etdump_schema_flatcc.fbs in
// ExecuTorch. We write this much of it:
//
//     ETDump -> run_data: [RunData] -> events: [Event] -> profile_event: ProfileEvent
//
// Three rules of flatbuffers explain the structures below:
// - A table starts with the signed distance back to its vtable, which may lie on either side.
// - A vtable is 16-bit numbers: its own size, the table's size, and then for each field of the
//   schema its position in the table, or 0 if it is absent.
// - Any other offset is the distance from itself to its target, and must point forward. So a run
//   comes before its events, and an event comes before its name and its metadata.
//
// Each part must start at a multiple of 8 bytes, apart from a RunTable, for which 4 is enough.
#pragma once

#include <stddef.h>
#include <stdint.h>

namespace {

// The file that includes this one defines it, because a board must not call memcpy.
void copy_bytes(void *to, const void *from, size_t size);

using Offset = uint32_t;

constexpr size_t align_to_8(size_t size) {
    return (size + 7) & ~(size_t)7;
}

// Returns the value for `field` that makes it point at `target`, or 0 if there is no target.
inline Offset offset_to(const void *target, const void *field) {
    return target ? (Offset)((const char *)target - (const char *)field) : 0;
}

// Returns the value for a table's first field that makes it point at `vtable`.
inline int32_t offset_to_vtable(const void *vtable, const int32_t *field) {
    return (int32_t)((const char *)field - (const char *)vtable);
}

// Strings and metadata are both vectors of bytes: a 32-bit length, the bytes, and then a zero,
// which only a string needs.

constexpr size_t vector_size(size_t length) {
    return sizeof(uint32_t) + length + 1;
}

inline void write_vector(uint8_t *vector, const void *data, size_t length) {
    *(uint32_t *)vector = (uint32_t)length;
    copy_bytes(vector + sizeof(uint32_t), data, length);
    vector[sizeof(uint32_t) + length] = 0;
}

inline const char *vector_text(const uint8_t *vector) {
    return (const char *)vector + sizeof(uint32_t);
}

// An Event table, and the ProfileEvent table that it points to.
struct EventTables {
    int32_t to_vtable;
    Offset to_profile; // until write_run(), the distance to the run's previous event instead

    struct Profile {
        int32_t to_vtable;
        Offset to_name; // the vtable says whether this is `name` or `delegate_debug_id_str`
        int32_t chain;
        int32_t instruction;
        int32_t delegate_id;
        Offset to_metadata;
        uint64_t start;
        uint64_t end;
    } profile;
};

// An event has a name from ExecuTorch's runtime, or one from a delegate, or only a number.
enum NameKind { NO_NAME, RUNTIME_NAME, DELEGATE_NAME, NAME_KIND_COUNT };

// The vtable of a ProfileEvent. Its fields have the schema's names, in the schema's order.
struct ProfileVtable {
    using Table = EventTables::Profile;

    uint16_t vtable_size = sizeof(ProfileVtable);
    uint16_t table_size = sizeof(Table);
    uint16_t name = 0;
    uint16_t chain_index = offsetof(Table, chain);
    uint16_t instruction_id = offsetof(Table, instruction);
    uint16_t delegate_debug_id_int = offsetof(Table, delegate_id);
    uint16_t delegate_debug_id_str = 0;
    uint16_t delegate_debug_metadata = 0;
    uint16_t start_time = offsetof(Table, start);
    uint16_t end_time = offsetof(Table, end);

    constexpr ProfileVtable(NameKind name_kind, bool has_metadata) {
        if (name_kind == RUNTIME_NAME) {
            name = offsetof(Table, to_name);
        } else if (name_kind == DELEGATE_NAME) {
            delegate_debug_id_str = offsetof(Table, to_name);
        }
        if (has_metadata) {
            delegate_debug_metadata = offsetof(Table, to_metadata);
        }
    }
};

// Every vtable that an event can need. All the events of a run share one copy.
struct EventVtables {
    // An Event's first field is `profile_event`. The fourth number is padding.
    uint16_t event[4] = {3 * sizeof(uint16_t), offsetof(EventTables, profile),
                         offsetof(EventTables, to_profile), 0};
    ProfileVtable profile[NAME_KIND_COUNT][2] = {
        {{NO_NAME, false}, {NO_NAME, true}},
        {{RUNTIME_NAME, false}, {RUNTIME_NAME, true}},
        {{DELEGATE_NAME, false}, {DELEGATE_NAME, true}},
    };
};

inline void write_event_vtables(EventVtables *vtables) {
    static constexpr EventVtables CONTENT;
    copy_bytes(vtables, &CONTENT, sizeof(CONTENT));
}

// What write_event() is told. The pointers are to vectors that lie after the event.
struct EventFields {
    NameKind name_kind;
    const uint8_t *name;     // null for NO_NAME
    const uint8_t *metadata; // null if there is none
    int32_t chain;
    int32_t instruction;
    int32_t delegate_id;
    uint64_t start;
    uint64_t end;
};

// Writes an event. `previous` is the one before it in the same run, or null. The events stay linked
// in that way, without any other memory, until write_run() lists them.
inline void write_event(EventTables *event, const EventFields &fields, const EventVtables *vtables,
                        const EventTables *previous) {
    event->to_vtable = offset_to_vtable(vtables->event, &event->to_vtable);
    event->to_profile = offset_to(previous, event);

    EventTables::Profile &profile = event->profile;
    const ProfileVtable *vtable = &vtables->profile[fields.name_kind][fields.metadata != nullptr];
    profile.to_vtable = offset_to_vtable(vtable, &profile.to_vtable);
    profile.to_name = offset_to(fields.name, &profile.to_name);
    profile.chain = fields.chain;
    profile.instruction = fields.instruction;
    profile.delegate_id = fields.delegate_id;
    profile.to_metadata = offset_to(fields.metadata, &profile.to_metadata);
    profile.start = fields.start;
    profile.end = fields.end;
}

// A RunData table, after its vtable. The offset of each of its events follows it.
struct RunTable {
    // Its fields are `name`, `bundled_input_index`, `allocators` and `events`.
    uint16_t vtable[6] = {sizeof(vtable), 12, 4, 0, 0, 8};
    int32_t to_vtable = sizeof(vtable);
    Offset to_name = 0;
    Offset to_events = sizeof(Offset); // a vector, which starts with its length in the next field
    uint32_t event_count = 0;
};

// Returns the size of a RunTable with the offsets that follow it.
constexpr size_t run_size(uint32_t event_count) {
    return sizeof(RunTable) + event_count * sizeof(Offset);
}

// Writes a run, and lists its events, of which `last_event` is the latest.
inline void write_run(RunTable *run, const uint8_t *name, EventTables *last_event,
                      uint32_t event_count) {
    static constexpr RunTable EMPTY;
    copy_bytes(run, &EMPTY, sizeof(EMPTY));
    run->to_name = offset_to(name, &run->to_name);
    run->event_count = event_count;

    Offset *offsets = (Offset *)(run + 1);
    char *next = (char *)last_event;
    for (uint32_t index = event_count; index-- > 0;) {
        EventTables *event = (EventTables *)next;
        next += (int32_t)event->to_profile; // a host's previous event lies before this one
        event->to_profile = sizeof(Offset); // the ProfileEvent comes directly after this field
        offsets[index] = (Offset)((char *)event - (char *)&offsets[index]);
    }
}

// The start of a dump, with the ETDump table after its vtable. The offset of each run follows it.
struct DumpHeader {
    uint32_t size = 0; // of all that follows this field
    Offset to_table = sizeof(Offset) + sizeof(identifier) + sizeof(vtable);
    char identifier[4] = {'E', 'D', '0', '0'};
    // Its fields are `version` and `run_data`.
    uint16_t vtable[4] = {sizeof(vtable), 8, 0, 4};
    int32_t to_vtable = sizeof(vtable);
    Offset to_runs = sizeof(Offset); // a vector, which starts with its length in the next field
    uint32_t run_count = 0;
};

// Returns the size of a DumpHeader with the offsets that follow it. That is also the position in
// the dump of the next run's offset.
constexpr size_t header_size(uint32_t run_count) {
    return sizeof(DumpHeader) + run_count * sizeof(Offset);
}

// Returns the offset of run number `index`, whose RunTable is at `position` in the dump.
constexpr Offset offset_of_run(uint32_t index, size_t position) {
    return (Offset)(position + offsetof(RunTable, to_vtable) - header_size(index));
}

// Writes the header of a dump that is `dump_size` bytes long in all.
inline void write_header(DumpHeader *header, size_t dump_size, uint32_t run_count) {
    static constexpr DumpHeader EMPTY;
    copy_bytes(header, &EMPTY, sizeof(EMPTY));
    header->size = (uint32_t)(dump_size - sizeof(header->size));
    header->run_count = run_count;
}

} // namespace
