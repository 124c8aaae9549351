// A thread's place in the launch.
#pragma once

#include <hip/hip_runtime_api.h>

// Each coordinate is a property, so `threadIdx.x` reads a register and the variable holds nothing.
#define __lanewise_coordinate(axis, value)                  \
  __declspec(property(get = __get_##axis)) unsigned axis; \
  static __lanewise_device unsigned __get_##axis() { return value(axis); }
#define __lanewise_coordinates(name, value)                                                 \
  struct __lanewise_##name {                                                                \
    __lanewise_coordinate(x, value) __lanewise_coordinate(y, value)                         \
    __lanewise_coordinate(z, value)                                                         \
    __lanewise_device operator dim3() const { return {__get_x(), __get_y(), __get_z()}; } \
  };                                                                                        \
  static constexpr __device__ __lanewise_##name name {}

#define __lanewise_thread_index(axis) __builtin_amdgcn_workitem_id_##axis()
#define __lanewise_block_index(axis) __builtin_amdgcn_workgroup_id_##axis()
#define __lanewise_block_size(axis) __builtin_amdgcn_workgroup_size_##axis()

// Code object version 5 put the counts of workgroups first among the implicit arguments.
__lanewise_device unsigned __lanewise_block_count(int axis) {
  return ((const unsigned*)__builtin_amdgcn_implicitarg_ptr())[axis];
}
#if __LANEWISE_CODE_OBJECT_VERSION__ >= 5
#define __lanewise_grid_size(axis) __lanewise_block_count(#axis[0] - 'x')
#else
#define __lanewise_grid_size(axis) \
  ((__builtin_amdgcn_grid_size_##axis() - 1) / __builtin_amdgcn_workgroup_size_##axis() + 1)
#endif

__lanewise_coordinates(threadIdx, __lanewise_thread_index);
__lanewise_coordinates(blockIdx, __lanewise_block_index);
__lanewise_coordinates(blockDim, __lanewise_block_size);
__lanewise_coordinates(gridDim, __lanewise_grid_size);

#define hipThreadIdx_x (threadIdx.x)
#define hipThreadIdx_y (threadIdx.y)
#define hipThreadIdx_z (threadIdx.z)
#define hipBlockIdx_x (blockIdx.x)
#define hipBlockIdx_y (blockIdx.y)
#define hipBlockIdx_z (blockIdx.z)
#define hipBlockDim_x (blockDim.x)
#define hipBlockDim_y (blockDim.y)
#define hipBlockDim_z (blockDim.z)
#define hipGridDim_x (gridDim.x)
#define hipGridDim_y (gridDim.y)
#define hipGridDim_z (gridDim.z)

static constexpr int warpSize = __AMDGCN_WAVEFRONT_SIZE__;

__lanewise_device unsigned __lane_id() {
  unsigned low = __builtin_amdgcn_mbcnt_lo(~0u, 0);
  return warpSize == 32 ? low : __builtin_amdgcn_mbcnt_hi(~0u, low);
}
