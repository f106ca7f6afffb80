// Writes each run of a method as an ETDump of its own, in a static buffer, and hands it to the
// Cortex-M runtime to print. ../layout.h has the format.
//
// A flatbuffer's offsets point forward, and the header is written last. So the buffer fills from
// its end toward its start, and a finished dump reads:
//
//     header, run, padding, events and their names (latest first), vtables, trailer
//
// Dumps that could not be printed stay in the buffer, and the next one goes in front of them.
#include "../../cortex_m/tracing.h"
#include "../layout.h"

namespace {

// An index into the buffer. Zero means none.
using Position = uint32_t;

constexpr int METHOD_NAME_CAPACITY = 32;
// A dump's size is a multiple of this, so that it stays aligned and its base64 needs no padding.
constexpr uint32_t DUMP_SIZE_STEP = 24;
// The room that a dump needs at least: for its fixed parts, two names and the method's own event.
constexpr size_t SMALLEST_DUMP = 512;

// What a standard ETDump has no field for. It comes after the flatbuffer, where other readers never
// look. Ours is in instrument/platforms/cortex_m/.
struct Trailer {
    char mark[8];
    uint32_t hertz;
    uint32_t clock;
    char method[METHOD_NAME_CAPACITY];
};

// One run of an event, as the tracer reports it.
struct EventRun {
    NameKind name_kind;
    Position name; // from add_name(); not used for NO_NAME
    int32_t chain;
    int32_t instruction;
    int32_t delegate_id;
    uint64_t start;
    uint64_t end;
    const void *metadata;
    size_t metadata_size;
};

alignas(8) uint8_t buffer[INSTRUMENT_ETDUMP_MEMORY];

// These two stand in for memcpy and strcmp. The program's own may have hooks, which would count our
// calls. The `volatile` keeps the compiler from turning the loop back into a call of memcpy.
void copy_bytes(void *to, const void *from, size_t size) {
    for (size_t i = 0; i < size; i++) {
        ((volatile char *)to)[i] = ((const char *)from)[i];
    }
}

bool is_same_text(const char *one, const char *other) {
    while (*one && *one == *other) {
        one++;
        other++;
    }
    return *one == *other;
}

// Writes one dump at a time: begin(), then add_name() and add_event() for each event, and finish().
// It has no constructor, because firmware need not run them.
class DumpWriter {
  public:
    // Starts a dump. Returns false, with a warning, if the buffer has no room for one.
    bool begin(const char *run_name_text, const char *method) {
        if (instrument_dumps_were_sent()) {
            used = 0;
            printed = 0;
        }
        used_by_earlier_dumps = used;
        last_event = nullptr;
        event_count = 0;
        for (volatile Position &name : recent_names) { // volatile, or this would call memset
            name = 0;
        }
        if (used + SMALLEST_DUMP > sizeof(buffer)) {
            instrument_warn(WARNING_EVENTS_LOST);
            return false;
        }
        add_trailer(method);
        vtables = (EventVtables *)allocate(sizeof(EventVtables));
        write_event_vtables(vtables);
        run_name = add_name(run_name_text);
        return true;
    }

    // Stores a name, and returns its position, or 0 if the buffer is full. The same names come
    // again and again, so a recent copy is shared.
    Position add_name(const char *name) {
        uint32_t length = 0;
        uint32_t hash = 0;
        for (; name[length]; length++) {
            hash = hash * 31 + (uint8_t)name[length];
        }
        Position &recent = recent_names[hash % RECENT_NAME_COUNT];
        if (!recent || !is_same_text(vector_text(buffer + recent), name)) {
            uint8_t *vector = add_vector(name, length);
            recent = vector ? vector - buffer : 0;
        }
        return recent;
    }

    // Stores an event, if there is room. There always is for the method's own, which is the last.
    void add_event(const EventRun &run, bool is_last) {
        const uint8_t *metadata = nullptr;
        if (run.metadata && run.metadata_size) {
            metadata = add_vector(run.metadata, run.metadata_size);
        }
        const uint8_t *name = nullptr;
        if (run.name_kind != NO_NAME) {
            if (!run.name) {
                return; // there was no room for its name
            }
            name = buffer + run.name;
        }
        if (!is_last && !check_room(sizeof(EventTables))) {
            return;
        }
        auto *event = (EventTables *)allocate(sizeof(EventTables));
        EventFields fields = {run.name_kind,   name,      metadata, run.chain, run.instruction,
                              run.delegate_id, run.start, run.end};
        write_event(event, fields, vtables, last_event);
        last_event = event;
        event_count++;
    }

    // Puts the header and the run in front of the events, and sends the dump.
    void finish() {
        constexpr size_t run_position = header_size(1);
        size_t size_so_far = used - used_by_earlier_dumps;
        size_t size = round_up_to_step(run_position + run_size(event_count) + size_so_far);
        uint8_t *dump = allocate(size - size_so_far);
        write_header((DumpHeader *)dump, size, 1);
        *(Offset *)(dump + header_size(0)) = offset_of_run(0, run_position);
        write_run((RunTable *)(dump + run_position), buffer + run_name, last_event, event_count);

        if (instrument_dumps_were_sent()) { // a snapshot may have printed them during this run
            printed = used_by_earlier_dumps;
        }
        instrument_send_dumps(dump, used - printed);
    }

  private:
    static constexpr int RECENT_NAME_COUNT = 32;

    // These are numbers of bytes at the end of the buffer.
    uint32_t used;
    uint32_t used_by_earlier_dumps;
    uint32_t printed;

    uint32_t event_count;
    EventVtables *vtables;
    EventTables *last_event;
    Position run_name;
    Position recent_names[RECENT_NAME_COUNT]; // by their hashes

    // An M0 cannot divide, so this counts. The empty assembly keeps the compiler from turning the
    // loop back into a division, which would need libgcc.
    static size_t round_up_to_step(size_t size) {
        size_t rounded = 0;
        while (rounded < size) {
            rounded += DUMP_SIZE_STEP;
            __asm__("" : "+r"(rounded));
        }
        return rounded;
    }

    // Takes `size` bytes in front of those in use. The caller must know that they fit.
    uint8_t *allocate(size_t size) {
        used += align_to_8(size);
        return buffer + sizeof(buffer) - used;
    }

    // Returns whether `size` more bytes fit, and warns if they do not. It leaves room for the
    // method's own event, and for all that finish() adds.
    bool check_room(size_t size) const {
        size_t reserved =
            sizeof(EventTables) + header_size(1) + run_size(event_count + 2) + 2 * DUMP_SIZE_STEP;
        bool fits = size < sizeof(buffer) && used + size + reserved <= sizeof(buffer);
        if (!fits) {
            instrument_warn(WARNING_EVENTS_LOST);
        }
        return fits;
    }

    // Returns null if the buffer is full.
    uint8_t *add_vector(const void *data, size_t length) {
        if (!check_room(vector_size(length))) {
            return nullptr;
        }
        uint8_t *vector = allocate(vector_size(length));
        write_vector(vector, data, length);
        return vector;
    }

    void add_trailer(const char *method) {
        static constexpr Trailer UNNAMED = {
            {'I', 'C', 'M', '1', 'D', 'U', 'M', 'P'}, INSTRUMENT_HERTZ, INSTRUMENT_CLOCK, ""};
        auto *trailer = (Trailer *)allocate(sizeof(Trailer));
        copy_bytes(trailer, &UNNAMED, sizeof(UNNAMED));
        copy_bytes(trailer->method, method, METHOD_NAME_CAPACITY);
    }
};

DumpWriter dump_writer;

} // namespace
