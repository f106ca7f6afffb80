// A pipeline's properties, and the blobs that the profile keeps under a budget.
#include "layer.h"

namespace instrument {

constexpr size_t LATEST_KEPT = 3;

struct Property {
    Outcome outcome;
    bool is_text = false;
    std::string bytes = {};
};

// With a `likely_size` that is enough, the driver has to make the property only once.
Property query_property(Device &device, VkPipeline pipeline, VkDataGraphPipelinePropertyARM name,
                        size_t likely_size = 0) {
    VkDataGraphPipelineInfoARM info = {VK_STRUCTURE_TYPE_DATA_GRAPH_PIPELINE_INFO_ARM, nullptr,
                                       pipeline};
    auto list = device.GetDataGraphPipelineAvailablePropertiesARM;
    uint32_t count = 0;
    VkResult result = list(device.handle, &info, &count, nullptr);
    std::vector<VkDataGraphPipelinePropertyARM> offered(result ? 0 : count);
    if (result || (count && (result = list(device.handle, &info, &count, offered.data())))) {
        return {{CAUSE_QUERY_FAILED, result}};
    }
    if (!std::count(offered.begin(), offered.end(), name)) {
        return {{CAUSE_NOT_OFFERED, VK_SUCCESS}};
    }
    VkDataGraphPipelinePropertyQueryResultARM query = {};
    query.sType = VK_STRUCTURE_TYPE_DATA_GRAPH_PIPELINE_PROPERTY_QUERY_RESULT_ARM;
    query.property = name;
    std::string bytes;
    auto ask = [&](size_t room) {
        bytes.assign(query.dataSize = room, 0);
        query.pData = room ? bytes.data() : nullptr;
        return device.GetDataGraphPipelinePropertiesARM(device.handle, &info, 1, &query);
    };
    if (!likely_size || (result = ask(likely_size))) {
        result = ask(0);
        result = result ? result : ask(query.dataSize);
    }
    if (result) {
        return {{CAUSE_QUERY_FAILED, result}};
    }
    bytes.resize(std::min(bytes.size(), query.dataSize));
    return {{}, query.isText == VK_TRUE, std::move(bytes)};
}

BlobRecord *new_blob(const Segment &segment, uint32_t kind, size_t size) {
    static std::atomic<int64_t> budget =
        (int64_t)core->number("INSTRUMENT_VGF_MEGABYTES", INSTRUMENT_VGF_MEGABYTES) * 1000000;
    bool fits = size < INT32_MAX && budget.fetch_sub((int64_t)size) >= (int64_t)size;
    if (!fits) {
        budget += size < INT32_MAX ? (int64_t)size : 0;
        return nullptr;
    }
    auto *blob = new_record<BlobRecord>(segment.record->segment, size);
    if (blob) {
        blob->kind = kind;
        blob->size = size;
    }
    return blob;
}

void keep_property(Device &device, Segment &segment, uint32_t kind,
                   VkDataGraphPipelinePropertyARM name) {
    Property property = query_property(device, segment.pipeline, name);
    segment.record->outcomes[kind] = property.outcome;
    if (property.outcome.cause) {
        return;
    }
    if (BlobRecord *blob = new_blob(segment, kind, property.bytes.size())) {
        blob->is_text = property.is_text;
        memcpy(blob + 1, property.bytes.data(), property.bytes.size());
        publish(blob, 'B');
    } else {
        segment.record->outcomes[kind].cause = CAUSE_OVER_BUDGET;
    }
}

// A new one while there may be more, and then the oldest but the first.
BlobRecord *room_for_memory(Segment &segment, size_t size) {
    auto &blobs = segment.blobs;
    if (blobs.size() <= LATEST_KEPT) {
        if (BlobRecord *blob = new_blob(segment, BLOB_MEMORY, size)) {
            return blobs.emplace_back(blob, size).first;
        }
    }
    if (blobs.size() < 2 || blobs[1].second < size) {
        return nullptr;
    }
    std::rotate(blobs.begin() + 1, blobs.begin() + 2, blobs.end());
    publish(blobs.back().first, 0);
    return blobs.back().first;
}

// No dispatch of the session may be running.
void keep_memory(Device &device, const Session &session) {
    Outcome &outcome = session.segment->record->outcomes[BLOB_MEMORY];
    size_t size = 0;
    for (const Allocation &part : session.statistics) {
        VkMappedMemoryRange range = {VK_STRUCTURE_TYPE_MAPPED_MEMORY_RANGE, nullptr, part.memory, 0,
                                     VK_WHOLE_SIZE};
        VkResult result = part.is_coherent
                              ? VK_SUCCESS
                              : device.InvalidateMappedMemoryRanges(device.handle, 1, &range);
        if (result) {
            outcome = {CAUSE_NOT_MAPPED, result};
            return;
        }
        size += part.size;
    }
    BlobRecord *blob = room_for_memory(*session.segment, size);
    if (!blob) {
        outcome = {CAUSE_OVER_BUDGET, VK_SUCCESS};
        return;
    }
    blob->dispatch = session.latest_dispatch;
    blob->size = size;
    char *end = (char *)(blob + 1);
    for (const Allocation &part : session.statistics) {
        end = std::copy_n((const char *)part.bytes, part.size, end);
    }
    publish(blob, 'B');
}

} // namespace instrument
