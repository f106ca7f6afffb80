// Counts dispatches as they are submitted, and reads their figures once, when they have ended.
//
// A submission's fence says when that is. One without a fence gets one of ours.
#include "layer.h"

namespace instrument {

void read_time(Device &device, const Dispatch &dispatch) {
    uint64_t ticks[2];
    if (!dispatch.timestamps ||
        device.GetQueryPoolResults(device.handle, dispatch.timestamps, 0, 2, sizeof(ticks), ticks,
                                   sizeof(ticks[0]), VK_QUERY_RESULT_64_BIT)) {
        return;
    }
    uint64_t &first = dispatch.session->segment->first_timestamp;
    first = first ? std::min(first, ticks[0]) : ticks[0];
    double took = (double)((ticks[1] - ticks[0]) & dispatch.timestamp_mask);
    took *= device.timestamp_period;
    SiteRecord &site = *dispatch.pending;
    site.least = site.timed++ ? std::min(site.least, took) : took;
    site.most = std::max(site.most, took);
    site.total += took;
}

void forget_run(Dispatch &dispatch) {
    dispatch.pending = nullptr;
    dispatch.session->runs_pending--;
}

void finish_run(Device &device, Dispatch &dispatch) {
    if (dispatch.pending) {
        read_time(device, dispatch);
        forget_run(dispatch);
        if (!dispatch.session->runs_pending && !dispatch.session->statistics.empty()) {
            keep_memory(device, *dispatch.session);
        }
    }
}

template <typename Test>
void retire(Device &device, Test has_ended) {
    device.submissions.remove_if([&](const std::shared_ptr<Submission> &submission) {
        if (!has_ended(*submission)) {
            return false;
        }
        for (auto &[dispatch, run] : submission->runs) {
            if (dispatch->run == run) {
                finish_run(device, *dispatch);
            }
        }
        if (submission->fence_is_ours) {
            device.ResetFences(device.handle, 1, &submission->fence);
            device.spare_fences.push_back(submission->fence);
        }
        submission->runs.clear();
        return true;
    });
}

void poll(Device &device) {
    retire(device, [&](const Submission &submission) {
        return submission.was_sent && submission.fence &&
               device.GetFenceStatus(device.handle, submission.fence) == VK_SUCCESS;
    });
}

VkFence take_fence(Device &device) {
    VkFence fence = VK_NULL_HANDLE;
    if (device.spare_fences.empty()) {
        VkFenceCreateInfo info = {VK_STRUCTURE_TYPE_FENCE_CREATE_INFO, nullptr, 0};
        return device.CreateFence(device.handle, &info, nullptr, &fence) ? VK_NULL_HANDLE : fence;
    }
    fence = device.spare_fences.back();
    device.spare_fences.pop_back();
    return fence;
}

SiteRecord *site_of(Segment &segment, InstrumentPlace place) {
    SiteRecord *&site = segment.sites[{place.thread, place.node}];
    if (!site && (site = new_record<SiteRecord>(segment.record->segment))) {
        site->thread = place.thread;
        site->node = place.node;
        publish(site, 'S');
    }
    return site;
}

void start_run(Device &device, Dispatch &dispatch, InstrumentPlace place) {
    // The app may submit it again only once it has ended, unless it said otherwise.
    if (dispatch.pending && dispatch.may_overlap_itself) {
        forget_run(dispatch);
    }
    finish_run(device, dispatch);
    Session &session = *dispatch.session;
    dispatch.run = session.latest_dispatch = ++session.segment->dispatches;
    if ((dispatch.pending = site_of(*session.segment, place))) {
        dispatch.pending->dispatches++;
        session.runs_pending++;
    }
}

void withdraw(Device &device, Submission &submission, InstrumentPlace place) {
    for (auto &[dispatch, run] : submission.runs) {
        if (SiteRecord *site = site_of(*dispatch->session->segment, place)) {
            site->dispatches--;
        }
        if (dispatch->pending) {
            forget_run(*dispatch);
        }
    }
    retire(device, [&](const Submission &other) { return &other == &submission; });
}

// Null if it is of no interest. `anchor` lies in the frame that the dispatches will hang under.
std::shared_ptr<Submission> announce(Device &device, const std::vector<VkCommandBuffer> &buffers,
                                     VkFence fence, const void *anchor, InstrumentPlace &place) {
    Lock lock(device.mutex);
    std::vector<std::shared_ptr<Dispatch>> dispatches;
    for (VkCommandBuffer buffer : buffers) {
        const auto &more = device.buffers[buffer].dispatches;
        dispatches.insert(dispatches.end(), more.begin(), more.end());
    }
    if (dispatches.empty() && !device.is_emulated) {
        return nullptr;
    }
    poll(device);
    place = core->locate(anchor);
    VkFence ours = fence ? VK_NULL_HANDLE : take_fence(device);
    auto submission = std::make_shared<Submission>(Submission{fence ? fence : ours, !!ours});
    for (const auto &dispatch : dispatches) {
        start_run(device, *dispatch, place);
        submission->runs.emplace_back(dispatch, dispatch->run);
    }
    return device.submissions.emplace_back(submission);
}

void add_buffers(std::vector<VkCommandBuffer> &buffers, const VkSubmitInfo &info) {
    std::copy_n(info.pCommandBuffers, info.commandBufferCount, std::back_inserter(buffers));
}

void add_buffers(std::vector<VkCommandBuffer> &buffers, const VkSubmitInfo2 &info) {
    for (uint32_t i = 0; i < info.commandBufferInfoCount; i++) {
        buffers.push_back(info.pCommandBufferInfos[i].commandBuffer);
    }
}

// Inlined, so that the tree shows the Vulkan function by its name.
template <typename Next, typename Info>
__attribute__((always_inline)) inline VkResult
submit(Next Device::*next, VkQueue queue, uint32_t count, const Info *infos, VkFence fence) {
    Device &device = devices.of(queue);
    std::vector<VkCommandBuffer> buffers;
    std::for_each_n(infos, count, [&](const Info &info) { add_buffers(buffers, info); });
    InstrumentPlace place = {};
    auto submission = announce(device, buffers, fence, &place, place);
    VkResult result = (device.*next)(queue, count, infos, submission ? submission->fence : fence);
    if (submission) {
        Lock lock(device.mutex);
        submission->was_sent = true;
        if (result) {
            withdraw(device, *submission, place);
        }
    }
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

VkResult after_wait(Device &device, VkResult result) {
    if (result == VK_SUCCESS) {
        Lock lock(device.mutex);
        poll(device);
        for (auto &[pipeline, segment] : device.segments) {
            keep_operators(device, *segment, false);
        }
    }
    return result;
}

template <typename Wait>
VkResult wait_until_idle(Device &device, Wait wait) {
    auto count = [&](int change) {
        Lock lock(device.mutex);
        device.idle_waiters += change;
    };
    count(1);
    VkResult result = wait();
    count(-1);
    return after_wait(device, result);
}

VkResult vkQueueWaitIdle(VkQueue queue) {
    Device &device = devices.of(queue);
    return wait_until_idle(device, [&] { return device.QueueWaitIdle(queue); });
}

VkResult vkDeviceWaitIdle(VkDevice handle) {
    Device &device = devices.of(handle);
    return wait_until_idle(device, [&] { return device.DeviceWaitIdle(handle); });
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

// The app may reset or destroy a fence only when its work has ended.
void release_fences(Device &device, const VkFence *fences, uint32_t count) {
    Lock lock(device.mutex);
    retire(device, [&](const Submission &submission) {
        return submission.fence && std::count(fences, fences + count, submission.fence);
    });
}

VkResult vkResetFences(VkDevice handle, uint32_t count, const VkFence *fences) {
    Device &device = devices.of(handle);
    release_fences(device, fences, count);
    return device.ResetFences(handle, count, fences);
}

void vkDestroyFence(VkDevice handle, VkFence fence, const VkAllocationCallbacks *allocator) {
    Device &device = devices.of(handle);
    release_fences(device, &fence, 1);
    device.DestroyFence(handle, fence, allocator);
}

// A fence is signalled a moment after the semaphore by which an app may know that work has ended.
void let_fences_catch_up(Device &device) {
    const uint64_t patience_ns = 100 * 1000 * 1000;
    for (const auto &submission : device.submissions) {
        if (submission->was_sent && submission->fence &&
            device.WaitForFences(device.handle, 1, &submission->fence, VK_TRUE, patience_ns)) {
            break;
        }
    }
    poll(device);
}

} // namespace instrument
