// Asks each session for statistics, binds their memory, and keeps that from the app.
#include "layer.h"

namespace instrument {

using BindPoints = std::vector<VkDataGraphPipelineSessionBindPointRequirementARM>;

constexpr auto STATISTICS =
    VK_DATA_GRAPH_PIPELINE_SESSION_BIND_POINT_NEURAL_ACCELERATOR_STATISTICS_ARM;

VkResult list_bind_points(Device &device,
                          const VkDataGraphPipelineSessionBindPointRequirementsInfoARM &info,
                          BindPoints &points) {
    auto list = device.GetDataGraphPipelineSessionBindPointRequirementsARM;
    BindPoints::value_type blank = {};
    blank.sType = VK_STRUCTURE_TYPE_DATA_GRAPH_PIPELINE_SESSION_BIND_POINT_REQUIREMENT_ARM;
    uint32_t count = 0;
    VkResult result = list(device.handle, &info, &count, nullptr);
    points.assign(result ? 0 : count, blank);
    return points.empty() ? result : list(device.handle, &info, &count, points.data());
}

// The one that the host reads fastest; or -1.
int host_memory_type(const Device &device, uint32_t allowed) {
    int best = -1;
    VkMemoryPropertyFlags best_flags = 0;
    for (uint32_t type = 0; type < device.memory.memoryTypeCount; type++) {
        VkMemoryPropertyFlags flags = device.memory.memoryTypes[type].propertyFlags;
        flags &= VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT |
                 VK_MEMORY_PROPERTY_HOST_CACHED_BIT;
        if (allowed >> type & 1 && flags > best_flags) {
            best = (int)type;
            best_flags = flags;
        }
    }
    return best;
}

Outcome bind_object(Device &device, VkDataGraphPipelineSessionARM handle, uint32_t object,
                    Session &session, uint32_t &facts) {
    VkDataGraphPipelineSessionMemoryRequirementsInfoARM question = {
        VK_STRUCTURE_TYPE_DATA_GRAPH_PIPELINE_SESSION_MEMORY_REQUIREMENTS_INFO_ARM, nullptr, handle,
        STATISTICS, object};
    VkMemoryRequirements2 answer = {VK_STRUCTURE_TYPE_MEMORY_REQUIREMENTS_2, nullptr, {}};
    device.GetDataGraphPipelineSessionMemoryRequirementsARM(device.handle, &question, &answer);
    VkDeviceSize size = answer.memoryRequirements.size;
    int type = host_memory_type(device, answer.memoryRequirements.memoryTypeBits);
    if (!size || type < 0) {
        return {size ? CAUSE_NOT_HOST_VISIBLE : CAUSE_NO_BIND_POINT, VK_SUCCESS};
    }
    bool is_coherent =
        device.memory.memoryTypes[type].propertyFlags & VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
    facts |= IS_HOST_VISIBLE | (is_coherent ? IS_HOST_COHERENT : 0);

    VkMemoryAllocateInfo wish = {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, nullptr, size,
                                 (uint32_t)type};
    VkDeviceMemory memory = VK_NULL_HANDLE;
    if (VkResult result = device.AllocateMemory(device.handle, &wish, nullptr, &memory)) {
        return {CAUSE_NOT_ALLOCATED, result};
    }
    session.statistics.push_back({memory, (size_t)size, nullptr, is_coherent});
    VkBindDataGraphPipelineSessionMemoryInfoARM binding = {
        VK_STRUCTURE_TYPE_BIND_DATA_GRAPH_PIPELINE_SESSION_MEMORY_INFO_ARM,
        nullptr,
        handle,
        STATISTICS,
        object,
        memory,
        0};
    if (VkResult result =
            device.BindDataGraphPipelineSessionMemoryARM(device.handle, 1, &binding)) {
        return {CAUSE_NOT_BOUND, result};
    }
    void **bytes = &session.statistics.back().bytes;
    VkResult result = device.MapMemory(device.handle, memory, 0, VK_WHOLE_SIZE, 0, bytes);
    return {result ? CAUSE_NOT_MAPPED : CAUSE_NONE, result};
}

Outcome bind_statistics(Device &device, VkDataGraphPipelineSessionARM handle, Session &session,
                        uint32_t &facts) {
    const auto type =
        VK_STRUCTURE_TYPE_DATA_GRAPH_PIPELINE_SESSION_BIND_POINT_REQUIREMENTS_INFO_ARM;
    BindPoints points;
    if (VkResult result = list_bind_points(device, {type, nullptr, handle}, points)) {
        return {CAUSE_QUERY_FAILED, result};
    }
    for (const auto &point : points) {
        for (uint32_t object = 0; point.bindPoint == STATISTICS && object < point.numObjects;
             object++) {
            facts |= HAS_BIND_POINT;
            if (Outcome failure = bind_object(device, handle, object, session, facts);
                failure.cause) {
                return failure;
            }
        }
    }
    return {session.statistics.empty() ? CAUSE_NO_BIND_POINT : CAUSE_NONE, VK_SUCCESS};
}

void free_statistics(Device &device, Session &session) {
    for (const Allocation &part : std::exchange(session.statistics, {})) {
        device.FreeMemory(device.handle, part.memory, nullptr);
    }
}

// Unless all of it works, nothing is left, and the session can be made as the app asked.
Outcome create_with_statistics(Device &device, VkDataGraphPipelineSessionCreateInfoARM info,
                               const VkAllocationCallbacks *allocator,
                               VkDataGraphPipelineSessionARM *handle, Session &session,
                               uint32_t &facts) {
    VkDataGraphPipelineSessionNeuralStatisticsCreateInfoARM request = {
        VK_STRUCTURE_TYPE_DATA_GRAPH_PIPELINE_SESSION_NEURAL_STATISTICS_CREATE_INFO_ARM, info.pNext,
        core->number("INSTRUMENT_VGF_STATISTICS_MODE", 0) == 1
            ? VK_NEURAL_ACCELERATOR_STATISTICS_MODE_STATISTICS1_ARM
            : VK_NEURAL_ACCELERATOR_STATISTICS_MODE_STATISTICS0_ARM};
    if (find_in_chain<const void>(info.pNext, request.sType)) {
        return {CAUSE_LEFT_TO_APP, VK_SUCCESS};
    }
    if (info.flags & VK_DATA_GRAPH_PIPELINE_SESSION_CREATE_PROTECTED_BIT_ARM) {
        return {CAUSE_PROTECTED, VK_SUCCESS};
    }
    info.pNext = &request;
    if (VkResult result =
            device.CreateDataGraphPipelineSessionARM(device.handle, &info, allocator, handle)) {
        return {CAUSE_REFUSED, result};
    }
    Outcome outcome = bind_statistics(device, *handle, session, facts);
    if (outcome.cause) {
        device.DestroyDataGraphPipelineSessionARM(device.handle, *handle, allocator);
        free_statistics(device, session);
    }
    return outcome;
}

std::shared_ptr<Segment> segment_of(Device &device, VkPipeline pipeline) {
    Lock lock(device.mutex);
    auto known = device.segments.find(pipeline);
    Outcome why = device.statistics.cause ? device.statistics : Outcome{CAUSE_DEFERRED, VK_SUCCESS};
    return known != device.segments.end() ? known->second : add_segment(device, pipeline, "", why);
}

VkResult vkCreateDataGraphPipelineSessionARM(VkDevice owner,
                                             const VkDataGraphPipelineSessionCreateInfoARM *info,
                                             const VkAllocationCallbacks *allocator,
                                             VkDataGraphPipelineSessionARM *handle) {
    Device &device = devices.of(owner);
    auto session = std::make_shared<Session>(Session{segment_of(device, info->dataGraphPipeline)});
    Segment *segment = session->segment.get();
    if (segment && segment->allows_statistics) {
        uint32_t facts = 0;
        Outcome outcome = create_with_statistics(device, *info, allocator, handle, *session, facts);
        Lock lock(device.mutex);
        segment->record->outcomes[BLOB_MEMORY] = outcome;
        segment->record->facts |= facts;
    }
    VkResult result = session->statistics.empty()
                          ? device.CreateDataGraphPipelineSessionARM(owner, info, allocator, handle)
                          : VK_SUCCESS;
    if (segment && result == VK_SUCCESS) {
        Lock lock(device.mutex);
        device.sessions[*handle] = session;
    }
    return result;
}

void vkDestroyDataGraphPipelineSessionARM(VkDevice owner, VkDataGraphPipelineSessionARM handle,
                                          const VkAllocationCallbacks *allocator) {
    Device &device = devices.of(owner);
    Lock lock(device.mutex);
    auto entry = device.sessions.extract(handle);
    for (const auto &submission : device.submissions) {
        for (auto &[dispatch, run] : submission->runs) {
            if (entry && dispatch->session == entry.mapped()) { // so it has ended
                finish_run(device, *dispatch);
            }
        }
    }
    device.DestroyDataGraphPipelineSessionARM(owner, handle, allocator);
    if (entry) {
        free_statistics(device, *entry.mapped());
    }
}

bool has_our_statistics(Device &device, VkDataGraphPipelineSessionARM handle) {
    Lock lock(device.mutex);
    auto known = device.sessions.find(handle);
    return known != device.sessions.end() && !known->second->statistics.empty();
}

VkResult vkGetDataGraphPipelineSessionBindPointRequirementsARM(
    VkDevice owner, const VkDataGraphPipelineSessionBindPointRequirementsInfoARM *info,
    uint32_t *count, VkDataGraphPipelineSessionBindPointRequirementARM *shown) {
    Device &device = devices.of(owner);
    if (!has_our_statistics(device, info->session)) {
        return device.GetDataGraphPipelineSessionBindPointRequirementsARM(owner, info, count,
                                                                          shown);
    }
    BindPoints points;
    if (VkResult result = list_bind_points(device, *info, points)) {
        return result;
    }
    auto is_ours = [](const auto &point) {
        return point.bindPoint == STATISTICS;
    };
    points.erase(std::remove_if(points.begin(), points.end(), is_ours), points.end());
    *count = std::min(shown ? *count : UINT32_MAX, (uint32_t)points.size());
    for (uint32_t i = 0; shown && i < *count; i++) {
        points[i].pNext = shown[i].pNext;
        shown[i] = points[i];
    }
    return *count < points.size() ? VK_INCOMPLETE : VK_SUCCESS;
}

} // namespace instrument
