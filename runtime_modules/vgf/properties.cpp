// Reads a property of a data graph pipeline from the driver, such as its debug database.
#include "layer.h"

namespace instrument {

// A property's value, or in `outcome` the reason why there is none.
struct Property {
    Outcome outcome = {};
    bool is_text = false;
    std::string bytes = {};
};

// Returns an outcome with no cause if the driver offers the property for this pipeline.
Outcome check_offered(Device &device, const VkDataGraphPipelineInfoARM &pipeline,
                      VkDataGraphPipelinePropertyARM name) {
    auto list = device.GetDataGraphPipelineAvailablePropertiesARM;
    uint32_t count = 0;
    std::vector<VkDataGraphPipelinePropertyARM> offered;
    VkResult result = list(device.handle, &pipeline, &count, nullptr);
    if (result == VK_SUCCESS && count > 0) {
        offered.resize(count);
        result = list(device.handle, &pipeline, &count, offered.data());
    }
    if (result != VK_SUCCESS) {
        return {CAUSE_QUERY_FAILED, result};
    }
    if (std::find(offered.begin(), offered.end(), name) == offered.end()) {
        return {CAUSE_NOT_OFFERED, VK_SUCCESS};
    }
    return {};
}

// Reads a property. That usually takes two queries, the first for its size. If `likely_size` is
// given and is enough, the driver has to produce the property only once.
Property query_property(Device &device, VkPipeline pipeline, VkDataGraphPipelinePropertyARM name,
                        size_t likely_size = 0) {
    VkDataGraphPipelineInfoARM info = {};
    info.sType = VK_STRUCTURE_TYPE_DATA_GRAPH_PIPELINE_INFO_ARM;
    info.dataGraphPipeline = pipeline;
    Outcome offered = check_offered(device, info, name);
    if (offered.cause) {
        return {offered};
    }

    VkDataGraphPipelinePropertyQueryResultARM query = {};
    query.sType = VK_STRUCTURE_TYPE_DATA_GRAPH_PIPELINE_PROPERTY_QUERY_RESULT_ARM;
    query.property = name;
    std::string bytes;
    // With a size of 0, this only asks for the size.
    auto query_into_bytes = [&](size_t size) {
        bytes.assign(size, 0);
        query.dataSize = size;
        query.pData = size > 0 ? bytes.data() : nullptr;
        return device.GetDataGraphPipelinePropertiesARM(device.handle, &info, 1, &query);
    };
    bool was_enough = likely_size > 0 && query_into_bytes(likely_size) == VK_SUCCESS;
    if (!was_enough) {
        VkResult result = query_into_bytes(0);
        if (result == VK_SUCCESS) {
            result = query_into_bytes(query.dataSize);
        }
        if (result != VK_SUCCESS) {
            return {{CAUSE_QUERY_FAILED, result}};
        }
    }
    bytes.resize(std::min(bytes.size(), query.dataSize));
    return {{}, query.isText == VK_TRUE, std::move(bytes)};
}

} // namespace instrument
