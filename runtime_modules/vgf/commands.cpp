// Puts timestamps around each dispatch, and remembers which command buffers hold it.
#include "layer.h"

namespace instrument {

VkResult vkCreateCommandPool(VkDevice handle, const VkCommandPoolCreateInfo *info,
                             const VkAllocationCallbacks *allocator, VkCommandPool *pool) {
    Device &device = devices.of(handle);
    VkResult result = device.CreateCommandPool(handle, info, allocator, pool);
    if (result == VK_SUCCESS) {
        const VkQueueFamilyProperties &family = device.families.at(info->queueFamilyIndex);
        bool takes_queries = family.queueFlags & (VK_QUEUE_GRAPHICS_BIT | VK_QUEUE_COMPUTE_BIT) &&
                             !(info->flags & VK_COMMAND_POOL_CREATE_PROTECTED_BIT);
        Lock lock(device.mutex);
        device.timestamp_bits[*pool] = takes_queries ? family.timestampValidBits : 0;
    }
    return result;
}

void vkDestroyCommandPool(VkDevice handle, VkCommandPool pool,
                          const VkAllocationCallbacks *allocator) {
    Device &device = devices.of(handle);
    {
        Lock lock(device.mutex);
        device.timestamp_bits.erase(pool);
        for (auto entry = device.buffers.begin(); entry != device.buffers.end();) {
            entry = entry->second.pool == pool ? device.buffers.erase(entry) : std::next(entry);
        }
    }
    device.DestroyCommandPool(handle, pool, allocator);
}

VkResult vkAllocateCommandBuffers(VkDevice handle, const VkCommandBufferAllocateInfo *info,
                                  VkCommandBuffer *buffers) {
    Device &device = devices.of(handle);
    VkResult result = device.AllocateCommandBuffers(handle, info, buffers);
    Lock lock(device.mutex);
    for (uint32_t i = 0; result == VK_SUCCESS && i < info->commandBufferCount; i++) {
        device.buffers[buffers[i]] = {info->commandPool};
    }
    return result;
}

void vkFreeCommandBuffers(VkDevice handle, VkCommandPool pool, uint32_t count,
                          const VkCommandBuffer *buffers) {
    Device &device = devices.of(handle);
    {
        Lock lock(device.mutex);
        std::for_each_n(buffers, count, [&](VkCommandBuffer each) { device.buffers.erase(each); });
    }
    device.FreeCommandBuffers(handle, pool, count, buffers);
}

// Every kind of reset is followed by this before the buffer can run again.
VkResult vkBeginCommandBuffer(VkCommandBuffer handle, const VkCommandBufferBeginInfo *info) {
    Device &device = devices.of(handle);
    {
        Lock lock(device.mutex);
        CommandBuffer &buffer = device.buffers[handle];
        buffer.may_overlap_itself = info->flags & VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT;
        buffer.dispatches.clear();
    }
    return device.BeginCommandBuffer(handle, info);
}

VkQueryPool take_timestamps(Device &device) {
    VkQueryPool pool = VK_NULL_HANDLE;
    if (device.spare_timestamps.empty()) {
        VkQueryPoolCreateInfo info = {
            VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO, nullptr, 0, VK_QUERY_TYPE_TIMESTAMP, 2, 0};
        return device.CreateQueryPool(device.handle, &info, nullptr, &pool) ? VK_NULL_HANDLE : pool;
    }
    pool = device.spare_timestamps.back();
    device.spare_timestamps.pop_back();
    return pool;
}

// It lives for as long as the command buffer holds it. Null for a session that has no record.
const Dispatch *add_dispatch(Device &device, VkCommandBuffer handle,
                             VkDataGraphPipelineSessionARM session) {
    Lock lock(device.mutex);
    auto known = device.sessions.find(session);
    if (known == device.sessions.end()) {
        return nullptr;
    }
    CommandBuffer &buffer = device.buffers[handle];
    uint32_t bits = device.timestamp_bits[buffer.pool];
    auto *dispatch = new Dispatch{known->second, bits ? take_timestamps(device) : VK_NULL_HANDLE,
                                  bits ? UINT64_MAX >> (64 - bits) : 0, buffer.may_overlap_itself};
    buffer.dispatches.emplace_back(dispatch, [&device](Dispatch *unused) {
        if (unused->timestamps) {
            device.spare_timestamps.push_back(unused->timestamps);
        }
        delete unused;
    });
    return dispatch;
}

void vkCmdDispatchDataGraphARM(VkCommandBuffer buffer, VkDataGraphPipelineSessionARM session,
                               const VkDataGraphPipelineDispatchInfoARM *info) {
    Device &device = devices.of(buffer);
    const Dispatch *dispatch = add_dispatch(device, buffer, session);
    if (!dispatch || !dispatch->timestamps) {
        return device.CmdDispatchDataGraphARM(buffer, session, info);
    }
    // Each timestamp waits for all that is before it, and holds up nothing that follows.
    device.CmdResetQueryPool(buffer, dispatch->timestamps, 0, 2);
    device.CmdWriteTimestamp(buffer, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, dispatch->timestamps, 0);
    device.CmdDispatchDataGraphARM(buffer, session, info);
    device.CmdWriteTimestamp(buffer, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, dispatch->timestamps, 1);
    if (!dispatch->session->statistics.empty()) {
        VkMemoryBarrier to_host = {VK_STRUCTURE_TYPE_MEMORY_BARRIER, nullptr,
                                   VK_ACCESS_MEMORY_WRITE_BIT, VK_ACCESS_HOST_READ_BIT};
        device.CmdPipelineBarrier(buffer, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT,
                                  VK_PIPELINE_STAGE_HOST_BIT, 0, 1, &to_host, 0, nullptr, 0,
                                  nullptr);
    }
}

void vkCmdExecuteCommands(VkCommandBuffer buffer, uint32_t count, const VkCommandBuffer *inner) {
    Device &device = devices.of(buffer);
    {
        Lock lock(device.mutex);
        auto &dispatches = device.buffers[buffer].dispatches;
        for (uint32_t i = 0; i < count; i++) {
            const auto &more = device.buffers[inner[i]].dispatches;
            dispatches.insert(dispatches.end(), more.begin(), more.end());
        }
    }
    device.CmdExecuteCommands(buffer, count, inner);
}

} // namespace instrument
