// Intercepts vkQueueSubmit, and keeps a list of the submissions whose work has not yet ended.
//
// A submission's fence says when it has ended. If the app gives no fence, the layer adds one.
#include "layer.h"

namespace instrument {

// Returns a spare fence or a new one, or null if none can be made.
VkFence take_fence(Device &device) {
    VkFence fence = VK_NULL_HANDLE;
    if (!device.spare_fences.empty()) {
        fence = device.spare_fences.back();
        device.spare_fences.pop_back();
        return fence;
    }
    VkFenceCreateInfo info = {};
    info.sType = VK_STRUCTURE_TYPE_FENCE_CREATE_INFO;
    if (device.CreateFence(device.handle, &info, nullptr, &fence) != VK_SUCCESS) {
        return VK_NULL_HANDLE;
    }
    return fence;
}

// Reads the figures of a submission that has ended, and takes back the layer's fence.
void finish_submission(Device &device, Submission &submission) {
    for (const Run &run : submission.runs) {
        if (run.dispatch->latest_run == run.number) { // or else a later run has dealt with it
            finish_run(device, *run.dispatch);
        }
    }
    if (submission.fence_is_ours) {
        device.ResetFences(device.handle, 1, &submission.fence);
        device.spare_fences.push_back(submission.fence);
    }
    // The thread that submitted it may hold it for longer, but a Dispatch must be destroyed under
    // the device's mutex.
    submission.runs.clear();
}

// Finishes and forgets each submission for which `has_ended` is true. Needs the device's mutex.
template <typename Predicate>
void finish_submissions_if(Device &device, Predicate has_ended) {
    device.submissions.remove_if([&](const std::shared_ptr<Submission> &submission) {
        if (!has_ended(*submission)) {
            return false;
        }
        finish_submission(device, *submission);
        return true;
    });
}

// Finishes each submission whose fence is signalled. It never waits. Needs the device's mutex.
void poll_submissions(Device &device) {
    finish_submissions_if(device, [&](const Submission &submission) {
        return submission.was_sent && submission.fence &&
               device.GetFenceStatus(device.handle, submission.fence) == VK_SUCCESS;
    });
}

std::vector<std::shared_ptr<Dispatch>> dispatches_in(Device &device,
                                                     const std::vector<VkCommandBuffer> &buffers) {
    std::vector<std::shared_ptr<Dispatch>> dispatches;
    for (VkCommandBuffer buffer : buffers) {
        const auto &recorded = device.command_buffers[buffer].dispatches;
        dispatches.insert(dispatches.end(), recorded.begin(), recorded.end());
    }
    return dispatches;
}

// Adds a submission to the list before it is sent, and counts its runs. Returns null if there is
// no need to follow it.
//
// This sets `caller` to the place in the call tree that the runs will hang under. That place is
// found from the address of `caller` itself, so it must be a local variable of that very function.
std::shared_ptr<Submission> begin_submission(Device &device,
                                             const std::vector<VkCommandBuffer> &buffers,
                                             VkFence fence, InstrumentPlace &caller) {
    Lock lock(device.mutex);
    std::vector<std::shared_ptr<Dispatch>> dispatches = dispatches_in(device, buffers);
    // On the emulation all work is followed, because emulation.cpp must know when there is none.
    if (dispatches.empty() && !device.is_emulated) {
        return nullptr;
    }
    poll_submissions(device);
    caller = core->locate(&caller);

    auto submission = std::make_shared<Submission>();
    submission->fence = fence;
    if (!fence) {
        submission->fence = take_fence(device);
        submission->fence_is_ours = submission->fence != VK_NULL_HANDLE;
    }
    for (const auto &dispatch : dispatches) {
        uint64_t number = start_run(device, *dispatch, caller);
        submission->runs.push_back({dispatch, number});
    }
    device.submissions.push_back(submission);
    return submission;
}

// Notes that a submission was sent. If that failed, its runs do not count after all.
void note_sent(Device &device, Submission &submission, InstrumentPlace caller, VkResult result) {
    Lock lock(device.mutex);
    submission.was_sent = true;
    if (result == VK_SUCCESS) {
        return;
    }
    for (const Run &run : submission.runs) {
        cancel_run(*run.dispatch, caller);
    }
    finish_submissions_if(device, [&](const Submission &other) { return &other == &submission; });
}

void add_buffers(std::vector<VkCommandBuffer> &buffers, const VkSubmitInfo &info) {
    for (uint32_t i = 0; i < info.commandBufferCount; i++) {
        buffers.push_back(info.pCommandBuffers[i]);
    }
}

void add_buffers(std::vector<VkCommandBuffer> &buffers, const VkSubmitInfo2 &info) {
    for (uint32_t i = 0; i < info.commandBufferInfoCount; i++) {
        buffers.push_back(info.pCommandBufferInfos[i].commandBuffer);
    }
}

// Does the work of all three kinds of vkQueueSubmit. `next` picks the next layer's function. This
// is always inlined, so that the call tree shows the Vulkan function by its own name.
template <typename Next, typename Info>
__attribute__((always_inline)) inline VkResult
submit(Next Device::*next, VkQueue queue, uint32_t count, const Info *infos, VkFence fence) {
    Device &device = devices.of(queue);
    std::vector<VkCommandBuffer> buffers;
    for (uint32_t i = 0; i < count; i++) {
        add_buffers(buffers, infos[i]);
    }
    InstrumentPlace caller = {};
    std::shared_ptr<Submission> submission = begin_submission(device, buffers, fence, caller);
    if (!submission) {
        return (device.*next)(queue, count, infos, fence);
    }
    VkResult result = (device.*next)(queue, count, infos, submission->fence);
    note_sent(device, *submission, caller, result);
    return result;
}

VkResult vkQueueSubmit(VkQueue queue, uint32_t count, const VkSubmitInfo *infos, VkFence fence) {
    return submit(&Device::QueueSubmit, queue, count, infos, fence);
}

VkResult vkQueueSubmit2(VkQueue queue, uint32_t count, const VkSubmitInfo2 *infos, VkFence fence) {
    return submit(&Device::QueueSubmit2, queue, count, infos, fence);
}

VkResult vkQueueSubmit2KHR(VkQueue queue, uint32_t count, const VkSubmitInfo2 *infos,
                           VkFence fence) {
    return submit(&Device::QueueSubmit2KHR, queue, count, infos, fence);
}

} // namespace instrument
