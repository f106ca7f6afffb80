// run_graph MODEL.vgf RUNS: runs a graph on an input of ones, and prints its first output.
#include <algorithm>
#include <cstdio>
#include <fstream>
#include <iterator>

#include "graph.h"

VkCommandBuffer record(const Gpu &gpu, const Graph &graph) {
    VkCommandPoolCreateInfo pool_info = {VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO};
    VkCommandBufferAllocateInfo wish = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO};
    check(vkCreateCommandPool(gpu.device, &pool_info, nullptr, &wish.commandPool), "make a pool");
    wish.commandBufferCount = 1;
    VkCommandBuffer commands;
    check(vkAllocateCommandBuffers(gpu.device, &wish, &commands), "allocate commands");
    VkCommandBufferBeginInfo begin = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
    vkBeginCommandBuffer(commands, &begin);
    vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_DATA_GRAPH_ARM, graph.pipeline);
    vkCmdBindDescriptorSets(commands, VK_PIPELINE_BIND_POINT_DATA_GRAPH_ARM, graph.layout, 0, 1,
                            &graph.descriptors, 0, nullptr);
    CALL(gpu, vkCmdDispatchDataGraphARM)(commands, graph.session, nullptr);
    check(vkEndCommandBuffer(commands), "record commands");
    return commands;
}

void infer(const Gpu &gpu, VkCommandBuffer commands) {
    VkSubmitInfo work = {VK_STRUCTURE_TYPE_SUBMIT_INFO};
    work.commandBufferCount = 1;
    work.pCommandBuffers = &commands;
    check(vkQueueSubmit(gpu.queue, 1, &work, VK_NULL_HANDLE), "submit");
    check(vkQueueWaitIdle(gpu.queue), "wait");
}

int main(int argc, char **argv) {
    if (argc != 3) {
        std::fprintf(stderr, "usage: run_graph MODEL.vgf RUNS\n");
        return 2;
    }
    std::ifstream file(argv[1], std::ios::binary);
    Gpu gpu;
    Graph graph(gpu, {std::istreambuf_iterator<char>(file), {}});
    std::fill_n(graph.tensors[0].values, graph.tensors[0].count, 1.0f);
    VkCommandBuffer commands = record(gpu, graph);
    for (int runs = std::atoi(argv[2]); runs > 0; runs--) {
        infer(gpu, commands);
    }
    std::printf("%.6g\n", graph.tensors[1].values[0]);
    vkDestroyDevice(gpu.device, nullptr);
}
