// A device's life: whether it is watched, whether it has statistics, and its end.
#include <unistd.h>

#include "layer.h"

namespace instrument {

using StatisticsFeature = VkPhysicalDeviceDataGraphNeuralAcceleratorStatisticsFeaturesARM;

constexpr char STATISTICS_EXTENSION[] =
    VK_ARM_DATA_GRAPH_NEURAL_ACCELERATOR_STATISTICS_EXTENSION_NAME;
constexpr auto FEATURE_TYPE =
    VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_DATA_GRAPH_NEURAL_ACCELERATOR_STATISTICS_FEATURES_ARM;

// The loader's link to the next layer.
template <typename Info>
Info *find_link(const void *next, VkStructureType type) {
    auto *info = find_in_chain<Info>(next, type);
    return info && info->function != VK_LAYER_LINK_INFO ? find_link<Info>(info->pNext, type) : info;
}

bool enables(const VkDeviceCreateInfo &info, const char *extension) {
    const char *const *names = info.ppEnabledExtensionNames;
    return std::any_of(names, names + info.enabledExtensionCount,
                       [&](const char *name) { return !strcmp(name, extension); });
}

Cause statistics_obstacle(const Instance &instance, VkPhysicalDevice physical,
                          const VkDeviceCreateInfo &info) {
    if (!core->gate("EXECUTORCH_VGF_ENABLE_NEURAL_STATISTICS")) {
        return CAUSE_GATE_OFF;
    }
    uint32_t count = 0;
    instance.EnumerateDeviceExtensionProperties(physical, nullptr, &count, nullptr);
    std::vector<VkExtensionProperties> offered(count);
    instance.EnumerateDeviceExtensionProperties(physical, nullptr, &count, offered.data());
    if (std::none_of(offered.begin(), offered.end(), [](const VkExtensionProperties &each) {
            return !strcmp(each.extensionName, STATISTICS_EXTENSION);
        })) {
        return CAUSE_NO_EXTENSION;
    }
    StatisticsFeature feature = {FEATURE_TYPE, nullptr, VK_FALSE};
    VkPhysicalDeviceFeatures2 features = {
        VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2, &feature, {}};
    instance.GetPhysicalDeviceFeatures2(physical, &features);
    if (!feature.dataGraphNeuralAcceleratorStatistics) {
        return CAUSE_NO_FEATURE;
    }
    auto *own = find_in_chain<const StatisticsFeature>(info.pNext, FEATURE_TYPE);
    return own && !own->dataGraphNeuralAcceleratorStatistics ? CAUSE_LEFT_TO_APP : CAUSE_NONE;
}

template <typename Create>
VkResult create_with_extension(VkDeviceCreateInfo info, Create create) {
    const char *const *names = info.ppEnabledExtensionNames;
    std::vector<const char *> extensions(names, names + info.enabledExtensionCount);
    if (!enables(info, STATISTICS_EXTENSION)) {
        extensions.push_back(STATISTICS_EXTENSION);
    }
    info.enabledExtensionCount = (uint32_t)extensions.size();
    info.ppEnabledExtensionNames = extensions.data();
    StatisticsFeature feature = {FEATURE_TYPE, const_cast<void *>(info.pNext), VK_TRUE};
    info.pNext = find_in_chain<const void>(info.pNext, FEATURE_TYPE) ? info.pNext : &feature;
    return create(&info);
}

void describe_device(Device &device, const Instance &instance, VkPhysicalDevice physical) {
    VkPhysicalDeviceProperties properties;
    instance.GetPhysicalDeviceProperties(physical, &properties);
    device.timestamp_period = properties.limits.timestampPeriod;
    instance.GetPhysicalDeviceMemoryProperties(physical, &device.memory);
    uint32_t count = 0;
    instance.GetPhysicalDeviceQueueFamilyProperties(physical, &count, nullptr);
    device.families.resize(count);
    instance.GetPhysicalDeviceQueueFamilyProperties(physical, &count, device.families.data());
}

// For an app that never tears down. It is registered after the layers beneath have loaded, so it
// runs before their destructors.
void collect_at_exit() {
    static const pid_t owner = getpid();
    [[maybe_unused]] static const int once = atexit([] {
        if (getpid() != owner) {
            return;
        }
        devices.for_each_unless_busy([](Device &device) {
            if (std::unique_lock<std::mutex> lock{device.mutex, std::try_to_lock}) {
                poll(device);
                for (auto &[pipeline, segment] : device.segments) {
                    keep_operators(device, *segment, true);
                }
            }
        });
    });
}

VkResult vkCreateDevice(VkPhysicalDevice physical, const VkDeviceCreateInfo *info,
                        const VkAllocationCallbacks *allocator, VkDevice *handle) {
    const Instance &instance = instances.of(physical);
    auto *link = find_link<VkLayerDeviceCreateInfo>(info->pNext,
                                                    VK_STRUCTURE_TYPE_LOADER_DEVICE_CREATE_INFO);
    const VkLayerDeviceLink next = *link->u.pLayerInfo;
    auto create = [&](const VkDeviceCreateInfo *wish) {
        link->u.pLayerInfo = next.pNext;
        auto function = next.pfnNextGetInstanceProcAddr(instance.handle, "vkCreateDevice");
        return ((PFN_vkCreateDevice)function)(physical, wish, allocator, handle);
    };
    auto device = std::make_unique<Device>();
    device->is_watched = core && enables(*info, VK_ARM_DATA_GRAPH_EXTENSION_NAME);
    if (device->is_watched) {
        describe_device(*device, instance, physical);
        device->is_emulated = ask_emulation_to_profile();
        device->statistics.cause = statistics_obstacle(instance, physical, *info);
    }
    bool asks = device->is_watched && !device->statistics.cause;
    VkResult result = asks ? create_with_extension(*info, create) : create(info);
    if (asks && result) {
        device->statistics = {CAUSE_REFUSED, result};
        result = create(info);
    }
    if (result) {
        return result;
    }
    device->handle = *handle;
#define LOAD_NEXT(name)                                                                            \
    device->name = (PFN_vk##name)next.pfnNextGetDeviceProcAddr(*handle, "vk" #name);
    HOOKED_FUNCTIONS(LOAD_NEXT)
    CALLED_FUNCTIONS(LOAD_NEXT)
    device->GetDeviceProcAddr = next.pfnNextGetDeviceProcAddr;
    if (device->is_watched) {
        collect_at_exit();
    }
    devices.add(*handle, std::move(device));
    return VK_SUCCESS;
}

void vkDestroyDevice(VkDevice handle, const VkAllocationCallbacks *allocator) {
    if (!handle) {
        return;
    }
    std::unique_ptr<Device> device = devices.take(handle);
    let_fences_catch_up(*device);
    retire(*device, [](const Submission &) { return true; });
    for (auto &[pipeline, segment] : device->segments) {
        keep_operators(*device, *segment, true);
    }
    for (auto &[leaked, session] : device->sessions) {
        free_statistics(*device, *session);
    }
    device->buffers.clear();
    for (VkQueryPool pool : device->spare_timestamps) {
        device->DestroyQueryPool(handle, pool, nullptr);
    }
    for (VkFence fence : device->spare_fences) {
        device->DestroyFence(handle, fence, nullptr);
    }
    device->DestroyDevice(handle, allocator);
}

} // namespace instrument
