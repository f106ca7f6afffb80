// Writes one run as a standard ETDump, in a static buffer.
//
// A flatbuffer's offsets point forward, so the buffer fills from its end. Dumps that could not be
// printed stay there, and the next goes before them.
#include <stddef.h>
#include <stdint.h>

#include "../../cortex_m/tracing.h"

namespace {

using Place = uint32_t; // in the buffer; 0 is none

constexpr int NAME_CAPACITY = 32;
constexpr uint32_t SIZE_STEP = 24; // whole in base64, and aligned

// After the flatbuffer, where other readers never look. instrument/cortex_m/dumps.py reads it.
struct Trailer {
    char mark[8];
    uint32_t hertz;
    uint32_t clock;
    char method[NAME_CAPACITY];
};

// A vtable is two sizes, and then where each field is, or 0.
struct Vtables {
    uint16_t event[4];
    uint16_t profile[6][10]; // by how it is named, and by whether it has metadata
};
enum Naming { BY_NUMBER, BY_RUNTIME, BY_DELEGATE };

// An Event, and the ProfileEvent in it.
struct EventTables {
    int32_t to_vtable;
    uint32_t to_profile; // until the run ends: the place of the event before
    int32_t to_profile_vtable;
    uint32_t to_name;
    int32_t chain;
    int32_t instruction;
    int32_t delegate_id;
    uint32_t to_metadata;
    uint64_t start;
    uint64_t end;
};

// The ETDump table and its one RunData, which the events' offsets follow.
struct Head {
    uint32_t size; // of all that follows
    uint32_t root;
    char identifier[4];
    uint16_t vtable[4];
    int32_t to_vtable;
    uint32_t to_runs;
    uint32_t run_count;
    uint32_t to_run;
    uint16_t run_vtable[6];
    int32_t to_run_vtable;
    uint32_t to_name;
    uint32_t to_events;
    uint32_t event_count;
};

constexpr Head HEAD = {0,
                       offsetof(Head, to_vtable) - offsetof(Head, root),
                       {'E', 'D', '0', '0'},
                       {8, 8, 0, 4},
                       sizeof(Head::vtable),
                       4,
                       1,
                       offsetof(Head, to_run_vtable) - offsetof(Head, to_run),
                       {12, 12, 4, 0, 0, 8},
                       sizeof(Head::run_vtable),
                       0,
                       4,
                       0};

#define PROFILE_VTABLES(name, delegate_name)                                                       \
    {20, 40, name, 8, 12, 16, delegate_name, 0, 24, 32},                                           \
        {20, 40, name, 8, 12, 16, delegate_name, 20, 24, 32}
constexpr Vtables VTABLES = {{6, 8, 4, 0},
                             {PROFILE_VTABLES(0, 0), PROFILE_VTABLES(4, 0), PROFILE_VTABLES(0, 4)}};

struct Occurrence {
    Naming naming;
    Place name;
    int32_t chain, instruction, delegate_id;
    uint64_t start, end;
    const void *metadata;
    size_t metadata_size;
};

alignas(8) uint8_t buffer[INSTRUMENT_ETDUMP_MEMORY];

// The program's own string functions may have hooks, which would count these calls.
void copy(void *to, const void *from, size_t size) {
    for (size_t i = 0; i < size; i++) {
        ((volatile char *)to)[i] = ((const char *)from)[i];
    }
}

bool is_same(const char *one, const char *other) {
    for (; *one && *one == *other; one++, other++) {
    }
    return *one == *other;
}

class Dump {
  public:
    bool begin(const char *block, const char *method) {
        if (instrument_dumps_have_left()) {
            used = printed = 0;
        }
        used_before = used;
        last = event_count = 0;
        for (volatile Place &name : names) {
            name = 0;
        }
        constexpr size_t least = 512; // these tables, two names, the head and the method's event
        if (used + least > sizeof(buffer)) {
            instrument_doubt(EVENTS_LOST);
            return false;
        }
        static constexpr Trailer TRAILER = {
            {'I', 'C', 'M', '1', 'D', 'U', 'M', 'P'}, INSTRUMENT_HERTZ, INSTRUMENT_CLOCK, ""};
        Trailer *trailer = (Trailer *)(buffer + put(&TRAILER, sizeof(TRAILER)));
        copy(trailer->method, method, NAME_CAPACITY);
        vtables = put(&VTABLES, sizeof(VTABLES));
        run_name = text(block);
        return true;
    }

    // Names come again and again, so the latest are shared.
    Place text(const char *name) {
        uint32_t size = 0, hash = 0;
        for (; name[size]; size++) {
            hash = hash * 31 + (uint8_t)name[size];
        }
        Place &known = names[hash % NAME_COUNT];
        if (!known || !is_same((const char *)buffer + known + sizeof(size), name)) {
            known = vector(name, size);
        }
        return known;
    }

    void add(const Occurrence &run, bool is_last) {
        Place metadata =
            run.metadata && run.metadata_size ? vector(run.metadata, run.metadata_size) : 0;
        if ((run.naming != BY_NUMBER && !run.name) || !(is_last || has_room(sizeof(EventTables)))) {
            return;
        }
        Place at = take(sizeof(EventTables));
        EventTables &tables = *(EventTables *)(buffer + at);
        Place vtable = vtables + offsetof(Vtables, profile) +
                       sizeof(VTABLES.profile[0]) * (2 * run.naming + (metadata != 0));
        tables.to_vtable = (int32_t)(at - vtables);
        tables.to_profile = last;
        tables.to_profile_vtable =
            (int32_t)(at + offsetof(EventTables, to_profile_vtable) - vtable);
        tables.to_name = run.name - (at + offsetof(EventTables, to_name));
        tables.chain = run.chain;
        tables.instruction = run.instruction;
        tables.delegate_id = run.delegate_id;
        tables.to_metadata = metadata - (at + offsetof(EventTables, to_metadata));
        tables.start = run.start;
        tables.end = run.end;
        last = at;
        event_count++;
    }

    void finish() {
        size_t size = used - used_before + sizeof(Head) + sizeof(Place) * event_count, padded = 0;
        while (padded < size) { // an M0 cannot divide
            padded += SIZE_STEP;
            __asm__("" : "+r"(padded));
        }
        Place at = take(padded - (used - used_before));
        Head &head = *(Head *)(buffer + at);
        copy(&head, &HEAD, sizeof(head));
        head.size = padded - sizeof(head.size);
        head.to_name = run_name - (at + offsetof(Head, to_name));
        head.event_count = event_count;
        for (Place slot = at + sizeof(Head) + sizeof(Place) * event_count; last;) {
            EventTables &tables = *(EventTables *)(buffer + last);
            slot -= sizeof(Place);
            *(uint32_t *)(buffer + slot) = last - slot;
            last = tables.to_profile;
            tables.to_profile = sizeof(tables.to_profile);
        }
        printed = instrument_dumps_have_left() ? used_before : printed; // as with a snapshot
        instrument_send_dumps(buffer + at, used - printed);
    }

  private:
    static constexpr int NAME_COUNT = 32;

    uint32_t used, used_before, printed, event_count;
    Place vtables, run_name, last, names[NAME_COUNT];

    Place take(size_t size) {
        used += (size + 7) & ~7u;
        return sizeof(buffer) - used;
    }

    Place put(const void *data, size_t size) {
        Place at = take(size);
        copy(buffer + at, data, size);
        return at;
    }

    // Beside what finish() and the method's own event will need.
    bool has_room(size_t size) const {
        size_t kept =
            sizeof(EventTables) + sizeof(Head) + sizeof(Place) * (event_count + 2) + 2 * SIZE_STEP;
        bool fits = size < sizeof(buffer) && used + size + kept <= sizeof(buffer);
        if (!fits) {
            instrument_doubt(EVENTS_LOST);
        }
        return fits;
    }

    // With a zero after it, as a string has.
    Place vector(const void *data, size_t size) {
        if (!has_room(sizeof(uint32_t) + size + 1)) {
            return 0;
        }
        Place at = take(sizeof(uint32_t) + size + 1);
        *(uint32_t *)(buffer + at) = size;
        copy(buffer + at + sizeof(uint32_t), data, size);
        buffer[at + sizeof(uint32_t) + size] = 0;
        return at;
    }
};

Dump dump;

} // namespace
