/* The runtime of the example module. phases.py reads the records that it stores. */
#include "core/instrument_core.h"

#define MODULE_NAME "phases"
#define MOST_KEPT_COUNTERS 2 /* so few that the tests also reach the other kind of record */

/* The bytes that were sent from one call path. */
typedef struct {
    InstrumentPlace place;
    uint64_t bytes;
} Counter;

/* Each thread has its own, so that none needs a lock. They point into the profile file. */
static __thread struct {
    uint32_t generation;
    size_t count;
    Counter *counters[MOST_KEPT_COUNTERS];
} kept;

/* Times `body` as a frame of its own, and stores a record about the call. */
__attribute__((weak)) void run_phase(const char *name, void (*body)(void)) {
    const InstrumentCore *core = instrument_core();
    if (!core) {
        body();
        return;
    }
    InstrumentFrame *frame = core->define_frame("phase", name);
    const char record[] = {(char)core->version, 0, (char)core->gate("PHASE_GATE")};
    core->enter(frame, &frame);
    body();
    core->leave(frame);
    core->append_record(MODULE_NAME, record, sizeof(record));
}

/* Returns this thread's counter for a place, or null if there is no room for another. */
static Counter *counter_for(const InstrumentCore *core, InstrumentPlace place) {
    if (kept.generation != core->generation()) { /* after a fork, they are the parent's */
        kept.generation = core->generation();
        kept.count = 0;
    }
    for (size_t index = 0; index < kept.count; index++) {
        if (kept.counters[index]->place.node == place.node) {
            return kept.counters[index];
        }
    }
    if (kept.count == MOST_KEPT_COUNTERS) {
        return NULL;
    }
    Counter *counter = core->keep_record(MODULE_NAME, sizeof(Counter));
    if (counter) {
        counter->place = place;
        kept.counters[kept.count++] = counter;
    }
    return counter;
}

/* Adds to the metric sent_bytes, on the current call path. */
__attribute__((weak)) void note_sent(size_t bytes) {
    const InstrumentCore *core = instrument_core();
    if (!core) {
        return;
    }
    const InstrumentPlace place = core->locate(&core);
    Counter *counter = counter_for(core, place);
    if (counter) {
        counter->bytes += bytes;
    } else {
        const Counter once = {place, bytes};
        core->append_record(MODULE_NAME, &once, sizeof(once));
    }
}
