#include "gpu.h"

#include <cstdio>
#include <cstdlib>

void check(VkResult result, const char *what) {
    if (result != VK_SUCCESS) {
        std::fprintf(stderr, "cannot %s (VkResult %d)\n", what, result);
        std::exit(1);
    }
}

Gpu::Gpu() {
    VkApplicationInfo app = {VK_STRUCTURE_TYPE_APPLICATION_INFO};
    app.apiVersion = VK_API_VERSION_1_3;
    VkInstanceCreateInfo instance_info = {VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO, nullptr, 0, &app};
    check(vkCreateInstance(&instance_info, nullptr, &instance), "start Vulkan");
    uint32_t count = 1;
    vkEnumeratePhysicalDevices(instance, &count, &physical);
    check(count ? VK_SUCCESS : VK_ERROR_INITIALIZATION_FAILED, "find a device");

    VkPhysicalDeviceTensorFeaturesARM tensors = {
        VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_TENSOR_FEATURES_ARM};
    tensors.tensors = tensors.shaderTensorAccess = VK_TRUE;
    VkPhysicalDeviceDataGraphFeaturesARM graphs = {
        VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_DATA_GRAPH_FEATURES_ARM, &tensors};
    graphs.dataGraph = graphs.dataGraphShaderModule = VK_TRUE;
    const float priority = 1;
    VkDeviceQueueCreateInfo queue_info = {
        VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO, nullptr, 0, 0, 1, &priority};
    const char *extensions[] = {VK_ARM_DATA_GRAPH_EXTENSION_NAME, VK_ARM_TENSORS_EXTENSION_NAME};
    VkDeviceCreateInfo info = {VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO, &graphs, 0, 1, &queue_info};
    info.enabledExtensionCount = 2;
    info.ppEnabledExtensionNames = extensions;
    check(vkCreateDevice(physical, &info, nullptr, &device), "get a device with data graphs");
    vkGetDeviceQueue(device, 0, 0, &queue);
}

VkDeviceMemory Gpu::allocate(const VkMemoryRequirements &needs) const {
    VkPhysicalDeviceMemoryProperties kinds;
    vkGetPhysicalDeviceMemoryProperties(physical, &kinds);
    VkMemoryAllocateInfo info = {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, nullptr, needs.size};
    for (uint32_t type = kinds.memoryTypeCount; type-- > 0;) {
        if (needs.memoryTypeBits >> type & 1 &&
            kinds.memoryTypes[type].propertyFlags & VK_MEMORY_PROPERTY_HOST_COHERENT_BIT) {
            info.memoryTypeIndex = type;
        }
    }
    VkDeviceMemory memory;
    check(vkAllocateMemory(device, &info, nullptr, &memory), "allocate memory");
    return memory;
}
