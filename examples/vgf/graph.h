// The first segment of a VGF file, with one input and one output of floats.
#pragma once

#include <vector>

#include "gpu.h"

struct Tensor {
    VkTensorViewARM view;
    float *values;
    size_t count;
};

struct Graph {
    std::vector<Tensor> tensors; // by binding
    VkPipelineLayout layout;
    VkDescriptorSet descriptors;
    VkPipeline pipeline;
    VkDataGraphPipelineSessionARM session;

    Graph(const Gpu &gpu, const std::vector<char> &file);
};
