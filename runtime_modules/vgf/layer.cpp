// The layer as one unit, and what the loader calls. Each file uses only those above it.
#include <utility>

// clang-format off
#include "blobs.cpp"
#include "emulation.cpp"
#include "submissions.cpp"
#include "commands.cpp"
#include "pipelines.cpp"
#include "sessions.cpp"
#include "devices.cpp"
// clang-format on

#define OFFER(function)                                                                            \
    if (!strcmp(name, "vk" #function)) {                                                           \
        return (PFN_vkVoidFunction) static_cast<PFN_vk##function>(instrument::vk##function);       \
    }

namespace instrument {

VkResult vkCreateInstance(const VkInstanceCreateInfo *info, const VkAllocationCallbacks *allocator,
                          VkInstance *handle) {
    const InstrumentCore *table = instrument_core();
    core = table && table->version >= 3 ? table : nullptr;
    auto *link = find_link<VkLayerInstanceCreateInfo>(
        info->pNext, VK_STRUCTURE_TYPE_LOADER_INSTANCE_CREATE_INFO);
    PFN_vkGetInstanceProcAddr next = link->u.pLayerInfo->pfnNextGetInstanceProcAddr;
    link->u.pLayerInfo = link->u.pLayerInfo->pNext;
    auto create = (PFN_vkCreateInstance)next(VK_NULL_HANDLE, "vkCreateInstance");
    VkResult result = create(info, allocator, handle);
    if (result == VK_SUCCESS) {
#define NEXT_OF_INSTANCE(name) (PFN_vk##name) next(*handle, "vk" #name),
        Instance instance = {*handle, next, INSTANCE_FUNCTIONS(NEXT_OF_INSTANCE)};
        instances.add(*handle, std::make_unique<Instance>(instance));
    }
    return result;
}

void vkDestroyInstance(VkInstance handle, const VkAllocationCallbacks *allocator) {
    if (handle) {
        instances.take(handle)->DestroyInstance(handle, allocator);
    }
}

PFN_vkVoidFunction vkGetDeviceProcAddr(VkDevice handle, const char *name) {
    OFFER(GetDeviceProcAddr)
    OFFER(DestroyDevice)
    Device &device = devices.of(handle);
    PFN_vkVoidFunction next = device.GetDeviceProcAddr(handle, name);
    if (next && device.is_watched) {
        HOOKED_FUNCTIONS(OFFER)
    }
    return next;
}

// The loader sends a device's functions through its table, even those that an app asks for here.
PFN_vkVoidFunction vkGetInstanceProcAddr(VkInstance handle, const char *name) {
    OFFER(GetInstanceProcAddr)
    OFFER(CreateInstance)
    OFFER(DestroyInstance)
    OFFER(CreateDevice)
    OFFER(GetDeviceProcAddr)
    return handle ? instances.of(handle).GetInstanceProcAddr(handle, name) : nullptr;
}

} // namespace instrument

#ifdef __ANDROID__
#include "android.cpp"
#else
extern "C" __attribute__((visibility("default")))
VkResult vkNegotiateLoaderLayerInterfaceVersion(VkNegotiateLayerInterface *interface) {
    interface->loaderLayerInterfaceVersion = 2;
    interface->pfnGetInstanceProcAddr = instrument::vkGetInstanceProcAddr;
    interface->pfnGetDeviceProcAddr = instrument::vkGetDeviceProcAddr;
    interface->pfnGetPhysicalDeviceProcAddr = nullptr;
    return VK_SUCCESS;
}
#endif
