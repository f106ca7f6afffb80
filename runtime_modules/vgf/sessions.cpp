// Intercepts the creation of data graph sessions, and asks each for statistics if its pipeline
// allows them. The layer provides their memory itself, and hides that bind point from the app.
#include "layer.h"

namespace instrument {

VkNeuralAcceleratorStatisticsModeARM chosen_statistics_mode() {
    if (core->number("INSTRUMENT_VGF_STATISTICS_MODE", 0) == 1) {
        return VK_NEURAL_ACCELERATOR_STATISTICS_MODE_STATISTICS1_ARM;
    }
    return VK_NEURAL_ACCELERATOR_STATISTICS_MODE_STATISTICS0_ARM;
}

// Creates a session that collects statistics. If any step fails, nothing is left behind, so that
// the session can still be created as the app asked.
Outcome create_session_with_statistics(Device &device, VkDataGraphPipelineSessionCreateInfoARM info,
                                       const VkAllocationCallbacks *allocator,
                                       VkDataGraphPipelineSessionARM *handle, Session &session,
                                       uint32_t &segment_flags) {
    VkDataGraphPipelineSessionNeuralStatisticsCreateInfoARM request = {};
    request.sType = VK_STRUCTURE_TYPE_DATA_GRAPH_PIPELINE_SESSION_NEURAL_STATISTICS_CREATE_INFO_ARM;
    request.pNext = info.pNext;
    request.mode = chosen_statistics_mode();
    if (find_in_chain<const void>(info.pNext, request.sType)) {
        return {CAUSE_LEFT_TO_APP, VK_SUCCESS};
    }
    if (info.flags & VK_DATA_GRAPH_PIPELINE_SESSION_CREATE_PROTECTED_BIT_ARM) {
        return {CAUSE_PROTECTED, VK_SUCCESS};
    }
    info.pNext = &request;
    VkResult result =
        device.CreateDataGraphPipelineSessionARM(device.handle, &info, allocator, handle);
    if (result != VK_SUCCESS) {
        return {CAUSE_REFUSED, result};
    }
    Outcome outcome = provide_statistics_memory(device, *handle, session, segment_flags);
    if (outcome.cause) {
        device.DestroyDataGraphPipelineSessionARM(device.handle, *handle, allocator);
        free_statistics_memory(device, session);
    }
    return outcome;
}

// Returns a pipeline's segment, or null if the profile file is full. A pipeline that a deferred
// operation created has none yet, and gets it here.
std::shared_ptr<Segment> segment_of(Device &device, VkPipeline pipeline) {
    Lock lock(device.mutex);
    auto found = device.segments.find(pipeline);
    if (found != device.segments.end()) {
        return found->second;
    }
    Outcome statistics = device.statistics;
    if (statistics.cause == CAUSE_NONE) {
        statistics = {CAUSE_DEFERRED, VK_SUCCESS};
    }
    return add_segment(device, pipeline, "", statistics);
}

VkResult vkCreateDataGraphPipelineSessionARM(VkDevice device_handle,
                                             const VkDataGraphPipelineSessionCreateInfoARM *info,
                                             const VkAllocationCallbacks *allocator,
                                             VkDataGraphPipelineSessionARM *handle) {
    Device &device = devices.of(device_handle);
    std::shared_ptr<Segment> segment = segment_of(device, info->dataGraphPipeline);
    auto session = std::make_shared<Session>(Session{segment});
    bool is_created = false;
    if (segment && segment->allows_statistics) {
        uint32_t flags = 0;
        Outcome outcome =
            create_session_with_statistics(device, *info, allocator, handle, *session, flags);
        is_created = outcome.cause == CAUSE_NONE;
        Lock lock(device.mutex);
        segment->record->outcomes[BLOB_MEMORY] = outcome;
        segment->record->flags |= flags;
    }
    if (!is_created) {
        VkResult result =
            device.CreateDataGraphPipelineSessionARM(device_handle, info, allocator, handle);
        if (result != VK_SUCCESS) {
            return result;
        }
    }
    if (segment) {
        Lock lock(device.mutex);
        device.sessions[*handle] = session;
    }
    return VK_SUCCESS;
}

// Reads the figures of a session's pending runs. They have ended, since the app is destroying it.
void finish_runs_of(Device &device, const Session &session) {
    for (const auto &submission : device.submissions) {
        for (const Run &run : submission->runs) {
            if (run.dispatch->session.get() == &session) {
                finish_run(device, *run.dispatch);
            }
        }
    }
}

void vkDestroyDataGraphPipelineSessionARM(VkDevice device_handle,
                                          VkDataGraphPipelineSessionARM handle,
                                          const VkAllocationCallbacks *allocator) {
    Device &device = devices.of(device_handle);
    Lock lock(device.mutex);
    auto entry = device.sessions.extract(handle);
    if (entry) {
        finish_runs_of(device, *entry.mapped());
    }
    device.DestroyDataGraphPipelineSessionARM(device_handle, handle, allocator);
    if (entry) {
        free_statistics_memory(device, *entry.mapped());
    }
}

bool has_our_statistics(Device &device, VkDataGraphPipelineSessionARM handle) {
    Lock lock(device.mutex);
    auto found = device.sessions.find(handle);
    return found != device.sessions.end() && !found->second->statistics_memory.empty();
}

// Gives the app a list in Vulkan's usual way: only the count if `output` is null, and otherwise as
// many as fit.
VkResult return_bind_points(const std::vector<BindPoint> &points, uint32_t *count,
                            BindPoint *output) {
    if (!output) {
        *count = (uint32_t)points.size();
        return VK_SUCCESS;
    }
    *count = std::min(*count, (uint32_t)points.size());
    for (uint32_t i = 0; i < *count; i++) {
        void *chain_of_app = output[i].pNext;
        output[i] = points[i];
        output[i].pNext = chain_of_app;
    }
    return *count < points.size() ? VK_INCOMPLETE : VK_SUCCESS;
}

// Lists a session's bind points, without the one that the layer has bound.
VkResult vkGetDataGraphPipelineSessionBindPointRequirementsARM(
    VkDevice device_handle, const VkDataGraphPipelineSessionBindPointRequirementsInfoARM *info,
    uint32_t *count, BindPoint *output) {
    Device &device = devices.of(device_handle);
    if (!has_our_statistics(device, info->session)) {
        return device.GetDataGraphPipelineSessionBindPointRequirementsARM(device_handle, info,
                                                                          count, output);
    }
    std::vector<BindPoint> points;
    VkResult result = list_bind_points(device, *info, points);
    if (result != VK_SUCCESS) {
        return result;
    }
    std::vector<BindPoint> shown;
    for (const BindPoint &point : points) {
        if (point.bindPoint != STATISTICS_BIND_POINT) {
            shown.push_back(point);
        }
    }
    return return_bind_points(shown, count, output);
}

} // namespace instrument
