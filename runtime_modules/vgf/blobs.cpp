// Copies the driver's opaque blobs into the profile file: a pipeline's properties, and the
// statistics of its first run and its latest few. All of a process's blobs share one budget.
#include "layer.h"

namespace instrument {

constexpr size_t LATEST_RUNS_KEPT = 3;
constexpr int64_t BYTES_PER_MEGABYTE = 1000 * 1000;

// Takes `size` bytes from the process's budget, if it has that many left.
bool take_from_budget(size_t size) {
    // The macro is the default, which the build defines.
    static std::atomic<int64_t> budget =
        core->number("INSTRUMENT_VGF_MEGABYTES", INSTRUMENT_VGF_MEGABYTES) * BYTES_PER_MEGABYTE;
    if (size >= INT32_MAX) {
        return false;
    }
    int64_t wanted = (int64_t)size;
    if (budget.fetch_sub(wanted) < wanted) {
        budget += wanted;
        return false;
    }
    return true;
}

// Makes a record with room for `size` bytes. Returns null if the budget or the file has no room.
BlobRecord *new_blob(const Segment &segment, uint32_t kind, size_t size) {
    if (!take_from_budget(size)) {
        return nullptr;
    }
    auto *blob = new_record<BlobRecord>(segment.record->segment, size);
    if (blob) {
        blob->kind = kind;
        blob->size = size;
    }
    return blob;
}

char *bytes_of(BlobRecord *blob) {
    return (char *)(blob + 1);
}

// Saves one of a pipeline's properties as a blob of `kind`, or else notes why it could not.
void save_property(Device &device, Segment &segment, uint32_t kind,
                   VkDataGraphPipelinePropertyARM name) {
    Property property = query_property(device, segment.pipeline, name);
    segment.record->outcomes[kind] = property.outcome;
    if (property.outcome.cause) {
        return;
    }
    BlobRecord *blob = new_blob(segment, kind, property.bytes.size());
    if (!blob) {
        segment.record->outcomes[kind].cause = CAUSE_OVER_BUDGET;
        return;
    }
    blob->is_text = property.is_text;
    memcpy(bytes_of(blob), property.bytes.data(), property.bytes.size());
    set_tag(blob, TAG_BLOB);
}

// Returns an untagged record for a run's statistics, or null if there is no room. The record is a
// new one while more are allowed. After that the oldest is used again, but never the first run's.
BlobRecord *blob_for_statistics(Segment &segment, size_t size) {
    std::vector<BlobSlot> &slots = segment.statistics_slots;
    if (slots.size() < 1 + LATEST_RUNS_KEPT) {
        if (BlobRecord *blob = new_blob(segment, BLOB_MEMORY, size)) {
            slots.push_back({blob, size});
            return blob;
        }
    }
    constexpr size_t OLDEST = 1; // slot 0 is the first run's
    if (slots.size() <= OLDEST || slots[OLDEST].capacity < size) {
        return nullptr;
    }
    BlobSlot reused = slots[OLDEST];
    slots.erase(slots.begin() + OLDEST);
    slots.push_back(reused);
    set_tag(reused.record, TAG_UNFINISHED);
    return reused.record;
}

// Makes what the device wrote to some memory visible to the host.
VkResult invalidate(Device &device, const Allocation &allocation) {
    if (allocation.is_coherent) {
        return VK_SUCCESS;
    }
    VkMappedMemoryRange range = {};
    range.sType = VK_STRUCTURE_TYPE_MAPPED_MEMORY_RANGE;
    range.memory = allocation.memory;
    range.size = VK_WHOLE_SIZE;
    return device.InvalidateMappedMemoryRanges(device.handle, 1, &range);
}

// Saves the statistics of a session's latest run. No run of the session may be in progress.
void save_statistics(Device &device, const Session &session) {
    Outcome &outcome = session.segment->record->outcomes[BLOB_MEMORY];
    size_t size = 0;
    for (const Allocation &allocation : session.statistics_memory) {
        VkResult result = invalidate(device, allocation);
        if (result != VK_SUCCESS) {
            outcome = {CAUSE_NOT_MAPPED, result};
            return;
        }
        size += allocation.size;
    }
    BlobRecord *blob = blob_for_statistics(*session.segment, size);
    if (!blob) {
        outcome = {CAUSE_OVER_BUDGET, VK_SUCCESS};
        return;
    }
    blob->run = session.latest_run;
    blob->size = size;
    char *end = bytes_of(blob);
    for (const Allocation &allocation : session.statistics_memory) {
        end = std::copy_n((const char *)allocation.bytes, allocation.size, end);
    }
    set_tag(blob, TAG_BLOB);
}

} // namespace instrument
