// Types of the features that return hipErrorNotSupported, so that programs which merely mention them build.
#pragma once

#include <hip/detail/api_memory_types.h>

typedef struct __hip_texture* hipTextureObject_t;
typedef struct __hip_surface* hipSurfaceObject_t;
typedef struct _hipGraphicsResource* hipGraphicsResource_t;
typedef struct ihipMemGenericAllocationHandle* hipMemGenericAllocationHandle_t;
typedef void* hipExternalMemory_t;
typedef void* hipExternalSemaphore_t;

typedef struct hipResourceViewDesc hipResourceViewDesc;
typedef struct hipExternalMemoryHandleDesc_st hipExternalMemoryHandleDesc;
typedef struct hipExternalMemoryBufferDesc_st hipExternalMemoryBufferDesc;
typedef struct hipExternalSemaphoreHandleDesc_st hipExternalSemaphoreHandleDesc;
typedef struct hipMemAllocationProp hipMemAllocationProp;
typedef struct hipKernelNodeParams hipKernelNodeParams;
typedef struct hipMemsetParams hipMemsetParams;
typedef struct hipHostNodeParams hipHostNodeParams;

typedef enum hipChannelFormatKind {
  hipChannelFormatKindSigned = 0, hipChannelFormatKindUnsigned = 1, hipChannelFormatKindFloat = 2,
  hipChannelFormatKindNone = 3,
} hipChannelFormatKind;

typedef enum hipResourceType {
  hipResourceTypeArray = 0, hipResourceTypeMipmappedArray = 1, hipResourceTypeLinear = 2,
  hipResourceTypePitch2D = 3,
} hipResourceType;

typedef enum hipTextureAddressMode {
  hipAddressModeWrap = 0, hipAddressModeClamp = 1, hipAddressModeMirror = 2, hipAddressModeBorder = 3,
} hipTextureAddressMode;

typedef enum hipTextureFilterMode {
  hipFilterModePoint = 0, hipFilterModeLinear = 1,
} hipTextureFilterMode;

typedef enum hipTextureReadMode {
  hipReadModeElementType = 0, hipReadModeNormalizedFloat = 1,
} hipTextureReadMode;

typedef struct hipChannelFormatDesc {
  int x, y, z, w;
  hipChannelFormatKind f;
} hipChannelFormatDesc;

typedef struct __hipArrayResource {
  hipArray_t array;
} __hipArrayResource;

typedef struct __hipLinearResource {
  void* devPtr;
  hipChannelFormatDesc desc;
  size_t sizeInBytes;
} __hipLinearResource;

typedef struct __hipPitchedResource {
  void* devPtr;
  hipChannelFormatDesc desc;
  size_t width, height, pitchInBytes;
} __hipPitchedResource;

typedef union __hipResource {
  __hipArrayResource array;
  __hipLinearResource linear;
  __hipPitchedResource pitch2D;
} __hipResource;

typedef struct hipResourceDesc {
  hipResourceType resType;
  __hipResource res;
} hipResourceDesc;

typedef struct hipTextureDesc {
  hipTextureAddressMode addressMode[3];
  hipTextureFilterMode filterMode;
  hipTextureReadMode readMode;
  int sRGB;
  float borderColor[4];
  int normalizedCoords;
  unsigned maxAnisotropy;
  hipTextureFilterMode mipmapFilterMode;
  float mipmapLevelBias, minMipmapLevelClamp, maxMipmapLevelClamp;
} hipTextureDesc;

typedef struct hipIpcMemHandle_st {
  char reserved[64];
} hipIpcMemHandle_t;

typedef struct hipIpcEventHandle_st {
  char reserved[64];
} hipIpcEventHandle_t;

#define hipIpcMemLazyEnablePeerAccess 0x1
