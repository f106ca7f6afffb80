// Allocates, binds and maps the memory into which the driver writes a session's statistics.
//
// A session lists its bind points, one of which is for statistics. That one needs memory for each
// of its objects.
#include "layer.h"

namespace instrument {

using BindPoint = VkDataGraphPipelineSessionBindPointRequirementARM;

constexpr auto STATISTICS_BIND_POINT =
    VK_DATA_GRAPH_PIPELINE_SESSION_BIND_POINT_NEURAL_ACCELERATOR_STATISTICS_ARM;
constexpr uint32_t NO_MEMORY_TYPE = UINT32_MAX;

// Asks the driver for all of a session's bind points.
VkResult list_bind_points(Device &device,
                          const VkDataGraphPipelineSessionBindPointRequirementsInfoARM &info,
                          std::vector<BindPoint> &points) {
    auto list = device.GetDataGraphPipelineSessionBindPointRequirementsARM;
    uint32_t count = 0;
    VkResult result = list(device.handle, &info, &count, nullptr);
    if (result != VK_SUCCESS || count == 0) {
        return result;
    }
    BindPoint blank = {};
    blank.sType = VK_STRUCTURE_TYPE_DATA_GRAPH_PIPELINE_SESSION_BIND_POINT_REQUIREMENT_ARM;
    points.assign(count, blank);
    return list(device.handle, &info, &count, points.data());
}

// Returns the allowed memory type that the host reads fastest, or NO_MEMORY_TYPE.
uint32_t best_host_memory_type(const Device &device, uint32_t allowed_types) {
    // As numbers, these flags rank the types: cached counts most, then coherent, then visible.
    constexpr VkMemoryPropertyFlags HOST_FLAGS = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT |
                                                 VK_MEMORY_PROPERTY_HOST_COHERENT_BIT |
                                                 VK_MEMORY_PROPERTY_HOST_CACHED_BIT;
    uint32_t best = NO_MEMORY_TYPE;
    VkMemoryPropertyFlags best_rank = 0;
    for (uint32_t type = 0; type < device.memory.memoryTypeCount; type++) {
        bool is_allowed = allowed_types & (1u << type);
        VkMemoryPropertyFlags rank = device.memory.memoryTypes[type].propertyFlags & HOST_FLAGS;
        if (is_allowed && rank > best_rank) {
            best = type;
            best_rank = rank;
        }
    }
    return best;
}

VkMemoryRequirements memory_requirements(Device &device, VkDataGraphPipelineSessionARM handle,
                                         uint32_t object) {
    VkDataGraphPipelineSessionMemoryRequirementsInfoARM info = {};
    info.sType = VK_STRUCTURE_TYPE_DATA_GRAPH_PIPELINE_SESSION_MEMORY_REQUIREMENTS_INFO_ARM;
    info.session = handle;
    info.bindPoint = STATISTICS_BIND_POINT;
    info.objectIndex = object;
    VkMemoryRequirements2 answer = {};
    answer.sType = VK_STRUCTURE_TYPE_MEMORY_REQUIREMENTS_2;
    device.GetDataGraphPipelineSessionMemoryRequirementsARM(device.handle, &info, &answer);
    return answer.memoryRequirements;
}

Outcome bind_and_map(Device &device, VkDataGraphPipelineSessionARM handle, uint32_t object,
                     Allocation &allocation) {
    VkBindDataGraphPipelineSessionMemoryInfoARM info = {};
    info.sType = VK_STRUCTURE_TYPE_BIND_DATA_GRAPH_PIPELINE_SESSION_MEMORY_INFO_ARM;
    info.session = handle;
    info.bindPoint = STATISTICS_BIND_POINT;
    info.objectIndex = object;
    info.memory = allocation.memory;
    VkResult result = device.BindDataGraphPipelineSessionMemoryARM(device.handle, 1, &info);
    if (result != VK_SUCCESS) {
        return {CAUSE_NOT_BOUND, result};
    }
    result =
        device.MapMemory(device.handle, allocation.memory, 0, VK_WHOLE_SIZE, 0, &allocation.bytes);
    if (result != VK_SUCCESS) {
        return {CAUSE_NOT_MAPPED, result};
    }
    return {};
}

// Gives one object of the statistics bind point its memory. Even if a later step fails, what was
// allocated is in the session, to be freed.
Outcome provide_memory(Device &device, VkDataGraphPipelineSessionARM handle, uint32_t object,
                       Session &session, uint32_t &segment_flags) {
    VkMemoryRequirements required = memory_requirements(device, handle, object);
    if (required.size == 0) {
        return {CAUSE_NO_BIND_POINT, VK_SUCCESS};
    }
    uint32_t type = best_host_memory_type(device, required.memoryTypeBits);
    if (type == NO_MEMORY_TYPE) {
        return {CAUSE_NOT_HOST_VISIBLE, VK_SUCCESS};
    }
    segment_flags |= IS_HOST_VISIBLE;
    bool is_coherent =
        device.memory.memoryTypes[type].propertyFlags & VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
    if (is_coherent) {
        segment_flags |= IS_HOST_COHERENT;
    }

    VkMemoryAllocateInfo info = {};
    info.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO;
    info.allocationSize = required.size;
    info.memoryTypeIndex = type;
    VkDeviceMemory memory = VK_NULL_HANDLE;
    VkResult result = device.AllocateMemory(device.handle, &info, nullptr, &memory);
    if (result != VK_SUCCESS) {
        return {CAUSE_NOT_ALLOCATED, result};
    }
    session.statistics_memory.push_back({memory, (size_t)required.size, nullptr, is_coherent});
    return bind_and_map(device, handle, object, session.statistics_memory.back());
}

// Gives a new session all its memory for statistics. What is learnt on the way is added to
// `segment_flags`, as bits for SegmentRecord::flags.
Outcome provide_statistics_memory(Device &device, VkDataGraphPipelineSessionARM handle,
                                  Session &session, uint32_t &segment_flags) {
    VkDataGraphPipelineSessionBindPointRequirementsInfoARM info = {};
    info.sType = VK_STRUCTURE_TYPE_DATA_GRAPH_PIPELINE_SESSION_BIND_POINT_REQUIREMENTS_INFO_ARM;
    info.session = handle;
    std::vector<BindPoint> points;
    VkResult result = list_bind_points(device, info, points);
    if (result != VK_SUCCESS) {
        return {CAUSE_QUERY_FAILED, result};
    }
    for (const BindPoint &point : points) {
        if (point.bindPoint != STATISTICS_BIND_POINT) {
            continue;
        }
        for (uint32_t object = 0; object < point.numObjects; object++) {
            segment_flags |= HAS_BIND_POINT;
            Outcome outcome = provide_memory(device, handle, object, session, segment_flags);
            if (outcome.cause) {
                return outcome;
            }
        }
    }
    if (session.statistics_memory.empty()) {
        return {CAUSE_NO_BIND_POINT, VK_SUCCESS};
    }
    return {};
}

void free_statistics_memory(Device &device, Session &session) {
    for (const Allocation &allocation : session.statistics_memory) {
        device.FreeMemory(device.handle, allocation.memory, nullptr);
    }
    session.statistics_memory.clear();
}

} // namespace instrument
