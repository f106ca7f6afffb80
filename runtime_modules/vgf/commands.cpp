// Intercepts the recording of command buffers. It puts timestamps around each dispatch of a data
// graph, and remembers which command buffers hold the dispatch.
#include "layer.h"

namespace instrument {

// Returns how many bits of a timestamp are valid in a pool's command buffers, or 0 for none.
uint32_t timestamp_bits_of(const Device &device, const VkCommandPoolCreateInfo &info) {
    const VkQueueFamilyProperties &family = device.queue_families.at(info.queueFamilyIndex);
    bool can_reset_queries = family.queueFlags & (VK_QUEUE_GRAPHICS_BIT | VK_QUEUE_COMPUTE_BIT);
    bool is_protected = info.flags & VK_COMMAND_POOL_CREATE_PROTECTED_BIT;
    return can_reset_queries && !is_protected ? family.timestampValidBits : 0;
}

VkResult vkCreateCommandPool(VkDevice handle, const VkCommandPoolCreateInfo *info,
                             const VkAllocationCallbacks *allocator, VkCommandPool *pool) {
    Device &device = devices.of(handle);
    VkResult result = device.CreateCommandPool(handle, info, allocator, pool);
    if (result == VK_SUCCESS) {
        Lock lock(device.mutex);
        device.command_pools[*pool].timestamp_bits = timestamp_bits_of(device, *info);
    }
    return result;
}

// Forgets a command pool and all its command buffers.
void forget_command_pool(Device &device, VkCommandPool pool) {
    Lock lock(device.mutex);
    device.command_pools.erase(pool);
    auto entry = device.command_buffers.begin();
    while (entry != device.command_buffers.end()) {
        if (entry->second.pool == pool) {
            entry = device.command_buffers.erase(entry);
        } else {
            ++entry;
        }
    }
}

void vkDestroyCommandPool(VkDevice handle, VkCommandPool pool,
                          const VkAllocationCallbacks *allocator) {
    Device &device = devices.of(handle);
    forget_command_pool(device, pool);
    device.DestroyCommandPool(handle, pool, allocator);
}

VkResult vkAllocateCommandBuffers(VkDevice handle, const VkCommandBufferAllocateInfo *info,
                                  VkCommandBuffer *buffers) {
    Device &device = devices.of(handle);
    VkResult result = device.AllocateCommandBuffers(handle, info, buffers);
    if (result == VK_SUCCESS) {
        Lock lock(device.mutex);
        for (uint32_t i = 0; i < info->commandBufferCount; i++) {
            device.command_buffers[buffers[i]] = {info->commandPool};
        }
    }
    return result;
}

void vkFreeCommandBuffers(VkDevice handle, VkCommandPool pool, uint32_t count,
                          const VkCommandBuffer *buffers) {
    Device &device = devices.of(handle);
    {
        Lock lock(device.mutex);
        for (uint32_t i = 0; i < count; i++) {
            device.command_buffers.erase(buffers[i]);
        }
    }
    device.FreeCommandBuffers(handle, pool, count, buffers);
}

// Resets need not be intercepted. After any kind of reset, a buffer is begun before it can run.
VkResult vkBeginCommandBuffer(VkCommandBuffer handle, const VkCommandBufferBeginInfo *info) {
    Device &device = devices.of(handle);
    {
        Lock lock(device.mutex);
        CommandBuffer &buffer = device.command_buffers[handle];
        buffer.may_overlap_itself = info->flags & VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT;
        buffer.dispatches.clear();
    }
    return device.BeginCommandBuffer(handle, info);
}

// Returns a spare query pool or a new one, or null if none can be made.
VkQueryPool take_query_pool(Device &device) {
    VkQueryPool pool = VK_NULL_HANDLE;
    if (!device.spare_query_pools.empty()) {
        pool = device.spare_query_pools.back();
        device.spare_query_pools.pop_back();
        return pool;
    }
    VkQueryPoolCreateInfo info = {};
    info.sType = VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO;
    info.queryType = VK_QUERY_TYPE_TIMESTAMP;
    info.queryCount = TIMESTAMP_COUNT;
    if (device.CreateQueryPool(device.handle, &info, nullptr, &pool) != VK_SUCCESS) {
        return VK_NULL_HANDLE;
    }
    return pool;
}

// Makes a Dispatch that gives its query pool back to the device when nothing holds it any more.
std::shared_ptr<Dispatch> new_dispatch(Device &device) {
    return std::shared_ptr<Dispatch>(new Dispatch, [&device](Dispatch *dispatch) {
        if (dispatch->timestamps) {
            device.spare_query_pools.push_back(dispatch->timestamps);
        }
        delete dispatch;
    });
}

// Adds a Dispatch to a command buffer. The pointer is good for as long as the buffer holds it. It
// is null if the session's pipeline has no record in the profile.
const Dispatch *add_dispatch(Device &device, VkCommandBuffer handle,
                             VkDataGraphPipelineSessionARM session) {
    Lock lock(device.mutex);
    auto found = device.sessions.find(session);
    if (found == device.sessions.end()) {
        return nullptr;
    }
    CommandBuffer &buffer = device.command_buffers[handle];
    std::shared_ptr<Dispatch> dispatch = new_dispatch(device);
    dispatch->session = found->second;
    dispatch->may_overlap_itself = buffer.may_overlap_itself;
    uint32_t bits = device.command_pools[buffer.pool].timestamp_bits;
    if (bits > 0) {
        dispatch->timestamps = take_query_pool(device);
        dispatch->timestamp_mask = UINT64_MAX >> (64 - bits);
    }
    buffer.dispatches.push_back(dispatch);
    return dispatch.get();
}

// Records a barrier after which the host can read what the commands before it wrote.
void make_writes_visible_to_host(Device &device, VkCommandBuffer buffer) {
    VkMemoryBarrier barrier = {};
    barrier.sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER;
    barrier.srcAccessMask = VK_ACCESS_MEMORY_WRITE_BIT;
    barrier.dstAccessMask = VK_ACCESS_HOST_READ_BIT;
    device.CmdPipelineBarrier(buffer, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT,
                              VK_PIPELINE_STAGE_HOST_BIT, 0, 1, &barrier, 0, nullptr, 0, nullptr);
}

void vkCmdDispatchDataGraphARM(VkCommandBuffer buffer, VkDataGraphPipelineSessionARM session,
                               const VkDataGraphPipelineDispatchInfoARM *info) {
    Device &device = devices.of(buffer);
    const Dispatch *dispatch = add_dispatch(device, buffer, session);
    if (!dispatch || !dispatch->timestamps) {
        device.CmdDispatchDataGraphARM(buffer, session, info);
        return;
    }
    // At this stage a timestamp waits for all that is before it, and holds up nothing that follows.
    constexpr VkPipelineStageFlagBits STAGE = VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT;
    device.CmdResetQueryPool(buffer, dispatch->timestamps, 0, TIMESTAMP_COUNT);
    device.CmdWriteTimestamp(buffer, STAGE, dispatch->timestamps, START_TIMESTAMP);
    device.CmdDispatchDataGraphARM(buffer, session, info);
    device.CmdWriteTimestamp(buffer, STAGE, dispatch->timestamps, END_TIMESTAMP);
    if (!dispatch->session->statistics_memory.empty()) {
        make_writes_visible_to_host(device, buffer);
    }
}

// A primary command buffer also holds the dispatches of the secondary ones that it executes.
void vkCmdExecuteCommands(VkCommandBuffer primary, uint32_t count,
                          const VkCommandBuffer *secondaries) {
    Device &device = devices.of(primary);
    {
        Lock lock(device.mutex);
        auto &dispatches = device.command_buffers[primary].dispatches;
        for (uint32_t i = 0; i < count; i++) {
            const auto &recorded = device.command_buffers[secondaries[i]].dispatches;
            dispatches.insert(dispatches.end(), recorded.begin(), recorded.end());
        }
    }
    device.CmdExecuteCommands(primary, count, secondaries);
}

} // namespace instrument
