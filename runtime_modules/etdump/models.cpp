// Models and their events, whose figures stay in the profile file and so take a fixed room.
#include "etdump.h"

namespace {

const InstrumentCore *core;
Model *models;

uint64_t mix(uint64_t hash, uint64_t value) {
    hash = (hash ^ value) * 0x9e3779b97f4a7c15;
    return hash ^ hash >> 32;
}

uint64_t mix_text(uint64_t hash, const char *text) {
    while (*text) {
        hash = mix(hash, (unsigned char)*text++);
    }
    return hash;
}

uint32_t runs_to_dump() {
    uint32_t runs = core->number("INSTRUMENT_ETDUMP_RUNS", INSTRUMENT_ETDUMP_RUNS);
    return runs > 1000000 ? INSTRUMENT_ETDUMP_RUNS : runs;
}

// `names` is as in a ModelRecord. A forked child gets models of its own. Null if memory ran out.
Model *model_for(uint64_t id, const char *names, size_t names_size) {
    Locked locked;
    Model *model = models;
    while (model && (model->id != id || model->generation != core->generation())) {
        model = model->next;
    }
    if (model || !(model = (Model *)calloc(1, sizeof(Model) + names_size))) {
        return model;
    }
    model->record = (ModelRecord *)core->keep_record(MODULE, sizeof(ModelRecord) + names_size);
    if (!model->record) {
        free(model);
        return nullptr;
    }
    model->id = model->record->id = id;
    model->generation = core->generation();
    model->names = (char *)memcpy(model + 1, names, model->names_size = names_size);
    memcpy(model->record + 1, names, names_size);
    publish<uint32_t>(model->record->tag, 'M');
    model->blocks_wanted = runs_to_dump() ? runs_to_dump() + 1 : 0; // and the load
    model->next = models;
    return models = model;
}

void doubt(Model *model, Doubt reason) {
    __atomic_fetch_or(&model->record->doubts, reason, __ATOMIC_RELAXED);
}

bool is_event(const Event *event, const Key &key) {
    return event->key.instruction == key.instruction && event->key.chain == key.chain &&
           event->key.delegate_id == key.delegate_id && event->key.source == key.source &&
           strcmp(event->key.name, key.name) == 0;
}

Event *event_search(Event *event, const Key &key) {
    while (event && !is_event(event, key)) {
        event = event->next_in_bucket;
    }
    return event;
}

// Null at the limit, as for a delegate whose events have new names in every run.
Event *event_for(Model *model, const Key &key, bool is_in_tree) {
    uint64_t hash = mix_text(mix((uint64_t)key.instruction, (uint64_t)key.delegate_id), key.name);
    Event *&bucket = model->buckets[hash % EVENT_BUCKETS];
    Event *event = event_search(observe(bucket), key);
    if (event) {
        return event;
    }
    Locked locked;
    if ((event = event_search(bucket, key))) {
        return event;
    }
    size_t size = sizeof(Event) + strlen(key.name) + 1;
    if (model->event_count == MOST_EVENTS || !(event = (Event *)calloc(1, size))) {
        doubt(model, EVENTS_LOST);
        return nullptr;
    }
    event->key = key;
    event->key.name = strcpy((char *)(event + 1), key.name);
    event->number = model->event_count++;
    if (is_in_tree) {
        char name[48];
        snprintf(name, sizeof(name), "%llu %u", (unsigned long long)model->id, event->number);
        event->frame = core->define_frame(MODULE, name);
    }
    event->next_in_bucket = bucket;
    publish(bucket, event);
    return event;
}

struct Occurrence {
    Event *event;
    uint64_t start;
    uint64_t end;
    const void *metadata;
    size_t metadata_size;
};

void record_event(Model *model, const Occurrence &first) {
    Locked locked;
    const Key &key = first.event->key;
    size_t name_size = strlen(key.name);
    size_t kept = first.metadata_size <= LONGEST_METADATA ? first.metadata_size : 0;
    auto *record =
        first.event->record
            ? nullptr
            : (EventRecord *)core->keep_record(MODULE, sizeof(EventRecord) + name_size + kept);
    if (record) {
        record->number = first.event->number;
        record->model = model->id;
        record->chain = key.chain;
        record->instruction = key.instruction;
        record->delegate_id = key.delegate_id;
        record->source = key.source;
        record->name_size = (uint32_t)name_size;
        record->metadata_size = (uint32_t)kept;
        memcpy(record + 1, key.name, name_size);
        if (kept) {
            memcpy((char *)(record + 1) + name_size, first.metadata, kept);
        }
        publish<uint32_t>(record->tag, 'E');
        publish(first.event->record, record);
    }
}

void raise_to(uint64_t &place, uint64_t value) {
    uint64_t known = observe(place);
    while (known < value && !__atomic_compare_exchange_n(&place, &known, value, true,
                                                         __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
    }
}

void count(Model *model, const Occurrence &run) {
    if (!observe(run.event->record)) {
        record_event(model, run);
    }
    EventRecord *record = observe(run.event->record);
    if (!record) {
        return;
    }
    // An NPU's counter has 32 bits, and wraps around.
    uint64_t took = run.end - run.start + (run.end < run.start ? UINT32_MAX : 0);
    took = run.end < run.start && run.start > UINT32_MAX ? 0 : took;
    uint64_t earlier = __atomic_fetch_add(&record->runs, 1, __ATOMIC_RELAXED);
    if (!earlier) {
        record->first_start = run.start;
        record->first_end = run.end;
    }
    __atomic_fetch_add(&record->total, took, __ATOMIC_RELAXED);
    raise_to(record->least_inverted, ~took);
    raise_to(record->most, took);
    uint64_t place = earlier < SAMPLE_SIZE ? earlier : mix(mix(0, earlier), 0) % (earlier + 1);
    if (place < SAMPLE_SIZE) {
        record->sample[place] = (float)took;
    }
}

} // namespace
