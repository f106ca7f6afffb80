// Makes a segment of each graph pipeline, and asks that it allow statistics.
#include "layer.h"

namespace instrument {

// Needs the device's mutex. `statistics` says why it allows none. Null if the profile is full.
std::shared_ptr<Segment> add_segment(Device &device, VkPipeline pipeline, const char *name,
                                     Outcome statistics) {
    static std::atomic<uint32_t> count;
    auto *record = new_record<SegmentRecord>(count++);
    if (!record) {
        return nullptr;
    }
    snprintf(record->name, sizeof(record->name), "%s", name);
    std::fill_n(record->outcomes, BLOB_KINDS, statistics);
    auto segment = std::make_shared<Segment>(Segment{pipeline, record, !statistics.cause});
    if (!device.statistics.cause) {
        record->facts = HAS_API;
        keep_property(device, *segment, BLOB_DATABASE,
                      VK_DATA_GRAPH_PIPELINE_PROPERTY_NEURAL_ACCELERATOR_DEBUG_DATABASE_ARM);
    }
    if (segment->allows_statistics) {
        keep_property(device, *segment, BLOB_INFO,
                      VK_DATA_GRAPH_PIPELINE_PROPERTY_NEURAL_ACCELERATOR_STATISTICS_INFO_ARM);
    }
    publish(record, 'P');
    return device.segments[pipeline] = segment;
}

const char *entry_point(const VkDataGraphPipelineCreateInfoARM &info) {
    auto *module = find_in_chain<const VkDataGraphPipelineShaderModuleCreateInfoARM>(
        info.pNext, VK_STRUCTURE_TYPE_DATA_GRAPH_PIPELINE_SHADER_MODULE_CREATE_INFO_ARM);
    return module && module->pName ? module->pName : "";
}

// Copies of the app's create infos, with the request for statistics where it belongs.
struct PipelineRequest {
    std::vector<VkDataGraphPipelineCreateInfoARM> infos;
    std::list<VkDataGraphPipelineNeuralStatisticsCreateInfoARM> added;
    std::vector<Outcome> outcomes;

    void add(const Device &device, VkDataGraphPipelineCreateInfoARM info) {
        const auto type = VK_STRUCTURE_TYPE_DATA_GRAPH_PIPELINE_NEURAL_STATISTICS_CREATE_INFO_ARM;
        auto *own = find_in_chain<const decltype(added)::value_type>(info.pNext, type);
        Outcome outcome = device.statistics;
        if (outcome.cause || own) {
            outcome.cause = outcome.cause || own->allowNeuralStatistics
                                ? outcome.cause
                                : (uint32_t)CAUSE_LEFT_TO_APP;
        } else if (info.flags & VK_PIPELINE_CREATE_2_PROTECTED_ACCESS_ONLY_BIT_EXT) {
            outcome.cause = CAUSE_PROTECTED;
        } else {
            added.push_back({type, info.pNext, VK_TRUE});
            info.pNext = &added.back();
        }
        infos.push_back(info);
        outcomes.push_back(outcome);
    }
};

VkResult vkCreateDataGraphPipelinesARM(VkDevice handle, VkDeferredOperationKHR deferred,
                                       VkPipelineCache cache, uint32_t count,
                                       const VkDataGraphPipelineCreateInfoARM *infos,
                                       const VkAllocationCallbacks *allocator,
                                       VkPipeline *pipelines) {
    Device &device = devices.of(handle);
    auto request = std::make_shared<PipelineRequest>();
    std::for_each_n(infos, count, [&](const auto &info) { request->add(device, info); });
    auto create = [&](const VkDataGraphPipelineCreateInfoARM *these) {
        return device.CreateDataGraphPipelinesARM(handle, deferred, cache, count, these, allocator,
                                                  pipelines);
    };
    bool has_asked = !request->added.empty();
    std::fill_n(pipelines, count, VK_NULL_HANDLE);
    VkResult result = create(has_asked ? request->infos.data() : infos);
    // The request may also be why a pipeline is not in the app's cache.
    if (has_asked && (result < 0 || result == VK_PIPELINE_COMPILE_REQUIRED)) {
        for (uint32_t i = 0; i < count; i++) {
            device.DestroyPipeline(handle, std::exchange(pipelines[i], VK_NULL_HANDLE), allocator);
        }
        request->outcomes.assign(count, {CAUSE_REFUSED, result});
        result = create(infos);
    }
    Lock lock(device.mutex);
    if (result == VK_OPERATION_DEFERRED_KHR) { // a session's creation will tell of the pipelines
        device.kept_for_deferred.push_back(request);
        return result;
    }
    for (uint32_t i = 0; i < count; i++) {
        if (pipelines[i]) {
            add_segment(device, pipelines[i], entry_point(infos[i]), request->outcomes[i]);
        }
    }
    return result;
}

void vkDestroyPipeline(VkDevice handle, VkPipeline pipeline,
                       const VkAllocationCallbacks *allocator) {
    Device &device = devices.of(handle);
    {
        Lock lock(device.mutex);
        if (auto entry = device.segments.extract(pipeline); entry && device.is_emulated) {
            let_fences_catch_up(device);
            keep_operators(device, *entry.mapped(), true);
        }
    }
    device.DestroyPipeline(handle, pipeline, allocator);
}

} // namespace instrument
