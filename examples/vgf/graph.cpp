#include "graph.h"

#include <deque>
#include <functional>
#include <numeric>
#include <string>
#include <vgf/decoder.hpp>

using namespace mlsdk::vgflib;

namespace {

struct Model {
    std::unique_ptr<ModuleTableDecoder> modules;
    std::unique_ptr<ModelResourceTableDecoder> resources;
    std::unique_ptr<ModelSequenceTableDecoder> sequence;
    std::unique_ptr<ConstantDecoder> constants;
    std::deque<VkTensorDescriptionARM> descriptions;

    explicit Model(const std::vector<char> &file) {
        auto head = CreateHeaderDecoder(file.data(), HeaderSize(), file.size());
        check(head ? VK_SUCCESS : VK_ERROR_UNKNOWN, "read the VGF file");
        const char *start = file.data();
        modules = CreateModuleTableDecoder(start + head->GetModuleTableOffset(),
                                           head->GetModuleTableSize());
        resources = CreateModelResourceTableDecoder(start + head->GetModelResourceTableOffset(),
                                                    head->GetModelResourceTableSize());
        sequence = CreateModelSequenceTableDecoder(start + head->GetModelSequenceTableOffset(),
                                                   head->GetModelSequenceTableSize());
        constants =
            CreateConstantDecoder(start + head->GetConstantsOffset(), head->GetConstantsSize());
    }

    const VkTensorDescriptionARM *describe(uint32_t resource) {
        auto shape = resources->getTensorShape(resource);
        descriptions.push_back({VK_STRUCTURE_TYPE_TENSOR_DESCRIPTION_ARM, nullptr,
                                VK_TENSOR_TILING_LINEAR_ARM,
                                (VkFormat)resources->getVkFormat(resource), (uint32_t)shape.size(),
                                shape.data(), nullptr, VK_TENSOR_USAGE_DATA_GRAPH_BIT_ARM});
        return &descriptions.back();
    }
};

Tensor make_tensor(const Gpu &gpu, const VkTensorDescriptionARM *shape) {
    VkTensorCreateInfoARM info = {VK_STRUCTURE_TYPE_TENSOR_CREATE_INFO_ARM, nullptr, 0, shape};
    VkTensorARM handle;
    check(CALL(gpu, vkCreateTensorARM)(gpu.device, &info, nullptr, &handle), "make a tensor");
    VkTensorMemoryRequirementsInfoARM question = {
        VK_STRUCTURE_TYPE_TENSOR_MEMORY_REQUIREMENTS_INFO_ARM, nullptr, handle};
    VkMemoryRequirements2 needs = {VK_STRUCTURE_TYPE_MEMORY_REQUIREMENTS_2};
    CALL(gpu, vkGetTensorMemoryRequirementsARM)(gpu.device, &question, &needs);
    VkBindTensorMemoryInfoARM binding = {VK_STRUCTURE_TYPE_BIND_TENSOR_MEMORY_INFO_ARM, nullptr,
                                         handle, gpu.allocate(needs.memoryRequirements)};
    check(CALL(gpu, vkBindTensorMemoryARM)(gpu.device, 1, &binding), "bind a tensor");

    Tensor tensor;
    tensor.count = std::accumulate(shape->pDimensions, shape->pDimensions + shape->dimensionCount,
                                   size_t(1), std::multiplies<>());
    vkMapMemory(gpu.device, binding.memory, 0, VK_WHOLE_SIZE, 0, (void **)&tensor.values);
    VkTensorViewCreateInfoARM view = {VK_STRUCTURE_TYPE_TENSOR_VIEW_CREATE_INFO_ARM, nullptr, 0,
                                      handle, shape->format};
    check(CALL(gpu, vkCreateTensorViewARM)(gpu.device, &view, nullptr, &tensor.view),
          "make a view");
    return tensor;
}

void bind_tensors(const Gpu &gpu, Graph &graph) {
    std::vector<VkDescriptorSetLayoutBinding> slots;
    for (uint32_t slot = 0; slot < graph.tensors.size(); slot++) {
        slots.push_back({slot, VK_DESCRIPTOR_TYPE_TENSOR_ARM, 1, VK_SHADER_STAGE_ALL});
    }
    VkDescriptorSetLayoutCreateInfo set_info = {VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
                                                nullptr, 0, (uint32_t)slots.size(), slots.data()};
    VkDescriptorSetLayout set;
    check(vkCreateDescriptorSetLayout(gpu.device, &set_info, nullptr, &set), "lay out a set");
    VkPipelineLayoutCreateInfo layout_info = {VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                                              nullptr, 0, 1, &set};
    check(vkCreatePipelineLayout(gpu.device, &layout_info, nullptr, &graph.layout),
          "make a layout");

    VkDescriptorPoolSize size = {VK_DESCRIPTOR_TYPE_TENSOR_ARM, (uint32_t)slots.size()};
    VkDescriptorPoolCreateInfo pool_info = {
        VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO, nullptr, 0, 1, 1, &size};
    VkDescriptorPool pool;
    check(vkCreateDescriptorPool(gpu.device, &pool_info, nullptr, &pool), "make a pool");
    VkDescriptorSetAllocateInfo wish = {VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO, nullptr,
                                        pool, 1, &set};
    check(vkAllocateDescriptorSets(gpu.device, &wish, &graph.descriptors), "allocate a set");
    for (uint32_t slot = 0; slot < slots.size(); slot++) {
        VkWriteDescriptorSetTensorARM view = {VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET_TENSOR_ARM,
                                              nullptr, 1, &graph.tensors[slot].view};
        VkWriteDescriptorSet write = {VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                                      &view,
                                      graph.descriptors,
                                      slot,
                                      0,
                                      1,
                                      size.type};
        vkUpdateDescriptorSets(gpu.device, 1, &write, 0, nullptr);
    }
}

VkPipeline compile(const Gpu &gpu, Model &model, VkPipelineLayout layout,
                   const std::vector<VkDataGraphPipelineResourceInfoARM> &resources) {
    uint32_t index = model.sequence->getSegmentModuleIndex(0);
    auto code = model.modules->getSPIRVModuleCode(index);
    VkShaderModuleCreateInfo module_info = {VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO, nullptr, 0,
                                            code.size() * sizeof(uint32_t), code.data()};
    VkDataGraphPipelineShaderModuleCreateInfoARM source = {
        VK_STRUCTURE_TYPE_DATA_GRAPH_PIPELINE_SHADER_MODULE_CREATE_INFO_ARM};
    check(vkCreateShaderModule(gpu.device, &module_info, nullptr, &source.module),
          "load the graph");

    std::vector<VkDataGraphPipelineConstantARM> constants;
    for (uint32_t id : model.sequence->getSegmentConstantIndexes(0)) {
        constants.push_back({VK_STRUCTURE_TYPE_DATA_GRAPH_PIPELINE_CONSTANT_ARM,
                             model.describe(model.constants->getConstantMrtIndex(id)), id,
                             model.constants->getConstant(id).data()});
    }
    std::string entry_point(model.modules->getModuleEntryPoint(index));
    source.pName = entry_point.c_str();
    source.constantCount = (uint32_t)constants.size();
    source.pConstants = constants.data();
    VkDataGraphPipelineCreateInfoARM info = {VK_STRUCTURE_TYPE_DATA_GRAPH_PIPELINE_CREATE_INFO_ARM,
                                             &source, 0, layout};
    info.resourceInfoCount = (uint32_t)resources.size();
    info.pResourceInfos = resources.data();
    VkPipeline pipeline;
    auto create = CALL(gpu, vkCreateDataGraphPipelinesARM);
    check(create(gpu.device, nullptr, nullptr, 1, &info, nullptr, &pipeline), "compile the graph");
    return pipeline;
}

VkDataGraphPipelineSessionARM start_session(const Gpu &gpu, VkPipeline pipeline) {
    VkDataGraphPipelineSessionCreateInfoARM info = {
        VK_STRUCTURE_TYPE_DATA_GRAPH_PIPELINE_SESSION_CREATE_INFO_ARM, nullptr, 0, pipeline};
    VkDataGraphPipelineSessionARM session;
    check(CALL(gpu, vkCreateDataGraphPipelineSessionARM)(gpu.device, &info, nullptr, &session),
          "start a session");
    VkDataGraphPipelineSessionMemoryRequirementsInfoARM question = {
        VK_STRUCTURE_TYPE_DATA_GRAPH_PIPELINE_SESSION_MEMORY_REQUIREMENTS_INFO_ARM, nullptr,
        session, VK_DATA_GRAPH_PIPELINE_SESSION_BIND_POINT_TRANSIENT_ARM};
    VkMemoryRequirements2 needs = {VK_STRUCTURE_TYPE_MEMORY_REQUIREMENTS_2};
    CALL(gpu, vkGetDataGraphPipelineSessionMemoryRequirementsARM)(gpu.device, &question, &needs);
    VkBindDataGraphPipelineSessionMemoryInfoARM binding = {
        VK_STRUCTURE_TYPE_BIND_DATA_GRAPH_PIPELINE_SESSION_MEMORY_INFO_ARM, nullptr, session,
        question.bindPoint};
    binding.memory = gpu.allocate(needs.memoryRequirements);
    check(CALL(gpu, vkBindDataGraphPipelineSessionMemoryARM)(gpu.device, 1, &binding),
          "bind the session's memory");
    return session;
}

} // namespace

Graph::Graph(const Gpu &gpu, const std::vector<char> &file) {
    Model model(file);
    auto slots = model.sequence->getDescriptorBindingSlotsHandle(0, 0);
    std::vector<VkDataGraphPipelineResourceInfoARM> resources;
    for (uint32_t slot = 0; slot < model.sequence->getBindingsSize(slots); slot++) {
        auto *shape = model.describe(model.sequence->getBindingSlotMrtIndex(slots, slot));
        resources.push_back(
            {VK_STRUCTURE_TYPE_DATA_GRAPH_PIPELINE_RESOURCE_INFO_ARM, shape, 0, slot});
        tensors.push_back(make_tensor(gpu, shape));
    }
    bind_tensors(gpu, *this);
    pipeline = compile(gpu, model, layout, resources);
    session = start_session(gpu, pipeline);
}
