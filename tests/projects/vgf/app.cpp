// app HOW RUNS: runs two segments on driver.cpp, in one of the ways that apps do.
#include <cstdio>
#include <cstdlib>
#include <string>
#include <thread>
#include <vector>

#include "declarations.h"

#define CALL(name) ((PFN_vk##name)vkGetDeviceProcAddr(device, "vk" #name))
#define CHECK(call)                                                                                \
    if (call) {                                                                                    \
        fprintf(stderr, "failed: %s\n", #call);                                                    \
        exit(1);                                                                                   \
    }

using Sessions = std::vector<VkDataGraphPipelineSessionARM>;

static std::string how;
static VkInstance instance;
static VkDevice device;
static VkPipeline pipelines[2];
static VkDeviceMemory own_statistics[2];

static void open_device() {
    VkApplicationInfo app = {VK_STRUCTURE_TYPE_APPLICATION_INFO};
    app.apiVersion = VK_API_VERSION_1_3;
    VkInstanceCreateInfo instance_info = {VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO, nullptr, 0, &app};
    CHECK(vkCreateInstance(&instance_info, nullptr, &instance));
    uint32_t count = 1;
    VkPhysicalDevice physical;
    vkEnumeratePhysicalDevices(instance, &count, &physical);
    VkPhysicalDeviceDataGraphNeuralAcceleratorStatisticsFeaturesARM statistics = {
        VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_DATA_GRAPH_NEURAL_ACCELERATOR_STATISTICS_FEATURES_ARM,
        nullptr, VK_TRUE};
    VkPhysicalDeviceTimelineSemaphoreFeatures timelines = {
        VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_TIMELINE_SEMAPHORE_FEATURES,
        how == "own" ? &statistics : nullptr, VK_TRUE};
    VkPhysicalDeviceSynchronization2Features newer = {
        VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SYNCHRONIZATION_2_FEATURES, &timelines, VK_TRUE};
    const float priorities[] = {1, 1};
    VkDeviceQueueCreateInfo queues = {
        VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO, nullptr, 0, 0, 2, priorities};
    const char *extensions[] = {VK_ARM_DATA_GRAPH_EXTENSION_NAME,
                                VK_ARM_DATA_GRAPH_NEURAL_ACCELERATOR_STATISTICS_EXTENSION_NAME};
    VkDeviceCreateInfo info = {VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO, &newer, 0, 1, &queues};
    info.enabledExtensionCount = how == "own" ? 2 : how == "graphics" ? 0 : 1;
    info.ppEnabledExtensionNames = extensions;
    CHECK(vkCreateDevice(physical, &info, nullptr, &device));
}

static void compile() {
    VkDataGraphPipelineNeuralStatisticsCreateInfoARM allow = {
        VK_STRUCTURE_TYPE_DATA_GRAPH_PIPELINE_NEURAL_STATISTICS_CREATE_INFO_ARM, nullptr, VK_TRUE};
    VkDataGraphPipelineShaderModuleCreateInfoARM sources[2];
    VkDataGraphPipelineCreateInfoARM infos[2];
    for (int i = 0; i < 2; i++) {
        sources[i] = {VK_STRUCTURE_TYPE_DATA_GRAPH_PIPELINE_SHADER_MODULE_CREATE_INFO_ARM,
                      how == "own" ? &allow : nullptr, VK_NULL_HANDLE, i ? "tail" : "head"};
        infos[i] = {VK_STRUCTURE_TYPE_DATA_GRAPH_PIPELINE_CREATE_INFO_ARM, &sources[i]};
    }
    CHECK(
        CALL(CreateDataGraphPipelinesARM)(device, nullptr, nullptr, 2, infos, nullptr, pipelines));
}

// Like ExecuTorch, it fails at a bind point that it did not ask for.
static VkDataGraphPipelineSessionARM start_session(int segment) {
    VkDataGraphPipelineSessionNeuralStatisticsCreateInfoARM mode = {
        VK_STRUCTURE_TYPE_DATA_GRAPH_PIPELINE_SESSION_NEURAL_STATISTICS_CREATE_INFO_ARM, nullptr,
        VK_NEURAL_ACCELERATOR_STATISTICS_MODE_STATISTICS0_ARM};
    VkDataGraphPipelineSessionCreateInfoARM info = {
        VK_STRUCTURE_TYPE_DATA_GRAPH_PIPELINE_SESSION_CREATE_INFO_ARM,
        how == "own" ? &mode : nullptr, 0, pipelines[segment]};
    VkDataGraphPipelineSessionARM session;
    CHECK(CALL(CreateDataGraphPipelineSessionARM)(device, &info, nullptr, &session));
    VkDataGraphPipelineSessionBindPointRequirementsInfoARM question = {
        VK_STRUCTURE_TYPE_DATA_GRAPH_PIPELINE_SESSION_BIND_POINT_REQUIREMENTS_INFO_ARM, nullptr,
        session};
    auto list = CALL(GetDataGraphPipelineSessionBindPointRequirementsARM);
    VkDataGraphPipelineSessionBindPointRequirementARM points[2] = {};
    uint32_t count = 0;
    CHECK(list(device, &question, &count, nullptr) || count != (how == "own" ? 2 : 1));
    CHECK(list(device, &question, &count, points) || points[count - 1].bindPoint);
    if (how == "own") {
        VkMemoryAllocateInfo wish = {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, nullptr, 1000, 0};
        CHECK(vkAllocateMemory(device, &wish, nullptr, &own_statistics[segment]));
        VkBindDataGraphPipelineSessionMemoryInfoARM binding = {
            VK_STRUCTURE_TYPE_BIND_DATA_GRAPH_PIPELINE_SESSION_MEMORY_INFO_ARM, nullptr, session,
            points[0].bindPoint};
        binding.memory = own_statistics[segment];
        CHECK(CALL(BindDataGraphPipelineSessionMemoryARM)(device, 1, &binding));
    }
    return session;
}

static void record(VkCommandBuffer buffer, const Sessions &sessions, VkCommandBuffer inner) {
    VkCommandBufferInheritanceInfo nothing = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_INHERITANCE_INFO};
    VkCommandBufferBeginInfo begin = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO, nullptr, 0,
                                      &nothing};
    begin.flags = how == "overlap" ? VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT : 0;
    CHECK(vkBeginCommandBuffer(buffer, &begin));
    if (inner) {
        record(inner, sessions, nullptr);
        vkCmdExecuteCommands(buffer, 1, &inner);
    }
    for (auto session : inner ? Sessions() : sessions) {
        CALL(CmdDispatchDataGraphARM)(buffer, session, nullptr);
    }
    CHECK(vkEndCommandBuffer(buffer));
}

static void run_once(VkQueue queue, VkCommandBuffer buffer, VkFence fence, VkSemaphore timeline,
                     uint64_t run) {
    VkCommandBuffer twice[] = {buffer, buffer};
    VkSubmitInfo work = {VK_STRUCTURE_TYPE_SUBMIT_INFO};
    work.commandBufferCount = how == "overlap" ? 2 : 1;
    work.pCommandBuffers = twice;
    if (how == "timeline") {
        VkCommandBufferSubmitInfo commands = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_SUBMIT_INFO, nullptr,
                                              buffer};
        VkSemaphoreSubmitInfo signal = {VK_STRUCTURE_TYPE_SEMAPHORE_SUBMIT_INFO, nullptr, timeline,
                                        run, VK_PIPELINE_STAGE_2_ALL_COMMANDS_BIT};
        VkSubmitInfo2 newer = {
            VK_STRUCTURE_TYPE_SUBMIT_INFO_2, nullptr, 0, 0, nullptr, 1, &commands, 1, &signal};
        VkSemaphoreWaitInfo wait = {
            VK_STRUCTURE_TYPE_SEMAPHORE_WAIT_INFO, nullptr, 0, 1, &timeline, &run};
        CHECK(vkQueueSubmit2(queue, 1, &newer, nullptr) ||
              vkWaitSemaphores(device, &wait, UINT64_MAX));
    } else if (how == "rerecord") {
        CHECK(vkQueueSubmit(queue, 1, &work, nullptr) || vkQueueWaitIdle(queue));
    } else {
        CHECK(vkQueueSubmit(queue, 1, &work, fence) && vkQueueSubmit(queue, 1, &work, fence));
        for (int again = 0; again < 3; again++) {
            CHECK(vkWaitForFences(device, 1, &fence, VK_TRUE, UINT64_MAX));
        }
        CHECK(vkGetFenceStatus(device, fence) || vkResetFences(device, 1, &fence));
    }
}

extern "C" __attribute__((noinline)) void serve(VkQueue queue, Sessions sessions, int runs) {
    VkCommandPoolCreateInfo pool_info = {VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO};
    VkCommandBufferAllocateInfo wish = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO};
    CHECK(vkCreateCommandPool(device, &pool_info, nullptr, &wish.commandPool));
    wish.commandBufferCount = 1;
    VkCommandBuffer buffer, inner = nullptr;
    CHECK(vkAllocateCommandBuffers(device, &wish, &buffer));
    wish.level = VK_COMMAND_BUFFER_LEVEL_SECONDARY;
    CHECK(how == "secondary" && vkAllocateCommandBuffers(device, &wish, &inner));
    VkFenceCreateInfo fence_info = {VK_STRUCTURE_TYPE_FENCE_CREATE_INFO};
    VkFence fence;
    VkSemaphoreTypeCreateInfo type = {VK_STRUCTURE_TYPE_SEMAPHORE_TYPE_CREATE_INFO, nullptr,
                                      VK_SEMAPHORE_TYPE_TIMELINE};
    VkSemaphoreCreateInfo timeline_info = {VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO, &type};
    VkSemaphore timeline;
    CHECK(vkCreateFence(device, &fence_info, nullptr, &fence));
    CHECK(vkCreateSemaphore(device, &timeline_info, nullptr, &timeline));
    for (int run = 1; run <= runs; run++) {
        if (run == 1 || how == "rerecord") {
            CHECK(vkResetCommandPool(device, wish.commandPool, 0));
            record(buffer, sessions, inner);
        }
        run_once(queue, buffer, fence, timeline, run);
    }
    if (how == "abort") {
        abort();
    }
    vkDestroySemaphore(device, timeline, nullptr);
    vkDestroyFence(device, fence, nullptr);
    vkDestroyCommandPool(device, wish.commandPool, nullptr);
}

int main(int, char **argv) {
    how = argv[1];
    open_device();
    compile();
    Sessions sessions = {start_session(0), start_session(1)};
    VkQueue queues[2];
    vkGetDeviceQueue(device, 0, 0, &queues[0]);
    vkGetDeviceQueue(device, 0, 1, &queues[1]);
    if (how == "queues") {
        std::thread other(serve, queues[1], Sessions{sessions[1]}, atoi(argv[2]));
        serve(queues[0], {sessions[0]}, atoi(argv[2]));
        other.join();
    } else {
        serve(queues[0], sessions, atoi(argv[2]));
    }
    for (int i = 0; i < 2; i++) {
        if (unsigned char *bytes; own_statistics[i]) {
            CHECK(vkMapMemory(device, own_statistics[i], 0, 1000, 0, (void **)&bytes));
            printf("own %d\n", bytes[0]);
        }
        CALL(DestroyDataGraphPipelineSessionARM)(device, sessions[i], nullptr);
        vkDestroyPipeline(device, pipelines[i], nullptr);
        vkFreeMemory(device, own_statistics[i], nullptr);
    }
    vkDestroyDevice(device, nullptr);
    vkDestroyInstance(instance, nullptr);
}
