// Intercepts the calls by which an app learns that work has ended, and reads the figures of that
// work. The layer has no thread of its own to do so.
#include "layer.h"

namespace instrument {

// If one of the app's waits succeeded, this reads what has ended. It returns the wait's result.
VkResult after_wait(Device &device, VkResult result) {
    if (result == VK_SUCCESS) {
        Lock lock(device.mutex);
        poll_submissions(device);
        update_due_operators(device);
    }
    return result;
}

// Counts the threads that wait for a queue to be idle. Such a thread has the queue to itself, so
// emulation.cpp may make no query meanwhile.
void add_idle_waiters(Device &device, int change) {
    Lock lock(device.mutex);
    device.idle_waiters += change;
}

VkResult vkQueueWaitIdle(VkQueue queue) {
    Device &device = devices.of(queue);
    add_idle_waiters(device, 1);
    VkResult result = device.QueueWaitIdle(queue);
    add_idle_waiters(device, -1);
    return after_wait(device, result);
}

VkResult vkDeviceWaitIdle(VkDevice handle) {
    Device &device = devices.of(handle);
    add_idle_waiters(device, 1);
    VkResult result = device.DeviceWaitIdle(handle);
    add_idle_waiters(device, -1);
    return after_wait(device, result);
}

VkResult vkWaitForFences(VkDevice handle, uint32_t count, const VkFence *fences, VkBool32 all,
                         uint64_t timeout) {
    Device &device = devices.of(handle);
    return after_wait(device, device.WaitForFences(handle, count, fences, all, timeout));
}

VkResult vkGetFenceStatus(VkDevice handle, VkFence fence) {
    Device &device = devices.of(handle);
    return after_wait(device, device.GetFenceStatus(handle, fence));
}

VkResult vkWaitSemaphores(VkDevice handle, const VkSemaphoreWaitInfo *info, uint64_t timeout) {
    Device &device = devices.of(handle);
    return after_wait(device, device.WaitSemaphores(handle, info, timeout));
}

VkResult vkWaitSemaphoresKHR(VkDevice handle, const VkSemaphoreWaitInfo *info, uint64_t timeout) {
    Device &device = devices.of(handle);
    return after_wait(device, device.WaitSemaphoresKHR(handle, info, timeout));
}

// Finishes the submissions that have any of these fences, which the app is about to reset or
// destroy. It may do that only when their work has ended.
void finish_submissions_with(Device &device, const VkFence *fences, uint32_t count) {
    Lock lock(device.mutex);
    finish_submissions_if(device, [&](const Submission &submission) {
        return submission.fence && std::count(fences, fences + count, submission.fence) > 0;
    });
}

VkResult vkResetFences(VkDevice handle, uint32_t count, const VkFence *fences) {
    Device &device = devices.of(handle);
    finish_submissions_with(device, fences, count);
    return device.ResetFences(handle, count, fences);
}

void vkDestroyFence(VkDevice handle, VkFence fence, const VkAllocationCallbacks *allocator) {
    Device &device = devices.of(handle);
    finish_submissions_with(device, &fence, 1);
    device.DestroyFence(handle, fence, allocator);
}

// Waits briefly for the submissions' fences before something is torn down, and reads what has
// ended. An app may know by a semaphore that work has ended, a moment before its fence says so.
void wait_for_late_fences(Device &device) {
    constexpr uint64_t TIMEOUT_NS = 100 * 1000 * 1000;
    for (const auto &submission : device.submissions) {
        if (!submission->was_sent || !submission->fence) {
            continue;
        }
        VkResult result =
            device.WaitForFences(device.handle, 1, &submission->fence, VK_TRUE, TIMEOUT_NS);
        if (result != VK_SUCCESS) {
            break;
        }
    }
    poll_submissions(device);
}

} // namespace instrument
