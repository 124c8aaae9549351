// AMD's extension of a launch: events recorded before and after the kernel.
#pragma once

#include <hip/hip_runtime.h>

#ifdef __cplusplus
template <class... Parameters, class... Arguments>
void hipExtLaunchKernelGGL(void (*kernel)(Parameters...), dim3 grid, dim3 block, uint32_t ldsBytes,
                           hipStream_t stream, hipEvent_t start, hipEvent_t stop, uint32_t flags,
                           Arguments... arguments) {
  [&](Parameters... converted) {
    void* addresses[] = {(void*)&converted..., nullptr};
    hipExtLaunchKernel((const void*)kernel, grid, block, addresses, ldsBytes, stream, start, stop, flags);
  }(arguments...);
}
#endif
