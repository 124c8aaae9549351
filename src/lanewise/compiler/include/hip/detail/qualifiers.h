// Function and variable qualifiers. A plain C or C++ compiler sees them as nothing.
#pragma once

#ifdef __HIP__
#define __host__ __attribute__((host))
#define __device__ __attribute__((device))
#define __global__ __attribute__((global))
#define __shared__ __attribute__((shared))
#define __constant__ __attribute__((constant))
#define __managed__ __attribute__((managed))

#define __lanewise_third(first, second, third, ...) third
#define __lanewise_bound_threads(threads) __attribute__((amdgpu_flat_work_group_size(1, threads)))
#define __lanewise_bound_threads_and_waves(threads, waves) \
  __attribute__((amdgpu_flat_work_group_size(1, threads), amdgpu_waves_per_eu(waves)))
#define __launch_bounds__(...) \
  __lanewise_third(__VA_ARGS__, __lanewise_bound_threads_and_waves, __lanewise_bound_threads, )(__VA_ARGS__)
#else
#define __host__
#define __device__
#define __global__
#define __shared__
#define __constant__
#define __managed__
#define __launch_bounds__(...)
#define __noinline__
#endif

#define __forceinline__ inline __attribute__((always_inline))
#define __align__(bytes) __attribute__((aligned(bytes)))

#define __lanewise_device __device__ __forceinline__
#define __lanewise_anywhere __host__ __device__ __forceinline__
