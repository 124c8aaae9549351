// Macros by which a program asks what the device can do. Each is 0 outside device code.
#pragma once

#include <hip/detail/qualifiers.h>

#ifdef __HIP_DEVICE_COMPILE__
#define __LANEWISE_ON_DEVICE__ 1
#else
#define __LANEWISE_ON_DEVICE__ 0
#endif

#define __HIP_ARCH_HAS_GLOBAL_INT32_ATOMICS__ __LANEWISE_ON_DEVICE__
#define __HIP_ARCH_HAS_GLOBAL_INT64_ATOMICS__ __LANEWISE_ON_DEVICE__
#define __HIP_ARCH_HAS_GLOBAL_FLOAT_ATOMIC_EXCH__ __LANEWISE_ON_DEVICE__
#define __HIP_ARCH_HAS_SHARED_INT32_ATOMICS__ __LANEWISE_ON_DEVICE__
#define __HIP_ARCH_HAS_SHARED_INT64_ATOMICS__ __LANEWISE_ON_DEVICE__
#define __HIP_ARCH_HAS_SHARED_FLOAT_ATOMIC_EXCH__ __LANEWISE_ON_DEVICE__
#define __HIP_ARCH_HAS_FLOAT_ATOMIC_ADD__ __LANEWISE_ON_DEVICE__
#define __HIP_ARCH_HAS_DOUBLES__ __LANEWISE_ON_DEVICE__
#define __HIP_ARCH_HAS_WARP_VOTE__ __LANEWISE_ON_DEVICE__
#define __HIP_ARCH_HAS_WARP_BALLOT__ __LANEWISE_ON_DEVICE__
#define __HIP_ARCH_HAS_WARP_SHUFFLE__ __LANEWISE_ON_DEVICE__
#define __HIP_ARCH_HAS_THREAD_FENCE_SYSTEM__ __LANEWISE_ON_DEVICE__
#define __HIP_ARCH_HAS_3DGRID__ __LANEWISE_ON_DEVICE__

// ROCm answers 0 to the first two, though it has the functions.
#define __HIP_ARCH_HAS_WARP_FUNNEL_SHIFT__ 0
#define __HIP_ARCH_HAS_SYNC_THREAD_EXT__ 0
#define __HIP_ARCH_HAS_SURFACE_FUNCS__ 0
#define __HIP_ARCH_HAS_DYNAMIC_PARALLEL__ 0

// clang says this for chips without textures, in the device pass alone. Here it holds for every pass and target.
#ifndef __HIP_NO_IMAGE_SUPPORT
#define __HIP_NO_IMAGE_SUPPORT 1
#endif
#ifndef __HIP_NO_IMAGE_SUPPORT__
#define __HIP_NO_IMAGE_SUPPORT__ 1
#endif
