// Plays Arm's driver, over a real one: a dispatch is a copy into the statistics memory, which holds
// something only if all five steps were done. It has a second queue too.
//
// DRIVER_FAULT names one thing that fails, and DRIVER_BYTES is the size of the statistics. As the
// device ends, it prints the requests and allocations that it saw, and the objects that are left.
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "declarations.h"

#define NEXT(name) ((PFN_vk##name)next_of_device(device, "vk" #name))
#define NEXT_OF_INSTANCE(name) ((PFN_vk##name)next_of_instance(instance, "vk" #name))
#define LOCK std::lock_guard<std::recursive_mutex> lock(mutex)

namespace {

constexpr auto BIND_POINT =
    VK_DATA_GRAPH_PIPELINE_SESSION_BIND_POINT_NEURAL_ACCELERATOR_STATISTICS_ARM;
constexpr auto DATABASE = VK_DATA_GRAPH_PIPELINE_PROPERTY_NEURAL_ACCELERATOR_DEBUG_DATABASE_ARM;
constexpr auto INFO = VK_DATA_GRAPH_PIPELINE_PROPERTY_NEURAL_ACCELERATOR_STATISTICS_INFO_ARM;
constexpr auto FEATURE =
    VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_DATA_GRAPH_NEURAL_ACCELERATOR_STATISTICS_FEATURES_ARM;
constexpr char EXTENSION[] = VK_ARM_DATA_GRAPH_NEURAL_ACCELERATOR_STATISTICS_EXTENSION_NAME;
using Feature = VkPhysicalDeviceDataGraphNeuralAcceleratorStatisticsFeaturesARM;

struct Pipeline {
    int number;
    bool allows;
    std::set<VkDataGraphPipelinePropertyARM> queried;
};

struct Session {
    Pipeline *pipeline;
    int mode;
    VkBuffer source, statistics;
    VkDeviceMemory source_memory;
    unsigned char *source_bytes;
    int runs;
};

std::recursive_mutex mutex;
PFN_vkGetInstanceProcAddr next_of_instance;
PFN_vkGetDeviceProcAddr next_of_device;
VkInstance instance;
VkDevice device;
VkQueue real_queue;
void *second_queue; // a dispatchable object: the loader puts its table here
bool is_enabled;
int requests, allocations;
std::set<const void *> live;
std::map<VkCommandBuffer, std::vector<Session *>> recorded;

const VkDeviceSize BYTES = getenv("DRIVER_BYTES") ? atoi(getenv("DRIVER_BYTES")) : 1000;

bool fails(const char *what) {
    return getenv("DRIVER_FAULT") && !strcmp(getenv("DRIVER_FAULT"), what);
}

template <typename Handle>
VkResult born(VkResult result, Handle *handle) {
    LOCK;
    if (result == VK_SUCCESS) {
        live.insert(*handle);
    }
    return result;
}

void dies(const void *handle) {
    LOCK;
    if (handle && !live.erase(handle)) {
        abort();
    }
}

template <typename Struct>
Struct *find(const void *next, VkStructureType type) {
    auto *link = (const VkBaseInStructure *)next;
    return !link || link->sType == type ? (Struct *)link : find<Struct>(link->pNext, type);
}

template <typename Info>
Info *find_link(const void *next, VkStructureType type) {
    Info *info = find<Info>(next, type);
    return info->function == VK_LAYER_LINK_INFO ? info : find_link<Info>(info->pNext, type);
}

// While the real driver looks.
struct Hidden {
    VkBaseOutStructure *before, *feature;
    explicit Hidden(void *head) : before((VkBaseOutStructure *)head) {
        while (before->pNext && before->pNext->sType != FEATURE) {
            before = before->pNext;
        }
        feature = before->pNext;
        before->pNext = feature ? feature->pNext : nullptr;
    }
    ~Hidden() {
        before->pNext = feature;
    }
};

VkResult CreateInstance(const VkInstanceCreateInfo *info, const VkAllocationCallbacks *allocator,
                        VkInstance *handle) {
    auto *link = find_link<VkLayerInstanceCreateInfo>(
        info->pNext, VK_STRUCTURE_TYPE_LOADER_INSTANCE_CREATE_INFO);
    next_of_instance = link->u.pLayerInfo->pfnNextGetInstanceProcAddr;
    link->u.pLayerInfo = link->u.pLayerInfo->pNext;
    VkResult result = NEXT_OF_INSTANCE(CreateInstance)(info, allocator, handle);
    instance = *handle;
    return result;
}

VkResult EnumerateDeviceExtensionProperties(VkPhysicalDevice, const char *, uint32_t *count,
                                            VkExtensionProperties *list) {
    *count = fails("extension") ? 1 : 2;
    for (uint32_t i = 0; list && i < *count; i++) {
        strcpy(list[i].extensionName, i ? EXTENSION : VK_ARM_DATA_GRAPH_EXTENSION_NAME);
    }
    return VK_SUCCESS;
}

void GetPhysicalDeviceFeatures2(VkPhysicalDevice, VkPhysicalDeviceFeatures2 *features) {
    if (auto *feature = find<Feature>(features->pNext, FEATURE)) {
        feature->dataGraphNeuralAcceleratorStatistics = !fails("feature");
    }
}

void GetPhysicalDeviceQueueFamilyProperties(VkPhysicalDevice, uint32_t *count,
                                            VkQueueFamilyProperties *families) {
    *count = 1;
    if (families) {
        *families = {VK_QUEUE_COMPUTE_BIT, 2, fails("timestamps") ? 0u : 64u, {}};
    }
}

VkResult CreateDevice(VkPhysicalDevice physical, const VkDeviceCreateInfo *wish,
                      const VkAllocationCallbacks *allocator, VkDevice *handle) {
    auto *link = find_link<VkLayerDeviceCreateInfo>(wish->pNext,
                                                    VK_STRUCTURE_TYPE_LOADER_DEVICE_CREATE_INFO);
    next_of_device = link->u.pLayerInfo->pfnNextGetDeviceProcAddr;
    link->u.pLayerInfo = link->u.pLayerInfo->pNext;
    const char *const *names = wish->ppEnabledExtensionNames;
    bool is_named =
        std::set<std::string>(names, names + wish->enabledExtensionCount).count(EXTENSION);
    auto *feature = find<Feature>(wish->pNext, FEATURE);
    requests += is_named + !!feature;
    is_enabled = is_named && feature && feature->dataGraphNeuralAcceleratorStatistics;
    if (is_enabled && fails("device")) {
        return VK_ERROR_FEATURE_NOT_PRESENT;
    }
    VkDeviceCreateInfo info = *wish;
    VkDeviceQueueCreateInfo one_queue = *info.pQueueCreateInfos;
    one_queue.queueCount = 1;
    info.pQueueCreateInfos = &one_queue;
    info.enabledExtensionCount = 0;
    Hidden hidden(&info);
    VkResult result = NEXT_OF_INSTANCE(CreateDevice)(physical, &info, allocator, handle);
    device = *handle;
    return result;
}

void DestroyDevice(VkDevice, const VkAllocationCallbacks *allocator) {
    printf("requests %d, allocations %d, left %zu\n", requests, allocations, live.size());
    NEXT(DestroyDevice)(device, allocator);
}

void GetDeviceQueue(VkDevice, uint32_t family, uint32_t index, VkQueue *queue) {
    NEXT(GetDeviceQueue)(device, family, 0, &real_queue);
    *queue = index ? (VkQueue)&second_queue : real_queue;
}

void prepare_run(VkCommandBuffer buffer) {
    for (Session *session : recorded[buffer]) {
        session->runs++;
        for (size_t i = 0; session->pipeline->queried.size() == 2 && i < BYTES; i++) {
            session->source_bytes[i] = (unsigned char)(7 * i + 31 * session->pipeline->number +
                                                       session->runs + 100 * (session->mode - 1));
        }
    }
}

VkResult QueueSubmit(VkQueue, uint32_t count, const VkSubmitInfo *work, VkFence fence) {
    LOCK;
    static bool has_failed = !fails("submit");
    if (!has_failed) {
        has_failed = true;
        return VK_ERROR_OUT_OF_DEVICE_MEMORY;
    }
    for (uint32_t i = 0; i < work->commandBufferCount; i++) {
        prepare_run(work->pCommandBuffers[i]);
    }
    return NEXT(QueueSubmit)(real_queue, count, work, fence);
}

VkResult QueueSubmit2(VkQueue, uint32_t count, const VkSubmitInfo2 *work, VkFence fence) {
    LOCK;
    prepare_run(work->pCommandBufferInfos->commandBuffer);
    return NEXT(QueueSubmit2)(real_queue, count, work, fence);
}

VkResult QueueWaitIdle(VkQueue) {
    LOCK;
    return NEXT(QueueWaitIdle)(real_queue);
}

#define WATCHED(Create, Destroy, Info, Handle)                                                     \
    VkResult Create(VkDevice, const Info *info, const VkAllocationCallbacks *how, Handle *made) {  \
        return born(NEXT(Create)(device, info, how, made), made);                                  \
    }                                                                                              \
    void Destroy(VkDevice, Handle handle, const VkAllocationCallbacks *how) {                      \
        dies(handle);                                                                              \
        NEXT(Destroy)(device, handle, how);                                                        \
    }
WATCHED(CreateFence, DestroyFence, VkFenceCreateInfo, VkFence)
WATCHED(CreateQueryPool, DestroyQueryPool, VkQueryPoolCreateInfo, VkQueryPool)

VkResult AllocateMemory(VkDevice, const VkMemoryAllocateInfo *info,
                        const VkAllocationCallbacks *how, VkDeviceMemory *memory) {
    allocations++;
    return fails("allocate") ? VK_ERROR_OUT_OF_DEVICE_MEMORY
                             : born(NEXT(AllocateMemory)(device, info, how, memory), memory);
}

void FreeMemory(VkDevice, VkDeviceMemory memory, const VkAllocationCallbacks *how) {
    dies(memory);
    NEXT(FreeMemory)(device, memory, how);
}

VkResult MapMemory(VkDevice, VkDeviceMemory memory, VkDeviceSize offset, VkDeviceSize size,
                   VkMemoryMapFlags flags, void **bytes) {
    return fails("map") ? VK_ERROR_MEMORY_MAP_FAILED
                        : NEXT(MapMemory)(device, memory, offset, size, flags, bytes);
}

VkResult CreateDataGraphPipelinesARM(VkDevice, VkDeferredOperationKHR, VkPipelineCache,
                                     uint32_t count, const VkDataGraphPipelineCreateInfoARM *infos,
                                     const VkAllocationCallbacks *, VkPipeline *pipelines) {
    static int made;
    for (uint32_t i = 0; i < count; i++) {
        auto *request = find<VkDataGraphPipelineNeuralStatisticsCreateInfoARM>(
            infos[i].pNext,
            VK_STRUCTURE_TYPE_DATA_GRAPH_PIPELINE_NEURAL_STATISTICS_CREATE_INFO_ARM);
        requests += !!request;
        if (request && fails("pipeline") && i == count - 1) {
            return VK_ERROR_UNKNOWN;
        }
        bool allows = is_enabled && request && request->allowNeuralStatistics;
        pipelines[i] = (VkPipeline) new Pipeline{made++, allows, {}};
        born(VK_SUCCESS, &pipelines[i]);
    }
    return VK_SUCCESS;
}

void DestroyPipeline(VkDevice, VkPipeline pipeline, const VkAllocationCallbacks *) {
    dies(pipeline);
}

VkResult GetDataGraphPipelineAvailablePropertiesARM(VkDevice,
                                                    const VkDataGraphPipelineInfoARM *info,
                                                    uint32_t *count,
                                                    VkDataGraphPipelinePropertyARM *list) {
    *count = is_enabled + ((Pipeline *)info->dataGraphPipeline)->allows;
    for (uint32_t i = 0; list && i < *count; i++) {
        list[i] = i ? INFO : DATABASE;
    }
    return VK_SUCCESS;
}

VkResult GetDataGraphPipelinePropertiesARM(VkDevice, const VkDataGraphPipelineInfoARM *info,
                                           uint32_t,
                                           VkDataGraphPipelinePropertyQueryResultARM *query) {
    auto *pipeline = (Pipeline *)info->dataGraphPipeline;
    requests++;
    std::string answer = query->property == INFO ? "info " : std::string("\xff\0base ", 7);
    answer += std::to_string(pipeline->number);
    query->isText = query->property == INFO;
    query->dataSize = answer.size();
    if (query->pData) {
        memcpy(query->pData, answer.data(), answer.size());
        pipeline->queried.insert(query->property);
    }
    return fails("query") ? VK_ERROR_UNKNOWN : VK_SUCCESS;
}

VkResult CreateDataGraphPipelineSessionARM(VkDevice,
                                           const VkDataGraphPipelineSessionCreateInfoARM *info,
                                           const VkAllocationCallbacks *,
                                           VkDataGraphPipelineSessionARM *handle) {
    auto *request = find<VkDataGraphPipelineSessionNeuralStatisticsCreateInfoARM>(
        info->pNext,
        VK_STRUCTURE_TYPE_DATA_GRAPH_PIPELINE_SESSION_NEURAL_STATISTICS_CREATE_INFO_ARM);
    requests += !!request;
    if (request && fails("session")) {
        return VK_ERROR_UNKNOWN;
    }
    auto *session = new Session{(Pipeline *)info->dataGraphPipeline};
    session->mode = request && session->pipeline->allows ? request->mode : 0;
    VkBufferCreateInfo buffer = {VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO, nullptr, 0, BYTES,
                                 VK_BUFFER_USAGE_TRANSFER_SRC_BIT |
                                     VK_BUFFER_USAGE_TRANSFER_DST_BIT};
    NEXT(CreateBuffer)(device, &buffer, nullptr, &session->source);
    NEXT(CreateBuffer)(device, &buffer, nullptr, &session->statistics);
    VkMemoryAllocateInfo memory = {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, nullptr, BYTES, 0};
    NEXT(AllocateMemory)(device, &memory, nullptr, &session->source_memory);
    NEXT(BindBufferMemory)(device, session->source, session->source_memory, 0);
    NEXT(MapMemory)(device, session->source_memory, 0, BYTES, 0, (void **)&session->source_bytes);
    *handle = (VkDataGraphPipelineSessionARM)session;
    return born(VK_SUCCESS, handle);
}

void DestroyDataGraphPipelineSessionARM(VkDevice, VkDataGraphPipelineSessionARM handle,
                                        const VkAllocationCallbacks *) {
    dies(handle);
    NEXT(DestroyBuffer)(device, ((Session *)handle)->source, nullptr);
    NEXT(DestroyBuffer)(device, ((Session *)handle)->statistics, nullptr);
    NEXT(FreeMemory)(device, ((Session *)handle)->source_memory, nullptr);
}

VkResult GetDataGraphPipelineSessionBindPointRequirementsARM(
    VkDevice, const VkDataGraphPipelineSessionBindPointRequirementsInfoARM *info, uint32_t *count,
    VkDataGraphPipelineSessionBindPointRequirementARM *list) {
    *count = ((Session *)info->session)->mode ? 2 : 1;
    for (uint32_t i = 0; list && i < *count; i++) { // the transient one, which is 0, comes last
        list[i].bindPoint = i + 1 < *count ? BIND_POINT : VkDataGraphPipelineSessionBindPointARM(0);
        list[i].numObjects = 1;
    }
    return VK_SUCCESS;
}

void GetDataGraphPipelineSessionMemoryRequirementsARM(
    VkDevice, const VkDataGraphPipelineSessionMemoryRequirementsInfoARM *,
    VkMemoryRequirements2 *needs) {
    needs->memoryRequirements = {BYTES, 64, fails("visible") ? 1u << 20 : 1u};
}

VkResult
BindDataGraphPipelineSessionMemoryARM(VkDevice, uint32_t,
                                      const VkBindDataGraphPipelineSessionMemoryInfoARM *binding) {
    return fails("bind") ? VK_ERROR_UNKNOWN
                         : NEXT(BindBufferMemory)(device, ((Session *)binding->session)->statistics,
                                                  binding->memory, 0);
}

VkResult BeginCommandBuffer(VkCommandBuffer buffer, const VkCommandBufferBeginInfo *info) {
    LOCK;
    recorded[buffer].clear();
    return NEXT(BeginCommandBuffer)(buffer, info);
}

void CmdExecuteCommands(VkCommandBuffer buffer, uint32_t count, const VkCommandBuffer *inner) {
    LOCK;
    recorded[buffer] = recorded[*inner];
    NEXT(CmdExecuteCommands)(buffer, count, inner);
}

void CmdDispatchDataGraphARM(VkCommandBuffer buffer, VkDataGraphPipelineSessionARM handle,
                             const VkDataGraphPipelineDispatchInfoARM *) {
    LOCK;
    auto *session = (Session *)handle;
    recorded[buffer].push_back(session);
    VkBufferCopy all = {0, 0, BYTES};
    if (session->mode) { // the validation layer objects if nothing is bound
        NEXT(CmdCopyBuffer)(buffer, session->source, session->statistics, 1, &all);
    }
}

// clang-format off
#define OFFER(function)                                                                            \
    if (!strcmp(name, "vk" #function)) {                                                           \
        return (PFN_vkVoidFunction)function;                                                       \
    }

PFN_vkVoidFunction GetDeviceProcAddr(VkDevice handle, const char *name) {
    OFFER(GetDeviceProcAddr) OFFER(DestroyDevice) OFFER(GetDeviceQueue) OFFER(QueueSubmit)
    OFFER(QueueSubmit2) OFFER(QueueWaitIdle) OFFER(CreateFence) OFFER(DestroyFence)
    OFFER(CreateQueryPool) OFFER(DestroyQueryPool) OFFER(AllocateMemory) OFFER(FreeMemory)
    OFFER(MapMemory) OFFER(CreateDataGraphPipelinesARM) OFFER(DestroyPipeline)
    OFFER(GetDataGraphPipelineAvailablePropertiesARM) OFFER(GetDataGraphPipelinePropertiesARM)
    OFFER(CreateDataGraphPipelineSessionARM) OFFER(DestroyDataGraphPipelineSessionARM)
    OFFER(GetDataGraphPipelineSessionBindPointRequirementsARM)
    OFFER(GetDataGraphPipelineSessionMemoryRequirementsARM)
    OFFER(BindDataGraphPipelineSessionMemoryARM) OFFER(BeginCommandBuffer)
    OFFER(CmdExecuteCommands) OFFER(CmdDispatchDataGraphARM)
    return next_of_device(handle, name);
}

PFN_vkVoidFunction GetInstanceProcAddr(VkInstance handle, const char *name) {
    OFFER(GetInstanceProcAddr) OFFER(CreateInstance) OFFER(CreateDevice)
    OFFER(EnumerateDeviceExtensionProperties) OFFER(GetPhysicalDeviceFeatures2)
    OFFER(GetPhysicalDeviceQueueFamilyProperties)
    return next_of_instance ? next_of_instance(handle, name) : nullptr;
}
// clang-format on

} // namespace

extern "C" VkResult vkNegotiateLoaderLayerInterfaceVersion(VkNegotiateLayerInterface *interface) {
    interface->pfnGetInstanceProcAddr = GetInstanceProcAddr;
    interface->pfnGetDeviceProcAddr = GetDeviceProcAddr;
    interface->pfnGetPhysicalDeviceProcAddr = nullptr;
    return VK_SUCCESS;
}
