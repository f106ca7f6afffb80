// The Vulkan layer as one translation unit, and the entry points that the Vulkan loader calls.
// layer.h explains what the layer does.

// Each file uses only those above it.
// clang-format off
#include "properties.cpp"
#include "blobs.cpp"
#include "emulation.cpp"
#include "runs.cpp"
#include "submissions.cpp"
#include "waits.cpp"
#include "commands.cpp"
#include "pipelines.cpp"
#include "session_memory.cpp"
#include "sessions.cpp"
#include "devices.cpp"
// clang-format on

// Returns the layer's own version of a function, if that is the one that `name` asks for.
#define RETURN_IF_NAMED(function)                                                                  \
    if (strcmp(name, "vk" #function) == 0) {                                                       \
        return (PFN_vkVoidFunction) static_cast<PFN_vk##function>(instrument::vk##function);       \
    }

namespace instrument {

// The first version of InstrumentCore that has `number`.
constexpr uint32_t OLDEST_CORE_VERSION = 3;

VkResult vkCreateInstance(const VkInstanceCreateInfo *info, const VkAllocationCallbacks *allocator,
                          VkInstance *handle) {
    const InstrumentCore *table = instrument_core();
    core = table && table->version >= OLDEST_CORE_VERSION ? table : nullptr;

    auto *link = find_layer_link<VkLayerInstanceCreateInfo>(
        info->pNext, VK_STRUCTURE_TYPE_LOADER_INSTANCE_CREATE_INFO);
    PFN_vkGetInstanceProcAddr find_next = link->u.pLayerInfo->pfnNextGetInstanceProcAddr;
    link->u.pLayerInfo = link->u.pLayerInfo->pNext; // each layer moves the link on for the next
    auto create = (PFN_vkCreateInstance)find_next(VK_NULL_HANDLE, "vkCreateInstance");
    VkResult result = create(info, allocator, handle);
    if (result != VK_SUCCESS) {
        return result;
    }

    auto instance = std::make_unique<Instance>();
    instance->handle = *handle;
    instance->GetInstanceProcAddr = find_next;
#define LOAD_INSTANCE_FUNCTION(name) instance->name = (PFN_vk##name)find_next(*handle, "vk" #name);
    INSTANCE_FUNCTIONS(LOAD_INSTANCE_FUNCTION)
    instances.add(*handle, std::move(instance));
    return VK_SUCCESS;
}

void vkDestroyInstance(VkInstance handle, const VkAllocationCallbacks *allocator) {
    if (handle) {
        instances.remove(handle)->DestroyInstance(handle, allocator);
    }
}

// A device that is not profiled gets the next layer's functions, so the layer costs it nothing.
PFN_vkVoidFunction vkGetDeviceProcAddr(VkDevice handle, const char *name) {
    RETURN_IF_NAMED(GetDeviceProcAddr)
    RETURN_IF_NAMED(DestroyDevice)
    Device &device = devices.of(handle);
    PFN_vkVoidFunction next = device.GetDeviceProcAddr(handle, name);
    if (next && device.is_profiled) {
        HOOKED_FUNCTIONS(RETURN_IF_NAMED)
    }
    return next;
}

// HOOKED_FUNCTIONS need not be here. The loader sends a device's functions through the device's
// dispatch table, even those that an app asks for by this function.
PFN_vkVoidFunction vkGetInstanceProcAddr(VkInstance handle, const char *name) {
    RETURN_IF_NAMED(GetInstanceProcAddr)
    RETURN_IF_NAMED(CreateInstance)
    RETURN_IF_NAMED(DestroyInstance)
    RETURN_IF_NAMED(CreateDevice)
    RETURN_IF_NAMED(GetDeviceProcAddr)
    return handle ? instances.of(handle).GetInstanceProcAddr(handle, name) : nullptr;
}

} // namespace instrument

#ifdef __ANDROID__
#include "android.cpp"
#else
// The one function that the desktop loader looks up by name.
extern "C" __attribute__((visibility("default"))) VkResult
vkNegotiateLoaderLayerInterfaceVersion(VkNegotiateLayerInterface *interface) {
    constexpr uint32_t LOADER_INTERFACE_VERSION = 2;
    interface->loaderLayerInterfaceVersion = LOADER_INTERFACE_VERSION;
    interface->pfnGetInstanceProcAddr = instrument::vkGetInstanceProcAddr;
    interface->pfnGetDeviceProcAddr = instrument::vkGetDeviceProcAddr;
    interface->pfnGetPhysicalDeviceProcAddr = nullptr;
    return VK_SUCCESS;
}
#endif
