// Gets the time of each operator from Arm's emulation layer, which runs data graphs on a plain GPU.
//
// The emulation takes a sample for each run of each operator. A query returns every sample so far
// as JSON, and waits for the whole device to be idle first. So queries are made ever more rarely,
// and only when no queue has work or is in use by another thread.
#include <dlfcn.h>

#include "layer.h"

namespace instrument {

// The pipeline property, of the emulation's own, that holds the samples.
constexpr auto EMULATION_PROFILE = VkDataGraphPipelinePropertyARM(0x7FFFFFFE);
// After a query, the next waits until a segment has run this many times as often.
constexpr uint64_t GROWTH_BETWEEN_QUERIES = 8;
constexpr size_t MAX_BYTES_PER_SAMPLE = 400;

// Switches on the emulation's profiling, unless the user has set it off. Returns whether the
// emulation is loaded and will profile. Call this before the device is made.
bool ask_emulation_to_profile() {
    void *library = dlopen("libVkLayer_Graph.so", RTLD_LAZY | RTLD_NOLOAD);
    if (!library) {
        return false;
    }
    dlclose(library);
    setenv("VMEL_GRAPH_PROFILING", "1", /*overwrite=*/0);
    return core->gate("VMEL_GRAPH_PROFILING");
}

// Returns where the value of the next JSON member of a name starts, after its opening quote if it
// has one. Returns null if there is no such member, or if `text` is null.
const char *next_json_value(const char *text, const char *quoted_name) {
    const char *name = text ? strstr(text, quoted_name) : nullptr;
    if (!name) {
        return nullptr;
    }
    const char *after_name = name + strlen(quoted_name);
    return after_name + strspn(after_name, ": \"");
}

uint64_t parse_number(const char *text) {
    return strtoull(text, nullptr, 10);
}

// The samples of one operator, added up.
struct OperatorSum {
    char name[sizeof(OperatorRecord::name)] = {};
    uint64_t runs = 0;
    double ticks = 0;
};

// Adds up the samples in the emulation's JSON, by the operator's index. Samples from before the
// timestamp `since` are left out: they are of a destroyed pipeline that had the same handle.
std::map<uint64_t, OperatorSum> sum_samples(const char *text, uint64_t since) {
    std::map<uint64_t, OperatorSum> sums;
    while (true) {
        const char *index = next_json_value(text, "\"pipeline_index\"");
        const char *name = next_json_value(index, "\"operator_name\"");
        const char *start = next_json_value(name, "\"cycle_count_before\"");
        const char *ticks = next_json_value(start, "\"cycle_count_delta\"");
        if (!ticks) {
            return sums;
        }
        if (parse_number(start) >= since) {
            OperatorSum &sum = sums[parse_number(index)];
            memcpy(sum.name, name, std::min(strcspn(name, "\""), sizeof(sum.name) - 1));
            sum.runs++;
            sum.ticks += (double)parse_number(ticks);
        }
        text = ticks;
    }
}

// Writes an operator's figures so far into its record, which is made the first time.
void save_operator(const Device &device, Segment &segment, uint64_t index, const OperatorSum &sum) {
    OperatorRecord *&record = segment.operators[index];
    if (!record) {
        record = new_record<OperatorRecord>(segment.record->segment);
    }
    if (!record) {
        return;
    }
    record->index = index;
    record->runs = sum.runs;
    record->total_time = sum.ticks * device.timestamp_period;
    memcpy(record->name, sum.name, sizeof(sum.name));
    set_tag(record, TAG_OPERATOR);
}

// Brings a segment's operators up to date, if it has new runs and the device can be asked now.
void update_operators(Device &device, Segment &segment) {
    bool is_busy = !device.submissions.empty() || device.idle_waiters > 0;
    if (!device.is_emulated || is_busy || segment.run_count <= segment.runs_at_last_query) {
        return;
    }
    segment.runs_at_last_query = segment.run_count;
    size_t likely_size = segment.operators.size() * (segment.run_count + 1) * MAX_BYTES_PER_SAMPLE;
    Property profile = query_property(device, segment.pipeline, EMULATION_PROFILE, likely_size);
    for (const auto &[index, sum] : sum_samples(profile.bytes.c_str(), segment.first_timestamp)) {
        save_operator(device, segment, index, sum);
    }
}

// Updates the operators of those segments that have run far more often since their last query.
void update_due_operators(Device &device) {
    for (auto &[pipeline, segment] : device.segments) {
        if (segment->run_count > segment->runs_at_last_query * GROWTH_BETWEEN_QUERIES) {
            update_operators(device, *segment);
        }
    }
}

// Updates the operators of every segment, for when there will be no later chance.
void update_all_operators(Device &device) {
    for (auto &[pipeline, segment] : device.segments) {
        update_operators(device, *segment);
    }
}

} // namespace instrument
