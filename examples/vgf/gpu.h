// A device that can run data graphs. The example leaves its objects to the end of the process.
#pragma once

#include <vulkan/vulkan.h>

// An extension's function, which the loader does not export.
#define CALL(gpu, name) ((PFN_##name)vkGetDeviceProcAddr((gpu).device, #name))

void check(VkResult result, const char *what);

struct Gpu {
    VkInstance instance;
    VkPhysicalDevice physical;
    VkDevice device;
    VkQueue queue;

    Gpu();
    VkDeviceMemory allocate(const VkMemoryRequirements &needs) const;
};
