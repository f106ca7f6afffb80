// Keeps the statistics of each event in its record in the profile file. A record has a fixed size,
// however many runs there are, and any number of threads may update it at once.
#include "etdump.h"

namespace {

// Gives an event its record, unless it has one. It stays without one if the file cannot grow.
void record_event(Model *model, const EventRun &first_run) {
    Lock lock;
    Event *event = first_run.event;
    if (event->record) {
        return;
    }
    const EventKey &key = event->key;
    size_t name_size = strlen(key.name);
    size_t metadata_size = first_run.metadata_size;
    if (metadata_size > MAX_METADATA_SIZE) {
        metadata_size = 0;
    }
    auto *record =
        (EventRecord *)core->keep_record(MODULE, sizeof(EventRecord) + name_size + metadata_size);
    if (!record) {
        return;
    }
    record->number = event->number;
    record->model = model->id;
    record->chain = key.chain;
    record->instruction = key.instruction;
    record->delegate_id = key.delegate_id;
    record->source = key.source;
    record->name_size = (uint32_t)name_size;
    record->metadata_size = (uint32_t)metadata_size;
    char *name = (char *)(record + 1);
    memcpy(name, key.name, name_size);
    if (metadata_size) {
        memcpy(name + name_size, first_run.metadata, metadata_size);
    }
    store_release(record->tag, EVENT_TAG);
    store_release(event->record, record);
}

void atomic_max(uint64_t &place, uint64_t value) {
    uint64_t known = load_acquire(place);
    while (known < value) { // a failed exchange updates `known`
        if (__atomic_compare_exchange_n(&place, &known, value, true, __ATOMIC_RELAXED,
                                        __ATOMIC_RELAXED)) {
            return;
        }
    }
}

uint64_t duration_of(const EventRun &run) {
    if (run.end >= run.start) {
        return run.end - run.start;
    }
    if (run.start > UINT32_MAX) {
        return 0; // the times make no sense
    }
    return UINT32_MAX - run.start + run.end; // an NPU's counter has 32 bits, and has wrapped around
}

// This is reservoir sampling: every run so far has the same chance to be in the sample. A hash of
// the run's number stands in for a random number.
void add_to_sample(EventRecord *record, uint64_t earlier_runs, uint64_t duration) {
    uint64_t index = earlier_runs;
    if (earlier_runs >= SAMPLE_SIZE) {
        index = hash_add(hash_add(0, earlier_runs), 0) % (earlier_runs + 1);
    }
    if (index < SAMPLE_SIZE) {
        record->sample[index] = (float)duration;
    }
}

// Adds one run to its event's statistics.
void count_run(Model *model, const EventRun &run) {
    if (!load_acquire(run.event->record)) {
        record_event(model, run);
    }
    EventRecord *record = load_acquire(run.event->record);
    if (!record) {
        return;
    }
    uint64_t duration = duration_of(run);
    uint64_t earlier_runs = __atomic_fetch_add(&record->runs, 1, __ATOMIC_RELAXED);
    if (earlier_runs == 0) {
        record->first_start = run.start;
        record->first_end = run.end;
    }
    __atomic_fetch_add(&record->total, duration, __ATOMIC_RELAXED);
    atomic_max(record->min_inverted, ~duration);
    atomic_max(record->max, duration);
    add_to_sample(record, earlier_runs, duration);
}

} // namespace
