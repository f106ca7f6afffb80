// The layer's entry points on Android.
//
// Android's Vulkan loader reads no manifest and negotiates nothing. It opens each libVkLayer*.so,
// and looks these functions up by name.
#include "layer.h"

#define EXPORT extern "C" __attribute__((visibility("default")))

namespace instrument {

// These are the same as in manifest.json.
constexpr VkLayerProperties PROPERTIES = {"VK_LAYER_INSTRUMENT_vgf",
                                          VK_MAKE_API_VERSION(0, 1, 4, 341), 1,
                                          "Times data graphs for cmake-instrument"};

// Lists this one layer. As usual in Vulkan, a caller that passes no array only gets the count.
VkResult list_layer(uint32_t *count, VkLayerProperties *properties) {
    if (properties && !*count) {
        return VK_INCOMPLETE;
    }
    if (properties) {
        *properties = PROPERTIES;
    }
    *count = 1;
    return VK_SUCCESS;
}

} // namespace instrument

EXPORT VkResult vkEnumerateInstanceLayerProperties(uint32_t *count, VkLayerProperties *properties) {
    return instrument::list_layer(count, properties);
}

// Android sends a device's calls only to the layers that are in this list.
EXPORT VkResult vkEnumerateDeviceLayerProperties(VkPhysicalDevice, uint32_t *count,
                                                 VkLayerProperties *properties) {
    return instrument::list_layer(count, properties);
}

EXPORT VkResult vkEnumerateInstanceExtensionProperties(const char *layer, uint32_t *count,
                                                       VkExtensionProperties *) {
    *count = 0;
    bool is_ours = layer && !strcmp(layer, instrument::PROPERTIES.layerName);
    return is_ours ? VK_SUCCESS : VK_ERROR_LAYER_NOT_PRESENT;
}

EXPORT PFN_vkVoidFunction vkGetInstanceProcAddr(VkInstance handle, const char *name) {
    return instrument::vkGetInstanceProcAddr(handle, name);
}

EXPORT PFN_vkVoidFunction vkGetDeviceProcAddr(VkDevice handle, const char *name) {
    return instrument::vkGetDeviceProcAddr(handle, name);
}
