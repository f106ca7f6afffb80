// The Vulkan layer's state. docs/vgf.md explains the method.
//
// Handles of the layers beneath pass through unchanged. A device's mutex guards all that hangs from
// it, and is never held while the app's own submit or wait runs.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>
#include <vector>

#include "../core/instrument_core.h"
#include "declarations.h"
#include "records.h"

// clang-format off
#define HOOKED_FUNCTIONS(X)                                                                        \
    X(CreateDataGraphPipelinesARM) X(DestroyPipeline) X(CreateDataGraphPipelineSessionARM)         \
    X(DestroyDataGraphPipelineSessionARM) X(GetDataGraphPipelineSessionBindPointRequirementsARM)   \
    X(CreateCommandPool) X(DestroyCommandPool) X(AllocateCommandBuffers) X(FreeCommandBuffers)     \
    X(BeginCommandBuffer) X(CmdDispatchDataGraphARM) X(CmdExecuteCommands)                         \
    X(QueueSubmit) X(QueueSubmit2) X(QueueSubmit2KHR) X(QueueWaitIdle) X(DeviceWaitIdle)           \
    X(WaitForFences) X(GetFenceStatus) X(ResetFences) X(DestroyFence)                              \
    X(WaitSemaphores) X(WaitSemaphoresKHR)

#define CALLED_FUNCTIONS(X)                                                                        \
    X(GetDeviceProcAddr) X(DestroyDevice) X(CreateFence) X(CreateQueryPool) X(DestroyQueryPool)    \
    X(CmdResetQueryPool) X(CmdWriteTimestamp) X(CmdPipelineBarrier) X(GetQueryPoolResults)         \
    X(AllocateMemory) X(FreeMemory) X(MapMemory) X(InvalidateMappedMemoryRanges)                   \
    X(GetDataGraphPipelineSessionMemoryRequirementsARM) X(BindDataGraphPipelineSessionMemoryARM)   \
    X(GetDataGraphPipelineAvailablePropertiesARM) X(GetDataGraphPipelinePropertiesARM)

#define INSTANCE_FUNCTIONS(X)                                                                      \
    X(DestroyInstance) X(EnumerateDeviceExtensionProperties) X(GetPhysicalDeviceFeatures2)         \
    X(GetPhysicalDeviceProperties) X(GetPhysicalDeviceMemoryProperties)                            \
    X(GetPhysicalDeviceQueueFamilyProperties)
// clang-format on

#define DECLARE_NEXT(name) PFN_vk##name name;

namespace instrument {

using Lock = std::lock_guard<std::mutex>;

struct Instance {
    VkInstance handle;
    PFN_vkGetInstanceProcAddr GetInstanceProcAddr;
    INSTANCE_FUNCTIONS(DECLARE_NEXT)
};

struct Segment {
    VkPipeline pipeline;
    SegmentRecord *record;
    bool allows_statistics = false;
    uint64_t dispatches = 0;
    std::map<std::pair<uint32_t, uint32_t>, SiteRecord *> sites = {};
    std::vector<std::pair<BlobRecord *, size_t>> blobs = {}; // with their room; the first stays

    uint64_t first_timestamp = 0;
    uint64_t dispatches_explained = 0; // by `operators`
    std::map<uint64_t, OperatorRecord *> operators = {};
};

struct Allocation {
    VkDeviceMemory memory;
    size_t size;
    void *bytes;
    bool is_coherent;
};

struct Session {
    std::shared_ptr<Segment> segment;
    std::vector<Allocation> statistics = {}; // empty unless they are ours
    uint32_t runs_pending = 0;
    uint64_t latest_dispatch = 0;
};

// One vkCmdDispatchDataGraphARM in a command buffer, which may run many times.
struct Dispatch {
    std::shared_ptr<Session> session;
    VkQueryPool timestamps; // two of them; null if it cannot be timed
    uint64_t timestamp_mask;
    bool may_overlap_itself;
    SiteRecord *pending = nullptr; // of the run whose figures are yet to be read
    uint64_t run = 0;
};

struct CommandBuffer {
    VkCommandPool pool;
    bool may_overlap_itself = false;
    std::vector<std::shared_ptr<Dispatch>> dispatches = {};
};

struct Submission {
    VkFence fence;
    bool fence_is_ours;
    bool was_sent = false; // until then another thread may not look at its fence
    std::vector<std::pair<std::shared_ptr<Dispatch>, uint64_t>> runs = {};
};

struct Device {
    VkDevice handle = VK_NULL_HANDLE;
    HOOKED_FUNCTIONS(DECLARE_NEXT)
    CALLED_FUNCTIONS(DECLARE_NEXT)
    bool is_watched = false; // else the layer is out of its way
    bool is_emulated = false;
    Outcome statistics = {}; // no cause: they are enabled
    double timestamp_period = 0;
    std::vector<VkQueueFamilyProperties> families;
    VkPhysicalDeviceMemoryProperties memory = {};

    std::mutex mutex;
    std::vector<VkQueryPool> spare_timestamps; // before all that holds a Dispatch
    std::vector<VkFence> spare_fences;
    std::unordered_map<VkPipeline, std::shared_ptr<Segment>> segments;
    std::unordered_map<VkDataGraphPipelineSessionARM, std::shared_ptr<Session>> sessions;
    std::unordered_map<VkCommandPool, uint32_t> timestamp_bits;
    std::unordered_map<VkCommandBuffer, CommandBuffer> buffers;
    std::list<std::shared_ptr<Submission>> submissions;
    std::vector<std::shared_ptr<void>> kept_for_deferred;
    int idle_waiters = 0;
};

// By dispatch table, which a device shares with its queues and command buffers.
template <typename Object>
class Registry {
  public:
    Object &of(const void *handle) {
        Lock lock(mutex);
        return *objects.at(key(handle));
    }

    void add(const void *handle, std::unique_ptr<Object> object) {
        Lock lock(mutex);
        objects[key(handle)] = std::move(object);
    }

    std::unique_ptr<Object> take(const void *handle) {
        Lock lock(mutex);
        return std::move(objects.extract(key(handle)).mapped());
    }

    template <typename Action>
    void for_each_unless_busy(Action action) {
        if (std::unique_lock<std::mutex> lock{mutex, std::try_to_lock}) {
            for (auto &entry : objects) {
                action(*entry.second);
            }
        }
    }

  private:
    std::mutex mutex;
    std::unordered_map<const void *, std::unique_ptr<Object>> objects;

    static const void *key(const void *handle) {
        return *static_cast<const void *const *>(handle);
    }
};

// Never destroyed: an app may tear down from a destructor of its own.
inline auto &instances = *new Registry<Instance>;
inline auto &devices = *new Registry<Device>;
inline const InstrumentCore *core;

template <typename Struct>
Struct *find_in_chain(const void *next, VkStructureType type) {
    auto *link = static_cast<const VkBaseInStructure *>(next);
    while (link && link->sType != type) {
        link = link->pNext;
    }
    return (Struct *)link;
}

template <typename Record>
Record *new_record(uint32_t segment, size_t more = 0) {
    auto *record = static_cast<Record *>(core->keep_record(VGF_MODULE, sizeof(Record) + more));
    if (record) {
        record->segment = segment;
    }
    return record;
}

template <typename Record>
void publish(Record *record, char tag) {
    __atomic_store_n(&record->tag, (uint32_t)tag, __ATOMIC_SEQ_CST);
}

} // namespace instrument
