// Intercepts the creation and destruction of devices.
//
// Only a device that enables VK_ARM_data_graph is profiled. If the user wants neural statistics
// and the driver has them, the layer enables their extension on that device.
#include <unistd.h>

#include "layer.h"

namespace instrument {

using StatisticsFeature = VkPhysicalDeviceDataGraphNeuralAcceleratorStatisticsFeaturesARM;

constexpr char STATISTICS_EXTENSION[] =
    VK_ARM_DATA_GRAPH_NEURAL_ACCELERATOR_STATISTICS_EXTENSION_NAME;
constexpr auto STATISTICS_FEATURE_TYPE =
    VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_DATA_GRAPH_NEURAL_ACCELERATOR_STATISTICS_FEATURES_ARM;

// Finds the struct in a pNext chain by which the loader links this layer to the next. The loader
// puts several structs of that type there.
template <typename Info>
Info *find_layer_link(const void *chain, VkStructureType type) {
    Info *info = find_in_chain<Info>(chain, type);
    while (info && info->function != VK_LAYER_LINK_INFO) {
        info = find_in_chain<Info>(info->pNext, type);
    }
    return info;
}

bool enables_extension(const VkDeviceCreateInfo &info, const char *extension) {
    for (uint32_t i = 0; i < info.enabledExtensionCount; i++) {
        if (strcmp(info.ppEnabledExtensionNames[i], extension) == 0) {
            return true;
        }
    }
    return false;
}

bool offers_statistics_extension(const Instance &instance, VkPhysicalDevice physical) {
    uint32_t count = 0;
    instance.EnumerateDeviceExtensionProperties(physical, nullptr, &count, nullptr);
    std::vector<VkExtensionProperties> offered(count);
    instance.EnumerateDeviceExtensionProperties(physical, nullptr, &count, offered.data());
    for (const VkExtensionProperties &extension : offered) {
        if (strcmp(extension.extensionName, STATISTICS_EXTENSION) == 0) {
            return true;
        }
    }
    return false;
}

bool offers_statistics_feature(const Instance &instance, VkPhysicalDevice physical) {
    StatisticsFeature feature = {};
    feature.sType = STATISTICS_FEATURE_TYPE;
    VkPhysicalDeviceFeatures2 features = {};
    features.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2;
    features.pNext = &feature;
    instance.GetPhysicalDeviceFeatures2(physical, &features);
    return feature.dataGraphNeuralAcceleratorStatistics;
}

// Returns why the layer should not ask for statistics on a device, or CAUSE_NONE if it should.
Cause why_no_statistics(const Instance &instance, VkPhysicalDevice physical,
                        const VkDeviceCreateInfo &info) {
    if (!core->gate("EXECUTORCH_VGF_ENABLE_NEURAL_STATISTICS")) {
        return CAUSE_SWITCHED_OFF;
    }
    if (!offers_statistics_extension(instance, physical)) {
        return CAUSE_NO_EXTENSION;
    }
    if (!offers_statistics_feature(instance, physical)) {
        return CAUSE_NO_FEATURE;
    }
    auto *from_app = find_in_chain<const StatisticsFeature>(info.pNext, STATISTICS_FEATURE_TYPE);
    if (from_app && !from_app->dataGraphNeuralAcceleratorStatistics) {
        return CAUSE_LEFT_TO_APP;
    }
    return CAUSE_NONE;
}

// Calls `create` with the app's create info, plus the extension and the feature for statistics.
template <typename Create>
VkResult create_device_with_statistics(VkDeviceCreateInfo info, Create create) {
    const char *const *names = info.ppEnabledExtensionNames;
    std::vector<const char *> extensions(names, names + info.enabledExtensionCount);
    if (!enables_extension(info, STATISTICS_EXTENSION)) {
        extensions.push_back(STATISTICS_EXTENSION);
    }
    info.enabledExtensionCount = (uint32_t)extensions.size();
    info.ppEnabledExtensionNames = extensions.data();

    StatisticsFeature feature = {STATISTICS_FEATURE_TYPE, const_cast<void *>(info.pNext), VK_TRUE};
    if (!find_in_chain<const void>(info.pNext, STATISTICS_FEATURE_TYPE)) {
        info.pNext = &feature;
    }
    return create(&info);
}

void read_physical_properties(Device &device, const Instance &instance, VkPhysicalDevice physical) {
    VkPhysicalDeviceProperties properties;
    instance.GetPhysicalDeviceProperties(physical, &properties);
    device.timestamp_period = properties.limits.timestampPeriod;
    instance.GetPhysicalDeviceMemoryProperties(physical, &device.memory);
    uint32_t count = 0;
    instance.GetPhysicalDeviceQueueFamilyProperties(physical, &count, nullptr);
    device.queue_families.resize(count);
    instance.GetPhysicalDeviceQueueFamilyProperties(physical, &count, device.queue_families.data());
}

// Fills in the device's pointers to the next layer's functions.
void load_next_functions(Device &device, PFN_vkGetDeviceProcAddr find_next) {
#define LOAD_DEVICE_FUNCTION(name) device.name = (PFN_vk##name)find_next(device.handle, "vk" #name);
    HOOKED_FUNCTIONS(LOAD_DEVICE_FUNCTION)
    CALLED_FUNCTIONS(LOAD_DEVICE_FUNCTION)
    device.GetDeviceProcAddr = find_next;
}

// Reads what has ended on a device. If another thread has the device, this does not wait for it.
void collect_unless_busy(Device &device) {
    std::unique_lock<std::mutex> lock(device.mutex, std::try_to_lock);
    if (lock.owns_lock()) {
        poll_submissions(device);
        update_all_operators(device);
    }
}

// Has the last figures read at exit, for an app that never destroys its devices. The handler is
// registered after the layers beneath have loaded, so it runs before their destructors.
void collect_at_exit() {
    static const pid_t owner = getpid();
    [[maybe_unused]] static const int registered_once = atexit([] {
        if (getpid() == owner) { // the child of a fork must leave the devices alone
            devices.for_each_unless_busy(collect_unless_busy);
        }
    });
}

VkResult vkCreateDevice(VkPhysicalDevice physical, const VkDeviceCreateInfo *info,
                        const VkAllocationCallbacks *allocator, VkDevice *handle) {
    const Instance &instance = instances.of(physical);
    auto *link = find_layer_link<VkLayerDeviceCreateInfo>(
        info->pNext, VK_STRUCTURE_TYPE_LOADER_DEVICE_CREATE_INFO);
    const VkLayerDeviceLink next = *link->u.pLayerInfo;
    auto create = [&](const VkDeviceCreateInfo *chosen) {
        link->u.pLayerInfo = next.pNext; // for each attempt, because the layers beneath move it on
        auto function = next.pfnNextGetInstanceProcAddr(instance.handle, "vkCreateDevice");
        return ((PFN_vkCreateDevice)function)(physical, chosen, allocator, handle);
    };

    auto device = std::make_unique<Device>();
    device->is_profiled = core && enables_extension(*info, VK_ARM_DATA_GRAPH_EXTENSION_NAME);
    if (device->is_profiled) {
        read_physical_properties(*device, instance, physical);
        device->is_emulated = ask_emulation_to_profile();
        device->statistics.cause = why_no_statistics(instance, physical, *info);
    }
    bool wants_statistics = device->is_profiled && device->statistics.cause == CAUSE_NONE;
    VkResult result =
        wants_statistics ? create_device_with_statistics(*info, create) : create(info);
    if (wants_statistics && result != VK_SUCCESS) { // so try again as the app asked
        device->statistics = {CAUSE_REFUSED, result};
        result = create(info);
    }
    if (result != VK_SUCCESS) {
        return result;
    }

    device->handle = *handle;
    load_next_functions(*device, next.pfnNextGetDeviceProcAddr);
    if (device->is_profiled) {
        collect_at_exit();
    }
    devices.add(*handle, std::move(device));
    return VK_SUCCESS;
}

// Destroys the Vulkan objects that the layer made on a device.
void destroy_own_objects(Device &device) {
    for (auto &[handle, session] : device.sessions) { // those that the app leaked
        free_statistics_memory(device, *session);
    }
    device.command_buffers.clear(); // which makes their query pools spare
    for (VkQueryPool pool : device.spare_query_pools) {
        device.DestroyQueryPool(device.handle, pool, nullptr);
    }
    for (VkFence fence : device.spare_fences) {
        device.DestroyFence(device.handle, fence, nullptr);
    }
}

// The device leaves the registry first. No other thread can then reach it, so no lock is needed.
void vkDestroyDevice(VkDevice handle, const VkAllocationCallbacks *allocator) {
    if (!handle) {
        return;
    }
    std::unique_ptr<Device> device = devices.remove(handle);
    wait_for_late_fences(*device);
    finish_submissions_if(*device, [](const Submission &) { return true; });
    update_all_operators(*device);
    destroy_own_objects(*device);
    device->DestroyDevice(handle, allocator);
}

} // namespace instrument
