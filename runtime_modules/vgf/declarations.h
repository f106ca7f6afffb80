// Declares the parts of Arm's data graph extensions that the layer uses, for Vulkan headers that
// are too old to have them. A test checks each declaration against Khronos's registry.
#pragma once

#include <vulkan/vk_layer.h>

// clang-format off
#ifndef VK_ARM_data_graph
#define VK_ARM_DATA_GRAPH_EXTENSION_NAME "VK_ARM_data_graph"

VK_DEFINE_NON_DISPATCHABLE_HANDLE(VkDataGraphPipelineSessionARM)
enum VkDataGraphPipelineSessionBindPointARM : int32_t {};
enum VkDataGraphPipelineSessionBindPointTypeARM : int32_t {};
enum VkDataGraphPipelinePropertyARM : int32_t {};
typedef VkFlags64 VkPipelineCreateFlags2;
typedef VkFlags64 VkDataGraphPipelineSessionCreateFlagsARM;
struct VkDataGraphPipelineResourceInfoARM;
struct VkDataGraphPipelineConstantARM;
struct VkDataGraphPipelineDispatchInfoARM;

#define VK_STRUCTURE_TYPE_DATA_GRAPH_PIPELINE_CREATE_INFO_ARM VkStructureType(1000507000)
#define VK_STRUCTURE_TYPE_DATA_GRAPH_PIPELINE_SESSION_CREATE_INFO_ARM VkStructureType(1000507001)
#define VK_STRUCTURE_TYPE_DATA_GRAPH_PIPELINE_SESSION_MEMORY_REQUIREMENTS_INFO_ARM VkStructureType(1000507004)
#define VK_STRUCTURE_TYPE_BIND_DATA_GRAPH_PIPELINE_SESSION_MEMORY_INFO_ARM VkStructureType(1000507005)
#define VK_STRUCTURE_TYPE_DATA_GRAPH_PIPELINE_SHADER_MODULE_CREATE_INFO_ARM VkStructureType(1000507007)
#define VK_STRUCTURE_TYPE_DATA_GRAPH_PIPELINE_PROPERTY_QUERY_RESULT_ARM VkStructureType(1000507008)
#define VK_STRUCTURE_TYPE_DATA_GRAPH_PIPELINE_INFO_ARM VkStructureType(1000507009)
#define VK_STRUCTURE_TYPE_DATA_GRAPH_PIPELINE_SESSION_BIND_POINT_REQUIREMENTS_INFO_ARM VkStructureType(1000507011)
#define VK_STRUCTURE_TYPE_DATA_GRAPH_PIPELINE_SESSION_BIND_POINT_REQUIREMENT_ARM VkStructureType(1000507012)
#define VK_PIPELINE_CREATE_2_PROTECTED_ACCESS_ONLY_BIT_EXT VkFlags64(0x40000000)
#define VK_DATA_GRAPH_PIPELINE_SESSION_CREATE_PROTECTED_BIT_ARM VkFlags64(0x1)

struct VkDataGraphPipelineCreateInfoARM {
    VkStructureType sType;
    const void* pNext;
    VkPipelineCreateFlags2 flags;
    VkPipelineLayout layout;
    uint32_t resourceInfoCount;
    const VkDataGraphPipelineResourceInfoARM* pResourceInfos;
};

struct VkDataGraphPipelineShaderModuleCreateInfoARM {
    VkStructureType sType;
    const void* pNext;
    VkShaderModule module;
    const char* pName;
    const VkSpecializationInfo* pSpecializationInfo;
    uint32_t constantCount;
    const VkDataGraphPipelineConstantARM* pConstants;
};

struct VkDataGraphPipelineSessionCreateInfoARM {
    VkStructureType sType;
    const void* pNext;
    VkDataGraphPipelineSessionCreateFlagsARM flags;
    VkPipeline dataGraphPipeline;
};

struct VkDataGraphPipelineSessionBindPointRequirementsInfoARM {
    VkStructureType sType;
    const void* pNext;
    VkDataGraphPipelineSessionARM session;
};

struct VkDataGraphPipelineSessionBindPointRequirementARM {
    VkStructureType sType;
    void* pNext;
    VkDataGraphPipelineSessionBindPointARM bindPoint;
    VkDataGraphPipelineSessionBindPointTypeARM bindPointType;
    uint32_t numObjects;
};

struct VkDataGraphPipelineSessionMemoryRequirementsInfoARM {
    VkStructureType sType;
    const void* pNext;
    VkDataGraphPipelineSessionARM session;
    VkDataGraphPipelineSessionBindPointARM bindPoint;
    uint32_t objectIndex;
};

struct VkBindDataGraphPipelineSessionMemoryInfoARM {
    VkStructureType sType;
    const void* pNext;
    VkDataGraphPipelineSessionARM session;
    VkDataGraphPipelineSessionBindPointARM bindPoint;
    uint32_t objectIndex;
    VkDeviceMemory memory;
    VkDeviceSize memoryOffset;
};

struct VkDataGraphPipelineInfoARM {
    VkStructureType sType;
    const void* pNext;
    VkPipeline dataGraphPipeline;
};

struct VkDataGraphPipelinePropertyQueryResultARM {
    VkStructureType sType;
    void* pNext;
    VkDataGraphPipelinePropertyARM property;
    VkBool32 isText;
    size_t dataSize;
    void* pData;
};

typedef VkResult (VKAPI_PTR *PFN_vkCreateDataGraphPipelinesARM)(VkDevice, VkDeferredOperationKHR, VkPipelineCache, uint32_t, const VkDataGraphPipelineCreateInfoARM*, const VkAllocationCallbacks*, VkPipeline*);
typedef VkResult (VKAPI_PTR *PFN_vkCreateDataGraphPipelineSessionARM)(VkDevice, const VkDataGraphPipelineSessionCreateInfoARM*, const VkAllocationCallbacks*, VkDataGraphPipelineSessionARM*);
typedef VkResult (VKAPI_PTR *PFN_vkGetDataGraphPipelineSessionBindPointRequirementsARM)(VkDevice, const VkDataGraphPipelineSessionBindPointRequirementsInfoARM*, uint32_t*, VkDataGraphPipelineSessionBindPointRequirementARM*);
typedef void (VKAPI_PTR *PFN_vkGetDataGraphPipelineSessionMemoryRequirementsARM)(VkDevice, const VkDataGraphPipelineSessionMemoryRequirementsInfoARM*, VkMemoryRequirements2*);
typedef VkResult (VKAPI_PTR *PFN_vkBindDataGraphPipelineSessionMemoryARM)(VkDevice, uint32_t, const VkBindDataGraphPipelineSessionMemoryInfoARM*);
typedef void (VKAPI_PTR *PFN_vkDestroyDataGraphPipelineSessionARM)(VkDevice, VkDataGraphPipelineSessionARM, const VkAllocationCallbacks*);
typedef void (VKAPI_PTR *PFN_vkCmdDispatchDataGraphARM)(VkCommandBuffer, VkDataGraphPipelineSessionARM, const VkDataGraphPipelineDispatchInfoARM*);
typedef VkResult (VKAPI_PTR *PFN_vkGetDataGraphPipelineAvailablePropertiesARM)(VkDevice, const VkDataGraphPipelineInfoARM*, uint32_t*, VkDataGraphPipelinePropertyARM*);
typedef VkResult (VKAPI_PTR *PFN_vkGetDataGraphPipelinePropertiesARM)(VkDevice, const VkDataGraphPipelineInfoARM*, uint32_t, VkDataGraphPipelinePropertyQueryResultARM*);
#endif

#ifndef VK_ARM_data_graph_neural_accelerator_statistics
#define VK_ARM_DATA_GRAPH_NEURAL_ACCELERATOR_STATISTICS_EXTENSION_NAME "VK_ARM_data_graph_neural_accelerator_statistics"

enum VkNeuralAcceleratorStatisticsModeARM : int32_t {};

#define VK_STRUCTURE_TYPE_DATA_GRAPH_PIPELINE_NEURAL_STATISTICS_CREATE_INFO_ARM VkStructureType(1000676000)
#define VK_STRUCTURE_TYPE_DATA_GRAPH_PIPELINE_SESSION_NEURAL_STATISTICS_CREATE_INFO_ARM VkStructureType(1000676001)
#define VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_DATA_GRAPH_NEURAL_ACCELERATOR_STATISTICS_FEATURES_ARM VkStructureType(1000676002)
#define VK_DATA_GRAPH_PIPELINE_PROPERTY_NEURAL_ACCELERATOR_DEBUG_DATABASE_ARM VkDataGraphPipelinePropertyARM(1000676000)
#define VK_DATA_GRAPH_PIPELINE_PROPERTY_NEURAL_ACCELERATOR_STATISTICS_INFO_ARM VkDataGraphPipelinePropertyARM(1000676001)
#define VK_DATA_GRAPH_PIPELINE_SESSION_BIND_POINT_NEURAL_ACCELERATOR_STATISTICS_ARM VkDataGraphPipelineSessionBindPointARM(1000676000)
#define VK_NEURAL_ACCELERATOR_STATISTICS_MODE_STATISTICS0_ARM VkNeuralAcceleratorStatisticsModeARM(1)
#define VK_NEURAL_ACCELERATOR_STATISTICS_MODE_STATISTICS1_ARM VkNeuralAcceleratorStatisticsModeARM(2)

struct VkPhysicalDeviceDataGraphNeuralAcceleratorStatisticsFeaturesARM {
    VkStructureType sType;
    void* pNext;
    VkBool32 dataGraphNeuralAcceleratorStatistics;
};

struct VkDataGraphPipelineNeuralStatisticsCreateInfoARM {
    VkStructureType sType;
    const void* pNext;
    VkBool32 allowNeuralStatistics;
};

struct VkDataGraphPipelineSessionNeuralStatisticsCreateInfoARM {
    VkStructureType sType;
    const void* pNext;
    VkNeuralAcceleratorStatisticsModeARM mode;
};
#endif
// clang-format on
