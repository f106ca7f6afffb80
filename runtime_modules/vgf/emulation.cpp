// Per-operator times from Arm's emulation layer.
//
// It lists every sample so far as JSON, and waits for the whole device to do so. So it is asked
// ever more rarely, and only when no queue has work or is in another thread's hands.
#include <dlfcn.h>

#include "layer.h"

namespace instrument {

constexpr auto EMULATION_PROFILE = VkDataGraphPipelinePropertyARM(0x7FFFFFFE);
constexpr uint64_t GROWTH_BETWEEN_QUERIES = 8;
constexpr size_t MOST_BYTES_A_SAMPLE = 400;

// Before its device is made. A value that the user set stays.
bool ask_emulation_to_profile() {
    void *library = dlopen("libVkLayer_Graph.so", RTLD_LAZY | RTLD_NOLOAD);
    if (!library) {
        return false;
    }
    dlclose(library);
    setenv("VMEL_GRAPH_PROFILING", "1", 0);
    return core->gate("VMEL_GRAPH_PROFILING");
}

// Of the next member of that name, or null.
const char *json_value(const char *text, const char *quoted_name) {
    const char *place = text ? strstr(text, quoted_name) : nullptr;
    place = place ? place + strlen(quoted_name) : nullptr;
    return place ? place + strspn(place, ": \"") : nullptr;
}

std::map<uint64_t, OperatorRecord> sum_samples(const char *text, uint64_t since) {
    std::map<uint64_t, OperatorRecord> sums;
    while (const char *index = json_value(text, "\"pipeline_index\"")) {
        const char *name = json_value(index, "\"operator_name\"");
        const char *start = json_value(name, "\"cycle_count_before\"");
        if (!(text = json_value(start, "\"cycle_count_delta\""))) {
            break;
        }
        // Earlier ones are of a destroyed pipeline that had the same handle.
        if (strtoull(start, nullptr, 10) >= since) {
            OperatorRecord &sum = sums[strtoull(index, nullptr, 10)];
            memcpy(sum.name, name, std::min(strcspn(name, "\""), sizeof(sum.name) - 1));
            sum.runs++;
            sum.total += (double)strtoull(text, nullptr, 10);
        }
    }
    return sums;
}

void keep_operators(Device &device, Segment &segment, bool is_last_chance) {
    uint64_t known = segment.dispatches_explained;
    if (!device.is_emulated || !device.submissions.empty() || device.idle_waiters ||
        segment.dispatches <= (is_last_chance ? known : known * GROWTH_BETWEEN_QUERIES)) {
        return;
    }
    segment.dispatches_explained = segment.dispatches;
    size_t likely_size = segment.operators.size() * (segment.dispatches + 1) * MOST_BYTES_A_SAMPLE;
    Property profile = query_property(device, segment.pipeline, EMULATION_PROFILE, likely_size);
    for (const auto &[index, sum] : sum_samples(profile.bytes.c_str(), segment.first_timestamp)) {
        OperatorRecord *&record = segment.operators[index];
        if (record || (record = new_record<OperatorRecord>(segment.record->segment))) {
            record->index = index;
            record->runs = sum.runs;
            record->total = sum.total * device.timestamp_period;
            memcpy(record->name, sum.name, sizeof(sum.name));
            publish(record, 'O');
        }
    }
}

} // namespace instrument
