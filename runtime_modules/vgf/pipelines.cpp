// Intercepts the creation of data graph pipelines. Each becomes a segment in the profile, and the
// driver is asked to allow statistics on it. If it refuses, the pipeline is made as the app asked.
#include "layer.h"

namespace instrument {

// Makes the segment of a pipeline, and saves its properties. `statistics` says why the pipeline
// allows none, if so. Returns null if the profile file is full. Needs the device's mutex.
std::shared_ptr<Segment> add_segment(Device &device, VkPipeline pipeline, const char *name,
                                     Outcome statistics) {
    static std::atomic<uint32_t> segment_count;
    auto *record = new_record<SegmentRecord>(segment_count++);
    if (!record) {
        return nullptr;
    }
    snprintf(record->name, sizeof(record->name), "%s", name);
    std::fill_n(record->outcomes, BLOB_KINDS, statistics);

    auto segment = std::make_shared<Segment>(Segment{pipeline, record});
    segment->allows_statistics = statistics.cause == CAUSE_NONE;
    if (device.statistics.cause == CAUSE_NONE) {
        record->flags = HAS_STATISTICS_API;
        save_property(device, *segment, BLOB_DATABASE,
                      VK_DATA_GRAPH_PIPELINE_PROPERTY_NEURAL_ACCELERATOR_DEBUG_DATABASE_ARM);
    }
    if (segment->allows_statistics) {
        save_property(device, *segment, BLOB_INFO,
                      VK_DATA_GRAPH_PIPELINE_PROPERTY_NEURAL_ACCELERATOR_STATISTICS_INFO_ARM);
    }
    set_tag(record, TAG_SEGMENT);
    device.segments[pipeline] = segment;
    return segment;
}

const char *entry_point_name(const VkDataGraphPipelineCreateInfoARM &info) {
    auto *module = find_in_chain<const VkDataGraphPipelineShaderModuleCreateInfoARM>(
        info.pNext, VK_STRUCTURE_TYPE_DATA_GRAPH_PIPELINE_SHADER_MODULE_CREATE_INFO_ARM);
    return module && module->pName ? module->pName : "";
}

// Copies of the app's create infos, each with a request for statistics if it can have one.
class PipelineRequests {
  public:
    std::vector<VkDataGraphPipelineCreateInfoARM> infos;
    std::vector<Outcome> outcomes; // for each pipeline: why it will allow no statistics, if so

    void add(const Device &device, VkDataGraphPipelineCreateInfoARM info) {
        Outcome outcome = device.statistics;
        if (outcome.cause == CAUSE_NONE) {
            outcome.cause = request_statistics(info);
        }
        infos.push_back(info);
        outcomes.push_back(outcome);
    }

    // Tells whether any copy differs from the app's own.
    bool has_changes() const {
        return !added.empty();
    }

  private:
    using Request = VkDataGraphPipelineNeuralStatisticsCreateInfoARM;

    std::list<Request> added; // a list, because `infos` point into it

    Cause request_statistics(VkDataGraphPipelineCreateInfoARM &info) {
        const auto type = VK_STRUCTURE_TYPE_DATA_GRAPH_PIPELINE_NEURAL_STATISTICS_CREATE_INFO_ARM;
        if (auto *from_app = find_in_chain<const Request>(info.pNext, type)) {
            return from_app->allowNeuralStatistics ? CAUSE_NONE : CAUSE_LEFT_TO_APP;
        }
        if (info.flags & VK_PIPELINE_CREATE_2_PROTECTED_ACCESS_ONLY_BIT_EXT) {
            return CAUSE_PROTECTED;
        }
        added.push_back({type, info.pNext, VK_TRUE});
        info.pNext = &added.back();
        return CAUSE_NONE;
    }
};

// Tells whether a request for statistics may be to blame for a result. Besides causing an error, it
// may be why a pipeline is not in the app's cache.
bool may_be_refusal(VkResult result) {
    bool is_error = result < 0;
    return is_error || result == VK_PIPELINE_COMPILE_REQUIRED;
}

VkResult vkCreateDataGraphPipelinesARM(VkDevice handle, VkDeferredOperationKHR deferred,
                                       VkPipelineCache cache, uint32_t count,
                                       const VkDataGraphPipelineCreateInfoARM *infos,
                                       const VkAllocationCallbacks *allocator,
                                       VkPipeline *pipelines) {
    Device &device = devices.of(handle);
    auto requests = std::make_shared<PipelineRequests>();
    for (uint32_t i = 0; i < count; i++) {
        requests->add(device, infos[i]);
        pipelines[i] = VK_NULL_HANDLE;
    }
    auto create = [&](const VkDataGraphPipelineCreateInfoARM *chosen) {
        return device.CreateDataGraphPipelinesARM(handle, deferred, cache, count, chosen, allocator,
                                                  pipelines);
    };
    VkResult result = create(requests->has_changes() ? requests->infos.data() : infos);
    if (requests->has_changes() && may_be_refusal(result)) {
        for (uint32_t i = 0; i < count; i++) { // some may have been made
            device.DestroyPipeline(handle, pipelines[i], allocator);
            pipelines[i] = VK_NULL_HANDLE;
        }
        requests->outcomes.assign(count, {CAUSE_REFUSED, result});
        result = create(infos);
    }

    Lock lock(device.mutex);
    if (result == VK_OPERATION_DEFERRED_KHR) {
        // The pipelines do not exist yet. Each gets its segment when a session is made for it.
        device.kept_for_deferred.push_back(requests);
        return result;
    }
    for (uint32_t i = 0; i < count; i++) {
        if (pipelines[i]) {
            add_segment(device, pipelines[i], entry_point_name(infos[i]), requests->outcomes[i]);
        }
    }
    return result;
}

// Forgets a pipeline's segment, if it has one. This is the last chance to read its operators.
void remove_segment(Device &device, VkPipeline pipeline) {
    Lock lock(device.mutex);
    auto entry = device.segments.extract(pipeline);
    if (entry && device.is_emulated) {
        wait_for_late_fences(device);
        update_operators(device, *entry.mapped());
    }
}

void vkDestroyPipeline(VkDevice handle, VkPipeline pipeline,
                       const VkAllocationCallbacks *allocator) {
    Device &device = devices.of(handle);
    remove_segment(device, pipeline);
    device.DestroyPipeline(handle, pipeline, allocator);
}

} // namespace instrument
